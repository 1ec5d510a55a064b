"""Reads the GeoJSON files that cities and zones name, and refuses those that are bad or overlap.

Shapely is imported late, since it takes memory that a stage with no boundary need not spend.
"""

from collections.abc import Mapping
from math import cos, radians
from pathlib import Path
from typing import Any

import orjson

from partitioners.cells import Point, distance_m
from processors.policy.policy import Plan, Shape, plan_of
from processors.rules import Rules
from topology.errors import HexhailError

MAX_BYTES = 16 << 20
MAX_CORNERS = 200_000
"""Of all files together."""


def read_plan(rules: Rules) -> Plan:
    cities = {f"city {name}": city.boundary for name, city in rules.cities.items() if city.boundary}
    zones = {f"zone {name}": zone.boundary for name, zone in rules.zones.items()}
    holding_areas = {
        f"the holding area of zone {name}": zone.holding_area or zone.boundary
        for name, zone in rules.zones.items()
    }
    if not (cities or zones):
        return plan_of(rules)
    shapes = _read_all(cities | zones | holding_areas)
    for files in (cities, zones, holding_areas):
        _refuse_overlaps({owner: shapes[file] for owner, file in files.items()})
    for name, city in rules.cities.items():
        for owner, file in cities.items():
            if (
                city.centre
                and distance_m(city.centre, _nearest(shapes[file], city.centre)) < city.radius_km * 1000
            ):
                raise HexhailError(f"{owner} overlaps the {city.radius_km:g} km around city {name}")
    return plan_of(rules, {file: _to_rings(shape) for file, shape in shapes.items()})


def read_polygons(file: Path) -> Any:
    """The union of all polygons in a geometry, a feature or a collection, as one Shapely shape."""
    import shapely
    from shapely.geometry import shape

    try:
        with file.open("rb") as opened:
            if len(data := opened.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise HexhailError(f"{file} is over the limit of {MAX_BYTES >> 20} MiB")
        document = orjson.loads(data.decode("utf-8-sig"))
        shapes = [shape(each) for each in document.get("features", [document]) if each.get("geometry", each)]
    except OSError as error:
        raise HexhailError(f"cannot read {file}: {error.strerror}") from None
    except (LookupError, TypeError, AttributeError):
        cause = "a geometry lacks its type or its coordinates, or a coordinate is not a number"
        raise HexhailError(f"{file} is not GeoJSON: {cause}") from None
    except (ValueError, RecursionError, shapely.errors.ShapelyError) as error:
        raise HexhailError(f"{file} is not GeoJSON in UTF-8: {error!s:.200}") from None
    parts = shapely.get_parts(shapely.get_parts(shapes)) if shapes else []
    polygons = [part for part in parts if part.geom_type == "Polygon"]
    if broken := next((each for each in polygons if not each.is_valid), None):
        raise HexhailError(f"{file} has a polygon that is not valid: {shapely.is_valid_reason(broken)}")
    if (union := shapely.force_2d(shapely.union_all(polygons))).is_empty:
        raise HexhailError(f"{file} has no polygon")
    if not shapely.box(-180, -90, 180, 90).covers(union):
        raise HexhailError(f"{file} is not in degrees of longitude, then latitude")
    return union


def _read_all(files: Mapping[str, str]) -> dict[str, Any]:
    import shapely

    shapes, corners = {}, 0
    for owner, file in files.items():
        if file in shapes:
            continue
        try:
            shapes[file] = read_polygons(Path(file))
        except HexhailError as error:
            raise HexhailError(f"{owner}: {error}") from None
        if any(east - west > 180 for west, _, east, _ in shapely.bounds(shapely.get_parts(shapes[file]))):
            raise HexhailError(f"{owner}: {file} spans half the world: cut it in two at the 180th meridian")
        if (corners := corners + shapely.get_num_coordinates(shapes[file])) > MAX_CORNERS:
            raise HexhailError(f"{owner}: with {file} the boundaries have over {MAX_CORNERS:,} corners")
    return shapes


def _refuse_overlaps(shapes: Mapping[str, Any]) -> None:
    """They may share an edge."""
    import shapely

    owners, every = [*shapes], [*shapes.values()]
    for first, second in zip(
        *shapely.STRtree(every).query(every, "intersects") if every else (), strict=True
    ):
        if first < second and not every[first].touches(every[second]):
            where = every[first].intersection(every[second]).representative_point()
            raise HexhailError(f"{owners[first]} overlaps {owners[second]}, at {where.y:.6f}, {where.x:.6f}")


def _nearest(shape: Any, point: Point) -> Point:
    import shapely

    east = max(cos(radians(point[0])), 1e-6)
    scaled = shapely.transform(shape, lambda corners: corners * [east, 1])
    x, y = shapely.shortest_line(scaled, shapely.Point(point[1] * east, point[0])).coords[0]
    return y, x / east


def _to_rings(shape: Any) -> Shape:
    polygons = getattr(shape, "geoms", [shape])
    return [[[*ring.coords] for ring in (each.exterior, *each.interiors)] for each in polygons]

"""The shapes of cities and zones: which of them overlap, and the corners that a policy keeps."""

from collections.abc import Mapping
from functools import lru_cache
from math import cos, radians
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from partitioners.cells import Point, distance_m
from processors.policy.policy import Shape
from processors.schema.territories import Outline
from topology.errors import HexhailError
from topology.settings.geojson import BoundaryFile

MAX_CORNERS = 200_000
"""Of all files together."""
SLIVER_M = 1
"""How far neighbours may overlap. Public files seldom draw a shared edge in the same way."""
_DECIMALS = 7
_STEP = 1e-7
"""About a centimetre, in degrees."""
_M_PER_DEGREE = 111_195


def read_all(outlines: Mapping[str, Outline]) -> dict[str, Any]:
    """The outlines are keyed by what names them, such as a city. Returns the shapes by `Outline.key`."""
    shapes, corners = {}, 0
    # Many outlines may come from one file. Taken file by file, each file is parsed once.
    places = {file: at for at, file in enumerate(dict.fromkeys(each.file for each in outlines.values()))}
    opened = lru_cache(maxsize=1)(BoundaryFile)
    for owner, outline in sorted(outlines.items(), key=lambda each: places[each[1].file]):
        if (key := outline.key) in shapes:
            continue
        try:
            shapes[key] = opened(Path(outline.file)).polygons(outline.where)
        except HexhailError as error:
            raise HexhailError(f"{owner}: {error}") from None
        if any(east - west > 180 for west, _, east, _ in shapely.bounds(shapely.get_parts(shapes[key]))):
            raise HexhailError(f"{owner}: {key} spans half the world: cut it in two at the 180th meridian")
        if (corners := corners + shapely.get_num_coordinates(shapes[key])) > MAX_CORNERS:
            raise HexhailError(f"{owner}: with {key} the boundaries have over {MAX_CORNERS:,} corners")
    return shapes


def refuse_overlaps(shapes: Mapping[str, Any]) -> None:
    """Raises if two shapes overlap. Neighbours may share an edge or a sliver."""
    if len(shapes) < 2:
        return
    # Of each pair, prepare the shape with more corners, and test the other against it.
    owners = sorted(shapes, key=lambda owner: -shapely.get_num_coordinates(shapes[owner]))
    cores = np.array([_core(shapes[owner]) for owner in owners])
    tree = shapely.STRtree(cores)
    for first, core in enumerate(cores):
        shapely.prepare(core)
        near = tree.query(core)
        near = near[near > first]
        if len(met := near[shapely.intersects(core, cores[near])]):
            where = core.intersection(cores[met[0]]).representative_point()
            one, other = sorted((owners[first], owners[met[0]]), key=[*shapes].index)
            raise HexhailError(f"{one} overlaps {other}, at {where.y:.6f}, {where.x:.6f}")


def _core(shape: Any) -> Any:
    """The shape shrunk by half a sliver. Two cores meet only if the shapes overlap by over a sliver."""
    cores = []
    for part in shapely.get_parts(shape):
        scale = np.array([_east(part.bounds[1]), 1]) * _M_PER_DEGREE
        core = _scaled(part, scale).buffer(-SLIVER_M / 2, quad_segs=2)
        cores += [] if core.is_empty else [*shapely.get_parts(_scaled(core, 1 / scale))]
    return shapely.MultiPolygon(cores) if cores else shape.representative_point()


def refuse_overlaps_with_circles(
    shapes: Mapping[str, Any], circles: Mapping[str, tuple[Point, float]]
) -> None:
    """Each circle is a city's centre and its radius in metres."""
    for owner, shape in shapes.items():
        _, south, _, north = shape.bounds
        for name, (centre, radius_m) in circles.items():
            is_far = max(south - centre[0], centre[0] - north) * _M_PER_DEGREE > 1.01 * radius_m
            if not is_far and distance_m(centre, _nearest(shape, centre)) < radius_m - SLIVER_M:
                raise HexhailError(f"{owner} overlaps the {radius_m / 1000:g} km around city {name}")


def _nearest(shape: Any, point: Point) -> Point:
    east = _east(point[0])
    x, y = shapely.shortest_line(_scaled(shape, [east, 1]), shapely.Point(point[1] * east, point[0])).coords[
        0
    ]
    return y, x / east


def _east(latitude: float) -> float:
    return max(cos(radians(latitude)), 1e-6)


def _scaled(shape: Any, scale: Any) -> Any:
    return shapely.transform(shape, lambda corners: corners * scale)


def to_rings(shape: Any) -> Shape:
    """The shape's rings, with seven decimals. The shape never shrinks, so no gap opens between neighbours."""
    corners = shapely.get_coordinates(shape)
    if (corners != corners.round(_DECIMALS)).any():
        # Rounding moves an edge by under a step, so the shape first grows by more than that.
        grown = shape.buffer(1.2 * _STEP, join_style="mitre", mitre_limit=2)
        shape = shapely.set_precision(grown, _STEP)
    shape = shapely.transform(shape, lambda each: each.round(_DECIMALS).clip((-180, -90), (180, 90)))
    return [[[*ring.coords] for ring in shapely.get_rings(part)] for part in shapely.get_parts(shape)]

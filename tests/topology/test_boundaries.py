"""Cities and zones, from the settings' files to a point's place in them."""

import math
import random

import orjson
import pytest
import shapely

from harness.territory import box, write_shape
from processors.kernel import Boundaries
from processors.policy.policy import Policy
from topology.errors import HexhailError
from topology.settings.boundaries import read_plan
from topology.settings.loading import load_settings

SQUARE = [(10, 50), (11, 50), (11, 51), (10, 51), (10, 50)]
POLYGON = {"type": "Polygon", "coordinates": [SQUARE]}
FEATURE = {"type": "Feature", "properties": {"name": "ž"}, "geometry": POLYGON}
ZONE = '[zones.a]\nboundary = "a.geojson"\n'
CITY = '[cities.c]\ntimezone = "UTC"\n'


def policy_of(folder, text, **files):
    for name, content in files.items():
        (folder / f"{name}.geojson").write_bytes(
            content if isinstance(content, bytes) else orjson.dumps(content)
        )
    (folder / "hexhail.toml").write_text(text)
    settings = load_settings(folder / "hexhail.toml")
    return Policy(settings, read_plan(settings))


def polygon(*corners):
    return {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}


def star(chance, centre, smallest, largest):
    steps = ((math.tau * n / 40, chance.uniform(smallest, largest)) for n in range(40))
    ring = [(centre[0] + out * math.cos(turn), centre[1] + out * math.sin(turn)) for turn, out in steps]
    return [*ring, ring[0]]


@pytest.mark.parametrize("seed", range(3))
def test_a_point_is_in_the_shape_that_shapely_says(seed):
    chance = random.Random(seed)
    shapes = [
        [[star(chance, at, 0.2, 0.5), star(chance, at, 0.05, 0.15)] for at in ((n, 0), (n, 1))]
        for n in range(4)
    ]
    rings = [[ring for part in shape for ring in part] for shape in shapes]
    exact = [shapely.MultiPolygon([(outer, holes) for outer, *holes in shape]) for shape in shapes]
    corners = [corner for each in rings for ring in each for corner in ring]
    points = [(chance.uniform(-1, 4), chance.uniform(-1, 2)) for _ in range(2000)] + corners
    points += [(x + step, y) for x, y in corners for step in (-1e-15, 1e-15, 0.01)]
    boundaries = Boundaries(rings)

    found = [boundaries.holding((y, x)) for x, y in points]

    assert found == [
        next((n for n, each in enumerate(exact) if shapely.intersects_xy(each, *point)), None)
        for point in points
    ]
    assert set(found) == {0, 1, 2, 3, None}


@pytest.mark.parametrize(
    "content",
    [
        POLYGON,
        FEATURE,
        {"type": "FeatureCollection", "features": [FEATURE, FEATURE | {"geometry": None}, FEATURE]},
        {"type": "GeometryCollection", "geometries": [POLYGON, {"type": "Point", "coordinates": [0, 0]}]},
        {"type": "Polygon", "coordinates": [[(*corner, 300.5) for corner in SQUARE[::-1]]]},
        {"type": "Polygon", "coordinates": [SQUARE[:-1]]},
        b"\xef\xbb\xbf" + orjson.dumps(POLYGON, option=orjson.OPT_INDENT_2).replace(b"\n", b"\r\n"),
    ],
)
def test_each_way_to_write_a_polygon_gives_the_same_zone(tmp_path, content):
    policy = policy_of(tmp_path, ZONE, a=content)

    assert [policy.at(point).zone for point in ((50.5, 10.5), (50, 10), (10.5, 50.5))] == ["a", "a", None]


def test_zones_may_share_an_edge_or_lie_in_a_hole(tmp_path):
    write_shape(tmp_path / "a.geojson", [SQUARE, hole := box((50.5, 10.5), 500)])
    write_shape(tmp_path / "b.geojson", [hole])

    policy = policy_of(tmp_path, ZONE + '[zones.b]\nboundary = "b.geojson"')

    assert [policy.at(point).zone for point in ((50.1, 10.1), (50.5, 10.5))] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "content", "cause"),
    [
        (ZONE.replace("a.geojson", "none.geojson"), POLYGON, "zone a: cannot read .*none.geojson"),
        (ZONE, b"<kml/>", "zone a: .*a.geojson is not GeoJSON"),
        (ZONE, b"[" * 5000, "zone a: .*a.geojson is not GeoJSON"),
        (ZONE, {"coordinates": [SQUARE]}, "zone a: .* is not GeoJSON: a geometry lacks its type"),
        (ZONE, {"type": "LineString", "coordinates": SQUARE}, "zone a: .* has no polygon"),
        (ZONE, polygon((0, 0), (1, 1), (1, 0), (0, 1)), "zone a: .* not valid: Self-intersection"),
        (ZONE, polygon((5e5, 5e6), (6e5, 5e6), (6e5, 6e6)), "zone a: .* is not in degrees"),
        (ZONE, polygon((179, 0), (-179, 0), (-179, 1)), "zone a: .* cut it in two at the 180th meridian"),
        (ZONE + ZONE.replace("zones.a", "zones.b"), POLYGON, "zone a overlaps zone b"),
        (ZONE + 'polcy = "fifo"', POLYGON, "no setting named zones.a.polcy: the nearest is policy"),
        (ZONE + 'policy = "lifo"', POLYGON, "setting zones.a.policy is 'lifo'"),
        (
            CITY + "centre = [1, 2]\nmax_pikup_m = 5",
            POLYGON,
            "cities.c.max_pikup_m: the nearest is max_pickup_m",
        ),
        (CITY + "centre = [1, 2]\npartitions = 5", POLYGON, "partitions is the same in every city"),
        (CITY + 'mode = "offer"', POLYGON, "cities.c: rules of its own need a centre or a boundary"),
        (CITY + "centre = [1, 2]\ndriver_ttl_s = 60", POLYGON, "city c has a longer driver_ttl_s"),
        (
            CITY + 'centre = [1, 2]\n[cities.c.tariffs.default]\ncurrency = "CZK"\nbase_cent = 4',
            POLYGON,
            "cities.c.tariffs.default.base_cent: the nearest is base_cents",
        ),
        (
            CITY
            + 'boundary = "a.geojson"\n[cities.d]\ntimezone = "UTC"\ncentre = [50.5, 11.1]\nradius_km = 8',
            POLYGON,
            "city c overlaps the 8 km around city d",
        ),
    ],
)
def test_a_fault_is_refused_by_name(tmp_path, text, content, cause):
    with pytest.raises(HexhailError, match=cause):
        policy_of(tmp_path, text, a=content)

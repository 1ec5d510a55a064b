"""Cities and zones, from the settings' files to a point's place in them."""

import gzip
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
        POLYGON | {"type": "POLYGON"},
        {"type": "FeatureCollection", "features": [FEATURE, FEATURE | {"geometry": None}, FEATURE]},
        {"type": "GeometryCollection", "geometries": [POLYGON, {"type": "Point", "coordinates": [0, 0]}]},
        {"type": "Polygon", "coordinates": [[(*corner, 300.5) for corner in SQUARE[::-1]]]},
        {"type": "Polygon", "coordinates": [SQUARE[:-1]]},
        [FEATURE, FEATURE | {"geometry": {"type": "MultiPolygon", "coordinates": []}}],
        {"type": "Polygon", "coordinates": [[(*SQUARE[0], 3, None), *SQUARE[1:]], [], [SQUARE[0]] * 4]},
        {"type": "MultiPolygon", "coordinates": [[SQUARE], [], [SQUARE[:2]], [SQUARE]]},
        {"type": "Polygon", "coordinates": [[(str(x), str(y)) for x, y in SQUARE]]},
        polygon(*SQUARE[:3], (12, 52), *SQUARE[2:4]),
        FEATURE | {"crs": {"type": "name", "properties": {"name": "EPSG:4326"}}, "bbox": [0, 0, 1, 1]},
        b"\x1e%b\n\x1e%b\n" % (orjson.dumps(FEATURE), orjson.dumps(FEATURE)),
        orjson.dumps(FEATURE).decode().encode("utf-16"),
        orjson.dumps(FEATURE).decode().encode("cp1250"),
        orjson.dumps(FEATURE).replace('"ž"'.encode(), b"NaN"),
        b"\xef\xbb\xbf" + orjson.dumps(POLYGON, option=orjson.OPT_INDENT_2).replace(b"\n", b"\r\n"),
    ],
)
def test_each_way_to_write_a_polygon_gives_the_same_zone(tmp_path, content):
    policy = policy_of(tmp_path, ZONE, a=content)

    assert [policy.at(point).zone for point in ((50.5, 10.5), (50, 10), (10.5, 50.5))] == ["a", "a", None]


def test_a_file_may_be_gzipped(tmp_path):
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(orjson.dumps(POLYGON)))

    assert policy_of(tmp_path, ZONE.replace("geojson", "geojson.gz")).at((50.5, 10.5)).zone == "a"


def test_a_ring_that_touches_itself_keeps_its_area(tmp_path):
    ring = polygon((8, 50), (8.4, 50), (8.4, 50.4), (8, 50.4), (8, 50.1), (8.2, 50.3), (8.2, 50.1), (8, 50.1))

    policy = policy_of(tmp_path, ZONE, a=ring)

    assert [policy.at(point).zone for point in ((50.05, 8.1), (50.3, 8.05), (50.15, 8.15))] == [
        "a",
        "a",
        None,
    ]


def test_what_is_no_polygon_is_named_as_left_out(tmp_path, caplog):
    line = {"type": "LineString", "coordinates": [(x + 5, y) for x, y in SQUARE]}

    policy = policy_of(tmp_path, ZONE, a={"type": "GeometryCollection", "geometries": [POLYGON, line]})

    assert policy.at((50.5, 15.5)).zone is None
    assert (
        "a.geojson has geometries that are no polygons, and are left out: 1 of type LineString" in caplog.text
    )


@pytest.mark.parametrize(
    "text",
    [
        ZONE + '[zones.b]\nboundary = "b.geojson"',
        ZONE + 'holding_area = "b.geojson"\n[zones.b]\nboundary = "b.geojson"\nholding_area = "a.geojson"',
        CITY + 'boundary = "a.geojson"\n[cities.d]\ntimezone = "UTC"\nboundary = "b.geojson"',
    ],
)
def test_neighbours_may_overlap_by_a_sliver_and_no_more(tmp_path, text):
    def reaching(metres):
        west = 11 - metres / 71_000
        return polygon((west, 50), (12, 50), (12, 51), (west, 51))

    policy = policy_of(tmp_path, text, a=POLYGON, b=reaching(0.9))
    found = [policy.at((50.5, east)) for east in (10.999_995, 11.000_001)]

    assert [each.zone or each.city for each in found] in (["a", "b"], ["c", "d"])
    with pytest.raises(HexhailError, match=r"overlaps .*, at 50\.\d+, 10\.9999"):
        policy_of(tmp_path, text, b=reaching(1.2))


def test_a_zone_narrower_than_a_sliver_may_not_lie_in_another(tmp_path):
    write_shape(tmp_path / "b.geojson", [box((50.5, 10.5), 0.2)])

    with pytest.raises(HexhailError, match="zone a overlaps zone b"):
        policy_of(tmp_path, ZONE + '[zones.b]\nboundary = "b.geojson"', a=POLYGON)


@pytest.mark.parametrize("seed", range(3))
def test_rounding_opens_no_gap_where_only_one_neighbour_has_corners(tmp_path, seed):
    chance = random.Random(seed)
    south, north = (10 + chance.random(), 50), (10 + chance.random(), 51)
    edge = shapely.LineString([south, north])
    along = [edge.interpolate(n / 500, normalized=True).coords[0] for n in range(501)]
    files = {
        "a": polygon((9, 50), south, north, (9, 51)),
        "b": polygon((12, 51), (12, 50), *along[::7], north),
    }

    policy = policy_of(tmp_path, ZONE + '[zones.b]\nboundary = "b.geojson"', **files)

    for x, y in along[1:-1]:
        assert all(policy.at((y, x + step * 1e-8)).zone for step in range(-10, 11))
        assert [policy.at((y, x + step)).zone for step in (-5e-7, 5e-7)] == ["a", "b"]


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
        (ZONE, {"type": "Topology", "arcs": []}, "is not GeoJSON, which has no type 'Topology'"),
        (ZONE, b" ", "is not GeoJSON: it is empty"),
        (ZONE, orjson.dumps(POLYGON)[:-3], "is not GeoJSON: Expecting"),
        (ZONE, orjson.dumps(POLYGON).replace(b"11", b"NaN"), "a coordinate is not a number"),
        (ZONE, {"type": "Polygon", "coordinates": SQUARE}, "is not GeoJSON: a geometry lacks"),
        pytest.param(
            ZONE,
            polygon(*((math.cos(n * 3), math.sin(n * 3)) for n in range(9000))),
            "too tangled",
            id="tangle",
        ),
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

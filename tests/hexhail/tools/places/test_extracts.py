from contextlib import closing

import pytest
from osmium.osm.mutable import Node, Relation, Way

from hexhail.tools.places.loading import open_places
from tests.hexhail.tools.places.extracts import write_extract
from tests.system import ROOT
from topology.errors import HexhailError
from topology.stores.place_index import PlaceIndex

MIDTOWN = ROOT.parent / "shared/data/roads/midtown.osm.pbf"
ADDRESS = {"addr:housenumber": "350", "addr:street": "5th Avenue"}
CORNERS = [(10.0, 50.0), (10.002, 50.0), (10.002, 50.002), (10.0, 50.002)]
CAFE = {"name": "Чайка", "name:en": "Seagull", "name:ru": "Чайка", "name:etymology": "x", "amenity": "cafe"}
TOWN = [
    *(Node(id=number, location=corner) for number, corner in enumerate(CORNERS, 1)),
    Node(id=5, location=(10.5, 50.5), tags=CAFE | {"alt_name": "Gull;Bird"}),
    Node(id=6, location=(10.6, 50.6), tags={"addr:housenumber": "9"}),
    Node(id=7, location=(10.7, 50.7), tags={"railway": "stop", "name": "Central"}),
    Way(id=1, nodes=[1, 2, 3, 4, 1], tags=ADDRESS | {"addr:city": "Ulm", "addr:postcode": "89073"}),
    Way(id=2, nodes=[1, 2, 3]),
    Way(id=3, nodes=[3, 4, 1]),
    Way(id=4, nodes=[1, 2, 3], tags={"highway": "primary", "name": "High Street"}),
    Way(id=5, nodes=[4, 2], tags={"highway": "primary", "name": "High Street"}),
    Way(id=6, nodes=[1, 2], tags={"waterway": "river", "name": "Blau"}),
    Way(id=7, nodes=[98, 99], tags=ADDRESS),
    Relation(id=1, members=[("w", 2, "outer"), ("w", 3, "outer")], tags=ADDRESS | {"type": "multipolygon"}),
    Relation(id=2, members=[("w", 4, "")], tags={"type": "route", "name": "Bus 7"}),
    Relation(id=3, members=[("n", 3, ""), ("n", 99, "")], tags={"type": "site", "name": "Campus"}),
]


def test_nodes_outlines_relations_and_streets_become_places(tmp_path):
    file = open_places(write_extract(tmp_path, *TOWN).rename(tmp_path / "any name"), {})
    places = {place["placeId"]: place for place in file.places()}

    fields = "longitude", "latitude", "category", "name", "address"
    assert {name: tuple(map(place.get, fields)) for name, place in places.items()} == {
        "osm-node-5": (10.5, 50.5, "cafe", "Чайка", None),
        "osm-way-1": (10.001, 50.001, "address", None, "350 5th Avenue, Ulm, 89073"),
        "osm-way-4": (10.002, 50.0, "street", "High Street", None),
        "osm-relation-1": (10.001, 50.001, "address", None, "350 5th Avenue"),
        "osm-relation-3": (10.002, 50.002, None, "Campus", None),
    }
    assert places["osm-node-5"]["otherNames"] == ["Gull", "Bird", "Seagull"]
    assert [line.strip() for line in file.report()] == [
        "Data © OpenStreetMap contributors, ODbL 1.0",
        "5 places loaded, 1 rows set aside",
        "1 its position is not in the extract (first at way 7)",
    ]


def test_an_outline_across_the_date_line_stays_there(tmp_path):
    corners = [Node(id=n, location=(east, -16)) for n, east in enumerate([179.999, -179.999, -179.997], 1)]
    file = write_extract(tmp_path, *corners, Way(id=1, nodes=[1, 2, 3, 1], tags=ADDRESS))

    assert [place["longitude"] for place in open_places(file, {}).places()] == [-179.999]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:-1],
        lambda data: data[: len(data) // 2],
        lambda data: data[:9],
        lambda data: b"",
        lambda data: data[:-20] + bytes(8) + data[-12:],
        lambda data: b"<html>Not found</html>",
    ],
)
def test_a_damaged_extract_is_refused_before_anything_is_loaded(tmp_path, spoil):
    file = write_extract(tmp_path, *TOWN)
    file.write_bytes(spoil(file.read_bytes()))

    with pytest.raises(HexhailError, match=r"is cut off, damaged .* nothing was loaded"):
        open_places(file, {})


def test_an_extract_without_places_and_a_flag_for_columns_are_refused(tmp_path):
    file = write_extract(tmp_path, *TOWN[:4])

    with pytest.raises(HexhailError, match="has no addresses and no named places"):
        open_places(file, {"name": None})
    with pytest.raises(HexhailError, match="has no columns"):
        open_places(file, {"name": "title"})


@pytest.mark.slow
@pytest.mark.skipif(not MIDTOWN.exists(), reason="the shared extract of Midtown is absent")
def test_the_empire_state_building_is_found_in_midtown(tmp_path):
    places = {place["placeId"].encode(): place for place in open_places(MIDTOWN, {}).places()}
    with closing(PlaceIndex(tmp_path / "index")) as index:
        index.reset()
        index.write(places, b"")

        assert index.search("empire state", None, 1) == ["osm-way-34633854"]
        assert "osm-way-34633854" in index.search("350 5th Ave", (40.758, -73.9855), 10)

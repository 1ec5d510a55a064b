import gzip

import orjson
import pytest

from hexhail.tools.places.loading import open_places
from tests.system import ROOT
from topology.errors import HexhailError

NEW_YORK = ROOT.parent / "shared/data/places/nyc_points_of_interest.csv.gz"
PLACE = {
    "placeId": "7",
    "latitude": 40.5,
    "longitude": -73.5,
    "category": "bar",
    "name": "Zoë, Inc",
    "metadata": None,
}
CLEAN = 'id,name,category,lat,lon\n7,"Zoë, Inc",bar,40.5,-73.5\n'
FEATURE = {
    "type": "Feature",
    "id": 7.0,
    "properties": {"name": "Zoë, Inc", "amenity": "Bar"},
    "geometry": {"type": "Point", "coordinates": [-73.5, 40.5, 12]},
}


@pytest.fixture
def opened(tmp_path):
    def open_file(content, name="places.csv", **chosen):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else orjson.dumps(content))
        return open_places(tmp_path / name, chosen)

    return open_file


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV.GZ", gzip.compress(CLEAN.encode())),
        ("a.txt", "\ufeff\r\n" + CLEAN.replace("\n", ",\r\n\r\n")),
        ("a.csv", "Longitude;Latitude;Place ID;NAME;Type\n-73,5;40,5; 7 ;Zoë, Inc;BAR"),
        ("a.tsv", "WKT\tid\tname\tkind\tx\ty\nSRID=4326;point z(-73.5 40.5 3)\t7\tZoë, Inc\tbar\t9e5\t2e5\n"),
        ("a.geojson", {"type": "FeatureCollection", "features": [FEATURE]}),
        ("a.json", FEATURE),
        ("a.json", FEATURE | {"properties": FEATURE["properties"] | {"@id": 7}}),
        ("a.csv", "# Exported: 2026-01-15\n\nBars; and more\n" + CLEAN),
        ("a.csv", CLEAN.replace("\n7,", "\n7.0,")),
        ("a.txt", CLEAN.replace("id,name,category,lat,lon", "stop_id,stop_name,category,stop_lat,stop_lon")),
        ("a.geojsons", b"\x1e" + orjson.dumps(FEATURE) + b"\n\n"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("a.") else "",
)
def test_a_variant_gives_the_same_place(opened, name, content):
    assert list(opened(content, name).places()) == [PLACE]


TWO = [FEATURE, FEATURE | {"id": 8}]
COLLECTION = {"type": "FeatureCollection", "features": TWO}
FORMS = {
    "collection": orjson.dumps(COLLECTION) + b"\n",
    "indented": b"\xef\xbb\xbf\n" + orjson.dumps(COLLECTION, option=orjson.OPT_INDENT_2),
    "list": orjson.dumps(TWO, option=orjson.OPT_INDENT_2),
    "lines": b"\r\n".join(map(orjson.dumps, TWO)),
    "a collection per line": b"\n".join(orjson.dumps(COLLECTION | {"features": [each]}) for each in TWO),
    "sequence": b"".join(b"\x1e%s\n" % orjson.dumps(each) for each in TWO),
    "indented sequence": b"".join(b"\x1e" + orjson.dumps(each, option=orjson.OPT_INDENT_2) for each in TWO),
    "CSV below a title in brackets": f"[Bars]\n{CLEAN}{CLEAN.splitlines()[1].replace('7,', '8,')}".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_content_gives_the_format_whatever_the_name(opened, form):
    for name in ("a.geojsonseq", "a.geojson", "a.jsonl", "a.csv", "a.txt.gz", "export"):
        for content in (FORMS[form], gzip.compress(FORMS[form])):
            assert list(opened(content, name).places()) == [PLACE, PLACE | {"placeId": "8"}]


def test_a_row_is_a_place_or_is_counted_with_its_reason(opened):
    file = opened(
        CLEAN + "8,,,91,1\n9,,,92,1\n" + "x" * 129 + ",,,1,1\n10,,,0,0\n11,a,b,1,1,1\n12,a\n7,,,2,2\n"
    )

    assert [place["placeId"] for place in file.places()] == ["7", "7"]
    assert [line.strip() for line in file.report()][1:] == [
        "1 places loaded, 6 rows set aside",
        "2 latitude must be from -90 to 90 (first at line 3)",
        "1 placeId is over 128 characters (first at line 5)",
        "1 position is 0, 0: a receiver without a fix (first at line 6)",
        "1 more fields than the header (first at line 7)",
        "1 latitude is missing; longitude is missing (first at line 8)",
        "1 rows repeat an earlier row's id, and replace it",
    ]


def test_without_ids_a_place_has_the_same_one_in_any_file(opened):
    first, second = opened("name,lat,lon\na,1,2\nb,1,2\n").places()

    assert first["placeId"] != second["placeId"]
    assert list(opened(f"lon;lat;name;id;notes\n2.0;1.0;b;;{'x' * 200_000}\n").places()) == [second]


def test_a_category_as_pandas_writes_it_and_a_position_by_any_name(opened):
    file = opened("Title\nn,e,category\n1,2,6.0\n", latitude="n", longitude="e")

    assert [(each["category"], each["longitude"]) for each in file.places()] == [("6", 2)]


def test_a_column_can_be_named(opened):
    file = opened("id,Code,lat,lon\n1,x,1,2\n", placeId="code")

    assert next(file.places())["placeId"] == "x"
    assert next(file.report()).endswith("; not id")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "has no places"),
        ("a.csv", "id,east,north\n1,2,3\n", "needs latitude and longitude"),
        ("a.csv", "lat,Lat,lon\n1,2,3\n", "both 'lat' and 'Lat'"),
        ("a.csv", "lat,lat,lon\n1,2,3\n", "has 'lat' twice"),
        ("a.csv", CLEAN + '8,"open,bar,1,1\n9,b,bar,1,1\n', "check its quotes"),
        ("a.csv", CLEAN.encode("latin-1"), "not text in UTF-8"),
        ("a.csv", "x" * (1 << 20), "a line is over the limit"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot read"),
        ("a.geojson", "[" * 5000, "not JSON"),
        ("a.geojsonseq", FORMS["sequence"][:-9], "line 2 is not JSON"),
        ("a.geojsonseq", "\x1e[" + "1234567,\n" * 120_000, "line 1: a feature is over"),
        ("a.geojson", {"type": "Polygon"}, "not a GeoJSON FeatureCollection"),
        ("a.geojson", {"crs": {"properties": {"name": "EPSG:2263"}}, "features": [FEATURE]}, "not WGS 84"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_whole(opened, name, content, cause):
    with pytest.raises(HexhailError, match=cause):
        opened(content, name)


@pytest.mark.skipif(not NEW_YORK.exists(), reason="needs New York's points of interest")
def test_new_yorks_points_of_interest_all_load():
    file = open_places(NEW_YORK, {})
    places = list(file.places())

    assert (len(places), file.set_aside) == (20_568, {})
    assert (places[0]["placeId"], places[0]["name"], places[0]["category"]) == ("567", "HOLLAND", "6")
    assert places[0]["latitude"] == pytest.approx(40.7246, abs=1e-4)


def test_an_address_is_taken_if_it_is_text(opened):
    (with_text,) = opened("lat,lon,Full Address\n1,2,7.0\n").places()
    (with_object,) = opened(FEATURE | {"properties": {"address": {"road": "Broadway"}}}).places()

    assert (with_text["address"], "address" in with_object) == ("7.0", False)

import random

import orjson
import pytest
from osmium.osm.mutable import Node

from partitioners.cells import distance_m, point_at
from tests.hexhail.api.served.service import at, bearer, new_city, refusal
from tests.hexhail.tools.places.extracts import write_extract
from tests.system import wait_for


@pytest.mark.parametrize(("radius_m", "limit"), [(1500, 1000), (10_000, 1000), (10_000, 37)])
def test_nearby_drivers_are_those_of_brute_force(api, system, radius_m, limit):
    city, chance = new_city(), random.Random(radius_m)
    cars = {
        f"{limit}-{radius_m}-{n}": point_at(city, chance.uniform(0, 360), chance.uniform(0, 13_000))
        for n in range(300)
    }
    for driver, point in cars.items():
        system.ping(driver, point)
    ranked = sorted((round(distance_m(city, point), 1), driver) for driver, point in cars.items())
    expected = [(metres, driver) for metres, driver in ranked if metres <= radius_m][:limit]

    def is_right(found):
        return (
            not found["partial"] and [(r["distanceM"], r["driverId"]) for r in found["results"]] == expected
        )

    assert api.await_json("/drivers/nearby", is_right, **at(city, radiusM=radius_m, limit=limit))["results"]


def test_a_place_is_registered_moved_and_removed_on_every_replica(api, keyed):
    here, there, rider = new_city(), new_city(), bearer("rider", "r")

    def near(point, **query):
        return [
            (each["placeId"], each["distanceM"])
            for each in api.json("/places/nearby", **at(point), **query)["results"]
        ]

    stored = api.put(
        "/places/cafe", json=at(point_at(here, 0, 50), category="Café", name="Joe's", metadata={"a": 1})
    )
    assert stored.json() == api.json("/places/cafe")
    assert near(here) == near(here, category="CAFÉ") == [("cafe", 50.0)]
    assert near(here, category="bar") == near(here, radiusM=49) == []
    assert wait_for(lambda: keyed.get("/places/cafe", headers=rider).json().get("name")) == "Joe's"

    api.put("/places/cafe", json=at(there))
    assert (near(here), near(there)) == ([], [("cafe", 0.0)])
    assert api.delete("/places/cafe").status_code == 204
    assert (near(there), refusal(api.get("/places/cafe"))) == ([], (404, "not_found"))


@pytest.mark.parametrize(
    "query", [{"radiusM": 10_001}, {"limit": 1001}, {"latitude": "nan"}, {"latitude": 0, "longitude": 0}]
)
@pytest.mark.parametrize("path", ["/drivers/nearby", "/places/nearby"])
def test_a_query_past_a_limit_is_refused(api, path, query):
    assert refusal(api.get(path, params=at((1, 1)) | query)) == (422, "invalid")


def test_places_load_reports_what_it_set_aside_and_the_api_finds_the_rest(api, system, tmp_path):
    city, file = new_city(), tmp_path / "places.geojson"
    point = {"type": "Feature", "id": 7, "geometry": {"type": "Point", "coordinates": city[::-1]}}
    file.write_bytes(
        orjson.dumps({"type": "FeatureCollection", "features": [point, {"id": 8, "geometry": None}]})
    )
    system.send("places", b"not a place", "broken")

    result = system.command("places", "load", file)

    assert (
        "1 places loaded, 1 rows set aside\n        1 geometry is missing (first at feature 2)"
        in result.stdout
    )
    assert (
        api.await_json("/places/nearby", lambda found: found["results"], **at(city))["results"][0]["placeId"]
        == "7"
    )


def test_a_search_follows_a_place_that_is_put_changed_or_deleted(api, keyed):
    here, rider = new_city(), bearer("rider", "r")

    def found(q, **query):
        return [
            (each["placeId"], each["distanceM"])
            for each in api.json("/places/search", q=q, **query)["results"]
        ]

    api.put("/places/far", json=at(point_at(here, 0, 900), name="Quagga Inn"))
    api.put("/places/farther", json=at(point_at(here, 0, 1500), name="Quagga Inn"))
    api.put("/places/near", json=at(point_at(here, 0, 50), name="Old Quagga Inn", address="7 Okapi Road"))
    wait_for(lambda: found("okapi"))
    assert found("quag", **at(here)) == [("far", 900.0), ("farther", 1500.0), ("near", 50.0)]
    api.delete("/places/farther")
    wait_for(lambda: len(found("quag")) == 2)
    assert found("quag", limit=1) == [("far", None)]
    assert keyed.await_json("/places/search", lambda answer: answer["results"], rider, q="7 okapi rd")

    api.put("/places/near", json=at(here, name="Tapir Inn"))
    api.delete("/places/far")
    wait_for(lambda: not found("quag"))
    assert (found("okapi"), found("tapir")) == ([], [("near", None)])


@pytest.mark.parametrize(
    "query", [{}, {"q": ""}, {"q": "a" * 201}, {"q": "a", "limit": 51}, {"q": "a", "latitude": 1}]
)
def test_a_search_past_a_limit_is_refused(api, query):
    assert refusal(api.get("/places/search", params=query)) == (422, "invalid")


def test_an_extract_that_is_loaded_twice_is_found_once_and_with_its_credit(api, system, tmp_path):
    city, tags = new_city(), {"addr:housenumber": "350", "addr:street": "Numbat Avenue"}
    file = write_extract(tmp_path, Node(id=1, location=city[::-1], tags=tags))

    reports = [system.command("places", "load", file).stdout for _ in range(2)]
    # The same id is on the same partition, so both loads are applied when this one is.
    api.put("/places/osm-node-1", json=api.await_json("/places/osm-node-1", bool))

    (place,) = api.json("/places/search", q="350 numbat ave")["results"]
    assert (place["address"], place["latitude"]) == ("350 Numbat Avenue", city[0])
    assert all("OpenStreetMap contributors" in text for text in (*reports, place["metadata"]["attribution"]))

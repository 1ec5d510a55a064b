from contextlib import closing

import pytest

from tests.hexhail.api.served.service import Api, at, refusal
from topology.stores.place_index import PlaceIndex

MILL = at((1.5, 2.5), name="Old Mill")


def lose_index(system):
    system.stop("api")
    (index,) = system.settings.state_dir.rglob("place-index.sqlite")
    index.unlink()


def found(api, text):
    return [each["placeId"] for each in api.await_json("/places/search", bool, q=text)["results"]]


def test_a_replica_that_has_places_but_no_index_of_them_builds_one(new_system):
    """That is how an earlier release leaves its folder."""
    system = new_system()
    with Api(system) as api:
        api.await_ready().put("/places/7", json=MILL)
    lose_index(system)

    with Api(system) as api:
        assert found(api.await_ready(), "old m") == ["7"]


@pytest.mark.slow
def test_only_a_search_waits_for_the_index(new_system):
    system = new_system()
    for number in range(60_000):
        place = at((number / 10_000, 3), placeId=str(number), address=f"{number} Long Street, Springfield")
        system.send("places", place, str(number))
    system.flush()
    with Api(system) as api:
        api.await_ready()
    lose_index(system)

    with Api(system) as api:
        assert api.await_ready().get("/readyz").status_code == 200
        api.book("ride", (1, 2))
        assert api.post("/drivers/d/location", json=at((1, 2))).status_code == 202
        assert api.put("/places/mill", json=MILL).status_code == 200
        assert len(api.json("/places/nearby", **at((1.5, 2.5)))["results"]) == 1
        early = api.get("/places/search?q=old")
        assert (*refusal(early), early.headers["Retry-After"]) == (503, "indexing", "1")

        assert (found(api, "old m"), found(api, "59999 long")) == (["mill"], ["59999"])

    (file,) = system.settings.state_dir.rglob("place-index.sqlite")
    with closing(PlaceIndex(file)) as index:
        assert not index.is_scattered()

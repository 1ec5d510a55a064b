"""Chained rides and repositioning, on the real broker and through the API."""

import pytest
from playwright.sync_api import expect

from partitioners.cells import point_at
from tests.hexhail.api.served.control_room import show
from tests.hexhail.api.served.service import KEY, Api, bearer, refusal

pytestmark = pytest.mark.slow

HERE = 12.0, 23.0


@pytest.fixture
def system(new_system):
    return new_system(api_timeout_s=30, chain_within_s=600, reposition=True, driver_ttl_s=600)


@pytest.fixture
def api(system):
    with Api(system) as api:
        system.start()
        yield api.await_ready()


def test_a_next_ride_outlasts_a_kill_and_a_new_stream_begins_with_both(system, api):
    api.park("d", HERE)
    api.book("first", HERE, "r1", dropoffLatitude=12.005, dropoffLongitude=23)
    api.await_ride("first", driverId="d")
    api.act("first", "start", driverId="d")
    api.book("next", (12.006, 23), "r2")
    api.await_ride("next", driverId="d", afterRideId="first")
    system.kill("dispatcher")
    system.start("dispatcher")

    assert refusal(api.post("/rides/next/start", json={"driverId": "d"})) == (409, "previous_trip_not_ended")
    with api.events("/drivers/d/inbox") as inbox:
        assert [next(inbox)[2]["rideId"] for _ in range(2)] == ["first", "next"]
    for ride, verb in (("first", "complete"), ("next", "start"), ("next", "complete")):
        api.act(ride, verb, driverId="d")
    assert system.breaches() == []


def test_a_rider_is_never_shown_the_trip_before_theirs(system):
    api, rider = Api(system, KEY, api_rate_limit=1000), bearer("rider", "r2")
    api.headers.update(bearer("operator", "ops"))
    system.start()
    api.await_ready().park("d", HERE)
    api.book("anothers", HERE, "r1", dropoffLatitude=12.005, dropoffLongitude=23)
    api.await_ride("anothers", driverId="d")
    api.act("anothers", "start", driverId="d")
    request = {"rideId": "next", "latitude": 12.006, "longitude": 23}
    api.post("/rides", json=request, headers=rider)
    api.await_ride("next", driverId="d", afterRideId="anothers")

    answers = [
        api.post("/rides", json=request, headers=rider),
        *(api.get(path, headers=rider) for path in ("/rides/next", "/riders/r2/rides")),
    ]
    assert api.json("/rides/next", bearer("driver", "d"))["afterRideId"] == "anothers"
    answers += api.post("/rides/next/cancel", headers=rider), api.get("/rides/next/events", headers=rider)

    assert [('"afterRideId":null' in each.text, "anothers" in each.text) for each in answers] == [
        (True, False)
    ] * 5


def test_advice_reaches_the_drivers_stream_and_the_map(system, api, page):
    api.park("d", point_at(HERE, 0, 3500))
    with api.events("/drivers/d/inbox") as inbox:
        for number in range(5):
            api.book(f"r{number}", HERE, f"rider{number}")
        _, kind, advice = next(inbox)

    assert (kind, advice["latitude"]) == ("reposition", pytest.approx(HERE[0], abs=0.003))
    show(page, api, driver="d")
    expect(page.locator("#advised")).to_have_text("1")

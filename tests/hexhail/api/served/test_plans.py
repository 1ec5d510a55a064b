"""A driver's plan in offer mode."""

import pytest

from partitioners.cells import point_at
from tests.hexhail.api.served.service import at, bearer, new_city, refusal


def stops_of(api, driver):
    return [(stop["rideId"], stop["kind"]) for stop in api.json(f"/drivers/{driver}/plan")["stops"]]


def test_the_plan_shows_each_action_as_soon_as_it_is_answered(api):
    car = new_city()
    pickup, dropoff = point_at(car, 0, 500), point_at(car, 0, 3000)
    ends = {"dropoffLatitude": dropoff[0], "dropoffLongitude": dropoff[1]}
    api.park("planner", car)
    api.book("planned", pickup, **ends)
    offer = api.await_ride("planned", driverId="planner")
    offered = api.json("/drivers/planner/plan")
    assert offered["stops"] == []

    api.act("planned", "accept", driverId="planner")
    accepted = api.json("/drivers/planner/plan")
    # At 25 km/h: 500 m to the pickup, and then 1.3 times 2,500 m.
    assert accepted["stops"] == [
        at(pickup, rideId="planned", kind="pickup", etaS=72),
        at(dropoff, rideId="planned", kind="dropoff", etaS=72 + 468),
    ]
    assert offer["etaS"] == 72

    api.post("/drivers/planner/location", json=at(pickup))
    api.await_json("/drivers/planner/plan", lambda plan: [stop["etaS"] for stop in plan["stops"]] == [0, 468])
    api.act("planned", "start", driverId="planner")
    started = api.json("/drivers/planner/plan")
    assert started["stops"] == [at(dropoff, rideId="planned", kind="dropoff", etaS=468)]

    api.act("planned", "complete", driverId="planner")
    completed = api.json("/drivers/planner/plan")
    assert completed["stops"] == []
    assert offered["revision"] < accepted["revision"] < started["revision"] < completed["revision"]


def test_a_rides_stream_counts_down_to_the_pickup_and_then_to_the_dropoff(api):
    car = new_city()
    pickup, dropoff = point_at(car, 0, 500), point_at(car, 0, 3000)
    api.park("counted", car)
    api.book("counting", pickup, dropoffLatitude=dropoff[0], dropoffLongitude=dropoff[1])
    api.await_ride("counting", driverId="counted")
    api.act("counting", "accept", driverId="counted")

    with api.events("/rides/counting/events") as events:
        etas_s = (event["etaS"] for _, name, event in events if name == "position")
        api.post("/drivers/counted/location", json=at(point_at(car, 0, 250)))
        assert 36 in etas_s
        api.act("counting", "start", driverId="counted")
        assert 515 in etas_s
        api.post("/drivers/counted/location", json=at(point_at(car, 0, 2000), status="ON_TRIP"))
        assert 187 in etas_s
    api.act("counting", "complete", driverId="counted")


def test_a_ride_moves_to_the_plan_of_its_new_driver_who_has_no_position(api):
    city = new_city()
    api.book("replanned", city)
    api.act("replanned", "assign", driverId="relieved")
    assert stops_of(api, "relieved") == [("replanned", "pickup")]

    api.act("replanned", "assign", driverId="unseen")

    assert stops_of(api, "relieved") == []
    assert api.json("/drivers/unseen/plan")["stops"] == [
        at(city, rideId="replanned", kind="pickup", etaS=None)
    ]
    api.act("replanned", "cancel")
    assert stops_of(api, "unseen") == []


@pytest.mark.parametrize("caller", [("driver", "stranger"), ("operator", "ops")])
def test_an_unknown_driver_has_an_empty_plan(keyed, caller):
    assert keyed.json("/drivers/stranger/plan", bearer(*caller)) == {
        "revision": 0,
        "stops": [],
        "reservations": [],
    }


@pytest.mark.parametrize("caller", [("driver", "another"), ("rider", "stranger")])
def test_nobody_else_may_read_it(keyed, caller):
    assert refusal(keyed.get("/drivers/stranger/plan", headers=bearer(*caller))) == (403, "forbidden")

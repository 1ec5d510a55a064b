"""A plan with two rides in it, and the API's view of drivers across restarts, on the real broker."""

import pytest

from partitioners.cells import point_at
from tests.hexhail.api.served.service import Api, refusal

HERE = 12.0, 23.0
TOWN = {"timezone": "UTC", "centre": HERE, "radius_km": 1.5, "pickup_speed_kmh": 36}
OLD_HOLD = {"v": 1, "driverId": "d", "rideId": None, "version": 3, "at": 1}


def to(point):
    return {"dropoffLatitude": point[0], "dropoffLongitude": point[1]}


def stops_of(plan):
    return [(stop["rideId"], stop["kind"], stop["etaS"]) for stop in plan["stops"]]


@pytest.mark.slow
def test_a_chained_ride_follows_the_trip_in_hand_also_after_a_restart(new_system):
    system = new_system(api_timeout_s=30, chain_within_s=600, cities={"town": TOWN})
    api = Api(system)
    system.start()
    api.await_ready().park("d", HERE)
    api.book("first", HERE, "r1", **to(point_at(HERE, 0, 1000)))
    api.await_ride("first", driverId="d")
    api.act("first", "start", driverId="d")
    api.book("next", point_at(HERE, 0, 1200), "r2", **to(point_at(HERE, 0, 3200)))
    api.await_ride("next", driverId="d", afterRideId="first")

    plan = api.json("/drivers/d/plan")
    # The town's 10 m/s hold for the last leg too, which ends outside it.
    assert stops_of(plan) == [("first", "dropoff", 130), ("next", "pickup", 150), ("next", "dropoff", 410)]

    assert api.put("/drivers/other/suspension").json()["suspended"]
    system.stop("api")
    for saved in system.settings.state_dir.rglob("drivers.json"):
        saved.write_text("damaged")
    api = Api(system).await_ready()
    assert api.json("/drivers/d/plan") == plan
    assert api.json("/drivers/other")["suspended"]

    api.act("first", "complete", driverId="d")
    assert stops_of(api.json("/drivers/d/plan")) == [("next", "pickup", 120), ("next", "dropoff", 380)]


def test_a_plan_is_not_shown_while_it_lacks_what_the_ledger_has(new_system):
    """The test writes both topics, so that it decides which record comes first."""
    system = new_system(api_timeout_s=2)
    ride = {"rideId": "ride", "riderId": "r", "driverId": "d", "driverVersion": 4, "product": "standard"}
    ride |= {"latitude": 1, "longitude": 2, "h3Cell": 0, "h3Key": "0", "matchNumber": 1, "searches": 1}
    ride |= dict.fromkeys(("at", "requestedAt", "receivedAt", "matchedAt"), 4 * 10**12)
    booking = {"rideId": "ride", "token": 4, "state": "committed", "watch": {}}
    stop = {"rideId": "ride", "kind": "pickup", "latitude": 1, "longitude": 2}

    def tell(status, sequence):
        system.send("ride-events", ride | {"type": status, "status": status, "sequence": sequence}, "ride")
        api.await_ride("ride", status=status)

    def store(revision, **plan):
        system.send(
            "driver-holds", {"v": 2, "driverId": "d", "revision": revision, "lastToken": 4} | plan, "d"
        )

    def revision():
        return api.json("/drivers/d/plan")["revision"]

    system.send("driver-holds", OLD_HOLD, "d")
    system.flush()
    api = Api(system).await_ready()
    assert revision() == 0

    tell("matched", 1)
    assert refusal(api.get("/drivers/d/plan")) == (503, "unavailable")
    store(1, bookings=[booking], stops=[stop])
    assert revision() == 1

    tell("started", 2)
    assert refusal(api.get("/drivers/d/plan")) == (503, "unavailable")
    store(2, bookings=[booking | {"state": "aboard"}])
    assert revision() == 2

    tell("completed", 3)
    assert refusal(api.get("/drivers/d/plan")) == (503, "unavailable")
    store(3)
    assert revision() == 3
    assert "ignoring offset" not in "".join(system.log)

"""The routes for operators."""

import pytest

from hexhail.api.routes import live_map
from partitioners.cells import point_at
from tests.hexhail.api.served.service import at, bearer, new_city, refusal


def test_rides_are_listed_by_status_and_time_in_pages(api):
    city = new_city()
    rides = [api.book(f"listed-{number}", city) for number in range(3)]
    since = rides[0]["receivedAt"]
    api.act("listed-1", "cancel")

    def listed(**query):
        page = api.json("/rides", since=since, **query)
        return [ride["rideId"] for ride in page["results"]], page["next"]

    first, cursor = listed(limit=2)
    assert (first, listed(cursor=cursor)) == (["listed-2", "listed-1"], (["listed-0"], None))
    assert (
        listed(status="cancelled")
        == listed(status="Cancelled, completed", city="other")
        == (["listed-1"], None)
    )
    assert listed(status="", city="")[0] == listed()[0]
    assert listed(city="nowhere") == listed(until=since) == ([], None)


def test_rides_are_listed_by_rider_and_by_driver(api):
    city = new_city()
    for ride, rider in (("ann-1", "ann"), ("bob-1", "bob"), ("ann-2", "ann")):
        api.book(ride, city, rider)
    api.act("ann-1", "assign", driverId="cy")
    api.act("ann-1", "complete", driverId="cy")
    api.act("bob-1", "assign", driverId="cy")

    def listed(**query):
        return [ride["rideId"] for ride in api.json("/rides", **query)["results"]]

    assert listed(riderId="ann") == ["ann-2", "ann-1"]
    assert listed(driverId="cy") == ["bob-1", "ann-1"]
    assert listed(driverId="cy", riderId="ann", city="other") == ["ann-1"]
    assert listed(driverId="cy", status=["matched", "cancelled"]) == ["bob-1"]
    assert listed(riderId="ann", cursor=api.json("/rides", riderId="ann", limit=1)["next"]) == ["ann-1"]
    assert listed(driverId="ann") == listed(riderId="ann", city="nowhere") == []


def test_every_route_refuses_a_parameter_that_it_does_not_know(api):
    paths = api.json("/openapi.json")["paths"]
    calls = [(method, path) for path in paths for method in paths[path]]
    calls += [("get", route.path) for route in live_map.router.routes if route.path.count("/") == 2]

    for method, path in [*calls, ("get", "/metrics")]:
        response = api.request(method, path, params={"colour": "red"})
        assert refusal(response) == (422, "invalid"), path
        assert response.json()["detail"].startswith("colour: "), path
    assert [api.get(path).status_code for path in ("/?ride=1", "/healthz?a=1", "/readyz?a=1")] == [200] * 3


@pytest.mark.parametrize(
    "query",
    [
        *("status=lost", "since=yesterday", "limit=201", "cursor=x"),
        *("driver_id=x", "DriverId=x", "driverId=", "riderId=%20", "riderId=a&riderId=b"),
    ],
)
def test_a_query_that_makes_no_sense_is_refused_by_name(api, query):
    response = api.get(f"/rides?{query}")

    assert refusal(response) == (422, "invalid")
    assert query.partition("=")[0] in response.json()["detail"]


def test_a_driver_shows_with_the_last_ping_and_the_ride_that_holds_them(api):
    city = new_city()
    api.park("seen", city, products=["van"], seats=7)
    api.book("holding", city, product="van")
    api.await_ride("holding", driverId="seen")

    driver = api.json("/drivers/seen")
    assert driver.pop("timestamp") > 0
    assert driver == at(
        city, driverId="seen", status="AVAILABLE", stale=False, heading=None, rideId="holding"
    ) | {
        "products": ["van"],
        "seats": 7,
        "attributes": [],
        "suspended": False,
        "suspendedBy": None,
        "suspendedAt": None,
        "suspendedUntil": None,
        "suspensionReason": None,
        "profile": None,
    }

    api.post("/drivers/seen/location", json={"status": "OFFLINE"})
    gone = api.await_json("/drivers/seen", lambda driver: driver["status"] == "OFFLINE")
    assert (gone["latitude"], gone["longitude"]) == city
    assert refusal(api.get("/drivers/never-seen")) == (404, "not_found")


def test_a_suspension_holds_on_every_replica_and_says_who_made_it(api, keyed):
    city, operator = new_city(), bearer("operator", "night shift")
    api.park("benched", city)
    api.park("spare", point_at(city, 0, 300))

    for _ in range(2):
        driver = keyed.put("/drivers/benched/suspension", headers=operator).json()
        assert (driver["suspended"], driver["suspendedBy"]) == (True, "night shift")
    api.await_json("/drivers/benched", lambda driver: driver["suspended"])
    assert [each["driverId"] for each in api.json("/drivers/nearby", **at(city))["results"]] == ["spare"]
    api.book("past the bench", city)
    api.await_ride("past the bench", driverId="spare")
    refused = api.post("/rides/past the bench/assign", json={"driverId": "benched"})
    assert refusal(refused) == (409, "driver_suspended")

    assert api.delete("/drivers/benched/suspension").json()["suspended"] is False
    assert api.act("past the bench", "assign", driverId="benched")["driverId"] == "benched"


def test_the_ledger_says_which_operator_booked_and_a_rider_can_neither_see_nor_claim_it(keyed, system):
    city, rider = new_city(), bearer("rider", "caller")
    request = at(city, riderId="caller", bookedBy="someone else")

    keyed.post("/rides", json=request | {"rideId": "by phone"}, headers=bearer("operator", "night shift"))
    keyed.post("/rides", json=request | {"rideId": "by app"}, headers=rider)

    booked_by = [system.event(ride, "requested")["bookedBy"] for ride in ("by phone", "by app")]
    assert booked_by == ["night shift", None]
    assert "night shift" not in keyed.get("/rides/by phone", headers=rider).text

"""Two riders share a car, over HTTP and in the control room."""

import pytest
from playwright.sync_api import expect

from partitioners.cells import point_at
from tests.hexhail.api.served.control_room import axe_findings, confirm, press, show
from tests.hexhail.api.served.service import at, bearer, new_city, refusal
from tests.hexhail.api.served.test_control_room_day import fact, typed
from tests.processors.company import to


def test_each_rider_has_a_promise_and_learns_nothing_of_the_other(api, keyed):
    city = new_city()
    api.park("pool", city, attributes=["sharing"])
    trips = {
        "first": (city, point_at(city, 0, 5000)),
        "second": (point_at(city, 30, 700), point_at(city, 5, 4000)),
    }
    for rider, (pickup, dropoff) in trips.items():
        trip, own = at(pickup, **to(dropoff)), bearer("rider", rider)
        quote = keyed.json("/quote", own, **trip, shared=True, passengers=2)
        request = trip | {"rideId": f"{rider} shared", "passengers": 2, "quoteId": quote["quoteId"]}
        assert refusal(keyed.post("/rides", json=request, headers=own)) == (409, "invalid_quote")
        assert keyed.post("/rides", json=request | {"shared": True}, headers=own).status_code == 202
        larger = keyed.post("/rides", json=request | {"shared": True, "passengers": 3}, headers=own)
        assert refusal(larger)[1] == "different_request"
        api.await_ride(f"{rider} shared", driverId="pool", quotedFareCents=quote["quotedFareCents"])
        api.act(f"{rider} shared", "accept", driverId="pool")

    stops = api.json("/drivers/pool/plan")["stops"]
    assert [each["rideId"].split()[0] for each in stops] == ["first", "second", "second", "first"]
    for rider, other in (("first", "second"), ("second", "first")):
        ride = keyed.await_json(
            f"/rides/{rider} shared", lambda ride: ride["driverId"], bearer("rider", rider)
        )
        assert ride["promisedPickupAt"] == ride["receivedAt"] + 420_000
        assert other not in str(ride)
    for rider in trips:
        api.act(f"{rider} shared", "start", driverId="pool")
    for rider in trips:
        ended = api.act(f"{rider} shared", "complete", driverId="pool")
        assert (ended["fareCents"], ended["passengers"]) == (ended["quotedFareCents"], 2)
    assert api.json("/drivers/pool/plan")["stops"] == []
    assert refusal(api.get("/quote", params=at(city, shared=True)))[0] == 422


@pytest.mark.slow
def test_an_operator_books_a_shared_ride_and_sees_the_cars_plan(page, api):
    city = new_city()
    api.park("planned", city, attributes=["sharing"])
    api.book("aboard", city, "early", shared=True, **to(point_at(city, 0, 5000)))
    api.await_ride("aboard", driverId="planned")
    api.act("aboard", "accept", driverId="planned")
    show(page, api, city)
    press(page, "Book")
    page.get_by_label("Pickup (A)").fill(typed(point_at(city, 0, 500)))
    page.get_by_label("Drop-off (B").fill(typed(point_at(city, 0, 4000)))
    page.get_by_label("Will share").check()
    page.get_by_label("People in the party").fill("1")
    page.get_by_label("Rider's id").fill("joiner")
    page.get_by_label("Product").select_option("standard")
    page.locator("[name=review]").click()
    confirm(page, "Booked.")

    expect(page.locator("#story-steps")).to_contain_text("who has 1 other shared ride")
    offered = api.json("/riders/joiner/rides")["results"][0]["rideId"]
    api.act(offered, "accept", driverId="planned")
    fact(page, "Driver").get_by_role("link").click()

    expect(page.locator("[data-key=plan] li")).to_contain_text(["Pick up", "Pick up", "Drop off", "Drop off"])
    selected = "async () => (await import('/map/static/map.js')).traffic.selected.way.length === 5"
    page.wait_for_function(selected)
    assert axe_findings(page) == []

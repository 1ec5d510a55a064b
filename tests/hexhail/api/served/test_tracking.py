"""Tracking links: who gets one, what it shows, and when it ends."""

import asyncio
from types import SimpleNamespace

import orjson
import pytest
from playwright.sync_api import expect

from hexhail.api.calls import AdmittedCall
from hexhail.api.link_tokens import LinkedRide, sign_link
from hexhail.api.refusals import RefusalError
from hexhail.api.routes.tracking import make_tracking_link
from hexhail.api.tokens import Caller
from hexhail.api.tracking import link_expires_at
from hexhail.readmodels.signals import Signals
from tests.hexhail.api.served.control_room import MARKUP, PHONE, axe_findings, press, ran_markup, show
from tests.hexhail.api.served.service import bearer, new_city, refusal
from topology.clock import now_ms

HOUR_MS = 3_600_000


def offered(api, name):
    """The ride's driver and rider are named after it."""
    city = new_city()
    api.put(f"/drivers/driver {name}/profile", json={"name": MARKUP, "plate": "HX 42", "vehicle": "Prius"})
    api.park(f"driver {name}", city)
    route = {"dropoffLatitude": city[0] + 0.02, "dropoffLongitude": city[1], "pickupAddress": MARKUP}
    api.book(name, (city[0] + 0.005, city[1]), f"rider {name}", note="ring twice", **route)
    api.await_ride(name, driverId=f"driver {name}")
    return city


def holder_of(link):
    return {"Authorization": f"Bearer {link['url'].partition('#')[2]}"}


def test_a_link_shows_its_car_only_from_the_match_to_the_end(api, keyed):
    city = offered(api, "tracked")
    link = keyed.post("/rides/tracked/link", headers=bearer("rider", "rider tracked")).json()
    holder = holder_of(link)
    assert link["url"].startswith(f"{keyed.base_url}/track#")
    keyed.await_json("/rides/tracked", lambda ride: ride["driverId"], bearer("operator", "ops"))
    waiting = keyed.json("/track/ride", holder)
    assert (waiting["status"], waiting["car"], waiting["driverProfile"]) == ("requested", None, None)

    api.act("tracked", "accept", driverId="driver tracked")
    coming = keyed.await_json("/track/ride", lambda ride: (ride.get("car") or {}).get("etaS"), holder)
    assert (coming["car"]["latitude"], coming["driverProfile"]["plate"]) == (city[0], "HX 42")
    assert b"tracked" not in orjson.dumps(coming)
    assert b"ring twice" not in orjson.dumps(coming)

    ended = api.act("tracked", "complete", driverId="driver tracked", fareCents=1200, tripDistanceM=900)
    receipt = keyed.await_json("/track/ride", lambda ride: ride["status"] == "completed", holder)
    assert (receipt["car"], receipt["fareCents"]) == (None, 1200)
    assert receipt["expiresAt"] == ended["endedAt"] + HOUR_MS < link["expiresAt"]


def test_only_the_rider_and_operators_get_a_link_and_it_opens_nothing_else(api, keyed):
    offered(api, "private")
    operator = bearer("operator", "ops") | {"Host": "taxi.example", "X-Forwarded-Proto": "https"}
    link = keyed.post("/rides/private/link", headers=operator).json()
    holder = holder_of(link)
    signature = link["url"].rpartition(".")[2]
    other = sign_link(LinkedRide("tracked", 1), b"").partition(".")[0]

    assert link["url"].startswith("https://taxi.example/track#")
    assert keyed.post("/rides/private/link", headers=bearer("rider", "other")).status_code == 404
    assert keyed.post("/rides/private/link", headers=bearer("driver", "driver private")).status_code == 403
    assert keyed.get("/track/ride", headers=holder).status_code == 200
    for refused in (
        keyed.get("/rides/private", headers=holder),
        keyed.post("/rides/private/cancel", headers=holder),
        keyed.post("/rides/private/link", headers=holder),
        keyed.get("/track/ride", headers=bearer("operator", "ops")),
        keyed.get("/track/ride", headers={"Authorization": f"Bearer {other}.{signature}"}),
        api.get("/track/ride", headers=holder),
    ):
        assert refusal(refused) == (401, "unauthenticated")


def test_a_request_gets_no_link_to_another_riders_ride_that_opens_under_its_id():
    request = {"rideId": "r", "riderId": "ann", "receivedAt": now_ms()}
    looks = iter([None, request | {"riderId": "bo"}])
    rides = SimpleNamespace(ride=lambda _: next(looks), request_of=lambda _: request)
    backend = SimpleNamespace(rides=rides, signals=Signals(), settings=SimpleNamespace(api_timeout_s=1))

    with pytest.raises(RefusalError) as refused:
        asyncio.run(make_tracking_link(AdmittedCall(backend, Caller("rider", "ann"), None), "r"))

    assert refused.value.status == 404
    assert [*looks] == []


@pytest.mark.parametrize(("product", "exponents"), [("iqd", {"IQD": 3}), ("standard", {"USD": 2})])
def test_a_link_gets_the_decimals_of_only_its_own_currency(api, product, exponents):
    api.park(f"paid in {product}", city := new_city(), products=[product])
    api.book(f"in {product}", city, product=product, dropoffLatitude=city[0], dropoffLongitude=city[1] + 0.01)
    api.await_ride(f"in {product}", driverId=f"paid in {product}")

    shown = api.json("/track/ride", holder_of(api.post(f"/rides/in {product}/link").json()))

    assert shown["display"]["exponents"] == exponents


def test_a_pre_bookings_link_lasts_past_its_pickup():
    pickup_at = now_ms() + 100 * HOUR_MS

    assert link_expires_at({"status": "scheduled", "receivedAt": now_ms(), "pickupAt": pickup_at}) > pickup_at


@pytest.mark.slow
def test_the_page_follows_a_ride_and_sends_its_token_only_in_a_header(page, api, system):
    offered(api, "followed")
    api.act("followed", "accept", driverId="driver followed")
    show(page, api, ride="followed")
    press(page, "Tracking link")
    url, requests = page.locator("#link").inner_text(), []
    secret = url.partition("#")[2]
    page.on("request", lambda request: requests.append(request))
    page.set_viewport_size(PHONE)

    page.goto(url)
    expect(page.locator("#when")).to_contain_text("Pickup in about")
    expect(page.locator("#driver")).to_have_text(f"{MARKUP}PriusHX 42")
    expect(page.locator(".car")).to_be_visible()
    assert axe_findings(page) == []
    api.act("followed", "complete", driverId="driver followed", fareCents=1250, tripDistanceM=900)
    expect(page.locator("#receipt")).to_contain_text("12.50")
    expect(page.locator("#ride")).not_to_contain_text("this is an estimate")
    expect(page.locator(".car")).to_have_count(0)
    assert axe_findings(page) == []

    assert not ran_markup(page)
    assert any(request.url.endswith(".png") for request in requests)
    bearing = {each.url for each in requests if secret in each.url.partition("#")[0] + str(each.headers)}
    assert bearing == {f"{api.base_url}/track/ride?"}
    assert secret not in "".join(system.log)
    page.goto(url + "x")
    expect(page.locator("#headline")).to_have_text("This link is not valid")

    offered(api, "dropped")
    page.goto(api.post("/rides/dropped/link").json()["url"])
    expect(page.locator("#receipt")).to_contain_text("Quoted")
    expect(page.locator("#ride")).to_contain_text("Unless you booked at a fixed price, this is an estimate")
    api.act("dropped", "cancel", riderId="rider dropped")
    expect(page.locator("#ride")).to_contain_text("Nothing to pay")
    expect(page.locator("#receipt")).to_have_count(0)

"""What the control room's lists and cards say, and what its address keeps."""

import re

import pytest
from playwright.sync_api import expect

from partitioners.cells import point_at
from tests.hexhail.api.served.control_room import (
    MARKUP,
    PHONE,
    axe_findings,
    confirm,
    find,
    middle,
    press,
    ran_markup,
    show,
)
from tests.hexhail.api.served.service import Api, at, new_city
from tests.system import System
from topology.clock import now_ms

pytestmark = pytest.mark.slow

QUICK, SLOW = new_city(), new_city()
_WAY = "async () => (await import('/map/static/map.js')).traffic.selected.way.length"


@pytest.fixture(scope="module")
def firm(kafka, tmp_path_factory):
    cities = {
        name: {"centre": centre, "radius_km": 20, "timezone": "Europe/Prague", "search_timeout_s": timeout_s}
        for name, centre, timeout_s in [("quick", QUICK, 80), ("slow", SLOW, 600)]
    }
    rules = {"keep_routes": True, "api_timeout_s": 30, "search_timeout_s": 600}
    with System(kafka.bootstrap, tmp_path_factory.mktemp("firm"), cities=cities, **rules) as system:
        api = Api(system)
        system.start()
        yield system, api.await_ready()


def test_each_city_has_its_own_long_search_and_a_pre_booking_stays_listed_within_its_lead(firm, page):
    system, api = firm
    for name, city in {"quick": QUICK, "slow": SLOW}.items():
        request = at(city, rideId=name, riderId=name, product="rare")
        system.send("rider-requests", request, timestamp=now_ms() - 20_000)
    system.flush()
    api.await_ride("slow", sequence=1)
    found = api.await_json("/map/attention", lambda it: "quick" in str(it["searching"]))
    long = found["searching"]["rides"]
    assert {ride["rideId"] for ride in long if now_ms() - ride["at"] < 30_000} <= {"quick"}

    api.book("soon", SLOW, "planner", product="rare", pickupAt=now_ms() + 300_000, pickupAddress="Main St 1")
    show(page, api)
    expect(page.locator("[data-key=upcoming] li")).to_have_text(
        re.compile(r"planner.*\d\d:\d\d.*In \d min, looking for a car · slowFrom Main St 1")
    )


def test_a_finished_ride_has_its_addresses_note_and_route_and_shows_in_its_drivers_earnings(firm, page):
    _, api = firm
    corners = [SLOW, point_at(SLOW, 0, 60), point_at(point_at(SLOW, 0, 60), 90, 60)]
    texts = {"pickupAddress": "Main St 1", "dropoffAddress": "Airport, Terminal 2", "note": MARKUP}
    api.park("earner", SLOW)
    api.book("driven", SLOW, "+420 777 000 111", **texts)
    api.await_ride("driven", status="matched")
    api.act("driven", "start", driverId="earner")
    for corner in corners:
        api.post("/drivers/earner/location", json=at(corner, status="ON_TRIP"))
        api.await_json("/drivers/earner", lambda it, to=corner: (it["latitude"], it["longitude"]) == to)
    api.act("driven", "complete", driverId="earner", fareCents=1250, tipCents=200)
    route = api.await_ride("driven", status="completed")["route"]
    show(page, api)

    press(page, "Matches")
    expect(page.locator("#matches li", has_text="earner")).to_contain_text("ETA 0 s")
    find(page, "+420777000111")
    expect(page.locator("#card-name")).to_have_text("+420 777 000 111")
    row = page.locator("#card li")
    expect(row).to_contain_text(f"driver earner · slowFrom Main St 1 to Airport, Terminal 2 · “{MARKUP}”")
    assert axe_findings(page) == []
    row.click()
    expect(page.locator("#card .facts").first).to_contain_text(re.compile(".*".join(texts.values())))
    assert page.evaluate(_WAY) == len(route) > 1
    assert axe_findings(page) == []
    page.locator("#card").get_by_role("link", name="earner").click()
    expect(page.locator("[data-key=earnings]")).to_contain_text(
        "14.50 USD from 1 ride, with 2.00 USD in tips"
    )
    assert axe_findings(page) == []
    assert not ran_markup(page)


def test_a_reload_keeps_the_view_the_city_and_the_list(firm, page):
    _, api = firm
    api.book("far off", QUICK, product="rare")
    show(page, api, ride="far off")
    page.get_by_label("City").select_option("quick")
    press(page, "Rides")
    page.get_by_label("Status").select_option("requested")
    page.locator("#ride-list a").first.click()
    expect(page.locator("#story-steps")).to_be_visible()
    view = f"#18/{QUICK[0] + 0.05:.5f}/{QUICK[1]:.5f}"
    page.evaluate("(hash) => { location.hash = hash }", view)

    page.reload()

    expect(page.locator("#story-steps")).to_be_visible()
    expect(page.get_by_label("City")).to_have_value("quick")
    expect(page.get_by_label("Status")).to_have_value("requested")
    expect(page.locator("#ride-list")).to_be_visible()
    zoom, north, _ = page.url.partition("#")[2].split("/")
    assert (zoom, float(north)) == ("18", pytest.approx(QUICK[0] + 0.05, abs=1e-4))


@pytest.mark.parametrize("name", [".", "..", "../rides", "%2E%2E"])
def test_an_id_that_looks_like_a_path_names_only_its_owner(firm, page, name):
    system, api = firm
    city = new_city()
    api.book(f"not {len(name)}", city, "someone else", product="rare")
    system.ping(name, city)
    system.request(name, city, riderId=name)
    system.match(name)

    for kind in ("rider", "driver"):
        show(page, api, **{kind: name})
        expect(page.locator("#card .rows li span:first-child")).to_have_text([name, re.compile("From")])
    press(page, "Suspend")
    confirm(page, "The driver is suspended.")
    expect(page.locator("#card")).to_contain_text("by operator")
    show(page, api, ride=name)
    press(page, "Cancel the ride")
    confirm(page, "The ride is cancelled.")
    system.event(name, "cancelled")


def test_a_late_ride_with_a_silent_driver_counts_once(firm):
    system, api = firm
    town = new_city()
    system.request("template", town, product="rare")
    requested, long_ago = system.event("template", "requested"), now_ms() - 120_000
    times = dict.fromkeys(("at", "receivedAt", "matchedAt"), long_ago)
    match = {"rideId": "both", "type": "matched", "status": "matched", "driverId": "gone", "etaS": 1}
    system.send("ride-events", requested | times | match | {"city": "apart"}, "both")
    system.flush()

    found = api.await_json("/map/attention", lambda found: found["silent"]["count"], city="apart")

    assert (found["late"]["count"], found["silent"]["count"], found["pressing"]) == (1, 1, 1)


def test_on_a_phone_the_legend_has_a_tab_and_a_tap_may_miss_by_half_a_finger(firm, browser):
    system, api = firm
    city = new_city()
    system.ping("tapped", city)
    system.flush()
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        show(page := context.new_page(), api, city)
        press(page, "Legend")
        expect(page.locator("#free")).to_have_text("1")
        expect(page.locator(".legend")).to_be_in_viewport(ratio=1)
        assert axe_findings(page) == []
        assert min(each.bounding_box()["height"] for each in page.locator("button:visible").all()) >= 44

        page.touchscreen.tap(*middle(page, right=20))

        expect(page.locator("#card-name")).to_have_text("tapped")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

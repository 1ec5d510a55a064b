"""A firm's day in the control room: stops, reservations, broadcasts, hails, profiles and shadow mode."""

import re

import orjson
import pytest
from playwright.sync_api import expect

from partitioners.cells import point_at
from tests.hexhail.api.served.control_room import (
    MARKUP,
    PHONE,
    axe_findings,
    confirm,
    middle,
    press,
    ran_markup,
    show,
)
from tests.hexhail.api.served.service import Api, at, new_city
from topology.clock import now_ms

pytestmark = pytest.mark.slow

_MARKS = "async () => (await import('/map/static/map.js')).traffic.selected.marks.map(([mark]) => mark)"


def typed(point):
    return "{:.5f}, {:.5f}".format(*point)


def fill_time(field, at_ms):
    field.fill(
        field.evaluate("(_, at) => new Date(at).toLocaleString('sv').slice(0, 16).replace(' ', 'T')", at_ms)
    )


def fact(page, name):
    return page.locator(f".facts [data-key='{name}'] dd")


def test_a_ride_is_booked_with_stops_and_a_lead_and_a_driver_is_reserved_for_it(page, api):
    city, pickup_at = new_city(), (now_ms() // 60_000 + 50) * 60_000
    api.park("on shift", city)
    api.put("/drivers/at home/profile", json={"name": "Driver 1", "plate": "1AB 2345"})
    show(page, api, city)
    press(page, "Book")
    page.get_by_label("Rider's id").fill("planner")
    page.get_by_label("Pickup (A)").fill(typed(city))
    page.get_by_label("Drop-off (B").fill(typed(point_at(city, 90, 4000)))
    expect(page.locator("[name=price]")).to_contain_text("Price")
    direct = api.json(
        "/quote", **at(city), dropoffLatitude=city[0], dropoffLongitude=point_at(city, 90, 4000)[1]
    )
    for _ in range(3):
        press(page, "Add a stop")
    page.mouse.click(*middle(page, right=60))
    press(page, "Remove stop 2")
    page.get_by_role("combobox", name="Stop 1").fill(typed(point_at(city, 0, 3000)))
    fill_time(page.get_by_label("Time"), pickup_at)
    page.get_by_label("Lead").fill("20")
    assert axe_findings(page) == []
    press(page, "Review and book")
    price = re.search(r"2 stops.*Price (\d+)\.(\d\d)", page.locator("#confirm-text p").first.inner_text())
    confirm(page, "Booked.")

    ride = api.await_ride(page.locator("#card-name").inner_text(), searchAt=pickup_at - 1_200_000)
    assert ride["quotedFareCents"] == int(price[1] + price[2]) > 1.3 * direct["quotedFareCents"]
    expect(fact(page, "Stop 1")).to_have_text(typed(point_at(city, 0, 3000)))
    assert page.evaluate(_MARKS) == ["A", "1", "2", "B"]

    press(page, "Reserve a driver")
    page.get_by_label("Or a driver's id").fill("at home")
    assert axe_findings(page) == []
    page.keyboard.press("Enter")
    confirm(page, "That driver is reserved.")
    expect(page.locator("[data-key=upcoming]")).to_contain_text("reserved for at home (Driver 1, 1AB 2345)")
    fact(page, "Reserved").get_by_text("Driver 1, 1AB 2345").click()
    expect(page.locator("[data-key=reservations]")).to_contain_text("planner")

    api.book("clashing", city, pickupAt=pickup_at)
    show(page, api, ride="clashing")
    press(page, "Reserve a driver")
    page.get_by_label("Or a driver's id").fill("at home")
    press(page, "Choose")
    confirm(page, re.compile(f"Refused: it clashes with another.*{ride['rideId']}"))

    show(page, api, ride=ride["rideId"])
    press(page, "End the reservation")
    confirm(page, "The reservation has ended.")
    expect(page.locator("#story-steps li").last).to_contain_text("The reservation ended: an operator took")
    api.await_ride(ride["rideId"], status="scheduled", driverId=None)


def test_a_new_route_leaves_out_a_stop_that_the_car_reaches_while_the_operator_types(page, api):
    city = new_city()
    first, second, third, end = (point_at(city, 70, metres) for metres in (500, 1000, 1500, 2000))
    api.book("errands", city, stops=[at(first), at(second)], dropoffLatitude=end[0], dropoffLongitude=end[1])
    api.act("errands", "assign", driverId="errand runner")
    api.act("errands", "start", driverId="errand runner")
    page.set_viewport_size(PHONE)
    show(page, api, ride="errands")

    press(page, "Change the route")
    page.get_by_role("combobox", name="Stop 2").fill(typed(third))
    page.get_by_label("Drop-off (B").fill(typed(city))
    assert axe_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    press(page, "Review")
    api.act("errands", "reach_stop", driverId="errand runner", stopIndex=0)
    page.locator("#confirm-yes").click()
    expect(page.locator("#confirm-changes")).to_contain_text("The car reached stop 1.")
    confirm(page, re.compile("The route is changed. The quote is now"))

    ride = api.json("/rides/errands")
    assert ride["stops"] == [at(first), at([round(each, 5) for each in third])]
    assert (ride["dropoffLatitude"], ride["dropoffLongitude"]) == city
    expect(fact(page, "Stop 1")).to_contain_text("passed")
    assert page.evaluate(_MARKS) == ["A", "✓", "2", "B"]


def test_a_dialog_says_what_changed_behind_it_and_does_nothing_until_asked_again(page, api):
    api.book("moving", new_city())
    api.act("moving", "assign", driverId="first choice")
    show(page, api, ride="moving")

    press(page, "Search again")
    api.act("moving", "start", driverId="first choice")
    page.locator("#confirm-yes").click()
    expect(page.locator("#confirm-text")).to_contain_text("The trip began.This can no longer be done.")
    expect(page.locator("#confirm-yes")).to_be_hidden()

    api.book("waiting", new_city())
    api.await_ride("waiting", sequence=1)
    show(page, api, ride="waiting")
    press(page, "Cancel the ride")
    page.get_by_label("Why").fill("took too long")
    api.act("waiting", "assign", driverId="just in time")
    page.locator("#confirm-yes").click()
    expect(page.locator("#confirm-changes")).to_contain_text("just in time")
    assert api.json("/rides/waiting")["status"] == "matched"
    assert axe_findings(page) == []
    confirm(page, "The ride is cancelled.")
    assert api.json("/rides/waiting")["cancelReason"] == "took too long"


def test_a_driver_gets_a_profile_a_street_hail_and_a_suspension_with_an_end(page, api):
    city, until = new_city(), (now_ms() // 60_000 + 120) * 60_000
    api.park("cabbie", city, products=["black"])
    show(page, api, driver="cabbie")

    press(page, "Edit the profile")
    for label, text in {"Name": MARKUP, "Plate": "2CD 678", "Last day of the licence": "2020-01-31"}.items():
        page.get_by_label(label, exact=True).fill(text)
    assert axe_findings(page) == []
    confirm(page, "The profile is saved.")
    expect(page.locator("#card .warning")).to_have_text("The licence has lapsed.")
    assert axe_findings(page) == []

    press(page, "Record a street hail")
    confirm(page, "The trip has begun.")
    expect(fact(page, "Rider")).to_have_text("None: a street hail")
    expect(fact(page, "Product")).to_have_text("black")
    expect(page.locator("#story-steps")).to_contain_text("The trip began as a street hail")
    expect(page.locator("#card .warning")).to_have_text("The licence has lapsed.")
    fact(page, "Driver").get_by_text(f"{MARKUP}, 2CD 678").click()
    expect(page.locator("#card .rows")).to_contain_text("Street hail")
    expect(page.locator("[data-do=hail]")).to_have_count(0)

    press(page, "Suspend")
    page.get_by_label("Why").fill("No insurance")
    fill_time(page.get_by_label("Until"), until)
    confirm(page, "The driver is suspended.")
    expect(fact(page, "Why")).to_have_text("No insurance")
    assert api.json("/drivers/cabbie")["suspendedUntil"] == until
    assert not ran_markup(page)

    press(page, "Edit the profile")
    for field in page.locator("#confirm-fields input").all():
        field.fill("")
    confirm(page, "The profile is removed.")
    assert api.json("/drivers/cabbie")["profile"] is None


def test_a_broadcast_names_its_drivers_and_a_city_in_shadow_takes_no_booking(page, new_system, tmp_path):
    town, shaded, rank = new_city(), new_city(), new_city()
    ring = [point_at(rank, bearing, 500)[::-1] for bearing in (0, 120, 240, 0)]
    (boundary := tmp_path / "rank.geojson").write_bytes(
        orjson.dumps({"type": "Polygon", "coordinates": [ring]})
    )
    zones = {"rank": {"boundary": str(boundary), "policy": "fifo"}}
    cities = {"shaded": {"centre": shaded, "radius_km": 20, "timezone": "UTC", "mode": "shadow"}}
    patient = {"api_timeout_s": 30, "offer_timeout_s": 600, "search_timeout_s": 600}
    rules = {"mode": "offer", "broadcast_after_s": 0, "widen_after_s": 0, "require_profile": True}
    system = new_system(cities=cities, zones=zones, **patient, **rules)
    api = Api(system)
    system.start()
    api.await_ready()
    system.ping("no papers", town)
    api.book("wanted", town)
    show(page, api, ride="wanted")
    expect(page.locator("#story-outcome")).to_contain_text(
        "1 car with no licence in force. The search has widened to 8 km"
    )

    system.request("copied", shaded)
    for number in (1, 2, 3, 4):
        api.put(f"/drivers/d{number}/profile", json={"plate": f"P{number}", "licensedUntil": "2999-01-01"})
    api.act("wanted", "cancel")
    system.ping("d4", rank)
    system.ping("d3", shaded)
    api.park("d1", point_at(town, 0, 100))
    api.park("d2", point_at(town, 0, 300))
    api.book("for all", town)
    show(page, api, ride="for all")
    expect(page.locator("#story-outcome")).to_contain_text("on offer to 2 drivers")
    expect(fact(page, "Offered to").locator("a")).to_have_text(["d1 (P1)", "d2 (P2)"])
    assert axe_findings(page) == []
    api.act("for all", "decline", driverId="d1")
    expect(fact(page, "Offered to")).to_have_text("d2 (P2)")

    api.await_json("/drivers/d4/queue", lambda place: (place["zone"], place["position"]) == ("rank", 1))
    assert api.json("/drivers/d3/queue")["zone"] is None
    show(page, api, zone="rank")
    expect(page.locator("#card .rows")).to_contain_text("1. d4 (P4)")

    show(page, api, ride="copied")
    expect(page.locator("#shadow")).to_contain_text("runs in shadow in shaded")
    expect(page.locator("#story-outcome")).to_contain_text(re.compile("d3.*would have got this ride"))
    press(page, "Book")
    page.get_by_label("Pickup (A)").fill(typed(shaded))
    expect(page.locator("[name=price]")).to_contain_text("takes no bookings")
    expect(page.locator("[name=review]")).to_be_disabled()


def test_in_shadow_the_page_says_so_and_offers_no_action(page, system, replicas):
    city, api = new_city(), Api(system, mode="shadow").await_ready()
    system.ping("theirs", city, products=["black"])
    system.request("mirrored", city)
    system.event("mirrored", "requested")

    for opened in ({"ride": "mirrored"}, {"driver": "theirs"}):
        show(page, api, city, **opened)
        expect(page.locator("#card .status")).to_be_visible()
        expect(page.locator("#card button")).to_have_count(0)
    expect(page.locator("#shadow")).to_contain_text("Hexhail runs in shadow.")
    expect(page.locator("#book")).to_be_hidden()
    page.mouse.click(*middle(page, right=100))
    expect(page.locator("#card-name")).to_have_text("theirs")
    assert axe_findings(page) == []
    api.child.process.terminate()

"""A night shift, in headless Chromium."""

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
    sign_in,
)
from tests.hexhail.api.served.service import at, new_city, token
from topology.clock import now_ms

pytestmark = pytest.mark.slow


def matched(api, name, city):
    """The ride's driver and rider are named after it."""
    api.park(f"driver {name}", city)
    api.book(name, city, f"rider {name}")
    api.await_ride(name, driverId=f"driver {name}")
    api.act(name, "accept", driverId=f"driver {name}")


def as_operator(page, keyed, point=None, **opened):
    show(page, keyed, point, **opened)
    sign_in(page, token("operator", "night shift"))


def operators_events(system, ride):
    events = (record.value for record in system.all_records("ride-events"))
    return [(e["type"], e["actorId"]) for e in events if e["rideId"] == ride and e["actorRole"] == "operator"]


@pytest.mark.parametrize("name", ["plain", f"a/b?c#d%41 & é {MARKUP}"], ids=["plain", "awkward"])
def test_a_ride_a_rider_and_a_driver_are_found_and_their_addresses_open_them(page, api, system, name):
    city = new_city()
    system.ping(f"driver {name}", city)
    system.request(name, city, riderId=f"rider {name}")
    system.event(name, "offered")
    show(page, api)

    for kind, sought in {"Ride": name, "Rider": f"rider {name}", "Driver": f"driver {name}"}.items():
        find(page, f" {sought} ")
        expect(page.locator("#card-kind")).to_have_text(kind)
        page.reload()
        expect(page.locator("#card-name")).to_have_text(sought)
        expect(page.locator("#card")).to_contain_text(name)
    assert not ran_markup(page)
    find(page, "nobody")
    expect(page.locator("#card")).to_contain_text("Nothing has this id, phone number, name or plate.")


def test_a_new_driver_is_added_found_by_name_or_plate_and_given_a_link(page, api):
    show(page, api, find="4821")
    expect(page.locator("#card")).to_contain_text("at least the last six digits")
    find(page, " first-car ")
    press(page, "Add first-car as a driver")
    page.get_by_label("Name", exact=True).fill("Zoë Quill")
    page.get_by_label("Plate", exact=True).fill("QX 77-31")
    confirm(page, re.compile("The driver is added"))

    press(page, "Sign-in link")
    expect(page.locator("#confirm-text .warning")).to_contain_text("No phone can open this link")
    page.context.grant_permissions(["clipboard-read"])
    press(page, "Copy")
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#link").inner_text()
    press(page, "Back")
    for text in ("quill zoe", "qx7731"):
        show(page, api, find=text)
        expect(page.locator("#card .rows a")).to_have_text("first-car (Zoë Quill, QX 77-31)driver")
    page.locator("#card .rows a").click()
    press(page, "Suspend")
    confirm(page, "The driver is suspended.")
    expect(page.locator("#card .status")).to_have_text("Suspended")


def test_the_eta_of_a_ride_follows_its_car(page, api):
    city = new_city()
    api.park("nearing", point_at(city, 0, 1500))
    api.book("neared", city, rider="neared")
    api.await_ride("neared", driverId="nearing")
    api.act("neared", "accept", driverId="nearing")
    show(page, api, ride="neared")
    expect(page.locator("#story-outcome")).to_contain_text(re.compile(r"is coming, \d+ min.* away"))

    api.post("/drivers/nearing/location", json=at(point_at(city, 0, 190)))
    expect(page.locator("#story-outcome")).to_contain_text(re.compile(r"is coming, \d+ s away"))


def test_a_story_gives_the_true_reason_for_a_wait(page, api):
    city = new_city()
    api.book("far from all", city)
    show(page, api, ride="far from all")
    expect(page.locator("#story-outcome")).to_have_text(
        re.compile(r"No car yet: no free driver in range \(2 km\). The search (widens|has widened) to 8 km")
    )

    api.post("/drivers/occupied/location", json=at(city, status="ON_TRIP"))
    api.post("/drivers/limousine/location", json=at(city, products=["black"]))

    expect(page.locator("#story-outcome")).to_contain_text(
        "1 car busy, 1 car without what the rider asked for"
    )


def test_what_needs_attention_is_listed_and_an_unmatched_ride_is_booked_again_once(page, api, system):
    city = new_city()
    for ride, ago_ms in {"slow": 40_000, "missed": 700_000}.items():
        request = at(city, rideId=ride, riderId=f"{ride} rider", metadata={"account": 7})
        system.send("rider-requests", request, timestamp=now_ms() - ago_ms)
    api.book("soon", city, "soon rider", pickupAt=now_ms() + 3_000_000)
    api.book("next week", city, "patient rider", pickupAt=now_ms() + 600_000_000)
    api.book("mute", city, "mute rider")
    api.act("mute", "assign", driverId="has no phone")
    show(page, api)

    listed = {"searching": "slow", "unmatched": "missed", "upcoming": "soon", "silent": "mute"}
    for kind, ride in listed.items():
        expect(page.locator(f"#attention [data-key={kind}]")).to_contain_text(f"{ride} rider")
    expect(page.locator("#attention")).not_to_contain_text("patient rider")

    for verdict in ("Booked.", re.compile("Booked|already booked")):
        show(page, api, ride="missed")
        press(page, "Book again")
        expect(page.get_by_label("Product")).to_have_value("standard")
        press(page, "Review and book")
        confirm(page, verdict)
    again, lost = api.json("/riders/missed rider/rides")["results"]
    assert (again["status"], again["metadata"], lost["rideId"]) == ("requested", {"account": 7}, "missed")
    expect(page.locator("#attention")).not_to_contain_text(re.compile("missed rider.*ago"))


def test_a_booking_has_its_ends_product_price_and_time_and_says_that_it_is_real(page, keyed, api, system):
    city = new_city()
    api.park("out of view", point_at(city, 0, 550), products=["estate"])
    as_operator(page, keyed, city, zoom=19)
    expect(page.locator("#state")).to_have_text("Live")

    page.mouse.click(*middle(page))
    expect(page.get_by_label("Product")).to_have_value("estate")
    expect(page.locator("[name=real]")).to_contain_text("This is a real ride")
    page.get_by_label("Drop-off (B").fill("{}, {}".format(*point_at(city, 90, 4000)))
    expect(page.locator("[name=price]")).to_contain_text("Price")
    page.get_by_label("Rider's id").fill("+1 555 0100")
    pickup_at = (now_ms() // 60_000 + 1440) * 60_000
    wall_time = "(at) => new Date(at).toLocaleString('sv').slice(0, 16).replace(' ', 'T')"
    page.get_by_label("Time").fill(page.evaluate(wall_time, pickup_at))
    press(page, "Review and book")
    price = re.search(r"Price (\d+)\.(\d\d)", page.locator("#confirm-text p").first.inner_text())
    confirm(page, "Booked.")

    event = system.event(page.locator("#card-name").inner_text(), "scheduled")
    assert (event["riderId"], event["product"], event["bookedBy"]) == ("+1 555 0100", "estate", "night shift")
    assert (event["pickupAt"], event["quotedFareCents"]) == (pickup_at, int(price[1] + price[2]))

    press(page, "Change the time")
    page.get_by_label("Pickup time").fill(page.evaluate(wall_time, pickup_at + 3_600_000))
    confirm(page, re.compile("The pickup is moved"))
    assert system.event(event["rideId"], "rescheduled")["pickupAt"] == pickup_at + 3_600_000


def test_a_ride_is_given_to_a_chosen_car_searched_again_and_cancelled(page, keyed, api, system):
    city = new_city()
    matched(api, "moved", city)
    matched(api, "other", point_at(city, 0, 100))
    api.park("wrong product", point_at(city, 0, 200), products=["black"])
    as_operator(page, keyed, ride="moved")

    press(page, "Choose a car")
    expect(page.locator("#cars li")).to_contain_text(["Does not serve standard.", "Has another ride."])
    page.locator("#cars").get_by_text("driver other").click()
    expect(page.locator("#confirm-text")).to_contain_text("that driver has another ride.")
    expect(page.locator("#confirm-yes")).to_be_hidden()
    press(page, "Back")
    page.locator("#cars").get_by_text("wrong product").click()
    expect(page.locator("#confirm-text .warning")).to_have_text("Does not serve standard.")
    confirm(page, "That car has the ride.")
    expect(page.locator("#story-outcome")).to_contain_text("wrong product")
    press(page, "Search again")
    confirm(page, "The search has begun again.")
    # The cancel is for the ride as the card shows it.
    expect(page.locator("#story-steps")).to_contain_text("an operator took the driver off it")
    press(page, "Cancel the ride")
    page.get_by_label("Why").fill(MARKUP)
    confirm(page, "The ride is cancelled.")

    expect(page.locator("#story-steps li").last).to_contain_text(re.compile(f"{MARKUP}.*night shift"))
    assert not ran_markup(page)
    kinds = ["requested", "matched", "requested", "cancelled"]
    assert operators_events(system, "moved") == [(kind, "night shift") for kind in kinds]


def test_a_fare_is_corrected_once_through_many_clicks_and_a_lost_answer(page, keyed, api, system):
    matched(api, "overcharged", new_city())
    api.act("overcharged", "complete", driverId="driver overcharged", fareCents=7000)
    as_operator(page, keyed, ride="overcharged")
    page.route("**/complete", lambda route: route.fetch() and route.abort(), times=1)

    page.get_by_role("button", name="Correct the fare").dblclick()
    expect(page.locator("#confirm-text")).to_contain_text("This replaces 70.00")
    page.get_by_label("New fare").fill("7,05")
    page.locator("#confirm-yes").click(click_count=3)
    expect(page.locator("#confirm-note")).to_contain_text("The server does not answer.")
    confirm(page, re.compile(r"The fare is now 7\.05"))

    assert operators_events(system, "overcharged") == [("adjusted", "night shift")]


def test_a_driver_is_suspended_and_reinstated(page, keyed, api):
    api.park("rude", new_city())
    as_operator(page, keyed, driver="rude")

    press(page, "Suspend")
    confirm(page, "The driver is suspended.")
    expect(page.locator("#card")).to_contain_text("by operator night shift")
    expect(page.locator("#suspended")).to_have_text("1")
    press(page, "Reinstate")
    confirm(page, "The driver is reinstated.")
    expect(page.locator("#free")).to_have_text("1")


@pytest.mark.parametrize("ending", ["Your token has expired.", "You have signed out."])
def test_nothing_stays_on_the_page_once_signed_out(page, keyed, api, ending):
    api.book(ending, new_city(), "private rider")
    page.clock.install()
    as_operator(page, keyed, ride=ending)
    expect(page.locator("#card")).to_contain_text("private rider")

    page.clock.fast_forward("01:00:01") if "expired" in ending else press(page, "Sign out")

    expect(page.locator("#notice")).to_have_text(ending)
    assert "private rider" not in page.content()
    assert page.evaluate("sessionStorage.length") == 0


def tab_to(page, selector):
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"{selector} is more than twelve Tabs away")


def test_the_keyboard_alone_selects_books_and_cancels(page, api):
    city, keys = new_city(), page.keyboard
    api.park("by keys", city)
    show(page, api, city)
    expect(page.locator("#free")).to_have_text("1")

    tab_to(page, "#map")
    keys.press("Enter")
    expect(page.locator("#card-name")).to_have_text("by keys")
    keys.press("Escape")
    expect(page.locator("#map")).to_be_focused()
    keys.press("ArrowUp")
    # Closing the panel changes the address too, so this waits until the middle is well north of the car.
    page.wait_for_function("(south) => Number(location.hash.split('/')[1]) > south", arg=city[0] + 0.001)
    keys.press("Enter")
    expect(page.get_by_label("Product")).to_have_value("standard")
    tab_to(page, "[name=rider]")
    keys.type("typist\n")
    expect(page.locator("#confirm")).to_be_visible()
    tab_to(page, "#confirm-yes")
    keys.press("Enter")
    expect(page.locator("#story-outcome")).to_contain_text("by keys")
    tab_to(page, "[data-do=cancel]")
    keys.press("Enter")
    keys.press("Escape")
    expect(page.locator("[data-do=cancel]")).to_be_focused()
    keys.press("Enter")
    keys.type("a test\n")
    expect(page.locator("#verdict")).to_have_text("The ride is cancelled.")
    keys.type("/typist\n")
    expect(page.locator("#card-kind")).to_have_text("Rider")


def test_on_a_phone_a_list_has_room_and_a_story_leaves_its_ride_in_view(page, api):
    matched(api, "pocket", new_city())
    page.set_viewport_size(PHONE)
    show(page, api)

    press(page, "Matches")
    row = page.locator("#matches").get_by_text("rider pocket")
    expect(row).to_be_in_viewport(ratio=1)
    row.click()

    expect(page.locator("#story-outcome")).to_be_in_viewport(ratio=1)
    expect(page.locator("#waiting")).to_have_text("1")
    map_box, panel_box = (page.locator(each).bounding_box() for each in ("#map", "#panel"))
    assert 200 < map_box["height"] <= panel_box["y"] - map_box["y"] + 1
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, PHONE], ids=["desk", "phone"])
def test_axe_finds_nothing_in_any_view(page, keyed, api, size):
    city, ride = new_city(), f"axe {size['width']}"
    matched(api, ride, city)
    api.park(f"beside {ride}", point_at(city, 0, 99), products=["black"])
    page.set_viewport_size(size)
    show(page, keyed, city)
    views = [
        (lambda: None, "#token"),
        (lambda: sign_in(page, token("operator", "ops")), "#attention > *"),
        (lambda: press(page, "Rides"), "#ride-list li"),
        (lambda: find(page, ride), "#story-steps"),
        (lambda: press(page, "Choose a car"), "#cars li"),
        (lambda: page.locator("#cars button").first.click(), "#confirm-text .warning"),
        (lambda: press(page, "Back") or find(page, f"driver {ride}"), "[data-do=suspend]"),
        (lambda: press(page, "Book"), ".booking"),
    ]

    for step, shown in views:
        step()
        expect(page.locator(shown).first).to_be_visible()
        assert axe_findings(page) == [], shown


@pytest.mark.parametrize("role", ["rider", "operator"])
def test_the_viewer_of_the_api_needs_no_other_server_and_its_example_works(page, keyed, role):
    page.goto(f"{keyed.base_url}/docs")
    press(page, "Authorize")
    login = page.locator(".modal-ux form").filter(has_text="token (http, Bearer)")
    login.locator("input").fill(token(role, "curious"))
    login.get_by_label("Apply credentials").click()
    page.locator(".modal-ux").get_by_role("button", name="Close").last.click()
    page.locator(".opblock-post [data-path='/rides']").click()
    press(page, "Try it out")
    press(page, "Execute")

    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("202")

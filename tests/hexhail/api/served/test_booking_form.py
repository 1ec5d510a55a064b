"""The control room's booking form, and the dialogs that act on a ride, in headless Chromium."""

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
    find,
    middle,
    press,
    ran_markup,
    show,
)
from tests.hexhail.api.served.service import Api, at, new_city
from topology.clock import now_ms

pytestmark = pytest.mark.slow

CREDIT = "© OpenStreetMap contributors, ODbL 1.0"
EMPIRE_STATE = "Empire State Building, 350 5th Avenue, New York"


def typed(point):
    return "{:.5f}, {:.5f}".format(*point)


def load_places(api, city, **places):
    """Each place is its metres east of the city, and its fields. Gives their points."""
    points = {name: point_at(city, 90, metres) for name, (metres, _) in places.items()}
    for name, (_, fields) in places.items():
        place = at(points[name], metadata={"attribution": CREDIT}, **fields)
        assert api.put(f"/places/{name}", json=place).status_code == 200
    return points


def box(page, name):
    return page.get_by_role("combobox", name=name)


def matches(page):
    return page.locator(".matches").get_by_role("option")


def fill_time(field, at_ms):
    field.fill(
        field.evaluate("(_, at) => new Date(at).toLocaleString('sv').slice(0, 16).replace(' ', 'T')", at_ms)
    )


def opened_ride(page, api):
    return api.json(f"/rides/{page.locator('#card-name').inner_text()}")


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, PHONE], ids=["desk", "phone"])
def test_places_are_found_as_they_are_typed_and_their_addresses_reach_the_ride(page, api, size):
    city = new_city()
    points = load_places(
        api,
        city,
        tower=(
            300,
            {
                "name": "Empire State Building",
                "address": "350 5th Avenue, New York",
                "category": "tall_house",
            },
        ),
        diner=(900, {"name": f"Empire State Diner {MARKUP}"}),
        house=(3000, {"address": "350 5th Avenue, Brooklyn"}),
    )
    api.park(f"typed {size['width']}", city)
    page.set_viewport_size(size)
    show(page, api, city)
    press(page, "Book")

    box(page, "Pickup").press_sequentially("empire state")
    expect(matches(page)).to_contain_text(["Empire State Buildingtall house", MARKUP])
    expect(page.locator(".matches").first).to_contain_text(CREDIT)
    expect(matches(page).last).to_be_in_viewport(ratio=1)
    assert axe_findings(page) == []
    page.keyboard.press("Enter")
    expect(box(page, "Pickup")).to_have_value(EMPIRE_STATE)
    expect(page.locator(".route .credit")).to_have_text(CREDIT)
    box(page, "Drop-off").press_sequentially("350 5th Ave")
    expect(matches(page)).to_contain_text(
        [re.compile("^350 5th Avenue, New York"), "Empire State", "Brooklyn"]
    )
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    press(page, "Add a stop")
    page.keyboard.type("diner")
    matches(page).click()
    page.get_by_label("Note for the driver").fill("Side door")
    page.get_by_label("Seats").fill("2")
    expect(page.locator("[name=price]")).to_contain_text("A car is")
    assert axe_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    press(page, "Review and book")

    shown = [EMPIRE_STATE, MARKUP, "350 5th Avenue, Brooklyn", "2.7 km", "2 seats", "Side door"]
    expect(page.locator("#confirm-text dd")).to_contain_text(shown)
    expect(page.locator("#confirm-text")).to_contain_text("This is an estimate")
    assert axe_findings(page) == []
    confirm(page, "Booked.")
    wanted = at(points["tower"], pickupAddress=EMPIRE_STATE, note="Side door", stops=[at(points["diner"])])
    wanted |= {"dropoffAddress": "350 5th Avenue, Brooklyn", "dropoffLongitude": points["house"][1]}
    assert wanted.items() <= opened_ride(page, api).items()
    assert not ran_markup(page)


def test_an_address_never_outlasts_its_point(page, api, system):
    city = new_city()
    points = load_places(api, city, museum=(700, {"name": "Tram Museum"}))
    end = dict(zip(("dropoffLatitude", "dropoffLongitude"), point_at(city, 0, 900), strict=True))
    texts = {"pickupAddress": "Old Inn", "dropoffAddress": "Old Mill", "note": "Ring twice"}
    lost = at(city, rideId="addressed", riderId="addressee", **end, **texts)
    system.send("rider-requests", lost, timestamp=now_ms() - 700_000)
    api.await_ride("addressed", status="unmatched")
    show(page, api, city, ride="addressed")

    press(page, "Book again")
    expect(box(page, "Pickup")).to_have_value("Old Inn")
    press(page, "On map: the pickup")
    page.mouse.click(*middle(page, right=50))
    press(page, "Review and book")
    confirm(page, "Booked.")
    ride = opened_ride(page, api)
    assert (texts | end | {"pickupAddress": None}).items() <= ride.items()
    assert ride["longitude"] > city[1]

    def reroute():
        press(page, "Review")
        confirm(page, re.compile("The route is changed"))
        ride = opened_ride(page, api)
        return ride["dropoffAddress"], ride["dropoffLongitude"]

    press(page, "Change the route")
    press(page, "Add a stop")
    box(page, "Stop 1").fill(typed(city))
    assert reroute() == ("Old Mill", end["dropoffLongitude"])
    press(page, "Change the route")
    box(page, "Drop-off").fill("tram mus")
    matches(page).click()
    assert reroute() == ("Tram Museum", points["museum"][1])
    press(page, "Change the route")
    box(page, "Drop-off").press_sequentially("x")
    assert not box(page, "Drop-off").evaluate("(input) => input.validity.valid")
    box(page, "Drop-off").fill(typed((city[0], -city[1])))
    press(page, "Review")
    expect(page.locator("#confirm-text .warning")).to_contain_text("A minus sign may be missing")
    press(page, "Back")
    box(page, "Drop-off").fill(typed(city))
    assert reroute() == (None, city[1])


def test_a_search_says_why_it_has_nothing_and_ignores_a_late_answer(page, api):
    city, held = new_city(), []
    show(page, api, city)
    press(page, "Book")
    status = page.locator(".matches [role=status]").first

    box(page, "Pickup").fill("ferry")
    expect(status).to_contain_text("No places are loaded for this area.")
    load_places(api, city, ferry=(100, {"name": "Ferry Pier"}), fort=(200, {"name": "Fort Gate"}))
    box(page, "Pickup").fill("ferryman")
    expect(status).to_contain_text("No place matches.")
    not_ready = {"reason": "indexing", "detail": "indexing"}
    page.route("**/places/search*", lambda route: route.fulfill(status=503, json=not_ready), times=1)
    box(page, "Pickup").fill("ferr")
    expect(status).to_contain_text("The search is not ready yet.")
    assert axe_findings(page) == []

    page.route("**/places/search?q=ferry&*", lambda route: held.append(route))
    with page.expect_request("**/places/search?q=ferry&*"):
        box(page, "Pickup").fill("ferry")
    box(page, "Pickup").fill("fort g")
    expect(matches(page)).to_contain_text(["Fort Gate"])
    with page.expect_request_finished(lambda request: "q=ferry&" in request.url):
        held[0].continue_()
    page.keyboard.press("Enter")
    expect(box(page, "Pickup")).to_have_value("Fort Gate")


def test_escape_closes_the_list_and_then_asks_before_it_discards_a_form(page, api):
    show(page, api, new_city())
    press(page, "Book")
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()
    press(page, "Book")
    page.get_by_label("Rider's id").fill("half typed")
    box(page, "Pickup").fill("nowhere")
    expect(page.locator(".matches").first).to_contain_text("Click the map")

    page.keyboard.press("Escape")
    expect(page.locator(".matches").first).to_have_text("")
    expect(page.locator("#confirm")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.locator("#confirm")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#confirm")).to_be_hidden()
    expect(page.get_by_label("Rider's id")).to_have_value("half typed")

    press(page, "Book")
    press(page, "Discard")
    expect(page.get_by_label("Rider's id")).to_have_value("")
    page.get_by_label("Seats").fill("3")
    for leave in (page.locator("#close").click, lambda: find(page, "someone")):
        leave()
        press(page, "Back")
        expect(page.get_by_label("Seats")).to_have_value("3")
    page.keyboard.press("Escape")
    press(page, "Discard")
    expect(page.locator("#panel")).to_be_hidden()


def test_the_form_tells_of_too_few_seats_a_far_dropoff_and_a_past_time(page, api):
    city = new_city()
    api.park("saloon", city, seats=4)
    show(page, api, city)
    press(page, "Book")
    box(page, "Pickup").fill(typed(city))
    expect(page.locator("[name=price]")).to_contain_text("A car is 0 s away.")
    api.book("phoned in", new_city(), "+420 777 123 456")
    api.await_ride("phoned in", sequence=1)
    page.get_by_label("Rider's id").fill("+420777123456")

    page.get_by_label("Seats").fill("7")
    box(page, "Drop-off").fill(typed((city[0], -city[1])))
    fill_time(page.get_by_label("Time"), now_ms() - 2_400_000)

    doubts = [
        "Rider +420 777 123 456, who may be the same caller, already has another ride",
        "A minus sign may be missing.",
        "the rider needs: 7 seats.",
        "a car will be sent now.",
    ]
    expect(page.locator("[name=doubts] .warning")).to_contain_text(doubts)
    expect(page.locator("[name=price]")).to_contain_text("No free car that fits")
    press(page, "Review and book")
    expect(page.locator("#confirm-text .warning")).to_contain_text(doubts)
    expect(page.locator("#confirm-yes")).to_have_text("Book anyway")
    page.locator("#confirm-text").get_by_role("link", name="another ride").click()
    expect(page.locator("#confirm-yes")).to_have_text("Discard")
    press(page, "Back")

    fill_time(page.get_by_label("Time"), now_ms() - 7_200_000)
    press(page, "Review and book")
    expect(page.locator("#verdict")).to_have_text("Not possible: the pickup time is over an hour ago.")


def test_booking_again_warns_of_a_ride_that_the_rider_has_booked_since(page, api, system):
    city = new_city()
    system.send("rider-requests", at(city, rideId="given up", riderId="eager"), timestamp=now_ms() - 700_000)
    api.await_ride("given up", status="unmatched")
    show(page, api, ride="given up")
    press(page, "Book again")
    press(page, "Review and book")
    expect(page.locator("#confirm-yes")).to_have_text("Book")

    api.book("own try", city, "eager")
    api.await_ride("own try", sequence=1)
    page.locator("#confirm-yes").click()

    expect(page.locator("#confirm-yes")).to_have_text("Book anyway")
    assert axe_findings(page) == []
    page.locator("#confirm-text").get_by_role("link", name="another ride").click()
    expect(page.locator("#confirm")).to_be_hidden()
    expect(page.locator("#card-name")).to_have_text("own try")
    assert len(api.json("/riders/eager/rides")["results"]) == 2
    show(page, api, ride="given up")
    press(page, "Book again")
    expect(page.locator("[name=doubts]")).to_contain_text("This rider already has another ride")


def test_a_shared_ride_is_booked_again_with_its_party_and_can_be_cancelled(page, api, system):
    city, wanted = new_city(), {"shared": True, "minSeats": 6, "passengers": 2}
    end = dict(zip(("dropoffLatitude", "dropoffLongitude"), point_at(city, 0, 900), strict=True))
    lost = at(city, rideId="pooled", riderId="couple", **end, **wanted)
    system.send("rider-requests", lost, timestamp=now_ms() - 700_000)
    api.await_ride("pooled", status="unmatched")
    show(page, api, ride="pooled")

    press(page, "Book again")
    press(page, "Review and book")
    confirm(page, "Booked.")
    assert wanted.items() <= opened_ride(page, api).items()
    press(page, "Cancel the ride")
    confirm(page, "The ride is cancelled.")


def test_a_slow_answer_to_a_booking_leaves_the_next_form_open_and_names_its_rider(page, api):
    city, held = new_city(), []
    api.park("unhurried", city)
    page.route("**/rides", lambda route: held.append(route))
    show(page, api, city)
    press(page, "Book")
    page.get_by_label("Rider's id").fill("first caller")
    box(page, "Pickup").fill(typed(city))
    expect(page.locator("[name=price]")).to_contain_text("A car is")
    press(page, "Review and book")
    with page.expect_request("**/rides"):
        page.locator("#confirm-yes").click()
    press(page, "Back")
    press(page, "Book")
    press(page, "Discard")
    page.get_by_label("Rider's id").fill("next caller")

    held[0].continue_()

    expect(page.locator("#verdict")).to_have_text(re.compile("The ride of first caller from .*: Booked"))
    expect(page.get_by_label("Rider's id")).to_have_value("next caller")


def test_moving_a_booking_says_when_a_car_will_be_sent_at_once(page, api):
    api.book("movable", new_city(), pickupAt=now_ms() + 7_200_000)
    show(page, api, ride="movable")
    press(page, "Change the time")

    for minutes, words in {5: "so near that a car will be sent now", 60: "^$", -40: "has passed"}.items():
        fill_time(page.get_by_label("Pickup time"), now_ms() + minutes * 60_000)
        expect(page.locator("#confirm-caution")).to_have_text(re.compile(words))

    expect(page.locator("#confirm-yes")).to_have_text("Send a car now")
    confirm(page, re.compile("A car is looked for now"))
    api.await_ride("movable", status="requested")


def test_a_dialog_acts_on_no_driver_trip_or_fare_that_it_did_not_show(page, api):
    api.book("shifting", new_city())
    api.act("shifting", "assign", driverId="shown")
    show(page, api, ride="shifting")

    def meanwhile(label, verb, **fields):
        press(page, label)
        expect(page.locator("#confirm")).to_be_visible()
        for field in page.locator("#confirm-fields input").all():
            field.fill("5")
        ride = api.act("shifting", verb, **fields)
        page.locator("#confirm-yes").click()
        expect(page.locator("#confirm-changes")).to_be_visible()
        after, text = api.json("/rides/shifting"), page.locator("#confirm-text").inner_text()
        assert all(after[name] == ride[name] for name in ("status", "driverId", "fareCents"))
        press(page, "Back")
        return text

    assert "Driver unseen loses" in meanwhile("Search again", "assign", driverId="unseen")
    expect(page.locator("#story-steps")).to_contain_text("unseen")
    assert "The rider is in the car" in meanwhile("Cancel the ride", "start", driverId="unseen")
    api.act("shifting", "complete", driverId="unseen", fareCents=900)
    assert "This replaces 12.00" in meanwhile("Correct the fare", "complete", fareCents=1200)

    rider = api.json("/rides/shifting")["riderId"]
    api.act("shifting", "tip", riderId=rider, tipCents=200)
    expect(page.locator("#story-steps")).to_contain_text("tipped 2.00")
    press(page, "Correct the fare")
    page.get_by_label("New fare").fill("5")
    api.act("shifting", "tip", riderId=rider, tipCents=300)
    api.act("shifting", "complete", fareCents=1300)
    page.locator("#confirm-yes").click()
    expect(page.get_by_label("Tip")).to_have_value("3.00")
    confirm(page, re.compile("fare is now 5.00"))
    assert api.json("/rides/shifting")["tipCents"] == 300


def test_a_driver_whom_the_dispatcher_would_refuse_is_not_offered_and_a_no_show_says_when(page, api):
    city = new_city()
    api.park("grounded", city)
    api.put("/drivers/grounded/suspension", json={})
    api.book("choosy", city)
    show(page, api, ride="choosy")
    press(page, "Choose a car")

    page.locator("#cars").get_by_text("grounded").click()
    expect(page.locator("#confirm-text")).to_contain_text("cannot have this ride: that driver is suspended.")
    expect(page.locator("#confirm-yes")).to_be_hidden()
    press(page, "Back")
    page.get_by_label("Or a driver's id").fill("gruonded")
    press(page, "Choose")
    expect(page.locator("#confirm-text .warning").first).to_have_text("No driver with this id is known.")
    expect(page.locator("#confirm-yes")).to_have_text("Give it anyway")
    confirm(page, "That car has the ride.")

    free_at = api.act("choosy", "arrive", driverId="gruonded")["arrivedAt"] + 300_000
    until = page.evaluate("(at) => new Date(at).toLocaleTimeString('en-GB').slice(0, 5)", free_at)
    press(page, "Report a no-show")
    expect(page.locator("#confirm-text .warning")).to_contain_text(re.compile(f"too early.*until .*{until}"))
    confirm(page, re.compile(f"too early.*until .*{until}"))


def test_a_slow_verdict_shows_on_its_own_card_and_only_for_a_while(page, api):
    city, held = new_city(), []
    for ride in ("slowly ended", "looked at"):
        api.book(ride, city)
        api.await_ride(ride, sequence=1)
    page.clock.install()
    page.route("**/cancel", lambda route: held.append(route))
    show(page, api, ride="slowly ended")
    press(page, "Cancel the ride")
    with page.expect_request("**/cancel"):
        page.locator("#confirm-yes").click()
    press(page, "Back")
    find(page, "looked at")
    expect(page.locator("#card .status")).to_have_text("Looking for a car")

    with page.expect_request_finished(lambda request: request.url.endswith("/cancel")):
        held[0].continue_()

    expect(page.locator("#verdict")).to_have_text("")
    find(page, "slowly ended")
    expect(page.locator("#verdict")).to_have_text("The ride is cancelled.")
    page.clock.fast_forward(31_000)
    expect(page.locator("#verdict")).to_have_text("")


def test_zones_and_the_end_of_corrections_show_before_the_operator_acts(page, new_system, tmp_path):
    rank, square, town = new_city(), new_city(), new_city()
    zones = {}
    for name, (centre, policy) in {"rank": (rank, "fifo"), "square": (square, "no_pickup")}.items():
        ring = [point_at(centre, bearing, 900)[::-1] for bearing in (0, 120, 240, 0)]
        (file := tmp_path / name).write_bytes(orjson.dumps({"type": "Polygon", "coordinates": [ring]}))
        zones[name] = {"boundary": str(file), "policy": policy}
    patient = {"api_timeout_s": 30, "offer_timeout_s": 600, "driver_ttl_s": 600}
    system = new_system(zones=zones, mode="offer", fare_policy="upfront", dedupe_window_s=15, **patient)
    api = Api(system)
    system.start()
    api.await_ready()
    api.post("/drivers/beside/location", json=at(square))
    api.book("past", town)
    api.act("past", "assign", driverId="gone home")
    api.act("past", "complete", driverId="gone home", fareCents=9_000_000)

    api.await_json("/drivers/beside", lambda driver: not driver["stale"])
    show(page, api, square)
    press(page, "Book")
    box(page, "Pickup").fill(typed(square))
    expect(page.locator("[name=price]")).to_have_text("Pickups are not allowed in square.")
    expect(page.get_by_label("Product")).to_have_value("standard")
    expect(page.locator("[name=real]")).to_have_text("")
    expect(page.locator("[name=review]")).to_be_disabled()

    for position, (driver, metres) in enumerate({"offered": 0, "further": 300, "nearer": 100}.items(), 1):
        api.post(f"/drivers/{driver}/location", json=at(point_at(rank, 0, metres), seats=4))
        api.await_json(f"/drivers/{driver}/queue", lambda place, n=position: place["position"] == n)
    assert [api.json("/quote", **at(rank), passengers=each)["etaS"] for each in (4, 7)] == [0, None]
    box(page, "Pickup").fill(typed(rank))
    box(page, "Drop-off").fill(typed(point_at(rank, 0, 3000)))
    expect(page.locator("[name=price]")).to_contain_text("This price is fixed.")
    api.book("at the rank", rank)
    api.await_ride("at the rank", driverId="offered")
    show(page, api, ride="at the rank")
    press(page, "Choose a car")
    expect(page.locator("#cars li")).to_have_text(
        [re.compile("further.*Number 1 in the queue of rank"), re.compile("nearer.*Number 2")]
    )

    show(page, api, ride="past")
    expect(page.locator("#receipt")).to_contain_text("The fare can no longer be changed.", timeout=60_000)
    expect(page.locator("#card .buttons button")).to_have_text(["Tracking link"])

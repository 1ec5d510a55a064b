"""Each kind of ride on the driver's page, in headless Chromium. The mode is the default, `assign`."""

from itertools import count

import pytest
from playwright.sync_api import expect

from partitioners.cells import point_at
from tests.hexhail.api.served.control_room import MARKUP, PHONE, axe_findings, press, ran_markup
from tests.hexhail.api.served.service import Api, at, new_city
from tests.processors.company import to
from tests.system import System

pytestmark = pytest.mark.slow

BROADCASTING, LICENSING = (-30.0, 20.0), (-35.0, 25.0)
_numbers = count()


@pytest.fixture(scope="module")
def system(kafka, tmp_path_factory):
    patient = {"api_timeout_s": 30, "offer_timeout_s": 600, "search_timeout_s": 600}
    cities = {"radio": {"centre": BROADCASTING, "timezone": "UTC", "mode": "offer", "broadcast_after_s": 0}}
    cities["strict"] = {"centre": LICENSING, "timezone": "UTC", "require_profile": True}
    rules = {"chain_within_s": 300, "no_show_wait_s": 4, "cities": cities}
    with System(kafka.bootstrap, tmp_path_factory.mktemp("driving"), **patient, **rules) as system:
        yield system


@pytest.fixture(scope="module")
def api(system):
    with Api(system) as api:
        system.start()
        yield api.await_ready()


class Car:
    """A driver on duty, whose phone has GPS."""

    def __init__(self, page, api, point, attributes="", driver=None):
        self.page, self.api, self.driver = page, api, driver or f"car{next(_numbers)}"
        page.context.grant_permissions(["geolocation"])
        page.context.set_geolocation(at(point))
        page.set_viewport_size(PHONE)
        page.on("dialog", lambda question: question.accept())
        page.goto(f"{api.base_url}/drive#driver={self.driver}")
        page.get_by_text("Your car").click()
        page.get_by_label("Attributes").fill(attributes)
        press(page, "Go on duty")
        api.await_json("/quote", lambda quote: quote["etaS"] == 0, **at(point))
        self.stop, self.later = page.locator("[data-key=stop]"), page.locator("[data-key=Then] li")

    def drive_to(self, point, status):
        """Returns when the server has a ping from there, which must have this status."""
        self.page.context.set_geolocation(at(point))
        ping = self.api.await_json(f"/drivers/{self.driver}", lambda car: car["latitude"] == point[0])
        assert ping["status"] == status

    def board(self, ride):
        press(self.page, "I have arrived")
        press(self.page, "Start the trip")
        self.api.await_ride(ride, status="started")

    def shows_fare_of(self, ride):
        fare = self.api.await_ride(ride, status="completed")["fareCents"]
        expect(self.page.locator("#receipt")).to_contain_text(f"{fare / 100:.2f}")


def steps_of(system, ride):
    """Each has the action that took it, so a step that a ping took stands out."""
    system.event(ride, "completed")
    events = (each.value for each in system.all_records("ride-events"))
    return [(each["type"], each["action"]) for each in events if each["rideId"] == ride][2:]


BY_HAND = [("arrived", "arrive"), ("started", "start"), ("completed", "complete")]


def test_stops_on_the_way_and_then_a_chained_ride(page, api, system):
    north = [point_at(city := new_city(), 0, 0), *(point_at(city, 0, 100 * step) for step in range(1, 9))]
    car = Car(page, api, north[0])
    texts = {"pickupAddress": "1 Quay St", "dropoffAddress": "9 Mill Rd", "note": MARKUP}
    api.book("errands", north[1], "ann", stops=[at(north[2]), at(north[3])], **to(north[5]), **texts)
    expect(car.stop).to_contain_text("1 Quay St")
    expect(car.stop).to_contain_text(MARKUP)
    expect(car.later).to_contain_text(["Stop on the way", "Stop on the way", "Drop off: 9 Mill Rd"])
    car.drive_to(north[1], "AVAILABLE")
    car.board("errands")
    for reached in (1, 2):
        press(page, "I am at the stop")
        api.await_ride("errands", stopsReached=reached)
    car.drive_to(north[4], "ON_TRIP")

    api.book("next", north[6], "bo", pickupAddress="2 Elm St", **to(north[8]))
    api.await_ride("next", afterRideId="errands")
    expect(car.later).to_contain_text(["Pick up: 2 Elm St", "Drop off"])
    car.drive_to(north[5], "ON_TRIP")
    press(page, "End the trip")
    car.shows_fare_of("errands")
    expect(car.stop).to_contain_text("2 Elm St")
    assert (axe_findings(page), ran_markup(page)) == ([], 0)
    car.drive_to(north[6], "AVAILABLE")
    car.board("next")
    car.drive_to(north[8], "ON_TRIP")
    press(page, "End the trip")

    assert steps_of(system, "errands") == [*BY_HAND[:2], *[("stop_reached", "reach_stop")] * 2, BY_HAND[2]]
    assert steps_of(system, "next") == BY_HAND


def test_shared_rides_follow_the_plan_and_a_rider_may_get_out_early(page, api):
    car = Car(page, api, city := new_city(), "sharing")
    api.book("long", city, "ann", shared=True, dropoffAddress="Far Rd", **to(point_at(city, 0, 5000)))
    car.board("long")
    short = {"passengers": 2, "pickupAddress": "Near St", "note": "two bags", **to(point_at(city, 0, 4000))}
    api.book("short", point_at(city, 0, 500), "bo", shared=True, **short)

    expect(car.stop).to_contain_text("two bags")
    expect(car.later).to_contain_text(["bo, 2 people", "Far Rdann"])
    car.board("short")
    assert axe_findings(page) == []
    press(page, "Gets out here")
    car.shows_fare_of("long")
    car.drive_to(point_at(city, 0, 4000), "ON_TRIP")
    assert api.json("/rides/short")["status"] == "started"
    press(page, "End the trip")
    car.shows_fare_of("short")


def test_a_no_show_and_a_ride_given_back(page, api):
    car = Car(page, api, city := new_city())
    api.book("absent", city, **to(point_at(city, 0, 900)))
    press(page, "I have arrived")
    press(page, "No-show")
    expect(page.locator("#news")).to_contain_text("too early for a no-show")
    page.route("**/no_show", lambda route: route.abort())
    press(page, "No-show")
    expect(page.locator("#notice")).to_contain_text("1 step will be sent")
    # The second try comes after the short rest that follows any tap.
    for _ in range(2):
        page.wait_for_event("requestfailed")
    expect(car.stop.get_by_role("button", disabled=True)).to_have_count(3)
    with page.expect_response("**/no_show"):
        page.unroute_all(behavior="ignoreErrors")
    while api.json("/rides/absent")["status"] == "arrived":
        with page.expect_response("**/no_show"):
            press(page, "No-show")
    expect(page.get_by_role("heading", name="No-show")).to_be_visible()

    api.book("unwanted", city)
    page.route("**/cancel", lambda route: route.abort())
    press(page, "Give back")
    expect(page.locator("#notice")).to_contain_text("1 step will be sent")
    expect(car.stop).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")
    api.await_ride("unwanted", reason="driver_cancelled")
    expect(page.get_by_role("button", name="Start a street hail")).to_be_enabled()
    assert (car.stop.count(), page.locator("#news").inner_text()) == (0, "")


def test_a_broadcast_is_lost_and_the_next_is_won_and_cut_short(page, api):
    api.park("rival", point_at(BROADCASTING, 0, 300))
    car = Car(page, api, BROADCASTING)
    route = {"stops": [at(point_at(BROADCASTING, 0, 500))], **to(point_at(BROADCASTING, 0, 9000))}
    api.book("lost", BROADCASTING, pickupAddress="1 Quay St", note="by the kiosk", **route)
    expect(page.locator("#work")).to_contain_text("Offer to several drivers")
    expect(page.locator("#work dd")).to_contain_text(["1 Quay St", "1 on the way", "by the kiosk"])
    api.act("lost", "accept", driverId="rival")
    expect(page.locator("#news")).to_have_text("Another driver accepted first.")

    api.book("won", BROADCASTING, pickupAddress="2 Elm St", **route)
    press(page, "Accept")
    expect(car.stop).to_contain_text("2 Elm St")
    car.board("won")
    press(page, "End the trip here")
    car.shows_fare_of("won")


def test_a_page_that_opens_with_old_rides_ends_no_trip(page, api, system):
    car = Car(page, api, city := new_city())
    api.book("two phones", city, **to(point_at(city, 0, 200)))
    press(page, "I have arrived")
    api.await_ride("two phones", status="arrived")
    page.goto(f"{api.base_url}/healthz")
    api.act("two phones", "start", driverId=car.driver)
    api.post(f"/drivers/{car.driver}/location", json=at(city, status="ON_TRIP"))

    # The plan is held back until the page has a position to send.
    plans, pings = [], []
    page.route("**/plan?", lambda route: plans.append(route))
    page.on("request", lambda call: "/location" in call.url and pings.extend(call.post_data_json))
    page.goto(f"{api.base_url}/drive")
    expect(page.locator(".car")).to_be_visible()
    for each in plans:
        each.continue_()
    page.unroute_all(behavior="ignoreErrors")
    car.drive_to(point_at(city, 0, 200), "ON_TRIP")
    press(page, "End the trip")

    assert steps_of(system, "two phones") == BY_HAND
    assert pings[0]["status"] == "ON_TRIP"


def test_a_street_hail_in_a_tunnel_does_not_start_the_ride_that_came_meanwhile(page, api, system):
    car = Car(page, api, city := new_city())
    page.route("**/drivers/**", lambda route: route.abort())
    api.book("meanwhile", city, **to(point_at(city, 0, 200)))
    api.await_ride("meanwhile", driverId=car.driver)
    press(page, "Start a street hail")
    page.wait_for_function("() => Object.values(localStorage).join().includes('ON_TRIP')")
    press(page, "End the trip")
    page.unroute_all(behavior="ignoreErrors")

    expect(page.locator("#news")).to_contain_text("The street hail was not recorded")
    car.drive_to(point_at(city, 0, 20), "AVAILABLE")
    car.board("meanwhile")
    press(page, "End the trip")
    assert steps_of(system, "meanwhile") == BY_HAND


def test_a_refused_start_keeps_the_pings_of_the_rider_who_is_aboard(page, api):
    car = Car(page, api, city := new_city(), "sharing")
    api.book("aboard", city, "cy", shared=True, **to(point_at(city, 0, 5000)))
    car.board("aboard")
    api.book("gone", point_at(city, 0, 500), "di", shared=True, note="cap", **to(point_at(city, 0, 4000)))
    expect(car.stop).to_contain_text("cap")
    press(page, "I have arrived")
    api.await_ride("gone", status="arrived")
    for routes in ("**/drivers/**", "**/rides/**"):
        page.route(routes, lambda route: route.abort())
    press(page, "Start the trip")
    api.act("gone", "cancel", riderId="di")
    for step in (600, 700):
        page.context.set_geolocation(at(point := point_at(city, 0, step)))
        page.wait_for_function(
            "(text) => Object.values(localStorage).join().includes(text)", arg=str(point[0])
        )

    with page.expect_request(lambda call: str(point_at(city, 0, 600)[0]) in (call.post_data or "")):
        page.unroute_all(behavior="ignoreErrors")
    car.drive_to(point, "ON_TRIP")


def test_a_driver_hears_of_lost_rides_a_suspension_and_a_lapsed_licence(page, api):
    api.put("/drivers/barred/profile", json={"licensedUntil": "9999-12-31"})
    car, news = Car(page, api, LICENSING, driver="barred"), page.locator("#news")
    api.book("called off", LICENSING, "+1 (555) 010-0199")
    expect(car.stop.get_by_role("link", name="555")).to_have_attribute("href", "tel:+15550100199")
    assert axe_findings(page) == []
    api.act("called off", "cancel", operatorId="desk")
    expect(news).to_have_text("The office cancelled the ride.")
    api.book("after it", LICENSING, "flo")
    expect(car.stop).to_contain_text("flo")
    expect(news).to_be_empty()

    api.put("/drivers/barred/suspension", json={"reason": "a complaint"})
    api.act("after it", "cancel", riderId="flo")
    expect(page.locator("#bar")).to_contain_text("The office has suspended you.")
    expect(page.get_by_role("heading", name="Cancelled")).to_be_visible()
    expect(page.get_by_text("Waiting for a ride")).to_have_count(0)
    api.put("/drivers/barred/profile", json={"licensedUntil": "2020-01-01"})
    api.delete("/drivers/barred/suspension")
    page.reload()
    expect(page.locator("#bar")).to_contain_text("Your licence has lapsed.")


def test_a_street_hail_made_wholly_offline_is_billed_as_driven(page, api):
    car = Car(page, api, city := new_city())
    expect(page.get_by_role("button", name="Start a street hail")).to_be_enabled()
    page.context.set_offline(True)
    press(page, "Start a street hail")
    # The two short steps bring the car in time with the pings, so that it then drives at a steady speed.
    for metres in (2, 4, 64, 124, 184, 244):
        page.context.set_geolocation(at(point := point_at(city, 0, metres)))
        page.wait_for_function(
            "(text) => Object.values(localStorage).join().includes(text)", arg=str(point[0])
        )
    press(page, "End the trip")
    expect(page.locator("#work")).to_contain_text("The fare comes when the connection is back.")
    outbox = page.evaluate("(key) => JSON.parse(localStorage[key]).outbox", f"hexhail driver {car.driver}")
    hail, end = (each["body"] for each in outbox if "action" in each)
    page.context.set_offline(False)

    car.shows_fare_of(hail["rideId"])
    ride = api.json(f"/rides/{hail['rideId']}")
    assert ride["tripDurationS"] == pytest.approx((end["occurredAt"] - hail["hailedAt"]) / 1000, abs=1)
    assert (ride["tripDistanceM"], ride["distanceSource"]) == (pytest.approx(244, abs=15), "pings")
    expect(page.locator("#receipt")).to_contain_text("measured by GPS")


# Like a phone with no signal, it answers each new watch with its copy of the last fix, if it has one.
FAKE_GPS = """
navigator.geolocation.watchPosition = (onFix) => {
  window.give = (coords) => onFix((window.copy = { coords, timestamp: Date.now() }));
  if (window.copy) onFix(window.copy);
};
"""


def test_only_a_standing_car_with_no_rider_repeats_its_fix(page, api):
    page.clock.install()
    page.add_init_script(FAKE_GPS)
    page.goto(f"{api.base_url}/drive#driver=tunnel")
    press(page, "Go on duty")
    expect(page.locator("#day")).to_contain_text("No fares yet")
    page.route("**/location?*", lambda route: route.abort())
    city = new_city()

    def pings_after(script, **fields):
        """How many pings the page makes in the 12 s after one fix."""
        waiting = "JSON.parse(localStorage['hexhail driver tunnel']).outbox.filter(({ ping }) => ping).length"
        before = page.evaluate(waiting)
        page.evaluate(f"(coords) => {{ {script} }}", at(city, **fields))
        page.clock.run_for(12_000)
        return page.evaluate(waiting) - before

    assert pings_after("give(coords)", speed=14) == 1
    assert pings_after("give(coords); copy = null", speed=0) >= 3
    press(page, "Start a street hail")
    expect(page.locator("[data-key=stop]")).to_be_visible()
    assert pings_after("give(coords); copy = null", speed=0) == 1

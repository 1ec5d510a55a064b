"""The driver's page, in headless Chromium."""

import json
import re
import signal

import jwt
import pytest
from playwright.sync_api import expect

from partitioners.cells import point_at
from tests.hexhail.api.served.control_room import (
    MARKUP,
    PHONE,
    axe_findings,
    press,
    ran_markup,
    show,
    sign_in,
)
from tests.hexhail.api.served.service import KEY, at, bearer, new_city, token
from tests.hexhail.webhooks.receiver import Receiver
from tests.system import wait_for
from topology.clock import now_ms

# Notes what the page would open or play.
SPIES = """
window.open = (address) => { window.opened = address; };
OscillatorNode.prototype.start = OscillatorNode.prototype.stop = () => { window.chimed = true; };
"""


def new_phone(desk):
    phone = desk.context.new_page()
    phone.set_viewport_size(PHONE)
    phone.add_init_script(SPIES)
    return phone


def await_car(api, point):
    api.await_json("/quote", lambda quote: quote["etaS"] == 0, **at(point))


def test_a_sign_in_link_is_made_by_an_operator_and_holds_that_drivers_token(keyed):
    link = keyed.post("/drivers/é 1/link?hours=2", headers=bearer("operator", "ops")).json()
    claims = jwt.decode(link["url"].partition("/drive#token=")[2], KEY, ["HS256"])

    assert claims == {"sub": "é 1", "role": "driver", "exp": link["expiresAt"] / 1000}
    assert keyed.post("/drivers/d/link", headers=bearer("driver", "d")).status_code == 403
    assert keyed.get("/drivers/d/queue", headers=bearer("driver", "other")).status_code == 403


def test_a_driver_reads_their_own_suspension_but_not_its_reason(api, keyed):
    route, until = "/drivers/barred-on-phone/eligibility", now_ms() + 3_600_000
    api.put("/drivers/barred-on-phone/suspension", json={"reason": "a complaint", "until": until})

    told = keyed.await_json(route, lambda found: found["suspended"], bearer("driver", "barred-on-phone"))

    assert told == {"suspended": True, "suspendedUntil": until, "licenceTrouble": None}
    assert keyed.get(route, headers=bearer("driver", "other")).status_code == 403


@pytest.mark.slow
def test_a_ride_goes_through_all_three_pages_and_a_tunnel_to_a_webhook(page, api, keyed, system):
    city, desk, errors = new_city(), page, []
    desk.context.on("weberror", lambda error: errors.append(error.error))
    desk.context.grant_permissions(["geolocation"])
    desk.context.set_geolocation(at(city))
    phone, rider = new_phone(desk), new_phone(desk)
    api.put("/drivers/zoë/profile", json={"name": "Zoë Adler", "plate": "HX 7", "vehicle": "Grey Prius"})
    with Receiver() as receiver:
        system.start("webhooks", webhooks={"office": receiver.webhook()})
        show(desk, keyed, driver="zoë")
        sign_in(desk, token("operator", "desk"))
        press(desk, "Sign-in link")
        expect(desk.get_by_alt_text("The link as a QR code")).to_be_visible()
        assert axe_findings(desk) == []
        phone.goto(desk.locator("#link").inner_text())
        press(phone, "Go on duty")
        assert "#" not in phone.url
        await_car(api, city)

        stop = {"latitude": city[0] + 0.004, "longitude": city[1]}
        route = {"dropoffLatitude": city[0] + 0.01, "dropoffLongitude": city[1], "stops": [stop]}
        api.book(
            "three pages",
            (city[0] + 0.001, city[1]),
            "rider three",
            pickupAddress="1 Quay St",
            note=MARKUP,
            **route,
        )
        expect(phone.get_by_role("timer")).to_have_text(re.compile(r"\d+ s"))
        assert phone.evaluate("window.chimed")
        assert axe_findings(phone) == []
        press(phone, "Accept")
        show(desk, keyed, ride="three pages")
        press(desk, "Tracking link")
        rider.goto(desk.locator("#link").inner_text())
        press(desk, "Back")
        expect(rider.locator("#driver")).to_contain_text("HX 7")
        expect(rider.locator("#when")).to_contain_text("Pickup in about")
        phone.get_by_role("link", name="Navigate").click()
        phone.wait_for_function("() => window.opened")
        assert axe_findings(phone) == []
        assert not ran_markup(phone)
        press(phone, "I have arrived")
        expect(rider.locator("#headline")).to_have_text("Your car is here")

        # The first step reaches the server, but its answer is lost. The others wait in the phone.
        phone.route("**/rides/*/start", lambda route: route.abort())
        phone.route("**/rides/*/start", lambda route: (route.fetch(), route.abort()), times=1)
        press(phone, "Start the trip")
        press(phone, "I am at the stop")
        expect(phone.locator("#notice")).to_contain_text("2 steps will be sent")
        expect(rider.locator("#headline")).to_have_text("On the trip")
        phone.reload()
        press(phone, "End the trip")
        expect(phone.locator("#notice")).to_contain_text("3 steps will be sent")
        quote = f"{api.json('/rides/three pages')['quotedFareCents'] / 100:.2f}"
        expect(phone.locator("#work")).to_contain_text(re.compile(f"Quote.*{quote}.*The fare comes when"))
        phone.unroute_all(behavior="ignoreErrors")

        fare = f"{api.await_ride('three pages', status='completed')['fareCents'] / 100:.2f}"
        for each in (phone, rider, desk):
            expect(each.locator("#receipt")).to_contain_text(fare)
        expect(phone.locator("#day")).to_contain_text(re.compile(rf"{fare}.* from 1 ride"))
        assert axe_findings(phone) == []
        press(phone, "Go off duty")
        api.await_json("/drivers/zoë", lambda driver: driver["status"] == "OFFLINE")
        wait_for(
            lambda: "completed" in [each["type"] for each in receiver.taken("three pages")], "the webhook"
        )
        system.stop("webhooks")

    heard = {each["sequence"]: each["type"] for each in receiver.taken("three pages")}
    steps = "requested offered matched enroute arrived started stop_reached completed"
    assert " ".join(heard.values()) == steps
    assert errors == []


@pytest.mark.slow
def test_a_visitor_with_no_gps_takes_a_street_hail_and_finds_it_after_losing_all_that_was_kept(page, api):
    city = new_city()
    link = f"{api.base_url}/drive#driver=visitor&at={city[0]},{city[1]}"
    page.goto(link)
    press(page, "Go on duty")
    press(page, "Start a street hail")
    api.await_json("/drivers/visitor/rides", lambda rides: rides["results"])
    page.locator("#map").click(position={"x": 200, "y": 10})
    api.await_json("/drivers/visitor", lambda car: car["status"] == "ON_TRIP" and car["latitude"] > city[0])

    page.goto(f"{api.base_url}/healthz")
    page.evaluate("localStorage.clear()")
    page.goto(link)
    press(page, "End the trip")

    expect(page.locator("#receipt")).to_be_visible()
    assert [ride["status"] for ride in api.json("/drivers/visitor/rides")["results"]] == ["completed"]


@pytest.mark.slow
def test_a_kept_street_hail_is_billed_as_driven_though_no_matcher_has_heard_of_it(page, api, system):
    city, ride, hailed_at = new_city(), "kept-hail", now_ms() - 500_000
    # The car drives 4 km, and stands for the last 8 s.
    pings = [
        at(point_at(city, 0, 10 * min(s, 400))) | {"status": "ON_TRIP", "timestamp": hailed_at + 1000 * s}
        for s in range(0, 409, 4)
    ]
    end = {"driverId": "tunneller", "actionId": "end", "occurredAt": hailed_at + 408_000}
    outbox = [
        {"rideId": ride, "action": "hail", "body": {"rideId": ride, "hailedAt": hailed_at, **at(city)}},
        *({"ping": each} for each in pings),
        {"rideId": ride, "action": "complete", "body": end},
    ]
    kept = json.dumps({"work": {"rides": [], "stops": [], "reservations": []}, "outbox": outbox})
    page.goto(f"{api.base_url}/healthz")
    page.evaluate("(kept) => localStorage.setItem('hexhail driver tunneller', kept)", kept)

    [matcher] = system.running("matcher")
    matcher.process.send_signal(signal.SIGSTOP)
    try:
        page.goto(f"{api.base_url}/drive#driver=tunneller")
        expect(page.locator("#receipt")).to_be_visible()
    finally:
        matcher.process.send_signal(signal.SIGCONT)

    done = api.await_ride(ride, status="completed")
    assert (done["tripDistanceM"], done["distanceSource"]) == (pytest.approx(4000, abs=15), "pings")
    assert (done["tripDurationS"], done["attention"]) == (408, None)


@pytest.mark.slow
def test_the_page_says_why_it_cannot_ping(page, keyed):
    page.goto(f"{keyed.base_url}/drive#token={token('driver', 'lost')}")
    press(page, "Go on duty")
    expect(page.locator("#notice")).to_contain_text("Not pinging. This page may not use your location.")

    page.goto(f"{keyed.base_url}/drive#token={token('driver', 'lost', lasts_s=-1)}")
    expect(page.locator("#notice")).to_contain_text("Your sign-in has ended")

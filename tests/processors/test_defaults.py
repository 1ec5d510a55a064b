"""What happens with no setting changed to a silent driver, a quote for later and a fare with no search."""

import pytest

from partitioners.cells import point_at
from processors.dispatcher.ride.state import MAX_DRIVERS_TRIED
from processors.pricing import fares, quote_ids
from processors.rules import Rules
from processors.schema.local_rules import RideRules
from tests.processors.company import HERE, Company

DROPOFF = point_at(HERE, 0, 5000)
TRIP = {"dropoffLat": DROPOFF[0], "dropoffLon": DROPOFF[1]}


def matched(away_m=100, **rules):
    company = Company(**rules)
    company.park("d1", point_at(HERE, 0, away_m))
    assert company.request("r")["driverId"] == "d1"
    company.park("d2", point_at(HERE, 90, 500))
    return company


def seconds_until_the_driver_changes(company, most_s=900):
    company.silence("d1")
    for seconds in range(0, most_s, 5):
        if company.ride("r")["driverId"] != "d1":
            assert company.story("r")[-2:] == ["requested:driver_silent", "matched"]
            return seconds
        company.wait(5)
    return None


@pytest.mark.parametrize(
    ("rules", "limit_s"),
    [({}, 120), ({"driver_ttl_s": 300}, 300), ({"driver_silence_s": 30}, 30), ({"driver_silence_s": 0}, 0)],
)
def test_the_limit_of_silence(rules, limit_s):
    assert RideRules(**rules).silence_limit_s == limit_s


@pytest.mark.parametrize("pings_for_s", [0, 50, 400])
def test_a_dead_phone_loses_the_ride_after_two_minutes(pings_for_s):
    company = matched()
    company.wait(pings_for_s)

    assert seconds_until_the_driver_changes(company) in (120, 125)


def test_a_driver_who_has_set_off_keeps_the_ride_until_the_eta_has_passed():
    company = matched(away_m=1900)
    eta_s = company.act("r", "enroute")["etaS"]

    assert 200 < eta_s <= seconds_until_the_driver_changes(company) <= eta_s + 5


@pytest.mark.parametrize("rules", [{}, {"driver_silence_s": 10}])
def test_a_driver_who_has_arrived_keeps_the_ride(rules):
    company = matched(**rules)
    company.act("r", "arrive")

    assert seconds_until_the_driver_changes(company) is None


@pytest.mark.parametrize(("driver", "keeps"), [("on the radio", True), ("d3", False)])
def test_a_named_driver_is_watched_from_the_first_ping(driver, keeps):
    company = matched()
    company.send_ping("d3", point_at(HERE, 0, 900))
    company.act("r", "assign", operatorId="o", driverId=driver)
    company.wait(300)

    assert (company.ride("r")["driverId"] == driver) == keeps


def test_a_limit_of_0_is_off():
    assert seconds_until_the_driver_changes(matched(driver_silence_s=0)) is None


@pytest.mark.parametrize("matchers_too", [False, True])
def test_an_outage_of_the_gate_takes_no_ride_from_a_fleet_of_two(matchers_too):
    company = matched()
    for process in (company.cluster.gate, *company.cluster.matchers[: 2 * matchers_too]):
        process.restart(300_000 if process is company.cluster.gate else 100_000)
    company.wait(400)

    assert company.story("r") == ["requested", "matched"]


def test_a_pickup_costs_a_command_in_40_s_and_not_one_for_each_ping():
    company = matched()
    company.wait(600)

    heard = [each for each in company.values("dispatch-commands") if each["type"] == "driverheard"]
    assert 10 <= len(heard) <= 2 * 15


def test_a_ride_that_every_driver_turns_down_gives_up_before_it_outgrows_a_record():
    company = Company(driver_ttl_s=3600)
    for number in range(MAX_DRIVERS_TRIED + 1):
        company.send_ping(f"d{number}", HERE)
    company.request("r")
    while (ride := company.ride("r"))["status"] == "matched":
        company.send_action("r", "cancel", driverId=ride["driverId"])
        company.wait(1)
        company.cluster.broker.history[:-50] = []

    assert (ride["reason"], ride["matchNumber"]) == ("not_accepted", MAX_DRIVERS_TRIED)


def quote_id(company, pickup_at, surge=1.0):
    quoted = fares.quote(
        company.cluster.published.policy.at(HERE), "standard", HERE, DROPOFF, surge, None, company.now_ms
    )
    subject = quote_ids.Subject(HERE, DROPOFF, "standard", None, pickup_at)
    return quote_ids.sign(company.cluster.published.quote_key, subject, quoted, company.now_ms + 120_000)


@pytest.mark.parametrize(
    ("shift_ms", "reason"), [(0, None), (1000, "invalid_quote"), (None, "invalid_quote")]
)
def test_a_quote_for_later_serves_only_that_time(shift_ms, reason):
    company = Company()
    at = company.now_ms + 86_400_000

    booked_at = None if shift_ms is None else at + shift_ms

    ride = company.request("r", **TRIP, quoteId=quote_id(company, at), pickupAt=booked_at)

    assert ride["reason"] == reason


@pytest.mark.parametrize(("in_s", "surge"), [(60, 3.0), (700, 1.0)])
def test_a_booking_that_is_moved_into_the_present_gets_its_surge(in_s, surge):
    company = Company(surge_window_s=600, search_timeout_s=600)
    company.park("far", point_at(HERE, 0, 9000))
    at = company.now_ms + 86_400_000
    calm = company.request("r", **TRIP, quoteId=quote_id(company, at), pickupAt=at)["quotedFareCents"]
    for number in range(8):
        company.request(f"other {number}")

    company.act("r", "reschedule", riderId="rider-r", pickupAt=company.now_ms + 1000 * in_s)
    company.wait(110)
    ride = company.act("r", "cancel", riderId="rider-r")

    assert (ride["surge"], ride["quotedFareCents"]) == (surge, pytest.approx(surge * calm, abs=2))


@pytest.mark.parametrize("given", [{}, {"fareCents": 900}])
def test_a_ride_that_no_matcher_priced_has_its_currency(given):
    company = Company()
    for matcher in company.cluster.matchers:
        matcher.restart(60_000)
    company.request("r")

    ride = company.act("r", "complete", operatorId="o", **given)

    assert (ride["fareCents"], ride["currency"]) == (given.get("fareCents", 700), "USD")


def test_a_stated_fare_for_a_product_with_no_tariff_has_the_currency_of_the_others():
    company = matched(tariffs={"xl": {"currency": "czk"}})

    assert company.act("r", "complete", fareCents=900)["currency"] == "CZK"


def test_words_in_settings_are_read_in_any_case():
    city = {"timezone": "UTC", "centre": HERE, "mode": "Offer", "distance_unit": "KM"}
    rules = Rules(
        mode="OFFER",
        fare_policy="Upfront ",
        tariffs={"default": {"currency": " czk"}},
        cities={"c": city},
        zones={"z": {"boundary": "z", "policy": "FIFO"}},
    )

    assert (rules.mode, rules.fare_policy, rules.tariffs["default"].currency) == ("offer", "upfront", "CZK")
    assert (rules.cities["c"].mode, rules.cities["c"].distance_unit) == ("offer", "km")
    assert rules.zones["z"].policy == "fifo"

"""A ride that begins in the street."""

from datetime import UTC, datetime

import pytest

from hexhail.tools.explain.story import tell
from partitioners.cells import point_at
from processors.schema.topics import DISPATCH_COMMANDS, MATCHED_RIDES
from tests.processors.company import HERE, Company
from tests.simulation.losses import lose_and_repair

HAIL = {"riderId": None, "hailedDriverId": "d"}


def test_it_opens_started_holds_its_driver_and_is_metered_with_no_surge():
    company = Company(surge_min_demand=0, fare_policy="upfront", max_active_rides_per_rider=1)
    for number in range(5):
        company.request(f"other{number}", product="van")
    company.park("d", status="ON_TRIP")
    company.silence()

    opened = company.request("a", **HAIL)
    for step in range(1, 101):
        company.wait(4)
        company.send_ping("d", point_at(HERE, 0, 40 * step), status="ON_TRIP" if step < 100 else "AVAILABLE")
    company.wait(3)

    done = company.ride("a")
    assert (opened["sequence"], opened["type"], opened["driverId"], opened["riderId"]) == (
        1,
        "started",
        "d",
        None,
    )
    assert (company.story("a"), company.inbox("d")) == (["started", "completed"], ["assigned"])
    assert (done["surge"], done["fareSource"], done["distanceSource"]) == (1, "tariff", "pings")
    assert done["fareCents"] == pytest.approx(250 + 600 + 35 * 401 / 60, abs=10)
    assert company.values(MATCHED_RIDES) == []


@pytest.mark.parametrize("offline_after_s", [0, 1800])
@pytest.mark.parametrize("seconds", [20, 400])
def test_one_that_was_driven_with_no_connection_is_billed_as_driven(seconds, offline_after_s):
    company = Company()
    company.park("d")
    company.silence()
    hailed_at = company.now_ms + 1000
    company.wait(1 + seconds + offline_after_s)

    company.request("a", hailedAt=hailed_at, **HAIL)
    for passed_s in range(0, seconds + 1, 4):
        place = point_at(HERE, 0, 10 * passed_s)
        company.send_ping("d", place, status="ON_TRIP", timestamp=hailed_at + 1000 * passed_s)
    company.wait(0.1)
    company.send_action("a", "complete", driverId="d", occurredAt=hailed_at + 1000 * seconds)
    for passed_s in range(seconds + 4, seconds + offline_after_s, 4):
        company.send_ping("d", point_at(HERE, 0, 10 * passed_s), timestamp=hailed_at + 1000 * passed_s)
    company.wait(3)

    done = company.ride("a")
    assert (done["type"], done["tripDurationS"], done["attention"]) == ("completed", seconds, None)
    assert (done["tripDistanceM"], done["distanceSource"]) == (pytest.approx(10 * seconds, abs=15), "pings")


@pytest.mark.parametrize("mode", ["assign", "offer"])
@pytest.mark.parametrize("offline_after_s", [0, 1800])
@pytest.mark.parametrize("seconds", [20, 400])
@pytest.mark.parametrize("is_hold_late", [False, True])
def test_kept_pings_that_are_sent_twice_count_once_even_if_no_matcher_recorded_them(
    is_hold_late, seconds, offline_after_s, mode
):
    company = Company(mode=mode)
    company.park("d")
    company.silence()
    hailed_at = company.now_ms + 1000
    company.wait(1 + seconds + offline_after_s)

    def upload(until_s):
        for passed_s in range(0, until_s + 1, 4):
            place = point_at(HERE, 0, 10 * min(passed_s, seconds - 8))
            company.send_ping("d", place, status="ON_TRIP", timestamp=hailed_at + 1000 * passed_s)
        company.wait(0.1)

    # To a matcher, pings that come before the hail are the same as a hold that comes late.
    if is_hold_late:
        upload(seconds)
    company.request("a", hailedAt=hailed_at, **HAIL)
    if not is_hold_late:
        upload(seconds)
    upload(seconds - 4)
    company.send_action("a", "complete", driverId="d", occurredAt=hailed_at + 1000 * seconds)
    company.wait(3)

    done, driven_m = company.ride("a"), 10 * (seconds - 8)
    assert (done["type"], done["tripDurationS"], done["attention"]) == ("completed", seconds, None)
    assert (done["tripDistanceM"], done["distanceSource"]) == (pytest.approx(driven_m, abs=15), "pings")


@pytest.mark.parametrize("correction", ["operator", "driver", "repeated ping"])
def test_one_that_was_measured_keeps_its_distance_when_its_end_is_told_again(correction):
    company = Company()
    company.park("d", status="ON_TRIP")
    company.silence()
    company.request("a", **HAIL)
    for step in range(1, 101):
        company.wait(4)
        company.send_ping("d", point_at(HERE, 0, 40 * step), status="ON_TRIP" if step < 100 else "AVAILABLE")
    ended_at = company.now_ms
    company.wait(3)
    assert company.ride("a")["tripDistanceM"] == pytest.approx(4000, abs=15)

    if correction == "repeated ping":
        company.send_ping("d", point_at(HERE, 0, 3960), status="ON_TRIP", timestamp=ended_at - 4000)
    else:
        actor = {"driverId": "d"} if correction == "driver" else {"operatorId": "olga"}
        company.send_action("a", "complete", occurredAt=ended_at, **actor)
    company.wait(3)

    done = company.ride("a")
    assert done["type"] == ("completed" if correction == "repeated ping" else "adjusted")
    assert (done["tripDistanceM"], done["distanceSource"]) == (pytest.approx(4000, abs=15), "pings")


def test_one_whose_pings_overtook_its_hold_needs_attention():
    company = Company()
    hailed_at = company.now_ms
    company.wait(400)
    for passed_s in range(0, 401, 4):
        place = point_at(HERE, 0, 10 * passed_s)
        company.send_ping("d", place, status="ON_TRIP", timestamp=hailed_at + 1000 * passed_s)
    company.wait(0.5)

    company.request("a", hailedAt=hailed_at, **HAIL)
    company.send_action("a", "complete", driverId="d", occurredAt=hailed_at + 400_000)
    company.wait(3)

    assert (company.ride("a")["type"], company.ride("a")["attention"]) == ("completed", "pings_stopped")


def test_one_that_ended_with_no_fix_is_adjusted_when_its_pings_come():
    company = Company()
    hailed_at = company.now_ms
    company.wait(400)
    company.request("a", hailedAt=hailed_at, **HAIL)
    company.send_action("a", "complete", driverId="d", occurredAt=hailed_at + 400_000)
    company.wait(3)
    assert (company.ride("a")["tripDistanceM"], company.ride("a")["attention"]) == (0, "pings_stopped")

    company.send_ping("d", point_at(HERE, 0, 4000))
    for passed_s in range(0, 401, 4):
        place = point_at(HERE, 0, 10 * passed_s)
        company.send_ping("d", place, status="ON_TRIP", timestamp=hailed_at + 1000 * passed_s)
    company.wait(3)

    done = company.ride("a")
    assert (done["type"], done["distanceSource"], done["attention"]) == ("adjusted", "pings", None)
    assert done["tripDistanceM"] == pytest.approx(4000, abs=15)


@pytest.mark.parametrize(
    ("fields", "ago_s", "cause"),
    [(HAIL, 90_000, "hailedAt is over a day ago"), ({}, 60, "hailedAt needs hailedDriverId")],
)
def test_a_wrong_time_of_hailing_is_a_dead_letter(fields, ago_s, cause):
    company = Company()

    assert company.request("a", hailedAt=company.now_ms - 1000 * ago_s, **fields) is None
    assert [cause in each for each in company.dead_letters()] == [True]


@pytest.mark.parametrize("late_s", [0, 90])
def test_explain_dates_a_hail_by_the_drivers_tap(late_s):
    company = Company()
    company.request("a", hailedAt=company.now_ms - 1000 * late_s, **HAIL)

    heading, *lines = tell(company.events("a"), None)

    hailed = datetime.fromtimestamp(company.ride("a")["hailedAt"] / 1000, UTC)
    assert heading.endswith(f"{hailed:%H:%M:%S} UTC")
    assert lines[0].startswith("The phone sent the hail on") == bool(late_s)


def test_nobody_else_gets_the_driver_meanwhile():
    company = Company()
    company.park("d")
    company.request("a", **HAIL)

    assert company.request("b")["driverId"] is None
    company.act("a", "complete", fareCents=900, tripDistanceM=1)
    assert company.ride("b")["driverId"] == "d"


@pytest.mark.parametrize("reason", ["driver_busy", "driver_suspended", "driver_unlicensed"])
def test_a_driver_who_may_have_no_ride_has_no_hail(reason):
    company = Company(require_profile=reason == "driver_unlicensed")
    company.park("d")
    if reason == "driver_busy":
        company.request("other")
    elif reason == "driver_suspended":
        company.suspend("d")

    company.request("a", **HAIL)

    assert company.story("a") == ["requested", f"unmatched:{reason}"]


def test_a_hail_and_its_fare_that_waited_in_a_backlog_still_count():
    company = Company()
    for dispatcher in company.cluster.dispatchers:
        dispatcher.restart(900_000)
    company.send_request("a", **HAIL)
    company.wait(300)
    company.send_action("a", "complete", driverId="d", fareCents=1200)
    company.wait(610)

    assert company.story("a") == ["started", "completed"]
    assert (company.ride("a")["fareCents"], company.ride("a")["tripDurationS"]) == (1200, 300)


def test_a_fare_that_overtakes_its_hail_waits_for_it():
    company = Company()
    company.send_action("a", "complete", driverId="d", fareCents=1200)
    company.wait(5)
    company.send_request("a", **HAIL)
    company.wait(5)

    assert company.story("a") == ["started", "completed"]
    assert company.ride("a")["fareCents"] == 1200


def hails_whose_claims_were_lost():
    company = Company()
    company.cluster.conditions.delay_ms = lambda: 100
    for number in range(6):
        company.send_request(f"hail{number}", riderId=None, hailedDriverId=f"d{number}")
    # The rides have opened, and their claims are on the way.
    company.wait(0.25)
    assert lose_and_repair(company.cluster, [DISPATCH_COMMANDS])
    company.wait(20)
    return company


def test_a_hail_whose_claim_was_lost_starts_after_a_repair():
    company = hails_whose_claims_were_lost()

    assert [company.story(f"hail{number}") for number in range(6)] == [["started"]] * 6


def test_hails_are_no_demand():
    company = Company(surge_min_demand=0)
    for number in range(6):
        company.request(f"hail{number}", hailedDriverId=f"d{number}")
    company.park("free")

    assert company.request("a")["surge"] == 1


def test_a_hail_cannot_be_booked_ahead():
    company = Company()
    company.request("a", **HAIL, pickupAt=company.now_ms + 1000)

    assert company.dead_letters() == [
        "a street hail has no pickupAt: to reserve a driver, book and then assign"
    ]

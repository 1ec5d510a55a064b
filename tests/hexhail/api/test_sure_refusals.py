"""The control room takes away an operator's button only where the dispatcher would refuse."""

import pytest

from hexhail.api.control.cars import sure_refusal
from hexhail.api.rides import event_to_ride
from processors.schema.commands import SetProfile, SetSuspension
from processors.schema.drivers import Profile, Registration, Suspension
from tests.processors.dispatcher.bench import PICKUP, START_MS, Bench

HOUR_MS, DAY_MS = 3_600_000, 86_400_000
TODAY = "2026-12-25"
FAR_AWAY = {"dropoff_latitude": PICKUP[0] + 1, "dropoff_longitude": PICKUP[1]}


def register(bench, last_day):
    bench.send(SetProfile("d", Registration(Profile(licensed_until=last_day), last_day, bench.now_ms)))


def suspend(bench, until=None):
    bench.send(SetSuspension("d", Suspension(True, "o1", "s", START_MS, until=until)))


def give(bench, ride_id, **fields):
    bench.open(ride_id, **fields)
    bench.assign(ride_id, "d")


LONG_LICENCE = "2099-01-01"
# The licence's last day, what happens first, the ride's fields, and the refusals for now and for a later day.
CASES = {
    "free": (LONG_LICENCE, None, {}, None, None),
    "excluded": (LONG_LICENCE, None, {"excluded_driver_ids": ["d"]}, "driver_excluded", "driver_excluded"),
    "suspended": (LONG_LICENCE, suspend, {}, "driver_suspended", "driver_suspended"),
    "suspended for an hour": (
        LONG_LICENCE,
        lambda bench: suspend(bench, START_MS + HOUR_MS),
        {},
        "driver_suspended",
        None,
    ),
    "no licence": (None, None, {}, "driver_unlicensed", "driver_unlicensed"),
    "no licence, in a test": (None, None, {"product": "trial"}, None, None),
    "licence ends today": (TODAY, None, {}, None, "driver_unlicensed"),
    "busy": (LONG_LICENCE, lambda bench: give(bench, "other"), {}, "driver_busy", None),
    "has this ride": (
        LONG_LICENCE,
        lambda bench: bench.assign("r", "d"),
        {},
        "already_matched",
        "already_reserved",
    ),
    "reserved soon": (
        LONG_LICENCE,
        lambda bench: give(bench, "other", pickup_at=START_MS + HOUR_MS // 3),
        FAR_AWAY,
        "driver_reserved",
        None,
    ),
    "reserved tomorrow": (
        LONG_LICENCE,
        lambda bench: give(bench, "other", pickup_at=START_MS + DAY_MS),
        FAR_AWAY,
        None,
        None,
    ),
}


@pytest.mark.parametrize("pickup_at", [None, START_MS + 2 * DAY_MS], ids=["now", "pre-booked"])
@pytest.mark.parametrize("case", CASES)
def test_the_control_room_foretells_the_dispatchers_verdict(case, pickup_at):
    last_day, prepare, fields, for_now, for_later = CASES[case]
    bench = Bench(require_profile=True, test_products=["trial"])
    if last_day:
        register(bench, last_day)
    bench.open("r", pickup_at=pickup_at, **fields)
    if prepare:
        prepare(bench)
    ride, driver = event_to_ride(bench.events("r")[-1]), bench.driver("d")

    locality = bench.published.policy.city_at(PICKUP)
    foretold = sure_refusal(driver, bool(driver.bookings), ride, locality, bench.now_ms)
    bench.assign("r", "d", actionId="asked")

    [verdict] = (event for event in bench.events("r") if event["actionId"] == "asked")
    refusal = verdict["reason"] if verdict["type"] == "rejected" else None
    assert foretold == refusal == (for_later if pickup_at else for_now)

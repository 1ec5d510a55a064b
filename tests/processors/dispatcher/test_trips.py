import pytest

from processors.schema.commands import (
    LiveStatus,
    Progress,
    StatusReport,
)
from processors.schema.drivers import CompletedTrip
from processors.schema.marks import StatusMark
from processors.schema.topics import MATCHED_RIDES
from tests.processors.dispatcher.bench import (
    START_MS,
    UNFOLLOWED,
    Bench,
    carrying,
    fetching,
    freed,
)


def matched(**rules):
    """Ride `a` has had driver `d1` for five seconds."""
    bench = Bench(**rules)
    bench.propose("a", "d1")
    bench.wait(5000)
    return bench


def report(bench, driver_id, token, status, at):
    """Both as a matcher sends it, and as if the driver's machine had already passed it on to ride `a`."""
    mark = StatusMark(at, 0, status)
    bench.send(LiveStatus(driver_id, token, mark), StatusReport("a", driver_id, token, mark))


def test_on_trip_starts_the_ride_and_available_completes_it():
    bench = matched()
    bench.report("d1", "ON_TRIP")
    assert bench.driver("d1") == carrying("d1", "a")

    bench.wait(600_000)
    bench.report("d1", "AVAILABLE")

    assert bench.story("a") == ["requested", "matched", "started", "completed"]
    assert bench.driver("d1") == freed("d1", CompletedTrip("a", 1, START_MS + 605_000))


def test_reports_repeated_until_the_hold_changes_start_the_ride_once():
    bench = matched()
    bench.hold_back(Progress)
    for _ in range(3):
        bench.report("d1", "ON_TRIP")
        bench.wait(4000)

    assert bench.story("a") == ["requested", "matched", "started"]
    assert bench.commands(Progress) == [Progress("d1", 1, "aboard", [], has_pinged_on_trip=True)]


def test_driver_serves_the_next_ride_under_a_higher_version():
    bench = matched()
    bench.report("d1", "ON_TRIP")
    bench.wait(1)
    bench.report("d1", "AVAILABLE")
    bench.propose("b", "d1")

    report(bench, "d1", 1, "AVAILABLE", bench.now_ms + 1)

    assert [match["driverVersion"] for match in bench.values(MATCHED_RIDES)] == [1, 2]
    assert bench.driver("d1") == fetching("d1", "b", 2, last_trip=CompletedTrip("a", 1, START_MS + 5001))
    assert bench.story("a") == ["requested", "matched", "started", "completed"]


@pytest.mark.parametrize(
    ("status", "at", "reason"),
    [("OFFLINE", START_MS + 5000, "driver_offline"), ("ON_TRIP", START_MS - 1, "driver_on_other_trip")],
)
def test_drivers_cancel_frees_the_driver_and_searches_again_at_once(status, at, reason):
    bench = matched()

    bench.report("d1", status, at)

    assert bench.story("a") == ["requested", "matched", f"requested:{reason}"]
    event = bench.events("a")[-1]
    assert (event["driverId"], event["driverVersion"], event["matchedAt"]) == (None, None, None)
    assert bench.driver("d1") == freed("d1")
    assert [search.excluded for search in bench.searches()] == [["d1"]]


def test_on_trip_timed_at_the_match_is_a_start():
    bench = matched()
    bench.report("d1", "ON_TRIP", at=START_MS)
    assert bench.story("a")[-1] == "started"


def test_rematch_is_number_two_and_the_sequence_runs_on():
    bench = matched()
    bench.report("d1", "OFFLINE")
    bench.propose("a", "d2")
    bench.report("d2", "ON_TRIP")
    bench.wait(1)
    bench.report("d2", "AVAILABLE")

    assert [(m["driverId"], m["matchNumber"]) for m in bench.values(MATCHED_RIDES)] == [("d1", 1), ("d2", 2)]
    assert [(e["sequence"], e["type"], e["matchNumber"]) for e in bench.events("a")] == [
        (1, "requested", 0),
        (2, "matched", 1),
        (3, "requested", 1),
        (4, "matched", 2),
        (5, "started", 2),
        (6, "completed", 2),
    ]


@pytest.mark.parametrize(("status", "at"), [("OFFLINE", START_MS + 9000), ("ON_TRIP", START_MS - 1)])
def test_driver_cannot_cancel_with_the_rider_aboard(status, at):
    bench = matched()
    bench.report("d1", "ON_TRIP")
    bench.wait(4000)

    bench.report("d1", status, at)

    assert bench.story("a")[-1] == "started"
    assert bench.driver("d1") == carrying("d1", "a")


@pytest.mark.parametrize(("driver_id", "token"), [("d2", 1), ("d1", 2)])
def test_report_about_another_hold_is_ignored(driver_id, token):
    bench = matched()
    report(bench, driver_id, token, "OFFLINE", bench.now_ms)
    assert bench.story("a") == ["requested", "matched"]


@pytest.mark.parametrize("status", ["ON_TRIP", "OFFLINE"])
def test_pings_move_nothing_when_trips_do_not_follow_them(status):
    bench = matched(trips_follow_pings=False)

    bench.report("d1", status)

    assert bench.story("a") == ["requested", "matched"]
    assert bench.driver("d1") == fetching("d1", "a", watch=UNFOLLOWED)


def test_pickup_timeout_cancels_the_ride_and_frees_the_driver():
    bench = matched(pickup_timeout_s=60)
    bench.wait(54_999)
    assert bench.ride_of("d1") == "a"

    bench.wait(1)

    assert bench.story("a") == ["requested", "matched", "cancelled:pickup_timeout"]
    assert bench.events("a")[-1]["driverId"] == "d1"
    assert bench.driver("d1") == freed("d1")


def test_trip_timeout_is_counted_from_the_start_and_frees_the_driver():
    bench = matched(pickup_timeout_s=60, trip_timeout_s=600)
    bench.report("d1", "ON_TRIP")
    bench.wait(599_999)
    assert bench.ride_of("d1") == "a"

    bench.wait(1)

    assert bench.story("a") == ["requested", "matched", "started", "cancelled:trip_timeout"]
    assert bench.driver("d1") == freed("d1")


@pytest.mark.parametrize("status", ["ON_TRIP", "OFFLINE"])
def test_report_after_the_end_changes_nothing(status):
    bench = matched(pickup_timeout_s=60)
    bench.wait(60_000)

    report(bench, "d1", 1, status, bench.now_ms)

    assert bench.story("a") == ["requested", "matched", "cancelled:pickup_timeout"]

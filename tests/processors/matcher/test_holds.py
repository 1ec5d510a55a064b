from unittest.mock import ANY

import pytest

from processors.schema.commands import LiveStatus
from processors.schema.drivers import CompletedTrip
from processors.schema.marks import StatusMark
from tests.partitioners.globe import MIDTOWN, cell_of, moved
from tests.processors.batches import START_MS
from tests.processors.matcher.matching import Matching


def report(driver_id, token, status, at):
    return LiveStatus(driver_id, token, StatusMark(at, 0, status, 0, ANY, ANY), ANY)


def test_held_driver_is_busy_whatever_its_pings_say_until_released():
    cluster = Matching()
    cluster.hold("d1", "a")
    cluster.ping("d1", MIDTOWN)
    proposal = cluster.search(MIDTOWN, "b")
    assert (proposal.candidates, proposal.counts.busy) == ([], 1)
    cluster.hold("d1", None)
    assert cluster.drivers_for(MIDTOWN, "b") == ["d1"]


def test_hold_outlasts_the_drivers_silence():
    cluster = Matching()
    cluster.ping("d1", MIDTOWN)
    cluster.hold("d1", "a")
    cluster.pass_time(60_000)
    cluster.ping("d1", MIDTOWN)
    assert cluster.drivers_for(MIDTOWN, "b") == []


@pytest.mark.parametrize(
    ("phase", "status", "reported"),
    [
        ("pickup", "AVAILABLE", False),
        ("pickup", "ON_TRIP", True),
        ("pickup", "OFFLINE", True),
        ("pickup", None, False),
        ("trip", "AVAILABLE", True),
        ("trip", "ON_TRIP", False),
        ("trip", "OFFLINE", True),
        ("trip", None, False),
    ],
)
def test_only_a_status_that_disagrees_with_the_phase_is_reported(phase, status, reported):
    cluster = Matching()
    cluster.ping("d1", MIDTOWN, status, timestamp=START_MS - 9)
    cluster.hold("d1", "a", 7, on_trip=phase == "trip")
    reports = cluster.ping("d1", MIDTOWN, status, timestamp=START_MS - 5)
    assert reports == [report("d1", 7, status, START_MS - 5)] * reported


def test_report_repeats_on_every_ping_until_the_hold_changes():
    cluster = Matching()
    cluster.hold("d1", "a")
    for _ in range(3):
        cluster.pass_time(1000)
        assert cluster.ping("d1", MIDTOWN, "ON_TRIP") == [report("d1", 1, "ON_TRIP", cluster.now_ms)]
    assert cluster.hold("d1", "a", on_trip=True) == []
    cluster.pass_time(1000)
    assert cluster.ping("d1", MIDTOWN, "ON_TRIP") == []


@pytest.mark.parametrize("workers", [None, 1])
def test_halo_copies_add_no_reports(workers):
    cluster = Matching(workers=workers, region_resolution=9)
    assert len(cluster.partitioner.cell_to_route(cell_of(MIDTOWN))) == 12
    cluster.hold("d1", "a")
    assert cluster.ping("d1", MIDTOWN, "ON_TRIP") == [report("d1", 1, "ON_TRIP", START_MS)]


@pytest.mark.parametrize("memo_lost", [False, True])
def test_offline_without_a_position_is_reported_once(memo_lost):
    cluster = Matching()
    cluster.ping("d1", MIDTOWN, timestamp=START_MS - 1000)
    cluster.hold("d1", "a")
    if memo_lost:
        cluster.restart_gate()
    assert cluster.ping("d1", status="OFFLINE") == [report("d1", 1, "OFFLINE", START_MS)]


def test_trip_that_ends_in_another_region_is_reported_there():
    cluster = Matching()
    cluster.ping("d1", MIDTOWN, "ON_TRIP", timestamp=START_MS - 1000)
    cluster.hold("d1", "a", on_trip=True)
    assert cluster.ping("d1", moved(MIDTOWN, 0, 300_000)) == [report("d1", 1, "AVAILABLE", START_MS)]


def test_last_ping_that_came_before_the_hold_is_reported_with_the_hold():
    cluster = Matching(workers=1)
    assert cluster.ping("d1", status="OFFLINE") == []
    assert cluster.hold("d1", "a", 3) == [report("d1", 3, "OFFLINE", START_MS)]


def test_report_has_the_token_of_the_newest_booking():
    cluster = Matching()
    cluster.hold("d1", "a", 1)
    cluster.hold("d1", "b", 2)
    assert cluster.ping("d1", MIDTOWN, "ON_TRIP") == [report("d1", 2, "ON_TRIP", START_MS)]


def test_released_driver_is_not_reported():
    cluster = Matching()
    cluster.hold("d1", "a")
    cluster.hold("d1", None)
    assert cluster.ping("d1", MIDTOWN, "ON_TRIP") == []


def test_nothing_is_reported_when_trips_do_not_follow_pings():
    cluster = Matching(trips_follow_pings=False)
    cluster.hold("d1", "a")
    assert cluster.ping("d1", MIDTOWN, "ON_TRIP") == []
    assert cluster.hold("d1", "b", 2) == []


def test_start_is_reported_although_a_later_ping_was_read_first():
    cluster = Matching()
    cluster.hold("d1", "a")
    cluster.ping("d1", MIDTOWN, "AVAILABLE")
    cluster.restart_gate()
    reports = cluster.ping("d1", MIDTOWN, "ON_TRIP", timestamp=START_MS - 500)
    assert reports == [report("d1", 1, "ON_TRIP", START_MS - 500)]


def test_replayed_ping_of_the_previous_trip_is_not_reported():
    cluster = Matching()
    cluster.hold("d1", "b", 2, last_trip=CompletedTrip("a", 1, START_MS - 100))
    assert cluster.ping("d1", MIDTOWN, "ON_TRIP", timestamp=START_MS - 500) == []
    assert cluster.ping("d1", MIDTOWN, "ON_TRIP") == [report("d1", 2, "ON_TRIP", START_MS)]

"""What comes around the end of the trip `a` must not start, end or bill the chained ride `b`."""

import pytest

from processors.schema.commands import LateStatuses, TripAhead
from processors.schema.marks import StatusMark
from tests.processors.dispatcher.bench import Bench


def chained(ping_age_ms=1000, **rules):
    bench = Bench(chain_within_s=120, **rules)
    bench.open("a", dropoff_latitude=40.77, dropoff_longitude=-73.98)
    bench.propose("a", "d")
    bench.wait(1000)
    bench.report("d", "ON_TRIP")
    bench.wait(5000)
    bench.open("b", dropoff_latitude=40.78, dropoff_longitude=-73.98)
    candidate = bench.candidate("d", ping_age_ms)
    candidate.trip_ahead = TripAhead(bench.driver("d").revision, 60)
    bench.propose("b", candidate)
    return bench


@pytest.mark.parametrize(("verb", "actor"), [("complete", "driverId"), ("cancel", "operatorId")])
def test_pings_from_before_the_drivers_start_do_not_complete_the_ride(verb, actor):
    bench = chained()
    bench.act("a", verb, **{actor: "d"})
    ended_at = bench.now_ms
    bench.wait(20_000)
    bench.act("b", "start", driverId="d")
    bench.wait(10_000)

    buffered = [(500, "ON_TRIP"), (4000, "AVAILABLE"), (22_000, "ON_TRIP")]
    bench.send(LateStatuses("d", [StatusMark(ended_at + ms, 0, status) for ms, status in buffered]))
    assert (bench.status("b"), bench.ride_of("d")) == ("started", "b")

    bench.report("d", "AVAILABLE")
    assert (bench.status("b"), bench.ride_of("d")) == ("completed", None)


def test_an_early_complete_bills_nothing_when_the_pickup_times_out():
    bench = chained(pickup_timeout_s=100)
    bench.wait(99_000)

    bench.act("b", "complete", driverId="d", fareCents=900)
    bench.wait(3000)

    assert bench.story("b")[2:] == ["rejected:previous_trip_not_ended", "cancelled:pickup_timeout"]
    assert [(each["action"], each["fareCents"]) for each in bench.events("b")[2:]] == [
        ("complete", None),
        (None, None),
    ]


def test_a_ping_that_a_fast_clock_dated_does_not_keep_the_handover_open():
    bench = chained(ping_age_ms=-3_600_000)
    bench.act("a", "complete", driverId="d")

    for status in ("AVAILABLE", "ON_TRIP"):
        bench.wait(5000)
        bench.report("d", status)

    assert bench.status("b") == "started"

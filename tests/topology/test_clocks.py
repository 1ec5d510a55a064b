"""Steps of one host's clock under running stages."""

from contextlib import closing

import pytest

from harness.clocks import HostClock
from partitioners.cells import point_at
from tests.system import TIMES_SQUARE, wait_for
from tests.topology.test_steady_clock import Host
from topology import clock
from topology.clock import Pace, now_ms
from topology.kafka.clients import new_producer
from topology.kafka.fetcher import Fetcher
from topology.kafka.offsets import whole_span
from topology.kafka.reading import Follower

HOUR_S = 3600


def said(system, words):
    wait_for(lambda: any(words in line for line in system.log), words)


def begin_a_trip_and_book_another(system):
    system.ping("d")
    system.await_value("driver-locations", driverId="d")
    system.request("trip")
    system.match("trip")
    system.act("trip", "start", driverId="d")
    system.request("booked", pickupAt=now_ms() + 2 * HOUR_S * 1000)
    system.event("trip", "started")
    system.event("booked", "scheduled")


def assert_timers_are_in_time(system, ride):
    """A ride that times out in the true time has had every earlier timer fire before it."""
    system.request(ride)
    ended = system.event(ride, "unmatched")

    assert ended["reason"] in ("no_driver", "not_searched")
    assert abs(ended["at"] - now_ms()) < 60_000
    assert (system.story("trip")[-1], system.story("booked")) == ("started", ["scheduled"])


@pytest.mark.parametrize("kind", ["follower", "fetcher"])
def test_only_a_record_that_was_just_written_confirms_a_step_back(new_system, monkeypatch, kind):
    system, host, topic = new_system(), Host(), "driver-locations"
    settings, wrong_ms = system.settings, host.true_ms - 60_000
    reader = (
        Follower(settings, "test") if kind == "follower" else Fetcher(settings, topic, Pace(0, 0, 0), int)
    )

    producer = new_producer(settings, {"linger.ms": 10_000})

    def write(*times_ms):
        """In one batch, so the reader knows of them all when it takes the first."""
        for time_ms in times_ms:
            producer.produce(settings.topic(topic), b"{}", partition=0, timestamp=time_ms)
        producer.flush()

    def read(count):
        with monkeypatch.context() as patch:
            patch.setattr(clock, "_steady", host.clock)
            for _ in range(count):
                wait_for(lambda: len(reader.take(1)))
        return host.error_ms

    write(wrong_ms)
    with closing(reader):
        reader.follow(whole_span(system.admin, [(settings.topic(topic), 0)]))
        host.off_ms = -60_000
        assert read(1) == 0, "stored state"

        write(wrong_ms, *[host.true_ms] * 3)
        assert read(4) == 0, "a backlog"

        write(wrong_ms)
        assert read(1) == -60_000


@pytest.mark.slow
def test_a_dispatcher_whose_clock_jumps_or_starts_ahead_times_nothing_out(new_system, tmp_path):
    system, host = new_system(search_timeout_s=3), HostClock(tmp_path / "host")
    system.start("gate", "matcher")
    system.start("dispatcher", python=host.python)
    begin_a_trip_and_book_another(system)

    host.set(8 * HOUR_S)
    said(system, "this host's clock has jumped 28800 s ahead")
    assert_timers_are_in_time(system, "during the jump")

    system.stop("dispatcher")
    system.start("dispatcher", python=host.python)
    said(system, "s ahead of the broker's")
    assert_timers_are_in_time(system, "after a start")

    host.set(0)
    said(system, "this host's clock is right again")
    system.act("trip", "complete", driverId="d")
    assert system.event("trip", "completed")["tripDurationS"] < 200
    assert system.breaches() == []


@pytest.mark.slow
def test_a_short_jump_of_the_host_of_all_stages_and_the_producer_bills_nothing(new_system, tmp_path):
    system, host = new_system(), HostClock(tmp_path / "host")
    system.start(python=host.python)
    begin_a_trip_and_book_another(system)

    host.set(3000)
    complete = {"rideId": "trip", "action": "complete", "driverId": "d"}
    system.send("ride-actions", complete, "trip", timestamp=now_ms() + 3_000_000)

    assert system.event("trip", "completed")["tripDurationS"] < 200


@pytest.mark.slow
@pytest.mark.parametrize("stages", [["gate"], ["gate", "matcher", "dispatcher"]])
def test_pings_count_once_a_fast_clock_is_put_right(new_system, tmp_path, stages):
    system, host = new_system(), HostClock(tmp_path / "host")
    host.set(600)
    system.start(*stages, python=host.python)
    if others := {"gate", "matcher", "dispatcher"} - {*stages}:
        system.start(*others)
    for driver in ("moves", "signs off"):
        ping = {"driverId": driver, "lat": TIMES_SQUARE[0], "lon": TIMES_SQUARE[1]}
        system.send("driver-events", ping, driver, timestamp=now_ms() + 600_000)
        assert system.await_value("driver-locations", driverId=driver)["timestamp"] > now_ms() + 500_000

    host.set(0)
    there = point_at(TIMES_SQUARE, 0, 1500)
    system.ping("signs off", status="OFFLINE")
    system.await_value("driver-locations", driverId="signs off", status="OFFLINE")
    system.ping("moves", there)
    system.await_value("driver-locations", driverId="moves", latitude=there[0])
    system.ping("far", far := point_at(there, 0, 1900))
    system.request("first", point_at(far, 0, 500))
    system.match("first", driverId="far")
    system.request("ride")

    match = system.match("ride")
    assert (match["driverId"], round(match["distanceM"])) == ("moves", 1500)

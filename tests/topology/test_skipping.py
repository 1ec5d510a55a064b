import pytest

from harness.rig import paused
from tests.system import wait_for
from topology.clock import now_ms

OLD = 80_000


def send_old_pings(system, age_s, pings=OLD):
    at = now_ms() - age_s * 1000
    for number in range(pings):
        value = b'{"driverId":"%d s old %d","lat":59.91,"lon":10.75}' % (age_s, number)
        system.send("driver-events", value, partition=0, timestamp=at)


def read_through(system, driver):
    system.send("driver-events", {"driverId": driver, "lat": 59.91, "lon": 10.75}, partition=0)
    system.await_value("driver-locations", driverId=driver)
    return [each.value["driverId"] for each in system.all_records("driver-locations") if not each.headers]


def assert_backlog_is_skipped(system):
    """Returns the drivers whose pings the gate passed on."""
    send_old_pings(system, 700)
    send_old_pings(system, 400, pings=5)
    system.flush()
    system.start("gate")

    drivers = read_through(system, "last")

    assert len(drivers) < OLD / 4
    assert drivers[-6:] == [*(f"400 s old {number}" for number in range(5)), "last"]
    return drivers


def test_a_record_dated_ahead_does_not_keep_the_stale_backlog_behind_it_from_being_skipped(new_system):
    system = new_system()
    send_old_pings(system, -1800, pings=1)
    assert_backlog_is_skipped(system)


def test_gate_jumps_over_a_stale_backlog_but_over_no_fresh_ping(new_system):
    system = new_system()
    drivers = assert_backlog_is_skipped(system)
    warning = f"{OLD + 6 - len(drivers)} pings were skipped"
    wait_for(lambda: any(warning in line for line in system.log), warning)


def test_a_short_stale_backlog_is_read(new_system):
    system = new_system()
    send_old_pings(system, 700, pings=5000)
    system.flush()
    system.start("gate")
    assert len(read_through(system, "last")) == 5001


@pytest.mark.slow
def test_matcher_that_was_held_up_jumps_to_the_fresh_pings(new_system):
    system = new_system(session_timeout_s=120, driver_ttl_s=60)
    _, matcher, _ = system.start()
    with paused([matcher.process.pid]):
        system.ping("sample", (59.91, 10.75))
        sample = system.await_records("driver-locations", 1)[0]
        at = now_ms() - 100_000
        # On a partition of their own, where no earlier record has a later time.
        used = {record.partition for record in system.all_records("driver-locations")}
        partition = next(each for each in range(4) if each not in used)
        for _ in range(OLD):
            system.send("driver-locations", sample.raw, partition=partition, timestamp=at)
        system.send("driver-locations", b"junk", partition=partition)
        system.flush()

    assert system.await_records("dead-letters", 1)[0].raw == b"junk"
    wait_for(lambda: any("matcher" in line and "pings were skipped" in line for line in system.log))

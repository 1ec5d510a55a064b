"""Which steps of the wall clock a stage follows, and when."""

import pytest

from topology.steady_clock import SteadyClock

START_MS, HOUR_MS = 1_798_000_000_000, 3_600_000


class Host:
    def __init__(self, wait_ms=0):
        self.passed_ms = self.off_ms = 0
        self.clock = SteadyClock(lambda: self.true_ms + self.off_ms, lambda: self.passed_ms, wait_ms)

    @property
    def true_ms(self):
        return START_MS + self.passed_ms

    @property
    def error_ms(self):
        return self.clock.now_ms() - self.true_ms


def test_small_corrections_are_followed_at_once():
    host = Host()
    for _ in range(10):
        host.off_ms += 1500
        assert host.error_ms == host.off_ms


@pytest.mark.parametrize("step_ms", [8 * HOUR_MS, -8 * HOUR_MS, 20_000])
def test_a_step_that_no_other_host_confirms_is_never_followed(step_ms, caplog):
    host = Host()
    host.off_ms = step_ms
    for _ in range(100):
        host.passed_ms += 60_000
        host.clock.witness(host.true_ms)
        assert host.error_ms == 0

    assert caplog.text.count("this host's clock has jumped") == 1
    host.off_ms = 0
    assert (host.error_ms, host.clock.follows_wall) == (0, True)


def test_a_confirmed_step_back_is_followed_at_once():
    host = Host(wait_ms=30_000)
    host.off_ms = -600_000
    host.clock.witness(host.true_ms - 600_100)

    assert host.error_ms == -600_000


def test_a_confirmed_step_ahead_must_last():
    host, errors = Host(wait_ms=30_000), []
    host.off_ms = HOUR_MS
    for _ in range(4):
        host.clock.witness(host.true_ms + HOUR_MS)
        errors.append(host.error_ms)
        host.passed_ms += 10_000

    assert errors == [0, 0, 0, HOUR_MS]


def test_a_broker_whose_clock_is_slow_holds_the_time_back_only_until_a_record_comes():
    host = Host(wait_ms=30_000)
    host.clock.set_back(host.true_ms - HOUR_MS)
    assert host.error_ms == -HOUR_MS

    host.clock.witness(host.true_ms)

    assert host.error_ms == 0

"""The time, which only runners read."""

import math
import time
from dataclasses import dataclass

from topology.steady_clock import SteadyClock

_SAVED_PAUSES = 4
_WAIT_FOR_A_STEP_AHEAD_MS = 30_000
"""A step ahead times out rides and lengthens trips for good, so a stage waits to see that it lasts."""
# CLOCK_BOOTTIME keeps counting while the host sleeps. On macOS, CLOCK_MONOTONIC does that.
_MONOTONIC = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)

_steady: SteadyClock | None = None


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def now_ms() -> int:
    """The steady clock's time inside a stage, and the wall clock's elsewhere."""
    return _steady.now_ms() if _steady else wall_ms()


def keep_steady() -> None:
    """Call once, at the start of a stage's process."""
    global _steady
    _steady = SteadyClock(
        wall_ms, lambda: time.clock_gettime_ns(_MONOTONIC) // 1_000_000, _WAIT_FOR_A_STEP_AHEAD_MS
    )


def stage_clock() -> SteadyClock:
    assert _steady is not None
    return _steady


def witness(time_ms: int) -> None:
    """Call with the time on a record that was just written. An old one could confirm a false step back."""
    if _steady:
        _steady.witness(time_ms)


def is_in_doubt() -> bool:
    """Whether the wall clock has made a step that no other host has confirmed yet."""
    if _steady:
        _steady.now_ms()
    return bool(_steady and not _steady.follows_wall)


class Every:
    """True at most once per interval."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._next_at = 0.0

    def __call__(self) -> bool:
        now = time.monotonic()
        if now < self._next_at:
            return False
        self._next_at = now + self._interval_s
        return True


@dataclass
class Pace:
    """Spaces batches by load: a trickle goes at once, and a flood goes in fewer requests to the broker.

    A pause follows each batch, and a larger batch gets a longer pause. After an idle spell, the next few
    pauses are skipped.
    """

    shortest_s: float
    per_record_s: float
    longest_s: float
    full_batch: float = math.inf
    """A batch of this many records shows a backlog, so no pause follows it."""
    _next_at: float = 0

    def took(self, records: int) -> None:
        if 0 < records < self.full_batch:
            earned_s = min(max(records * self.per_record_s, self.shortest_s), self.longest_s)
            now = time.monotonic()
            saved_from = now - _SAVED_PAUSES * self.shortest_s
            self._next_at = min(max(self._next_at, saved_from), now) + earned_s

    def left_s(self) -> float:
        return max(0, self._next_at - time.monotonic())

"""The wall clock, which only runners read."""

import time
from dataclasses import dataclass


def now_ms() -> int:
    return time.time_ns() // 1_000_000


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
    """Spaces batches by their size: a trickle goes at once, a flood in fewer requests to the broker."""

    full_batch: int
    """A sign of a backlog, which gets the shortest pause."""
    shortest_s: float
    per_record_s: float
    longest_s: float
    _next_at: float = 0

    def took(self, records: int) -> None:
        earned_s = 0 if records >= self.full_batch else min(records * self.per_record_s, self.longest_s)
        self._next_at = time.monotonic() + max(self.shortest_s, earned_s)

    def left_s(self) -> float:
        return max(0, self._next_at - time.monotonic())

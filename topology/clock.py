"""The wall clock, which only runners read."""

import time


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

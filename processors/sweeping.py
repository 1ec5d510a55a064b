"""Removes expired drivers from an index, a few at a time."""

from processors.kernel import DriverIndex

_DRIVERS_PER_STEP = 5000


class Sweeper:
    def __init__(self, index: DriverIndex, ttl_ms: int) -> None:
        self._index = index
        self._ttl_ms = ttl_ms
        self._next_pass_at = 0
        self._is_sweeping = False

    def step(self, now_ms: int) -> None:
        """A pass over all drivers starts once per TTL."""
        self._index.set_time(now_ms)
        if not self._is_sweeping:
            if 0 < self._next_pass_at - now_ms <= self._ttl_ms:
                return
            self._next_pass_at = now_ms + self._ttl_ms
        self._is_sweeping = not self._index.sweep(now_ms - self._ttl_ms, _DRIVERS_PER_STEP)

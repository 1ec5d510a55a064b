"""Earmarks, which keep a crowd's requests from all claiming one car."""

from collections import OrderedDict
from collections.abc import Callable

from processors.rules import is_ahead

EARMARK_MS = 2000


class Earmarks:
    """At most one driver per ride and one ride per driver."""

    def __init__(self, on_drop: Callable[[str], None]) -> None:
        """`on_drop` is called with each driver who is no longer earmarked."""
        self._on_drop = on_drop
        self.ride_of: dict[str, str] = {}
        self._oldest_first: OrderedDict[str, tuple[int, str]] = OrderedDict()

    def earmark(self, ride_id: str, driver: str, now_ms: int) -> None:
        """The ride must have no earmark yet. A driver who is already earmarked stays with that ride."""
        if driver not in self.ride_of:
            self.ride_of[driver] = ride_id
            self._oldest_first[ride_id] = now_ms + EARMARK_MS, driver

    def drop_ride(self, ride_id: str | None) -> None:
        if ride_id is not None and ride_id in self._oldest_first:
            _, driver = self._oldest_first.pop(ride_id)
            del self.ride_of[driver]
            self._on_drop(driver)

    def drop_driver(self, driver: str) -> None:
        self.drop_ride(self.ride_of.get(driver))

    def expire(self, now_ms: int) -> None:
        while self._oldest_first:
            ride_id, (until_ms, _) = next(iter(self._oldest_first.items()))
            if until_ms > now_ms and not is_ahead(until_ms - EARMARK_MS, now_ms):
                return
            self.drop_ride(ride_id)

"""Which searches a matcher takes on, and in what order.

A proposal is in flight from when it earmarks a driver until the dispatcher reports that driver as held. While
too many proposals are in flight, searches wait here. That keeps the dispatcher's backlog short, and makes the
matcher work at the dispatcher's pace.

A burst only makes this queue longer. If the queue gets too long, the load is more than can be served. The
matcher then sheds new requests until the queue is empty again. Meanwhile it lets in enough to keep the
dispatcher busy.
"""

from collections import OrderedDict
from typing import NamedTuple

from processors.schema.searches import Search, WideSearch


class SearchLimits(NamedTuple):
    in_flight: int
    queued: int
    """Shedding begins when this many new requests are waiting, or when one has waited for `wait_ms`."""
    wait_ms: int
    queued_while_shedding: int


LIMITS = SearchLimits(in_flight=4000, queued=10_000, wait_ms=5000, queued_while_shedding=500)


class Queued(NamedTuple):
    search: Search
    partition: int
    """The partition that the search came on."""
    since_ms: int


class Admission:
    def __init__(self, limits: SearchLimits) -> None:
        self._limits = limits
        self._requests: OrderedDict[str, Queued] = OrderedDict()
        self._repeats: OrderedDict[str, Queued] = OrderedDict()
        self._wide: OrderedDict[str, Queued] = OrderedDict()
        self._is_shedding = False
        self._repeats_turn = False

    def __len__(self) -> int:
        return len(self._requests) + len(self._repeats) + len(self._wide)

    def admit(self, search: Search, partition: int, now_ms: int) -> bool:
        """Returns False if the search is shed. Pre-bookings and rides that were answered before are not."""
        ride_id = search.request.ride_id
        if isinstance(search, WideSearch) and search.is_silent_if_empty:
            self._wide[ride_id] = Queued(search, partition, now_ms)
        elif search.is_priced or search.request.pickup_at is not None:
            self._repeats[ride_id] = Queued(search, partition, now_ms)
        elif ride_id not in self._requests:
            if self._is_full(now_ms):
                return False
            self._requests[ride_id] = Queued(search, partition, now_ms)
        return True

    def withdraw(self, ride_id: str) -> None:
        self._repeats.pop(ride_id, None)
        self._requests.pop(ride_id, None)
        self._wide.pop(ride_id, None)

    def next(self, in_flight: int) -> Queued | None:
        """New requests and repeats take turns, so that neither can keep the other waiting.

        Wide searches get only the time that those leave, and one that has waited too long is dropped.
        """
        if in_flight >= self._limits.in_flight:
            return None
        if not self._requests:
            self._is_shedding = False
        self._repeats_turn = not self._repeats_turn
        queue = (self._repeats if self._repeats_turn else self._requests) or self._requests or self._repeats
        return (queue or self._wide).popitem(last=False)[1] if queue or self._wide else None

    def drop_stale(self, now_ms: int) -> None:
        while self._wide and abs(now_ms - next(iter(self._wide.values())).since_ms) > self._limits.wait_ms:
            self._wide.popitem(last=False)

    def _is_full(self, now_ms: int) -> bool:
        if len(self._requests) < self._limits.queued_while_shedding:
            return False
        oldest = next(iter(self._requests.values()))
        is_long = len(self._requests) >= self._limits.queued
        self._is_shedding |= is_long or now_ms - oldest.since_ms > self._limits.wait_ms
        return self._is_shedding

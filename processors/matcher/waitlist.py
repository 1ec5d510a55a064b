"""Standing searches: those that found nobody, and are run again when a driver turns up near them."""

from collections import OrderedDict
from collections.abc import Callable, Container
from typing import NamedTuple

from processors.kernel import DriverIndex
from processors.rules import STALE_SEARCH_MS, Rules, is_ahead
from processors.schema.searches import LONGEST_RENEWAL_MS, Search

LEASE_MS = LONGEST_RENEWAL_MS + STALE_SEARCH_MS
"""A search is dropped if it is not renewed for this long. Its ride has then ended, and the withdrawal was
lost."""
MAX_STANDING = 50_000


class _Standing(NamedTuple):
    search: Search
    until_ms: int


class Waitlist:
    def __init__(self, rules: Rules, index: DriverIndex) -> None:
        self._rules = rules
        self._index = index
        self._oldest_first: OrderedDict[str, _Standing] = OrderedDict()

    def add(self, search: Search, rules: Rules, excluded: list[str], now_ms: int) -> bool:
        """Returns whether there was room. A ride whose search found no room keeps asking."""
        request, top = search.request, self._rules
        self.remove(request.ride_id)
        if len(self._oldest_first) >= MAX_STANDING:
            return False
        self._oldest_first[request.ride_id] = _Standing(search, now_ms + LEASE_MS)
        # As in a batch, each second that a rider has waited makes up for `batch_priority` seconds of driving.
        # The top-level rules count, since riders of two cities may wait for one driver.
        since_ms = search.waiting_since(top.schedule_lead_s)
        handicap_m = top.batch_priority * since_ms / 1000 / top.seconds_per_m
        self._index.wait(
            request.ride_id,
            request.pickup,
            request.product,
            rules.max_pickup_m,
            excluded,
            handicap_m,
            request.needs,
            rules.chain_within_s > 0,
        )
        return True

    def __contains__(self, ride_id: str) -> bool:
        return ride_id in self._oldest_first

    def remove(self, ride_id: str) -> None:
        if self._oldest_first.pop(ride_id, None):
            self._index.stop_waiting(ride_id)

    def remove_if(self, is_gone: Callable[[Search], bool]) -> list[Search]:
        gone = [standing.search for standing in self._oldest_first.values() if is_gone(standing.search)]
        for search in gone:
            self.remove(search.request.ride_id)
        return gone

    def expire(self, now_ms: int) -> None:
        while self._oldest_first:
            ride_id, (search, until_ms) = next(iter(self._oldest_first.items()))
            if until_ms <= now_ms:
                self.remove(ride_id)
            elif is_ahead(until_ms - LEASE_MS, now_ms):
                # The clock has been set back, so the lease begins again.
                self._oldest_first[ride_id] = _Standing(search, now_ms + LEASE_MS)
                self._oldest_first.move_to_end(ride_id)
            else:
                return

    def wake(self, fresh_since_ms: int, earmarked: Container[str]) -> tuple[Search, str] | None:
        """If a driver has turned up for a search, takes that search off the list and returns both."""
        if woken := self._index.wake(fresh_since_ms, earmarked):
            ride_id, driver_id = woken
            return self._oldest_first.pop(ride_id).search, driver_id
        return None

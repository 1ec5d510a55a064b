"""The matcher: pings, holds and searches go in; proposals, trip reports, prices and replies come out."""

from collections import Counter, deque
from collections.abc import Callable, Set
from typing import Literal

from processors.matcher.admission import Admission
from processors.matcher.desk import Desk
from processors.matcher.inquiries import InquiryDesk
from processors.matcher.routing import Routing
from processors.matcher.store import CellStore
from processors.matcher.sweeping import Sweeper
from processors.matcher.worker import Matcher
from processors.messages import (
    HOLD,
    REQUEST,
    SEARCH,
    STALE_SEARCH_MS,
    Proposal,
    Search,
    SearchCounts,
    command_record,
)
from processors.records import (
    DRIVER_HOLDS,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    INQUIRIES,
    RIDE_SEARCHES,
    SHED_HEADER,
    SURGE_PRICES,
    Incoming,
    InvalidRecordError,
    Outgoing,
    dead_letter,
)
from processors.rules import Rules, to_ms
from processors.shards import Shards
from processors.stage import Outputs, Records

DEMAND = "demand"
"""As a batch's topic: `enriched-rider-requests` of all partitions, to count for surge and not to search."""

_SEARCHES_PER_TICK = 250
_INQUIRIES_PER_TICK = 25
_CHORES_EVERY_MS = 50


class MatcherStage:
    """Starts with no partitions, and behind on holds."""

    def __init__(
        self, rules: Rules, shards: Shards, store: CellStore, routing: Routing | None, counts: Counter[str]
    ) -> None:
        self._shards = shards
        self._counts = counts
        self.matcher = Matcher(rules, store, counts)
        self.desk = Desk(rules, self.matcher, routing, counts)
        self._inquiry_desk = InquiryDesk(rules, self.matcher, routing, counts)
        self._sweeper = Sweeper(self.matcher.index, to_ms(rules.driver_ttl_s))
        self._admission = Admission()
        self._inquiries: deque[Incoming] = deque()
        self._router = shards.router(0)
        self._partitions: Set[int] = frozenset()
        self._behind = {DRIVER_HOLDS, DRIVER_LOCATIONS}
        self._chores_at = 0
        self.has_more = False
        """Whether the last tick left work that the next could do at once."""
        self._takers: dict[str, Callable[[Incoming, int], list[Outgoing]]] = {
            DRIVER_HOLDS: lambda record, _: self.matcher.take_hold(HOLD.decode(record.value)),
            ENRICHED_REQUESTS: self._take_request,
            RIDE_SEARCHES: self._take_repeat,
        }

    def assign(self, partitions: Set[int]) -> Outputs:
        """Nothing is answered until the pings of gained partitions are caught up. Lost drivers age out."""
        if partitions - self._partitions:
            self._behind.add(DRIVER_LOCATIONS)
        self._partitions = partitions
        return self._hand_back()

    def caught_up(self, topic: str) -> None:
        """Call at the end of `driver-holds`, and of `driver-locations` after each `assign`."""
        self._behind.discard(topic)

    @property
    def is_ready(self) -> bool:
        return not self._behind

    def wants(self, topic: str) -> bool:
        if topic == DRIVER_LOCATIONS:
            # Holds come first, or a trip that began and ended in the replayed pings would go unreported.
            return DRIVER_HOLDS not in self._behind
        if topic == INQUIRIES:
            return self.is_ready and not self._inquiries
        return self.is_ready or topic not in (ENRICHED_REQUESTS, RIDE_SEARCHES)

    def take(self, records: Records, now_ms: int) -> Outputs:
        outputs: Outputs = []
        if records.topic == DRIVER_LOCATIONS:
            outputs += self._take_pings(records)
        elif records.topic == INQUIRIES:
            self._inquiries += records
        elif records.topic in (DEMAND, SURGE_PRICES):
            surge = self.matcher.surge
            take = surge.take_request if records.topic == DEMAND else surge.take_price
            for value in records.values():
                take(value)
        else:
            take_record = self._takers[records.topic]
            for record in records:
                try:
                    outputs += take_record(record, now_ms)
                except InvalidRecordError as error:
                    outputs.append(self._reject(record, str(error)))
        return outputs

    def tick(self, now_ms: int) -> Outputs:
        outputs: Outputs = []
        self.has_more = False
        if not 0 < self._chores_at - now_ms <= _CHORES_EVERY_MS:
            self._chores_at = now_ms + _CHORES_EVERY_MS
            outputs += self._do_chores(now_ms)
        if self.is_ready:
            outputs += self._search(now_ms)
            outputs += self._answer_inquiries(now_ms)
        return outputs

    def _take_pings(self, records: Records) -> list[Outgoing]:
        watched, refused = self.matcher.index.update(records.values())
        self._counts["pings"] += len(records)
        outputs = [self._reject(records[at], f"not a ping from the gate: {reason}") for at, reason in refused]
        # Each ping's own status, not the newest: after a backlog, another partition may be a trip ahead.
        for at, driver_id, status, ping_at in watched:
            # Only a halo copy has headers.
            if not records.has_headers(at):
                outputs += self.matcher.holds.report(driver_id, status, ping_at)
        return outputs

    def _take_request(self, record: Incoming, now_ms: int) -> list[Outgoing]:
        if SHED_HEADER in record.headers:
            return []
        request = REQUEST.decode(record.value)
        # A repeat may name another pickup, which must not take the place of the ride's own.
        if request.ride_id in self.matcher.waitlist:
            return []
        return self._admit(Search(request, record.partition, []), record, now_ms)

    def _take_repeat(self, record: Incoming, now_ms: int) -> list[Outgoing]:
        search = SEARCH.decode(record.value)
        if not search.withdrawn:
            return self._admit(search, record, now_ms)
        self._admission.withdraw(search.request.ride_id)
        self.matcher.waitlist.remove(search.request.ride_id)
        return []

    def _admit(self, search: Search, record: Incoming, now_ms: int) -> list[Outgoing]:
        search.request.check()
        if now_ms - record.time_ms > STALE_SEARCH_MS:
            self._counts["stale_searches"] += 1
        elif not self._admission.admit(search, record.partition, now_ms):
            self._counts["shed_requests"] += 1
            return [_unsearched(search, "overloaded")]
        return []

    def _search(self, now_ms: int) -> list[Outgoing]:
        """Rides for which a driver has turned up go first: they have waited longest."""
        matcher, reserved = self.matcher, self.matcher.reservations.ride_of
        matcher.reservations.expire(now_ms)
        proposals: list[Outgoing] = []
        for _ in range(_SEARCHES_PER_TICK):
            if woken := matcher.wake(now_ms):
                search, driver_id = woken
                proposals += (answered := self.desk.take(search, self._partition_of(search), now_ms))
                if answered and search.request.ride_id not in matcher.waitlist:
                    # The ride may have found a nearer one.
                    matcher.index.offer_to_waitlist(driver_id)
            elif queued := self._admission.next(len(reserved)):
                if queued.partition in self._partitions:
                    proposals += self.desk.take(queued.search, queued.partition, now_ms)
            else:
                break
        else:
            self.has_more = True
        return proposals + self.desk.turn(now_ms) if self.desk.busy else proposals

    def _answer_inquiries(self, now_ms: int) -> list[Outgoing]:
        """A few only, so that a flood of them cannot stop pings and searches."""
        replies = []
        for _ in range(min(len(self._inquiries), _INQUIRIES_PER_TICK)):
            record = self._inquiries.popleft()
            try:
                replies += self._inquiry_desk.take(record, now_ms)
            except InvalidRecordError as error:
                replies.append(self._reject(record, str(error)))
            self.has_more = True
        return replies + self._inquiry_desk.turn(now_ms)

    def _do_chores(self, now_ms: int) -> Outputs:
        outputs: Outputs = []
        self._sweeper.step(now_ms)
        self.matcher.waitlist.expire(now_ms)
        if (router := self._shards.router(now_ms)) is not self._router:
            self._router = router
            outputs += self._hand_back()
        if self.is_ready:
            changes = self.matcher.surge.review(
                now_ms, lambda cell: router.cell_to_owners(cell)[0] in self._partitions
            )
            self._counts["surge_changes"] += len(changes)
            outputs += changes
        return outputs

    def _hand_back(self) -> Outputs:
        """Ends the standing searches that are now another matcher's, so that their rides ask again."""
        gone = self.matcher.waitlist.remove_if(
            lambda search: self._partition_of(search) not in self._partitions
        )
        return [_unsearched(search, "handed_back") for search in gone]

    def _partition_of(self, search: Search) -> int:
        return self._router.cell_to_partition(search.request.h3_cell, search.request.rider_id)

    def _reject(self, record: Incoming, reason: str) -> Outgoing:
        self._counts["dead_letters"] += 1
        return dead_letter(record, reason)


def _unsearched(search: Search, why: Literal["overloaded", "handed_back"]) -> Outgoing:
    request = search.request
    return command_record(
        Proposal(request.ride_id, request, search.partition, [], SearchCounts(), unsearched=why)
    )

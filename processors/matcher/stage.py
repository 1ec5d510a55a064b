"""The matcher: pings, holds and searches go in; proposals, trip reports, prices and replies come out."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Set
from contextlib import suppress
from typing import Literal

from processors.matcher.admission import LIMITS, Admission, SearchLimits
from processors.matcher.approaches import Approaches
from processors.matcher.cell_store import CellStore
from processors.matcher.demand import read_asked, read_searched
from processors.matcher.inquiries import InquiryHandler
from processors.matcher.repositioning.adviser import Adviser
from processors.matcher.repositioning.needs import WINDOW_MS
from processors.matcher.roads import Routers
from processors.matcher.schedulers import Schedulers
from processors.matcher.searcher import Searcher
from processors.matcher.tracks import Tracks
from processors.matcher.ways import Ways
from processors.migration.drivers import read_driver
from processors.policy.policy import Policy
from processors.published import Published
from processors.rules import STALE_SEARCH_MS, Rules, to_ms
from processors.schema.commands import Proposal, command_record
from processors.schema.drivers import Driver
from processors.schema.events import SearchCounts
from processors.schema.marks import StatusMark
from processors.schema.records import (
    SHED_HEADER,
    Incoming,
    InvalidRecordError,
    Outgoing,
    dead_letter,
    is_halo_copy,
)
from processors.schema.requests import REQUEST, is_position
from processors.schema.searches import (
    FOR_ALL_MATCHERS,
    QUESTION,
    Question,
    RollCall,
    RouteCall,
    Search,
    WideSearch,
)
from processors.schema.topics import (
    DRIVER_HOLDS,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    INQUIRIES,
    RIDE_SEARCHES,
    SURGE_PRICES,
)
from processors.schema.wire import OlderFormatError
from processors.stage import Outputs, Records, block_of
from processors.sweeping import Sweeper

ALL_REQUESTS, ALL_SEARCHES = "all requests", "all searches"
DEMAND_TOPICS = {ENRICHED_REQUESTS: ALL_REQUESTS, RIDE_SEARCHES: ALL_SEARCHES}
"""A matcher also follows every partition of these, to count demand and to hear the questions that are for
all matchers. Such a batch has the second name."""

_SEARCHES_PER_TICK = 250
_INQUIRIES_PER_TICK = 25
_CHORES_EVERY_MS = 50


def demand_memory_ms(topic: str, policy: Policy) -> int:
    """How far back a matcher that starts must read one of the `DEMAND_TOPICS`.

    Repositioning counts only requests. In a shortage the searches are many times more.
    """
    advises = topic == ENRICHED_REQUESTS and any(policy.every("reposition"))
    return max(to_ms(max(policy.every("surge_window_s"))), WINDOW_MS if advises else 0)


class MatcherStage:
    """A new matcher has no partitions, and has yet to read `driver-holds`."""

    def __init__(
        self,
        rules: Rules,
        published: Published,
        store: CellStore,
        roads: Routers,
        counts: Counter[str],
        limits: SearchLimits = LIMITS,
    ) -> None:
        self._published = published
        self._counts = counts
        self.searcher = Searcher(published, store, counts)
        self.scheduler = Schedulers(published, self.searcher, roads, counts)
        self._inquiry_handler = InquiryHandler(published, self.searcher, roads, counts)
        self._ways = Ways(roads)
        self._adviser = Adviser(published, self.searcher, counts)
        self._tracks = Tracks(self.searcher.index, self.searcher.holds, self._owns)
        self._approaches = Approaches(published, self.searcher.index)
        self._sweeper = Sweeper(self.searcher.index, to_ms(rules.driver_ttl_s))
        self._admission = Admission(limits)
        self._inquiries: deque[Incoming] = deque()
        self._partitioner = published.partitioner(0)
        self._partitions: Set[int] = frozenset()
        self._behind = {DRIVER_HOLDS, DRIVER_LOCATIONS}
        self._chores_at = 0
        self._first_replayed_at: int | None = None
        """The time of the oldest ping read so far, while it catches up on partitions that have older ones."""
        self.has_more = False
        """Whether the last tick left work that the next could do at once."""
        self._takers: dict[str, Callable[[Incoming, int], list[Outgoing]]] = {
            DRIVER_HOLDS: lambda record, now_ms: self._take_driver(read_driver(record.value, rules), now_ms),
            ENRICHED_REQUESTS: self._take_request,
            RIDE_SEARCHES: self._take_question,
        }

    def assign(self, partitions: Set[int]) -> Outputs:
        """Nothing is answered until the pings of gained partitions are caught up. Other drivers expire."""
        if partitions - self._partitions:
            self._behind.add(DRIVER_LOCATIONS)
        self._partitions = partitions
        return [*self._hand_back(), *(() if partitions else self._tracks.report_all())]

    def skip_older_pings(self, now_ms: int) -> None:
        """Call with `assign` if a gained partition has had pings before those that the matcher will read."""
        self._first_replayed_at = now_ms

    def caught_up(self, topic: str) -> None:
        """Call at the end of `driver-holds`, and of `driver-locations` after each `assign`."""
        self._behind.discard(topic)
        if topic == DRIVER_LOCATIONS and self._first_replayed_at is not None:
            self.searcher.surge.supply.note_resumed(self._first_replayed_at)
            self._first_replayed_at = None

    @property
    def is_ready(self) -> bool:
        return not self._behind

    @property
    def is_idle(self) -> bool:
        waiting = self._admission or self._inquiries or self.searcher.earmarks.ride_of or self._tracks.awaited
        busy = self.scheduler.busy or self._inquiry_handler.busy or self._ways.busy
        return not (waiting or busy or self.has_more or self._approaches)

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
            outputs += self._take_pings(records, now_ms)
        elif records.topic == INQUIRIES:
            self._inquiries += records
        elif records.topic == ALL_REQUESTS:
            self._count_requests(records, now_ms)
        elif records.topic == ALL_SEARCHES:
            outputs += self._take_all_searches(records, now_ms)
        elif records.topic == SURGE_PRICES:
            for value in records.values():
                self.searcher.surge.take_price(value)
        else:
            take_record = self._takers[records.topic]
            for record in records:
                try:
                    outputs += take_record(record, now_ms)
                except OlderFormatError:
                    # A search from before an upgrade. Its ride asks again.
                    continue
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
            outputs += self._ways.turn(now_ms)
        return outputs

    def _take_driver(self, driver: Driver, now_ms: int) -> list[Outgoing]:
        """The recording begins first, so that a status that is reported at once has its fix with it."""
        self._approaches.take(driver, now_ms)
        return self._tracks.take(driver, now_ms) + self.searcher.take_driver(driver)

    def _take_pings(self, records: Records, now_ms: int) -> list[Outgoing]:
        self.searcher.index.set_time(now_ms)
        watched, refused = self.searcher.index.update(block_of(records))
        self._counts["pings"] += len(records)
        if self._first_replayed_at is not None:
            self._first_replayed_at = min([self._first_replayed_at, *records.times_ms()])
        outputs = [self._reject(records[at], f"not a ping from the gate: {reason}") for at, reason in refused]
        # Report each ping's own status. After a backlog, the newest ping may belong to a later trip.
        holds, statuses = self.searcher.holds, defaultdict[str, list[StatusMark]](list)
        for at, driver_id, mark in watched:
            statuses[driver_id].append(StatusMark(*mark))
            outputs += holds.report(driver_id, StatusMark(*mark), is_halo_copy(records.headers(at)))
        for driver_id, marks in statuses.items():
            outputs += holds.report_return_to_trip(driver_id, max(marks))
        return outputs

    def _count_requests(self, records: Records, now_ms: int) -> None:
        """After a start, some requests are too old for surge but still count for repositioning."""
        since_ms = now_ms - self.searcher.surge.longest_window_ms
        for asked in filter(None, map(read_asked, records.values())):
            if asked.received_at >= since_ms:
                self.searcher.surge.take_request(asked)
            self._adviser.take_request(asked)

    def _take_all_searches(self, records: Records, now_ms: int) -> list[Outgoing]:
        """Every matcher reads every search: for surge, and for the questions that several must answer."""
        outputs: list[Outgoing] = []
        for value, sent_at in zip(records.values(), records.times_ms(), strict=True):
            if (searched := read_searched(value)) is None:
                continue
            self.searcher.surge.take_search(searched, sent_at)
            if searched.type in FOR_ALL_MATCHERS and self.is_ready and now_ms - sent_at <= STALE_SEARCH_MS:
                # The matcher of its own partition reports one that cannot be read.
                with suppress(InvalidRecordError):
                    outputs += self._overhear(QUESTION.decode(value), now_ms)
        return outputs

    def _take_request(self, record: Incoming, now_ms: int) -> list[Outgoing]:
        if SHED_HEADER in record.headers:
            return []
        request = REQUEST.decode(record.value)
        # A repeat may name another pickup, which must not take the place of the ride's own.
        # A pre-booked ride sends its own search when its time comes.
        if (
            request.ride_id in self.searcher.waitlist
            or request.pickup_at is not None
            or request.hailed_driver_id
        ):
            return []
        # The withdrawal of a ride that ended at once can overtake its request.
        if self.searcher.surge.demand.is_struck_out(request.ride_id):
            return []
        return self._admit(Search(request, record.partition, []), record, now_ms)

    def _take_question(self, record: Incoming, now_ms: int) -> list[Outgoing]:
        question = QUESTION.decode(record.value)
        ride_id = question.request.ride_id
        if isinstance(question, RollCall):
            return self.searcher.holds.silences.answer(ride_id, question.driver_id, question.token, now_ms)
        if isinstance(question, (WideSearch, RouteCall)):
            # These are answered from the copy that all matchers read.
            return []
        # This may come before that copy, and the next search must not miss it.
        if searched := read_searched(record.value):
            self.searcher.surge.take_search(searched, record.time_ms)
        if isinstance(question, Search):
            return self._admit(question, record, now_ms)
        self._withdraw(ride_id)
        return []

    def _withdraw(self, ride_id: str) -> None:
        self._admission.withdraw(ride_id)
        self.scheduler.withdraw(ride_id)
        self.searcher.waitlist.remove(ride_id)
        self.searcher.earmarks.drop_ride(ride_id)

    def _overhear(self, question: Question, now_ms: int) -> list[Outgoing]:
        question.request.check()
        if isinstance(question, RouteCall):
            return self._measure_route(question, now_ms)
        assert isinstance(question, WideSearch)
        question.partitions = [each for each in question.partitions if each in self._partitions]
        # While pings are held up, a reserved driver would only seem to be silent.
        is_in_doubt = question.driver_id and self.searcher.surge.supply.is_in_doubt(now_ms)
        if question.partitions and not is_in_doubt:
            self._admission.admit(question, question.partitions[0], now_ms)
        return []

    def _measure_route(self, call: RouteCall, now_ms: int) -> list[Outgoing]:
        """Before the start the pickup's matcher answers, and after it the one that has the car."""
        request, reports, points = call.request, list[Outgoing](), call.points
        is_own = self._owns(request.h3_cell)
        if call.driver_id is not None:
            reports, car_at = self._tracks.report_on(call.driver_id)
            is_own, points = car_at is not None, [car_at or request.pickup, *points]
        if not (is_own and len(points) > 1 and all(map(is_position, points))):
            return reports
        rules = self._published.policy.city_at(request.pickup).rules
        return reports + self._ways.measure(request.ride_id, points, rules, now_ms)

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
        searcher, earmarked = self.searcher, self.searcher.earmarks.ride_of
        searcher.earmarks.expire(now_ms)
        proposals: list[Outgoing] = []
        for _ in range(_SEARCHES_PER_TICK):
            if woken := searcher.wake(now_ms):
                search, driver_id = woken
                proposals += (answered := self.scheduler.take(search, now_ms))
                if answered and search.request.ride_id not in searcher.waitlist:
                    # The ride may have found a nearer one.
                    searcher.index.offer_to_waitlist(driver_id)
            elif queued := self._admission.next(len(earmarked)):
                if queued.partition in self._partitions:
                    proposals += self.scheduler.take(queued.search, now_ms)
            else:
                break
        else:
            self.has_more = True
        return proposals + self.scheduler.turn(now_ms) if self.scheduler.busy else proposals

    def _answer_inquiries(self, now_ms: int) -> list[Outgoing]:
        """Answers only a few, so that a flood of inquiries cannot hold up pings and searches."""
        replies = []
        for _ in range(min(len(self._inquiries), _INQUIRIES_PER_TICK)):
            record = self._inquiries.popleft()
            try:
                replies += self._inquiry_handler.take(record, now_ms)
            except InvalidRecordError as error:
                replies.append(self._reject(record, str(error)))
            self.has_more = True
        return replies + self._inquiry_handler.turn(now_ms)

    def _do_chores(self, now_ms: int) -> Outputs:
        outputs: Outputs = []
        self._sweeper.step(now_ms)
        self.searcher.waitlist.expire(now_ms)
        self._admission.drop_stale(now_ms)
        if (partitioner := self._published.partitioner(now_ms)) is not self._partitioner:
            self._partitioner = partitioner
            outputs += self._hand_back()
        if self.is_ready:
            changes = self.searcher.surge.review(now_ms, self._owns)
            self._counts["surge_changes"] += len(changes)
            outputs += changes + self.searcher.holds.silences.report(now_ms)
            outputs += self._approaches.report(now_ms)
            outputs += self._tracks.report(now_ms) + self._adviser.advise(now_ms, self._owns)
        return outputs

    def _owns(self, cell: int) -> bool:
        return self._partitioner.cell_to_owners(cell)[0] in self._partitions

    def _hand_back(self) -> Outputs:
        """Ends the standing searches that are now another matcher's, so that their rides ask again."""
        gone = self.searcher.waitlist.remove_if(
            lambda search: self._partition_of(search) not in self._partitions
        )
        return [_unsearched(search, "handed_back") for search in gone]

    def _partition_of(self, search: Search) -> int:
        return self._partitioner.cell_to_partition(search.request.h3_cell, search.request.rider_id)

    def _reject(self, record: Incoming, reason: str) -> Outgoing:
        self._counts["dead_letters"] += 1
        return dead_letter(record, reason)


def _unsearched(search: Search, why: Literal["overloaded", "handed_back"]) -> Outgoing:
    request = search.request
    return command_record(
        Proposal(request.ride_id, request, search.partition, [], SearchCounts(), unsearched=why)
    )

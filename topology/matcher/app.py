"""The matcher stage: a Faust agent for searches, and tasks for pings, inquiries and waiting searches."""

import asyncio
import io
import logging
from collections import deque
from collections.abc import Awaitable, Set
from contextlib import closing, suppress
from typing import Any, cast

from confluent_kafka import KafkaException
from faust.types import TP, Message, StreamT

from processors.matcher.desk import Desk
from processors.matcher.inquiries import InquiryDesk
from processors.matcher.store import RocksCellStore
from processors.matcher.worker import Matcher
from processors.messages import REQUEST, SEARCH, STALE_SEARCH_MS, Search
from processors.records import ENRICHED_REQUESTS, RIDE_SEARCHES, Incoming, InvalidRecordError, Outgoing
from topology.clients import Sender
from topology.clock import Every, now_ms
from topology.matcher.faust_app import Worker, new_app, shorten_idle_fetches
from topology.matcher.feed import Feed
from topology.offsets import Place
from topology.roads.pool import RoadPool
from topology.settings import Settings
from topology.shards import ShardFollower
from topology.slots import Slot, claim_slot
from topology.status import StageStatus

_MOST_WAITING_FOR_A_REPEAT = 100
_MOST_WAITING_FOR_A_REQUEST = 2000
"""With more searches than this behind it, one is dropped. Repeats go first, so new riders do not wait."""
_IDLE_WAIT_S = 0.02
_SLICES_BEFORE_A_SEARCH = 5
_INQUIRY_TURN_MS = 4


class MatcherStage:
    def __init__(self, settings: Settings, status: StageStatus, slot: Slot, store: RocksCellStore) -> None:
        self._status = status
        self._matcher = Matcher(settings, store, status.counts)
        status.indexed_drivers = self._matcher.index
        # A proposal that is late is worth nothing, and the ride asks again.
        hasty = {"linger.ms": 2, "message.timeout.ms": STALE_SEARCH_MS}
        self._sender = Sender(settings, hasty | status.batching.producer_config())
        self._feed = Feed(settings, status, self._matcher, self._sender)
        self._shards = ShardFollower(settings)
        self._router = self._shards.router()
        self._desk_called = asyncio.Event()
        self._loop = asyncio.get_event_loop()
        self._roads = RoadPool(settings, self._call_desk) if settings.roads else None
        self._desk = Desk(settings, self._matcher, self._roads, status.counts)
        self._inquiry_desk = InquiryDesk(settings, self._matcher, self._roads, status.counts)
        self._inquiries: deque[Incoming] = deque()
        self._requests_topic = settings.topic(ENRICHED_REQUESTS)
        self._assigned: Set[int] | None = None
        self._caught_up = asyncio.Event()
        self._pump_due = Every(0.01)
        self._proposals: list[Outgoing] = []
        self._search_seconds = status.batch_seconds.labels("searches")
        self._positions: dict[Place, int] = {}
        status.positions.sources["matcher"] = lambda: dict(self._positions)

        self.app = app = new_app(settings, slot)
        searches = app.topic(self._requests_topic, settings.topic(RIDE_SEARCHES), allow_empty=True)

        @app.agent(searches, name="search")
        async def search(stream: StreamT[bytes]) -> None:
            await self._or_crash(self._answer_all(stream))

        async def follow_pings() -> None:
            await self._or_crash(self._follow_pings())

        async def serve_desk() -> None:
            await self._or_crash(self._serve_desk())

        app.task(follow_pings)
        app.task(serve_desk)
        app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]

    async def _or_crash(self, work: Awaitable[None]) -> None:
        # Left to Faust, an agent's error would acknowledge the record and carry on.
        try:
            await work
        except Exception as error:
            await self.app.crash(error)

    async def _on_assigned(self, _: Any, assigned: Set[TP], **__: Any) -> None:
        shorten_idle_fetches(self.app)
        self._assigned = frozenset(place.partition for place in assigned)
        self._positions = {(place.topic, place.partition): -1 for place in assigned}
        self._status.serving = False
        self._caught_up.clear()

    async def _follow_pings(self) -> None:
        feed, status, chores_due = self._feed, self._status, Every(0.05)
        while not self.app.should_stop:
            wanted = self._assigned
            if wanted is not None and wanted != feed.partitions:
                try:
                    feed.follow(wanted, await asyncio.to_thread(feed.last_ttl, wanted))
                except KafkaException as error:
                    status.log.warning("cannot look up offsets: %s", error.args[0].str())
                    await asyncio.sleep(0.2)
                continue
            more = feed.pump()
            status.positions.answer()
            if wanted is not None and feed.caught_up and not self._caught_up.is_set():
                self._caught_up.set()
                status.serve(f"partitions {sorted(wanted)}")
            if self._caught_up.is_set():
                more |= self._answer_inquiries()
            if chores_due():
                status.beat()
                self._router = self._shards.router()
                self._send_proposals()
                self._matcher.index.sweep(now_ms())
                if self._caught_up.is_set():
                    self._publish_surge()
                if failure := self._sender.take_failure():
                    if failure.fatal():
                        raise KafkaException(failure)
                    status.log.warning("proposals were lost, and will be asked for again: %s", failure.str())
            await asyncio.sleep(0 if more else _IDLE_WAIT_S)

    def _answer_inquiries(self) -> bool:
        """For a moment only, so that a flood of them cannot stop pings and searches. Whether more wait."""
        waiting, desk, stop_at = self._inquiries, self._inquiry_desk, now_ms() + _INQUIRY_TURN_MS
        if not waiting:
            waiting += self._feed.inquiries()
        while waiting and (now := now_ms()) < stop_at:
            record = waiting.popleft()
            try:
                self._sender.send(desk.take(record, self._router, self._feed.partitions, now))
            except InvalidRecordError as error:
                self._feed.reject(record, str(error))
        self._sender.send(desk.turn(now_ms()))
        return bool(waiting)

    def _publish_surge(self) -> None:
        router, owned = self._router, self._feed.partitions
        changes = self._matcher.surge.review(now_ms(), lambda cell: router.cell_to_owners(cell)[0] in owned)
        self._status.counts["surge_changes"] += len(changes)
        self._sender.send(changes)

    def _call_desk(self) -> None:
        # An answer may come after the loop has closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._desk_called.set)

    async def _serve_desk(self) -> None:
        desk, may_warn = self._desk, Every(30)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_WAIT_S if desk.busy else None):
                    await self._desk_called.wait()
            self._desk_called.clear()
            self._proposals += desk.turn(now_ms())
            if not desk.busy:
                self._send_proposals()
            if desk.last_failure and may_warn():
                self._status.log.warning(
                    "searches go by straight line, since the router fails: %s", desk.last_failure
                )
                desk.last_failure = None

    async def _answer_all(self, stream: StreamT[bytes]) -> None:
        async for event in stream.events():
            message = event.message
            if (place := (message.topic, message.partition)) in self._positions:
                self._positions[place] = message.offset + 1
            waiting = self._waiting()
            if now_ms() - message.timestamp * 1000 > STALE_SEARCH_MS or self._is_overrun(message, waiting):
                self._status.counts["stale_searches"] += 1
                continue
            await self._caught_up.wait()
            if self._pump_due():
                # A ping that came before the request should count, even if the feed is between turns.
                for _ in range(_SLICES_BEFORE_A_SEARCH):
                    if not self._feed.pump():
                        break
            with self._search_seconds.time():
                self._answer(message)
            # A burst's answers go together, in fewer requests to the broker.
            if not waiting:
                self._send_proposals()

    def _waiting(self) -> int:
        ends = cast(dict[Place, int], self.app.monitor.tp_end_offsets)
        return sum([(ends.get(place) or at) - at for place, at in self._positions.items() if at >= 0])

    def _is_overrun(self, message: Message, waiting: int) -> bool:
        is_request = message.topic == self._requests_topic
        return waiting > (_MOST_WAITING_FOR_A_REQUEST if is_request else _MOST_WAITING_FOR_A_REPEAT)

    def _answer(self, message: Message) -> None:
        try:
            if message.topic == self._requests_topic:
                search = Search(REQUEST.decode(message.value), message.partition, [])
            else:
                search = SEARCH.decode(message.value)
        except InvalidRecordError as error:
            record = Incoming(message.topic, message.partition, message.offset, 0, message.key, message.value)
            self._feed.reject(record, str(error))
            return
        self._proposals += self._desk.take(search, message.partition, now_ms())
        if self._desk.busy:
            self._desk_called.set()

    def _send_proposals(self) -> None:
        self._sender.send(self._proposals)
        self._proposals.clear()

    def finish(self) -> None:
        self._send_proposals()
        self._sender.producer.flush(1)
        self._shards.close()
        if self._roads:
            self._roads.close()


def run_matcher(settings: Settings, status: StageStatus) -> None:
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    with (
        claim_slot(settings, "matcher") as slot,
        closing(RocksCellStore(slot.folder / "positions", status.measured)) as store,
    ):
        status.store_statistics = store.statistics
        stage = MatcherStage(settings, status, slot, store)
        stage.app.finalize()
        worker = Worker(stage.app, loop=loop, quiet=True, loglevel=logging.WARNING, stderr=io.StringIO())
        try:
            # Unlike a bare `app.start()`, the worker ends the process when the app crashes.
            worker.execute_from_commandline()
        except SystemExit as ending:
            # The worker prints its error past the log. Raised again, it is reported as in any other stage.
            if ending.code and ending.__context__ is not None:
                raise ending.__context__ from None
            raise
        finally:
            stage.finish()

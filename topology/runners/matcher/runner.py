"""Runs the matcher: a Faust agent brings it searches, and a task brings it the rest and the time."""

import asyncio
import io
import logging
from collections.abc import Awaitable, Set
from contextlib import closing, suppress
from typing import Any, cast

from confluent_kafka import KafkaException
from faust.types import TP, StreamT

from processors.matcher.stage import MatcherStage
from processors.rules import STALE_SEARCH_MS
from processors.schema.records import Incoming
from processors.schema.topics import ENRICHED_REQUESTS, RIDE_SEARCHES
from processors.stage import RecordList
from topology.clock import Every, now_ms
from topology.kafka.offsets import TopicAndPartition
from topology.kafka.published import PublishedFollower
from topology.kafka.sender import Sender
from topology.roads.pool import RoadPools
from topology.runners.matcher.faust_app import new_app
from topology.runners.matcher.faust_internals import BatchConsumer, Worker
from topology.runners.matcher.feed import Feed
from topology.settings import Settings
from topology.stores.cells import RocksCellStore
from topology.stores.folders import StateFolder, lock_state_folder
from topology.telemetry.status import StageStatus

_IDLE_WAIT_S = 0.04


class MatcherRunner:
    def __init__(
        self, settings: Settings, status: StageStatus, state: StateFolder, store: RocksCellStore
    ) -> None:
        self._status = status
        self._loop = asyncio.get_event_loop()
        self._has_work = asyncio.Event()
        self._is_ready = asyncio.Event()
        self._follower = PublishedFollower(settings)
        self._roads = RoadPools(settings, self._follower.policy(), self._wake)
        self._stage = MatcherStage(settings, self._follower.published, store, self._roads.of, status.counts)
        status.indexed_drivers = 0
        # A proposal that is late is worth nothing, and the ride asks again.
        self._sender = Sender(settings, patience_s=STALE_SEARCH_MS / 1000, batching=status.batching)
        self._feed = Feed(settings, self._follower.policy(), status, self._stage, self._sender, self._wake)
        self._names = {settings.topic(name): name for name in (ENRICHED_REQUESTS, RIDE_SEARCHES)}
        self._assigned: Set[int] | None = None
        self._search_seconds = status.batch_seconds.labels("searches")
        self._may_warn_of_router = Every(30)
        self._positions: dict[TopicAndPartition, int] = {}
        status.positions.sources["matcher"] = lambda: dict(self._positions)

        self.app = app = new_app(settings, state)

        @app.agent(app.topic(*self._names, allow_empty=True), name="search")
        async def search(batches: StreamT[list[Incoming]]) -> None:
            await self._or_crash(self._take_searches(batches))

        async def turn() -> None:
            await self._or_crash(self._turn_forever())

        app.task(turn)
        app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]

    async def _or_crash(self, work: Awaitable[None]) -> None:
        # After an agent's error, Faust by itself would acknowledge the record and carry on.
        try:
            await work
        except Exception as error:
            await self.app.crash(error)

    async def _on_assigned(self, _: Any, assigned: Set[TP], **__: Any) -> None:
        cast(BatchConsumer, self.app.consumer).shorten_idle_fetches()
        self._assigned = frozenset(tp.partition for tp in assigned)
        self._positions = {(tp.topic, tp.partition): -1 for tp in assigned}
        self._status.serving = False
        self._is_ready.clear()

    def _wake(self) -> None:
        # Road times and pings arrive on other threads, and may come after the loop has closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._has_work.set)

    async def _take_searches(self, batches: StreamT[list[Incoming]]) -> None:
        async for batch in batches:
            await self._is_ready.wait()
            topic, partition, offset, *_ = batch[-1]
            if (topic, partition) in self._positions:
                self._positions[topic, partition] = offset + 1
            self._sender.send(self._stage.take(RecordList(self._names[topic], batch), now_ms()))
            self._has_work.set()

    async def _turn_forever(self) -> None:
        chores_due = Every(0.05)
        while not self.app.should_stop:
            if self._assigned is not None and self._assigned != self._feed.partitions:
                await self._follow(self._assigned)
                continue
            self._has_work.clear()
            has_more = self._turn()
            if chores_due():
                self._do_chores()
            timer = self._loop.call_later(0 if has_more else _IDLE_WAIT_S, self._has_work.set)
            await self._has_work.wait()
            timer.cancel()

    async def _follow(self, partitions: Set[int]) -> None:
        try:
            self._feed.follow(partitions, await asyncio.to_thread(self._feed.look_up, partitions))
        except KafkaException as error:
            self._status.log.warning("cannot look up offsets: %s", error.args[0].str())
            await asyncio.sleep(0.2)

    def _turn(self) -> bool:
        """Runs one turn, and returns whether more work waits.

        Pings and holds are read first, so that a search sees those that came before its request.
        """
        stage, status = self._stage, self._status
        has_more = self._feed.pump()
        status.positions.answer()
        if self._assigned is not None and stage.is_ready and not self._is_ready.is_set():
            self._is_ready.set()
            status.serve(f"partitions {sorted(self._assigned)}")
        began_at, searches = self._loop.time(), status.counts["searches"]
        self._sender.send(stage.tick(now_ms()))
        self._roads.send()
        if status.counts["searches"] > searches:
            self._search_seconds.observe(self._loop.time() - began_at)
        return has_more or stage.has_more

    def _do_chores(self) -> None:
        log, scheduler = self._status.log, self._stage.scheduler
        self._status.beat()
        self._status.indexed_drivers = len(self._stage.searcher.index)
        self._follower.poll()
        if failure := self._sender.take_failure():
            if failure.fatal():
                raise KafkaException(failure)
            log.warning("proposals were lost, and will be asked for again: %s", failure.str())
        if scheduler.last_failure and self._may_warn_of_router():
            log.warning("searches go by straight line, since the router fails: %s", scheduler.last_failure)
            scheduler.last_failure = None

    def finish(self) -> None:
        self._sender.send(self._stage.assign(frozenset()))
        self._sender.drain(1)
        self._feed.close()
        self._follower.close()
        self._roads.close()


def run_matcher(settings: Settings, status: StageStatus) -> None:
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    with (
        lock_state_folder(settings, "matcher") as state,
        closing(RocksCellStore(state.folder / "positions", status.measured)) as store,
    ):
        status.store_statistics = store.statistics
        runner = MatcherRunner(settings, status, state, store)
        runner.app.finalize()
        worker = Worker(runner.app, loop=loop, quiet=True, loglevel=logging.WARNING, stderr=io.StringIO())
        try:
            # Unlike a bare `app.start()`, the worker ends the process when the app crashes.
            worker.execute_from_commandline()
        except SystemExit as ending:
            # The worker prints its error without using the log. Raise it again, to report it as other stages
            # do.
            if ending.code and ending.__context__ is not None:
                raise ending.__context__ from None
            raise
        finally:
            runner.finish()

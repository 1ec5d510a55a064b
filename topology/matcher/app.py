"""The Faust worker, which owns the matchers' consumer group and delivers searches."""

import asyncio
import io
import logging
import os
import sys
import threading
from collections.abc import Awaitable, Set
from contextlib import closing
from typing import Any, cast

import faust
from confluent_kafka import KafkaException
from faust.app.base import BootStrategy
from faust.auth import Credentials, SASLCredentials, SSLCredentials
from faust.types import TP, Message, StreamT

from processors.matcher.store import RocksCellStore
from processors.matcher.worker import Matcher
from processors.messages import REQUEST, SEARCH, STALE_SEARCH_MS, Search
from processors.records import ENRICHED_REQUESTS, RIDE_SEARCHES, Incoming, InvalidRecordError, Outgoing
from topology.clients import Sender
from topology.clock import Every, now_ms
from topology.matcher.feed import Feed
from topology.offsets import Place
from topology.security import reveal, tls_context
from topology.settings import Settings
from topology.slots import Slot, claim_slot
from topology.status import StageStatus

_MOST_WAITING_FOR_A_REPEAT = 100
_MOST_WAITING_FOR_A_REQUEST = 2000
"""With more searches than this behind it, one is dropped. Repeats go first, so new riders do not wait."""
_IDLE_WAIT_S = 0.02
_SLICES_BEFORE_A_SEARCH = 5
_SHUTDOWN_WAIT_S = 8


class _Boot(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


def _credentials(settings: Settings) -> Credentials | None:
    context = tls_context(settings)
    if settings.uses_sasl:
        return SASLCredentials(
            username=settings.sasl_username,
            password=reveal(settings.sasl_password),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return None if context is None else SSLCredentials(context)


def _new_app(settings: Settings, slot: Slot) -> faust.App:
    class App(faust.App):
        BootStrategy = _Boot

    return App(
        settings.group("matcher"),
        broker=[f"kafka://{address}" for address in settings.bootstrap.split(",")],
        broker_credentials=_credentials(settings),
        datadir=slot.folder / "faust",
        # Raw bytes: a decode error inside Faust would silently stop consumption.
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        # With none, Faust swaps in an assignor that does not keep the two topics co-partitioned.
        table_standby_replicas=1,
        broker_session_timeout=settings.session_timeout_s,
        broker_request_timeout=max(30, settings.session_timeout_s),
        broker_heartbeat_interval=min(0.5, settings.session_timeout_s / 6),
        broker_commit_interval=0.5,
        broker_max_poll_records=500,
        consumer_max_fetch_size=256 << 10,
        stream_buffer_maxsize=500,
        worker_redirect_stdouts=False,
    )


def _shorten_idle_fetches(app: Any) -> None:
    """Left with records unread for 100 ms, aiokafka fetches only the other partitions, and if those are idle
    Faust has it wait 1.5 s for them. Neither figure is a setting of Faust's."""
    fetcher = app.consumer._thread._consumer._fetcher
    fetcher._prefetch_backoff = max(fetcher._prefetch_backoff, 1)
    fetcher._fetch_max_wait_ms = min(fetcher._fetch_max_wait_ms, 400)


class _Worker(faust.Worker):
    def _setup_logging(self) -> None:
        """The command line has set logging up."""

    def carp(self, msg: str) -> None:
        """Faust's banner for Ctrl-C."""

    async def on_startup_finished(self) -> None:
        """The stage announces itself, once it has caught up."""

    def on_worker_shutdown(self) -> None:
        # After a crash, Faust's orderly stop now and then waits for good. A matcher has nothing to save.
        deadline = threading.Timer(_SHUTDOWN_WAIT_S, self._end_now)
        deadline.daemon = True
        deadline.start()

    def _end_now(self) -> None:
        if error := self.crash_reason:
            sys.excepthook(type(error), error, error.__traceback__)
        os._exit(1 if error else 0)


class MatcherStage:
    def __init__(self, settings: Settings, status: StageStatus, slot: Slot, store: RocksCellStore) -> None:
        self._status = status
        self._matcher = Matcher(settings, store, status.counts)
        status.indexed_drivers = self._matcher.index
        # A proposal that is late is worth nothing, and the ride asks again.
        hasty = {"linger.ms": 2, "message.timeout.ms": STALE_SEARCH_MS}
        self._sender = Sender(settings, hasty | status.batching.producer_config())
        self._feed = Feed(settings, status, self._matcher, self._sender)
        self._requests_topic = settings.topic(ENRICHED_REQUESTS)
        self._assigned: Set[int] | None = None
        self._caught_up = asyncio.Event()
        self._pump_due = Every(0.01)
        self._proposals: list[Outgoing] = []
        self._search_seconds = status.batch_seconds.labels("searches")
        self._positions: dict[Place, int] = {}
        status.positions.sources["matcher"] = lambda: dict(self._positions)

        self.app = app = _new_app(settings, slot)
        searches = app.topic(self._requests_topic, settings.topic(RIDE_SEARCHES), allow_empty=True)

        @app.agent(searches, name="search")
        async def search(stream: StreamT[bytes]) -> None:
            await self._or_crash(self._answer_all(stream))

        async def follow_pings() -> None:
            await self._or_crash(self._follow_pings())

        app.task(follow_pings)
        app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]

    async def _or_crash(self, work: Awaitable[None]) -> None:
        # Left to Faust, an agent's error would acknowledge the record and carry on.
        try:
            await work
        except Exception as error:
            await self.app.crash(error)

    async def _on_assigned(self, _: Any, assigned: Set[TP], **__: Any) -> None:
        _shorten_idle_fetches(self.app)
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
            if chores_due():
                status.beat()
                self._send_proposals()
                self._matcher.index.sweep(now_ms())
                if failure := self._sender.take_failure():
                    if failure.fatal():
                        raise KafkaException(failure)
                    status.log.warning("proposals were lost, and will be asked for again: %s", failure.str())
            await asyncio.sleep(0 if more else _IDLE_WAIT_S)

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
        self._proposals.append(self._matcher.answer(search, now_ms()))

    def _send_proposals(self) -> None:
        self._sender.send(self._proposals)
        self._proposals.clear()

    def finish(self) -> None:
        self._send_proposals()
        self._sender.producer.flush(1)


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
        worker = _Worker(stage.app, loop=loop, quiet=True, loglevel=logging.WARNING, stderr=io.StringIO())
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

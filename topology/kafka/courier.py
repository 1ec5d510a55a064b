"""Takes an outbox's batches to their leaders, in one Produce at a time for each broker."""

import asyncio
import threading
import time
from collections import defaultdict
from typing import NamedTuple

from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import InitProducerIdRequest
from confluent_kafka import KafkaError

from processors.kernel import Batch
from topology.clock import Every
from topology.kafka import carrier
from topology.kafka.brokers import Brokers, UnreachableError, pause_s
from topology.kafka.clients import log
from topology.kafka.outbox import MISDIRECTED, PASSING, STORED, Outbox, Queue, Stamp
from topology.settings import Settings
from topology.telemetry.batching import Batching

_ALL_REPLICAS = -1
_REPLICA_WAIT_MS = 5000
_FULL_REQUEST_BYTES = 1 << 20
"""Small for the same reason as `fetching.FETCH_BYTES`."""
_LOOK_AGAIN_S = 0.05
"""While records wait, their deadlines and retries are checked this often."""
_FAILURES_TO_WARN = 8
"""About two seconds of them. A leader that moves causes fewer."""


class _Parcel(NamedTuple):
    queue: Queue
    batch: Batch
    stamp: Stamp


class Courier:
    """Runs on the carrier. It holds `changed` while it uses the outbox, and notifies when records leave."""

    def __init__(
        self, settings: Settings, outbox: Outbox, changed: threading.Condition, batching: Batching | None
    ) -> None:
        self._codec = settings.compression
        self._outbox = outbox
        self._changed = changed
        self._batching = batching
        self._brokers = Brokers(settings, self._on_metadata)
        self._busy: set[int] = set()
        self._has_work = asyncio.Event()
        self._needs_identity = asyncio.Event()
        self._is_called = False
        self._warning_due = Every(30)

    def call(self) -> None:
        """Says that the outbox has new records. Any thread may call this, while it holds `changed`."""
        if not self._is_called:
            self._is_called = True
            carrier.call_soon(self._has_work.set)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._brokers.run())
            tasks.create_task(self._keep_identified())
            while True:
                self._has_work.clear()
                with self._changed:
                    self._is_called = False
                    loads = self._load()
                    is_empty = self._outbox.is_empty
                    self._changed.notify_all()
                for node, parcels in loads.items():
                    self._busy.add(node)
                    tasks.create_task(self._deliver(node, parcels))
                timer = None if is_empty else loop.call_later(_LOOK_AGAIN_S, self._has_work.set)
                await self._has_work.wait()
                if timer:
                    timer.cancel()

    def _load(self) -> dict[int, list[_Parcel]]:
        """The next request for each broker that has none under way."""
        outbox, now = self._outbox, time.monotonic()
        outbox.expire(now)
        if unplaced := outbox.unplaced_topics():
            self._brokers.watch(unplaced)
            self._brokers.doubt()
        if outbox.identity is None and not outbox.is_empty:
            self._needs_identity.set()
        loads: defaultdict[int, list[_Parcel]] = defaultdict(list)
        sizes: defaultdict[int, int] = defaultdict(int)
        for queue in outbox.due(now):
            node = self._brokers.leader(queue.topic.name, queue.partition)
            if node is not None and node not in self._busy and sizes[node] < _FULL_REQUEST_BYTES:
                loads[node].append(parcel := _Parcel(queue, *outbox.dispatch(queue)))
                sizes[node] += parcel.batch.size
        return loads

    async def _deliver(self, node: int, parcels: list[_Parcel]) -> None:
        codes = await self._produce(node, parcels)
        with self._changed:
            now = time.monotonic()
            for queue, batch, _ in parcels:
                code = codes.get((queue.topic.name, queue.partition), KafkaError.NETWORK_EXCEPTION)
                self._outbox.settle(queue, code, now)
                if code in STORED and self._batching:
                    self._batching.count(queue.topic.name, len(batch), batch.payload_bytes)
                elif code in MISDIRECTED:
                    self._brokers.doubt()
                if codes and code not in STORED:
                    self._report(queue, code)
        self._busy.remove(node)
        self._has_work.set()

    def _report(self, queue: Queue, code: int) -> None:
        place = f"{queue.topic.name} partition {queue.partition}"
        if code == KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER and self._warning_due():
            log.warning("the leader of %s lacks records that Kafka had confirmed", place)
        elif queue.failures >= _FAILURES_TO_WARN and self._warning_due():
            log.warning("still trying to write to %s: %s", place, KafkaError(code).str())

    async def _produce(self, node: int, parcels: list[_Parcel]) -> dict[tuple[str, int], int]:
        """The broker's error code for each partition, or nothing if no answer came."""
        topics = defaultdict(list)
        for queue, batch, stamp in parcels:
            topics[queue.topic.name].append((queue.partition, batch.seal(self._codec, *stamp)))
        request = ProduceRequest(None, _ALL_REPLICAS, _REPLICA_WAIT_MS, [*topics.items()])
        try:
            answer = await self._brokers.send(node, request)
        except UnreachableError:
            return {}
        return {(topic, partition): code for topic, each in answer.topics for partition, code, *_ in each}

    async def _keep_identified(self) -> None:
        """Gets a producer id at the start, and again whenever records lack one."""
        failures = 0
        while True:
            # With no transactional id, the time limit of transactions means nothing.
            answer = await self._brokers.ask(InitProducerIdRequest(None, _REPLICA_WAIT_MS))
            if answer.error_code in PASSING:
                failures += 1
                await asyncio.sleep(pause_s(failures))
                continue
            failures = 0
            with self._changed:
                if answer.error_code:
                    self._outbox.refuse_all(answer.error_code)
                else:
                    self._outbox.identity = Stamp(answer.producer_id, answer.producer_epoch)
            self._has_work.set()
            self._needs_identity.clear()
            await self._needs_identity.wait()

    def _on_metadata(self) -> None:
        with self._changed:
            self._outbox.learn(self._brokers.leaders, self._brokers.topic_errors, time.monotonic())
        self._has_work.set()

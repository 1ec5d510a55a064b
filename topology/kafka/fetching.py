"""The half of a `Fetcher` that runs on the carrier: it keeps one Fetch in flight for each broker."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from confluent_kafka import KafkaError, KafkaException

from processors.kernel import Unpacker
from topology.clock import Every, Pace
from topology.kafka import carrier
from topology.kafka.brokers import Brokers, UnreachableError, pause_s
from topology.kafka.clients import log
from topology.kafka.leader_epochs import EpochEndRequest
from topology.settings import Settings

MOST_WAITING_BYTES = 2 << 20
"""No Fetch is sent while this much waits for the stage."""
FETCH_BYTES = 1 << 20
"""Shared among the Fetches in flight. A broker gives one batch beyond its share, however large that is.

aiokafka copies an answer several times. With 4 MiB, each copy takes fresh pages from the system.
"""
_PARTITION_BYTES = 512 << 10
_IDLE_FETCH_MS = 250
"""A partition that is gained, or whose leader has moved, may wait this long for an idle Fetch to end."""
_MISSING_AFTER_S = 5
"""A broker that has just started may not know of every topic yet."""
_QUIET_FAILURES = 5
_READ_COMMITTED = 1
_EARLIEST = -2
_NO_EPOCH = -1


@dataclass(eq=False, slots=True)
class Cursor:
    """A place in one partition. A jump makes a new cursor, which voids all that was fetched for the old."""

    partition: int
    position: int
    """The next offset that the stage will take. Only the stage writes this, and only the carrier the rest."""
    fetch_at: int
    end: float = math.inf
    """The partition's last stable offset, as its leader last gave it."""
    epoch: int = _NO_EPOCH
    """The highest leader's epoch so far. A lower one after it is damage, which no checksum shows."""
    served_at: float = 0
    failures: int = 0
    retry_at: float = 0


class Arrival(NamedTuple):
    cursor: Cursor
    unpacker: Unpacker
    size: int


class Fetching:
    """The stage's thread may replace `cursors`, read `arrivals` and call `discard_first`."""

    def __init__(self, settings: Settings, topic: str, pace: Pace, wake: Callable[[], object]) -> None:
        self.cursors: dict[int, Cursor] = {}
        """Never changed in place, since both threads read it. Call `note_change` after replacing it."""
        self.arrivals: deque[Arrival] = deque()
        self._topic, self._pace, self._wake = topic, pace, wake
        self._changed, self._has_room = asyncio.Event(), asyncio.Event()
        self._brokers = Brokers(settings, self._changed.set)
        self._tasks: dict[int, asyncio.Task[None]] = {}
        # Each thread writes one of these two, so they need no lock.
        self._arrived_bytes = self._discarded_bytes = 0
        self._missing_since = math.inf
        self._may_warn = Every(5)

    @property
    def waiting_bytes(self) -> int:
        return self._arrived_bytes - self._discarded_bytes

    def note_change(self) -> None:
        carrier.call_soon(self._changed.set)

    def discard_first(self) -> None:
        size = self.arrivals.popleft().size
        self._discarded_bytes += size
        if MOST_WAITING_BYTES - size <= self.waiting_bytes < MOST_WAITING_BYTES:
            carrier.call_soon(self._has_room.set)

    async def run(self) -> None:
        """Runs until it is cancelled. Raises `KafkaException` if the topic is forbidden or missing."""
        await self._changed.wait()
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._brokers.run())
                while True:
                    self._changed.clear()
                    self._check_topic()
                    self._tasks = {node: task for node, task in self._tasks.items() if not task.done()}
                    for node in map(self._leader, self.cursors):
                        if node is not None and node not in self._tasks:
                            self._tasks[node] = group.create_task(self._fetch_from(node))
                    await self._changed.wait()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def offset_at(self, partition: int, time_ms: int) -> int:
        """The first offset at or after that time, or -1. Raises `UnreachableError`."""
        if (node := self._leader(partition)) is None:
            raise UnreachableError("the partition has no leader")
        request = OffsetRequest(-1, _READ_COMMITTED, [(self._topic, [(partition, time_ms)])])
        [(_, [(_, code, _, offset)])] = (await self._brokers.send(node, request)).topics
        return self._unless_refused(code, offset)

    def _leader(self, partition: int) -> int | None:
        return self._brokers.leader(self._topic, partition)

    def _check_topic(self) -> None:
        code, now = self._brokers.topic_errors.get(self._topic), time.monotonic()
        is_missing = code == KafkaError.UNKNOWN_TOPIC_OR_PART and self.cursors
        self._missing_since = min(self._missing_since, now) if is_missing else math.inf
        if code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise self._refusal(KafkaError.TOPIC_AUTHORIZATION_FAILED)
        if now - self._missing_since > _MISSING_AFTER_S:
            raise self._refusal(KafkaError.UNKNOWN_TOPIC_OR_PART)

    def _refusal(self, code: int) -> KafkaException:
        return KafkaException(KafkaError(code, f"cannot read {self._topic}: {KafkaError(code).str()}"))

    async def _fetch_from(self, node: int) -> None:
        """Ends when the broker leads none of the partitions."""
        pace = replace(self._pace)
        while True:
            while self.waiting_bytes >= MOST_WAITING_BYTES:
                self._has_room.clear()
                await self._has_room.wait()
            if not (led := [each for each in self.cursors.values() if self._leader(each.partition) == node]):
                return
            now = time.monotonic()
            if not (due := [each for each in led if each.retry_at <= now]):
                await asyncio.sleep(pause_s(1))
                continue
            with suppress(UnreachableError):
                if left_s := await self._fetch(node, due, pace):
                    await asyncio.sleep(left_s)

    async def _fetch(self, node: int, cursors: list[Cursor], pace: Pace) -> float:
        """Fetches once, and returns how long to pause."""
        # A broker fills its answer in the order of the request, and only the first partition with records
        # may exceed the limits. So the partitions that have waited longest go first.
        cursors.sort(key=lambda cursor: cursor.served_at)
        asked = {each.partition: (each, each.fetch_at) for each in cursors}
        shares = [(each.partition, each.fetch_at, _PARTITION_BYTES) for each in cursors]
        most_bytes = FETCH_BYTES // len(self._tasks)
        answer = await self._brokers.send(
            node, FetchRequest(_IDLE_FETCH_MS, 1, most_bytes, _READ_COMMITTED, [(self._topic, shares)])
        )
        records, has_backlog = 0, False
        for _, partitions in answer.topics:
            for partition, code, high_water, stable, *middle, data in partitions:
                cursor, offset = asked[partition]
                if cursor.fetch_at != offset:
                    # The partition's next leader has answered first.
                    continue
                if code:
                    await self._handle_error(node, cursor, code)
                    continue
                cursor.end = stable if stable >= 0 else high_water
                if data:
                    # From version 5 on, the log's first offset comes before the aborted transactions.
                    aborted = middle[1 if answer.API_VERSION >= 5 else 0] or ()
                    unpacker = Unpacker(data, self._topic, partition, offset, aborted, high_water)
                    records += await self._accept(node, Arrival(cursor, unpacker, len(data)))
                else:
                    cursor.failures = 0
                has_backlog |= cursor.fetch_at < cursor.end
        if records:
            self._wake()
            pace.took(0 if has_backlog else records)
        return float(max(pace.left_s(), answer.throttle_time_ms / 1000))

    async def _accept(self, node: int, arrival: Arrival) -> int:
        """Queues what was fetched, if it continues the log that was read. Returns how many offsets it has."""
        cursor, unpacker, _ = arrival
        offset = cursor.fetch_at
        if unpacker.end_offset == offset:
            self._fail(cursor, "the broker gives no whole batch")
            return 0
        if _NO_EPOCH < cursor.epoch < unpacker.leader_epoch:
            # A new leader may have lost the end of the log, and have put other records at those offsets.
            end = await self._end_of_epoch(node, cursor, cursor.epoch)
            if end is None or cursor.fetch_at != offset:
                return 0
            if end < offset:
                self._restart(cursor, max(end, 0))
                return 0
        cursor.fetch_at, cursor.epoch = unpacker.end_offset, max(cursor.epoch, unpacker.leader_epoch)
        cursor.served_at, cursor.failures = time.monotonic(), 0
        self._arrived_bytes += arrival.size
        # From here on only the stage may touch the unpacker.
        self.arrivals.append(arrival)
        return cursor.fetch_at - offset

    async def _handle_error(self, node: int, cursor: Cursor, code: int) -> None:
        if code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise self._refusal(code)
        if code != KafkaError.OFFSET_OUT_OF_RANGE:
            self._fail(cursor, KafkaError(code).str())
            return
        offset = cursor.fetch_at
        try:
            start = await self._truncated_at(node, cursor)
            if start is None:
                start = await self.offset_at(cursor.partition, _EARLIEST)
        except UnreachableError as error:
            self._fail(cursor, str(error))
            return
        if start in (offset, -1):
            self._fail(cursor, KafkaError(code).str())
        elif cursor.fetch_at == offset:
            self._restart(cursor, start)

    async def _truncated_at(self, node: int, cursor: Cursor) -> int | None:
        """Where a later leader has cut the log short of the cursor, if one has."""
        if cursor.epoch == _NO_EPOCH:
            return None
        # With no later epoch, the topic was made anew, and all of it is unread.
        if await self._end_of_epoch(node, cursor, cursor.epoch + 1) in (None, -1):
            return None
        end = await self._end_of_epoch(node, cursor, cursor.epoch)
        return end if end is not None and 0 <= end < cursor.fetch_at else None

    async def _end_of_epoch(self, node: int, cursor: Cursor, epoch: int) -> int | None:
        """None if the broker does not say. If it keeps failing, the cursor goes on without the check."""
        try:
            answer: Any = await self._brokers.send(
                node, EpochEndRequest(self._topic, cursor.partition, epoch)
            )
            [(_, [(code, _, _, end)])] = answer.topics
            return self._unless_refused(code, end)
        except UnreachableError as error:
            self._fail(cursor, str(error))
            if cursor.failures > _QUIET_FAILURES:
                cursor.epoch = _NO_EPOCH
            return None

    def _unless_refused(self, code: int, offset: int) -> int:
        if code:
            self._brokers.doubt()
            raise UnreachableError(KafkaError(code).str())
        return offset

    def _restart(self, cursor: Cursor, offset: int) -> None:
        # A reader with no offset of its own starts at 0, and expects that to be gone.
        if cursor.fetch_at:
            where = self._topic, cursor.partition, cursor.fetch_at, offset
            log.warning("%s partition %d has lost its records at offset %d: reading on from %d", *where)
        cursor.fetch_at, cursor.epoch, cursor.failures = offset, _NO_EPOCH, 0
        # This moves the stage's position, even if no record follows.
        self.arrivals.append(Arrival(cursor, Unpacker(b"", self._topic, cursor.partition, offset), 0))
        self._wake()

    def _fail(self, cursor: Cursor, cause: str) -> None:
        """Leaves one partition out for a while, so that the broker's others go on."""
        cursor.failures += 1
        cursor.retry_at = time.monotonic() + pause_s(cursor.failures)
        self._brokers.doubt()
        if cursor.failures > _QUIET_FAILURES and self._may_warn():
            log.warning("cannot read %s partition %d: %s", self._topic, cursor.partition, cause)

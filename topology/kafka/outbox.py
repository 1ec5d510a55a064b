"""The records that a sender has not yet stored, and the rules that store each one once and in order.

A partition has one batch under way at a time. The batch is sent again with the same producer id, epoch and
sequence until the broker settles it, so the broker knows a repeat. Nothing here waits or reads a clock.
"""

import math
import random
from collections import deque
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import KafkaError

from partitioners.murmur2 import key_to_partition
from processors.kernel import Batch, Packer
from processors.schema.records import BY_KEY, Bulk, Outgoing, truncated
from processors.schema.topics import DEAD_LETTERS
from topology.kafka.brokers import pause_s
from topology.kafka.clients import LARGE_BATCH_BYTES

_TRUNCATED_BYTES = 256 << 10
_MOST_HASHED_BYTES = 64 << 10
"""Only a dead letter can have a longer key, and hashing all of one could take seconds."""
_OBJECT_BYTES = 300
"""About what Python spends on a record, beyond its key and value."""
_SEQUENCES = 1 << 31
_LAST_EPOCH = (1 << 15) - 2
_DEADLINE_GRAIN = 0.1
"""Records share a deadline if they were sent within this part of the sender's patience."""
_MISSING_FOR_S = 30
"""A broker may not know a topic for a while after the topic is created, or after the broker starts."""

STORED = frozenset({KafkaError.NO_ERROR, KafkaError.DUPLICATE_SEQUENCE_NUMBER})
MISDIRECTED = frozenset(
    {
        KafkaError.UNKNOWN_TOPIC_OR_PART,
        KafkaError.LEADER_NOT_AVAILABLE,
        KafkaError.NOT_LEADER_FOR_PARTITION,
        KafkaError.BROKER_NOT_AVAILABLE,
        KafkaError.REPLICA_NOT_AVAILABLE,
        KafkaError.KAFKA_STORAGE_ERROR,
        KafkaError.FENCED_LEADER_EPOCH,
        KafkaError.UNKNOWN_LEADER_EPOCH,
        KafkaError.UNKNOWN_TOPIC_ID,
    }
)
PASSING = MISDIRECTED | {
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
}
_FORGOTTEN = (KafkaError.UNKNOWN_PRODUCER_ID, KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER)
_FENCED = (
    KafkaError.INVALID_PRODUCER_EPOCH,
    KafkaError.PRODUCER_FENCED,
    KafkaError.INVALID_PRODUCER_ID_MAPPING,
)
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class Stamp(NamedTuple):
    """What tells one batch of a partition from another."""

    producer_id: int
    epoch: int
    sequence: int = 0


class _Unplaced(NamedTuple):
    output: Outgoing | Bulk
    time_ms: int
    deadline: float


@dataclass(eq=False)
class Queue:
    """One partition's records, oldest first, each group with its deadline."""

    topic: "_Topic"
    partition: int
    batches: deque[tuple[Batch, float]] = field(default_factory=deque)
    packers: deque[tuple[Packer, float]] = field(default_factory=deque)
    stamp: Stamp | None = None
    """That of the first batch."""
    is_under_way: bool = False
    failures: int = 0
    retry_at: float = 0

    @property
    def size(self) -> int:
        return sum(each.size for each, _ in self.batches) + sum(each.size for each, _ in self.packers)


@dataclass(eq=False)
class _Topic:
    name: str
    takes_dead_letters: bool
    partitions: int = 0
    """0 until a broker has told it."""
    led: list[int] = field(default_factory=list)
    batch_bytes: int = LARGE_BATCH_BYTES
    queues: dict[int, Queue] = field(default_factory=dict)
    unplaced: deque[_Unplaced] = field(default_factory=deque)
    """The records that wait for the count of partitions."""
    unplaced_bytes: int = 0
    missing_since: float | None = None


class Outbox:
    def __init__(self, patience_s: float, dead_letters: str) -> None:
        self.identity: Stamp | None = None
        """The id for partitions that have none. While it is None, the broker must be asked for one."""
        self.failure: KafkaError | None = None
        """Why the first record that was given up could not be stored."""
        self._patience_s = patience_s
        self._dead_letters = dead_letters
        self._topics: dict[str, _Topic] = {}
        self._waiting: dict[Queue, None] = {}
        """The queues that have records. The one that was served last comes last."""

    @property
    def is_empty(self) -> bool:
        return not self._waiting and not self.unplaced_topics()

    @property
    def size(self) -> int:
        placed = sum(queue.size for queue in self._waiting)
        return placed + sum(topic.unplaced_bytes for topic in self._topics.values())

    def unplaced_topics(self) -> list[str]:
        return [name for name, topic in self._topics.items() if topic.unplaced]

    def add(self, name: str, output: Outgoing | Bulk, time_ms: int, now: float) -> None:
        if (topic := self._topics.get(name)) is None:
            topic = self._topics[name] = _Topic(name, name == self._dead_letters)
        if topic.partitions:
            self._place(topic, output, time_ms, now + self._patience_s)
        else:
            topic.unplaced.append(_Unplaced(output, time_ms, now + self._patience_s))
            topic.unplaced_bytes += _size_of(output)

    def learn(self, leaders: Mapping[str, Mapping[int, int]], errors: Mapping[str, int], now: float) -> None:
        """Takes fresh metadata. Gives up the records for what is forbidden, or has long been missing."""
        for name, topic in self._topics.items():
            if own := leaders.get(name, {}):
                topic.partitions = len(own)
                topic.led = [partition for partition, leader in own.items() if leader >= 0] or [*own]
                while topic.unplaced:
                    self._place(topic, *topic.unplaced.popleft())
                topic.unplaced_bytes = 0
            error = errors.get(name, KafkaError.NO_ERROR)
            lacks = (queue.topic is topic and queue.partition not in own for queue in self._waiting)
            if not (topic.unplaced or any(lacks)):
                topic.missing_since = None
            elif own or error == KafkaError.UNKNOWN_TOPIC_OR_PART:
                topic.missing_since = topic.missing_since or now
                if now - topic.missing_since > _MISSING_FOR_S:
                    self._give_up(topic, KafkaError.UNKNOWN_TOPIC_OR_PART, spared=own)
            elif error and error not in PASSING:
                self._give_up(topic, error)

    def expire(self, now: float) -> None:
        if self._patience_s < math.inf:
            for topic in self._topics.values():
                self._give_up(topic, KafkaError._MSG_TIMED_OUT, due_by=now)

    def refuse_all(self, code: int) -> None:
        """For when the brokers give no producer id, so that nothing can be sent."""
        if not self.is_empty:
            self.failure = KafkaError(code, fatal=True)
        for topic in self._topics.values():
            self._give_up(topic, code)

    def due(self, now: float) -> list[Queue]:
        """The queues whose next batch may leave."""
        return [
            queue
            for queue in self._waiting
            if not queue.is_under_way and queue.retry_at <= now and (queue.stamp or self.identity)
        ]

    def dispatch(self, queue: Queue) -> tuple[Batch, Stamp]:
        """The batch to send. Call `settle` with the broker's answer, or with a passing error if none came."""
        if not queue.batches:
            packer, deadline = queue.packers[0]
            batch = packer.take(queue.topic.batch_bytes)
            assert batch is not None
            queue.batches.append((batch, deadline))
            if not packer:
                queue.packers.popleft()
        queue.stamp = queue.stamp or self.identity
        assert queue.stamp is not None
        queue.is_under_way = True
        self._waiting[queue] = self._waiting.pop(queue)
        return queue.batches[0][0], queue.stamp

    def settle(self, queue: Queue, code: int, now: float) -> None:
        assert queue.stamp is not None
        queue.is_under_way = False
        if code in STORED:
            batch, _ = queue.batches.popleft()
            queue.stamp = queue.stamp._replace(sequence=(queue.stamp.sequence + len(batch)) % _SEQUENCES)
            queue.failures = 0
        elif code in PASSING or code in _FORGOTTEN or code in _FENCED:
            if code in _FORGOTTEN:
                self._begin_epoch(queue)
            elif code in _FENCED:
                self._drop_identity(queue)
            queue.failures += 1
            queue.retry_at = now + pause_s(queue.failures)
        else:
            batch, deadline = queue.batches.popleft()
            self._begin_epoch(queue)
            if code in _TOO_LARGE and (smaller := _smaller(queue.topic, batch)):
                queue.batches.extendleft((each, deadline) for each in reversed(smaller))
            else:
                self.failure = self.failure or _error(code, queue.topic.name)
        self._forget_if_empty(queue)

    def _place(self, topic: _Topic, output: Outgoing | Bulk, time_ms: int, deadline: float) -> None:
        partition = output.partition
        if partition == BY_KEY:
            assert isinstance(output, Outgoing)
            if output.key is None:
                partition = random.choice(topic.led)
            else:
                partition = key_to_partition(output.key[:_MOST_HASHED_BYTES], topic.partitions)
        if (queue := topic.queues.get(partition)) is None:
            queue = topic.queues[partition] = Queue(topic, partition)
        packers = queue.packers
        is_open = packers and deadline <= packers[-1][1] + _DEADLINE_GRAIN * self._patience_s
        packer = packers[-1][0] if is_open else Packer()
        if isinstance(output, Bulk):
            packer.add_run(output.run, time_ms)
        else:
            packer.add(output.key, output.value, output.headers, time_ms)
        if packer and not is_open:
            packers.append((packer, deadline))
            self._waiting[queue] = None

    def _give_up(
        self, topic: _Topic, code: int, due_by: float = math.inf, spared: Container[int] = ()
    ) -> None:
        """Drops the records whose deadline is `due_by` or earlier, unless they are under way or spared."""
        has_dropped = False
        while topic.unplaced and topic.unplaced[0].deadline <= due_by:
            topic.unplaced_bytes -= _size_of(topic.unplaced.popleft().output)
            has_dropped = True
        for queue in [each for each in self._waiting if each.topic is topic and each.partition not in spared]:
            while not queue.is_under_way and queue.batches and queue.batches[0][1] <= due_by:
                queue.batches.popleft()
                self._begin_epoch(queue)
                has_dropped = True
            while queue.packers and queue.packers[0][1] <= due_by:
                queue.packers.popleft()
                has_dropped = True
            self._forget_if_empty(queue)
        if has_dropped:
            self.failure = self.failure or _error(code, topic.name)

    def _begin_epoch(self, queue: Queue) -> None:
        """Starts the partition's sequence again, which is needed whenever a batch that has left is given up.

        The broker may have stored that batch, and would then take the next one for its repeat. Once it has
        seen the new epoch, it also refuses the old batch, should that still be on its way.
        """
        if queue.stamp and queue.stamp.epoch < _LAST_EPOCH:
            queue.stamp = Stamp(queue.stamp.producer_id, queue.stamp.epoch + 1)
        else:
            self._drop_identity(queue)

    def _drop_identity(self, queue: Queue) -> None:
        """Other partitions keep the id, since a batch of theirs may have to be repeated under it."""
        if queue.stamp and self.identity and queue.stamp.producer_id == self.identity.producer_id:
            self.identity = None
        queue.stamp = None

    def _forget_if_empty(self, queue: Queue) -> None:
        if not (queue.batches or queue.packers):
            self._waiting.pop(queue, None)


def _smaller(topic: _Topic, batch: Batch) -> tuple[Batch, ...]:
    """What to send in place of a batch that is over its topic's limit, if anything."""
    if len(batch) > 1:
        topic.batch_bytes = min(topic.batch_bytes, batch.size // 2)
        return batch.split()
    ((key, value, headers, time_ms),) = batch.records()
    size = len(key or b"") + len(value or b"")
    # Only a dead letter may be cut. A hand-made `dead-letters` may have a lower limit than the inputs.
    if not (topic.takes_dead_letters and size):
        return ()
    cut = truncated(Outgoing(DEAD_LETTERS, key, value, BY_KEY, headers), min(size // 4, _TRUNCATED_BYTES))
    (packer := Packer()).add(cut.key, cut.value, cut.headers, time_ms)
    shorter = packer.take(topic.batch_bytes)
    assert shorter is not None
    return (shorter,)


def _size_of(output: Outgoing | Bulk) -> int:
    if isinstance(output, Bulk):
        return output.run.size
    return _OBJECT_BYTES + len(output.key or b"") + len(output.value or b"")


def _error(code: int, topic: str) -> KafkaError:
    return KafkaError(code, f"{KafkaError(code).str()} ({topic})")

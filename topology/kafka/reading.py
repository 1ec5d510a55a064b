"""The two ways to read a topic outside a consumer group: follow it, or scan a span of it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

from confluent_kafka import Message, TopicPartition

from topology.clock import is_in_doubt
from topology.kafka.clients import close_consumer, new_consumer
from topology.kafka.lifeline import Lifeline
from topology.kafka.messages import incoming, take, tp_of, witness_newest
from topology.kafka.offsets import Span, TopicAndPartition, not_reached, to_partitions, unfinished
from topology.kafka.unreadable import UnreadableBatches
from topology.settings import Settings

_SCAN_BATCH = 2000


class Follower:
    """Reads its partitions for as long as it is asked, and outlives outages. It commits no offsets."""

    def __init__(self, settings: Settings, group: str, overrides: dict[str, Any] | None = None) -> None:
        """The group is never joined, but librdkafka needs the name, and the name needs an ACL."""
        self._lifeline = Lifeline(settings)
        self._new_consumer = partial(new_consumer, settings, group, overrides)
        self._consumer = self._new_consumer()
        self.unreadable = UnreadableBatches()
        self._starts: dict[TopicAndPartition, int] = {}
        self.behind: dict[TopicAndPartition, int] = {}
        """The end offsets that this follower has yet to reach."""

    def follow(self, span: Span) -> None:
        """Adds partitions. The follower is `behind` until it has read their span, and then keeps reading."""
        if span.starts:
            self._consumer.incremental_assign(to_partitions(span.starts))
        self._starts |= span.starts
        self.behind |= unfinished(span.starts, span.ends)

    def drop(self, tps: Collection[TopicAndPartition]) -> None:
        if tps:
            self._consumer.incremental_unassign([TopicPartition(*tp) for tp in tps])
        self._starts = {tp: start for tp, start in self._starts.items() if tp not in tps}
        self.behind = {tp: end for tp, end in self.behind.items() if tp not in tps}

    def take(self, most: int, wait_s: float = 0) -> list[Message]:
        """What has arrived. Waits only for the first record."""
        if self._lifeline.is_cut(self._consumer):
            self._starts = self.offsets()
            self.unreadable.start_over()
            close_consumer(self._consumer)
            self._consumer = self._new_consumer()
            self._consumer.assign(to_partitions(self._starts))
        messages = take(self._consumer, most, wait_s, self.unreadable)
        if messages and is_in_doubt():
            witness_newest(
                self._consumer, (incoming(each) for each in messages if tp_of(each) not in self.behind)
            )
        self.behind = self.behind and not_reached(self._consumer, self.behind)
        return messages

    def offsets(self) -> dict[TopicAndPartition, int]:
        """Each partition's next offset to read. It moves past transaction markers and aborted records."""
        positions = self._consumer.position(to_partitions(self._starts))
        return {
            (at.topic, at.partition): at.offset if at.offset >= 0 else self._starts[at.topic, at.partition]
            for at in positions
        }

    def close(self) -> None:
        close_consumer(self._consumer)


def scan(settings: Settings, group: str, span: Span) -> Iterator[list[Message]]:
    """Yields the span's records in batches. While waiting it yields empty batches, so the caller can stop."""
    if not (ends := unfinished(span.starts, span.ends)):
        return
    with closing(Follower(settings, group, {"fetch.wait.max.ms": 10})) as follower:
        follower.follow(Span({tp: span.starts[tp] for tp in ends}, ends))
        while follower.behind:
            yield [each for each in follower.take(_SCAN_BATCH, 0.02) if _is_before(each, ends)]


def _is_before(message: Message, ends: Mapping[TopicAndPartition, int]) -> bool:
    return (message.offset() or 0) < ends[tp_of(message)]

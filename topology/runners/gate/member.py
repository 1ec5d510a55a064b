"""The gate's place in one consumer group.

librdkafka keeps the membership and the offsets, with all its partitions paused. Fetchers read the records.
"""

import time
from collections.abc import Callable, Mapping, Sequence

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from topology.kafka.clients import SEES_NEW_PARTITIONS, close_consumer, new_consumer
from topology.kafka.fetcher import Fetcher
from topology.kafka.lifeline import GroupLifeline
from topology.kafka.messages import tolerate
from topology.kafka.offsets import Span, TopicAndPartition
from topology.settings import Settings

_SHORTEST_LOOKUP_S = 0.5
_LONGEST_LOOKUP_S = 4


class Member:
    def __init__(
        self,
        settings: Settings,
        group: str,
        fetchers: Sequence[Fetcher],
        on_assign: Callable[[], object],
        before_revoke: Callable[[], object],
    ) -> None:
        """`poll` makes both calls. `before_revoke` is the last chance to `commit` the present partitions."""
        self._settings, self._group, self._fetchers = settings, group, fetchers
        self._on_assign, self._before_revoke = on_assign, before_revoke
        self._lifeline = GroupLifeline(settings)
        self._gained: list[TopicAndPartition] | None = None
        """A new assignment, until its committed offsets are known."""
        self._lookup_s, self._look_up_at = _SHORTEST_LOOKUP_S, 0.0
        self._starts: dict[TopicAndPartition, int] = {}
        self._committed: dict[TopicAndPartition, int] = {}
        self.partitions: int | None = None
        """How many partitions this member has. None until it has first joined."""
        self.consumer = self._join()

    def poll(self) -> None:
        """Follows the group's rebalances. Call it often, when all that was taken has been sent."""
        for message in self.consumer.consume(100, 0):
            if error := message.error():
                tolerate(error)
        if self._gained is not None and time.monotonic() >= self._look_up_at:
            self._start(self._gained)

    def offsets(self) -> dict[TopicAndPartition, int]:
        """Each partition's next offset to take, or -1 where that is not known yet."""
        read = {tp: at for fetcher in self._fetchers for tp, at in fetcher.offsets().items()}
        return dict.fromkeys(self._gained or (), -1) | read

    def commit(self, at_most: Mapping[TopicAndPartition, int]) -> None:
        """Commits what has been taken, but not past `at_most`. Does not wait for the broker's answer."""
        read = {
            tp: min(at, at_most.get(tp, at))
            for tp, at in self.offsets().items()
            if at >= 0 and (at != self._starts[tp] or tp in self._committed)
        }
        if read != self._committed:
            offsets = [TopicPartition(*tp, at) for tp, at in read.items()]
            self.consumer.commit(offsets=offsets, asynchronous=True)
            self._committed = read

    def rejoin_if_cut(self) -> None:
        """Replaces a consumer that is cut off from its group. Reading goes on from the committed offsets."""
        if self._lifeline.is_cut(self.consumer):
            self._drop()
            former, self.consumer = self.consumer, self._join()
            close_consumer(former)

    def close(self) -> None:
        self._drop()
        close_consumer(self.consumer)
        for fetcher in self._fetchers:
            fetcher.close()

    def _join(self) -> Consumer:
        config = SEES_NEW_PARTITIONS | {"on_commit": self._check_commit}
        consumer = new_consumer(self._settings, self._group, config)
        topics = [fetcher.topic for fetcher in self._fetchers]
        consumer.subscribe(topics, on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose)
        self._lifeline.note_joining()
        return consumer

    def _check_commit(self, error: KafkaError | None, offsets: list[TopicPartition]) -> None:
        """After a failure the next commit is sent even if nothing more was taken."""
        if error or any(each.error for each in offsets):
            self._committed = dict.fromkeys(self._committed, -1)

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # A former consumer that is slow to close may still make these calls, from another thread.
        if consumer is not self.consumer:
            return
        consumer.assign(partitions)
        consumer.pause(partitions)
        self._gained = [(each.topic, each.partition) for each in partitions]
        self._lookup_s, self._look_up_at = _SHORTEST_LOOKUP_S, 0.0

    def _revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # librdkafka waits for the answers to its commits before it joins again.
        if consumer is self.consumer and self._starts:
            self._before_revoke()
        self._lose(consumer, partitions)

    def _lose(self, consumer: Consumer, _: list[TopicPartition]) -> None:
        if consumer is self.consumer:
            self._drop()
            self._lifeline.note_joining()

    def _drop(self) -> None:
        for fetcher in self._fetchers:
            fetcher.drop(self._starts)
        self._gained, self._starts, self._committed = None, {}, {}

    def _start(self, gained: list[TopicAndPartition]) -> None:
        try:
            self._starts = self._look_up(gained)
        except KafkaException as error:
            tolerate(error.args[0])
            # The lookup holds up the whole gate. Only a distant broker needs a long one.
            self._lookup_s = min(2 * self._lookup_s, _LONGEST_LOOKUP_S)
            self._look_up_at = time.monotonic() + self._lookup_s / 2
            return
        for fetcher in self._fetchers:
            starts = {tp: at for tp, at in self._starts.items() if tp[0] == fetcher.topic}
            fetcher.follow(Span(starts, starts))
        self._gained, self.partitions = None, len(gained)
        self._lifeline.note_joined()
        self._on_assign()

    def _look_up(self, tps: list[TopicAndPartition]) -> dict[TopicAndPartition, int]:
        """The committed offsets, and 0 where there is none."""
        found = self.consumer.committed([TopicPartition(*tp) for tp in tps], self._lookup_s) if tps else []
        # A partition whose answer is an error would look like one with no offset.
        for error in filter(None, (each.error for each in found)):
            if error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(error)
        return {(each.topic, each.partition): max(each.offset, 0) for each in found}

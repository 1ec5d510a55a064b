"""A place in a consumer group, for a process that reads the records by other means.

librdkafka keeps the membership and the offsets, with all its partitions paused. So the process keeps its
place however long it leaves its records unread.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from topology.kafka.clients import close_consumer, new_consumer
from topology.kafka.lifeline import GroupLifeline
from topology.kafka.messages import tolerate
from topology.kafka.offsets import TopicAndPartition
from topology.settings import Settings

_SHORTEST_LOOKUP_S = 0.5
_LONGEST_LOOKUP_S = 4


class Membership(ABC):
    """Joins the group, and follows its rebalances. A subclass says what to do with the partitions."""

    def __init__(self, settings: Settings, group: str, topics: Iterable[str], config: dict[str, Any]) -> None:
        self._settings, self._group, self._topics, self._config = settings, group, [*topics], config
        self._lifeline = GroupLifeline(settings)
        self._gained: list[TopicAndPartition] | None = None
        """A new assignment, until its committed offsets are known."""
        self._lookup_s, self._look_up_at = _SHORTEST_LOOKUP_S, 0.0
        self.consumer = self._join()

    @abstractmethod
    def _start(self, committed: list[TopicPartition]) -> None:
        """Takes a new assignment. After a passing error of Kafka's, it is called again."""

    @abstractmethod
    def _hand_over(self) -> None:
        """The last chance to commit. It is left out if the session has timed out."""

    @abstractmethod
    def _drop(self) -> None:
        """The partitions are gone."""

    def poll(self) -> None:
        """Follows the group's rebalances, and so calls the three methods above. Call it often."""
        for message in self.consumer.consume(100, 0):
            if error := message.error():
                tolerate(error)
        if self._gained is None or time.monotonic() < self._look_up_at:
            return
        try:
            self._start(self._look_up(self._gained))
        except KafkaException as failure:
            tolerate(failure.args[0])
            # The lookup holds up the whole process. Only a distant broker needs a long one.
            self._lookup_s = min(2 * self._lookup_s, _LONGEST_LOOKUP_S)
            self._look_up_at = time.monotonic() + self._lookup_s / 2
            return
        self._gained = None
        self._lifeline.note_joined()

    def rejoin_if_cut(self) -> None:
        """Replaces a consumer that is cut off from its group. Reading goes on from the committed offsets."""
        if self._lifeline.is_cut(self.consumer):
            self._lose(self.consumer, [])
            former, self.consumer = self.consumer, self._join()
            close_consumer(former)

    def _join(self) -> Consumer:
        consumer = new_consumer(self._settings, self._group, self._config)
        consumer.subscribe(self._topics, on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose)
        self._lifeline.note_joining()
        return consumer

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
        if consumer is self.consumer:
            self._hand_over()
        self._lose(consumer, partitions)

    def _lose(self, consumer: Consumer, _: list[TopicPartition]) -> None:
        if consumer is self.consumer:
            self._gained = None
            self._lifeline.note_joining()
            self._drop()

    def _look_up(self, tps: list[TopicAndPartition]) -> list[TopicPartition]:
        found = self.consumer.committed([TopicPartition(*tp) for tp in tps], self._lookup_s) if tps else []
        # A partition whose answer is an error would look like one with no offset.
        for error in filter(None, (each.error for each in found)):
            if error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(error)
        return found

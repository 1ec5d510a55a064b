"""The gate's place in one consumer group."""

from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import Consumer, Message, TopicPartition

from topology.kafka.clients import REFETCH_WAIT_S, SEES_NEW_PARTITIONS, close_consumer, new_consumer
from topology.kafka.lifeline import Lifeline
from topology.kafka.messages import take
from topology.kafka.unreadable import UnreadableBatches
from topology.settings import Settings


class Member:
    def __init__(
        self,
        settings: Settings,
        group: str,
        topics: list[str],
        config: dict[str, Any],
        on_assign: Callable[[], None],
    ) -> None:
        self._settings, self._group, self._topics, self._config = settings, group, topics, config
        self._on_assign = on_assign
        self._lifeline = Lifeline(settings)
        self._paused: list[TopicPartition] = []
        self._paused_topics: tuple[str, ...] = ()
        self.partitions: int | None = None
        """How many partitions this member has. None until it has first joined."""
        self.unreadable = UnreadableBatches()
        self.consumer = self._join()

    def take(self, most: int, wait_s: float = 0) -> list[Message]:
        return take(self.consumer, most, wait_s, self.unreadable)

    def gather(self, most: int, wait_s: float) -> list[Message]:
        """`take` for an `ON_DEMAND` consumer. If records were waiting, it also fetches the next ones."""
        if not (waiting := self.take(most)):
            return self.take(most, wait_s)
        return waiting + self.take(most - len(waiting), REFETCH_WAIT_S) if len(waiting) < most else waiting

    def rejoin_if_cut(self) -> None:
        """Replaces a consumer that an outage has cut off. The new one reads from the committed offsets."""
        if self._lifeline.is_cut(self.consumer):
            close_consumer(self.consumer)
            self.consumer, self._paused, self._paused_topics = self._join(), [], ()

    def pause(self, *topics: str) -> None:
        """Pauses these topics, and resumes all others."""
        if topics != self._paused_topics:
            self.resume()
            self._paused = [at for at in self.consumer.assignment() if at.topic in topics]
            self._paused_topics = topics if self._paused else ()
            self.consumer.pause(self._paused)

    def resume(self, *_: object) -> None:
        """Resumes all topics. A rebalance calls this too, so that the next `pause` covers new partitions."""
        if self._paused:
            self.consumer.resume(self._paused)
            self._paused, self._paused_topics = [], ()

    def commit(self, at_most: Mapping[tuple[str, int], int]) -> None:
        """Commits what has been read, but not past `at_most`. Does not wait for the broker's answer."""
        read = [at for at in self.consumer.position(self.consumer.assignment()) if at.offset >= 0]
        for at in read:
            at.offset = min(at.offset, at_most.get((at.topic, at.partition), at.offset))
        if read:
            self.consumer.commit(offsets=read, asynchronous=True)

    def _join(self) -> Consumer:
        consumer = new_consumer(self._settings, self._group, self._config | SEES_NEW_PARTITIONS)
        consumer.subscribe(self._topics, on_assign=self._note_assignment, on_revoke=self.resume)
        return consumer

    def _note_assignment(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self.partitions = len(partitions)
        self.unreadable.start_over()
        self._on_assign()

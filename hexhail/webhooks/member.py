"""One process's place in one webhook's consumer group.

The consumer keeps only the membership and the checkpoints, with all its partitions paused. So the ledger can
be left unread for as long as an endpoint is dead, and the process still keeps its place.
"""

import logging
from collections.abc import Callable, Mapping

from confluent_kafka import Consumer, KafkaException, TopicPartition

from hexhail.webhooks.progress import Checkpoint
from processors.schema.topics import RIDE_EVENTS
from topology.clock import Every
from topology.kafka.clients import close_consumer, new_consumer
from topology.kafka.lifeline import GroupLifeline
from topology.kafka.messages import take, tolerate
from topology.kafka.offsets import TopicAndPartition
from topology.settings import Settings

log = logging.getLogger("hexhail.webhooks")

_LOOKUP_S = 4

Checkpoints = Mapping[int, Checkpoint]
"""By partition."""


def group_of(name: str) -> str:
    return f"webhooks-{name}"


class Member:
    def __init__(
        self,
        settings: Settings,
        name: str,
        ends: Mapping[TopicAndPartition, int],
        on_assign: Callable[[Checkpoints], object],
        before_revoke: Callable[[], object],
        on_loss: Callable[[], object],
    ) -> None:
        """A partition that has no checkpoint starts from its offset in `ends`.

        `poll` makes the three calls. `before_revoke` is the last chance to `commit`, and is left out if the
        session has timed out. `on_loss` comes whenever the partitions are gone.
        """
        self._settings, self._name, self._ends = settings, name, ends
        self._on_assign, self._before_revoke, self._on_loss = on_assign, before_revoke, on_loss
        self._topic = settings.topic(RIDE_EVENTS)
        self._lifeline = GroupLifeline(settings)
        self._gained: list[TopicPartition] | None = None
        """A new assignment, until its checkpoints are known."""
        self._may_look_up = Every(0.2)
        self._committed: dict[int, Checkpoint] = {}
        self._consumer = self._join()

    def poll(self) -> None:
        """Follows the group's rebalances, and outlives outages."""
        if self._lifeline.is_cut(self._consumer):
            self._lose(self._consumer, [])
            former, self._consumer = self._consumer, self._join()
            close_consumer(former)
        take(self._consumer, 100)
        if self._gained is not None and self._may_look_up():
            try:
                starts = self._look_up(self._gained)
            except KafkaException as error:
                tolerate(error.args[0])
                return
            self._gained = None
            self._lifeline.note_joined()
            self._on_assign(starts)

    def commit(self, checkpoints: Checkpoints) -> None:
        """If Kafka does not take them, the next call tries again."""
        try:
            self._store({each: at for each, at in checkpoints.items() if at != self._committed.get(each)})
        except KafkaException as error:
            tolerate(error.args[0])

    def close(self) -> None:
        close_consumer(self._consumer, patience_s=2)

    def _join(self) -> Consumer:
        consumer = new_consumer(self._settings, group_of(self._name))
        consumer.subscribe([self._topic], on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose)
        self._lifeline.note_joining()
        return consumer

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # A former consumer that is slow to close may still make these calls, from another thread.
        if consumer is self._consumer:
            consumer.assign(partitions)
            consumer.pause(partitions)
            self._gained = partitions

    def _revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if consumer is self._consumer:
            self._before_revoke()
        self._lose(consumer, partitions)

    def _lose(self, consumer: Consumer, _: list[TopicPartition]) -> None:
        if consumer is self._consumer:
            self._gained = None
            self._lifeline.note_joining()
            self._on_loss()

    def _look_up(self, partitions: list[TopicPartition]) -> Checkpoints:
        found = _checked(self._consumer.committed(partitions, _LOOKUP_S)) if partitions else []
        self._committed = {
            at.partition: Checkpoint.of(at.offset, at.metadata) for at in found if at.offset >= 0
        }
        new = [at.partition for at in found if at.offset < 0]
        # Store the start before serving. Otherwise a crash would move it on, past events that were not sent.
        self._store({each: Checkpoint(self._ends.get((self._topic, each), 0)) for each in new})
        if new:
            log.info(
                "webhook %s has no stored place in the ledger: it gets the events from now on", self._name
            )
        return dict(self._committed)

    def _store(self, checkpoints: Checkpoints) -> None:
        if checkpoints:
            offsets = [
                TopicPartition(self._topic, each, at.offset, at.metadata) for each, at in checkpoints.items()
            ]
            _checked(self._consumer.commit(offsets=offsets, asynchronous=False))
            self._committed |= checkpoints


def _checked(answers: list[TopicPartition]) -> list[TopicPartition]:
    """A request can succeed as a whole, and yet fail for one partition."""
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return answers

"""One process's place in one webhook's consumer group, whose offsets are the webhook's checkpoints."""

import logging
from collections.abc import Callable, Mapping

from confluent_kafka import KafkaException, TopicPartition

from hexhail.webhooks.progress import Checkpoint
from processors.schema.topics import RIDE_EVENTS
from topology.kafka.clients import close_consumer
from topology.kafka.membership import Membership
from topology.kafka.messages import tolerate
from topology.kafka.offsets import TopicAndPartition
from topology.settings import Settings

log = logging.getLogger("hexhail.webhooks")

Checkpoints = Mapping[int, Checkpoint]
"""By partition."""


def group_of(name: str) -> str:
    return f"webhooks-{name}"


class Member(Membership):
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

        `poll` makes the three calls. `before_revoke` is the last chance to `commit`.
        """
        self._name, self._ends, self._topic = name, ends, settings.topic(RIDE_EVENTS)
        self._on_assign, self._before_revoke, self._on_loss = on_assign, before_revoke, on_loss
        self._committed: dict[int, Checkpoint] = {}
        super().__init__(settings, group_of(name), [self._topic], {})

    def commit(self, checkpoints: Checkpoints) -> None:
        """If Kafka does not take them, the next call tries again."""
        try:
            self._store({each: at for each, at in checkpoints.items() if at != self._committed.get(each)})
        except KafkaException as error:
            tolerate(error.args[0])

    def close(self) -> None:
        close_consumer(self.consumer, patience_s=2)

    def _start(self, committed: list[TopicPartition]) -> None:
        self._committed = {
            at.partition: Checkpoint.of(at.offset, at.metadata) for at in committed if at.offset >= 0
        }
        new = [at.partition for at in committed if at.offset < 0]
        # Store the start before serving. Otherwise a crash would move it on, past events that were not sent.
        self._store({each: Checkpoint(self._ends.get((self._topic, each), 0)) for each in new})
        if new:
            log.info(
                "webhook %s has no stored place in the ledger: it gets the events from now on", self._name
            )
        self._on_assign(dict(self._committed))

    def _hand_over(self) -> None:
        self._before_revoke()

    def _drop(self) -> None:
        self._on_loss()

    def _store(self, checkpoints: Checkpoints) -> None:
        if not checkpoints:
            return
        offsets = [
            TopicPartition(self._topic, each, at.offset, at.metadata) for each, at in checkpoints.items()
        ]
        # A commit can succeed as a whole, and yet fail for one partition.
        for answer in self.consumer.commit(offsets=offsets, asynchronous=False):
            if answer.error:
                raise KafkaException(answer.error)
        self._committed |= checkpoints

"""Reads a consumer group's committed offsets without joining it.

The admin client's requests to a group's coordinator can abort the process when that broker goes away
(confluentinc/librdkafka#4605), so this uses a consumer.
"""

import time
from collections.abc import Iterable

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from topology.kafka.clients import REQUEST_TIMEOUT_S, close_consumer, new_consumer
from topology.kafka.offsets import TopicAndPartition
from topology.settings import Settings

_PATIENCE_S = 2 * REQUEST_TIMEOUT_S
_WORTH_ANOTHER_TRY = (
    KafkaError._TIMED_OUT,
    KafkaError._WAIT_COORD,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
)


class GroupOffsets:
    def __init__(self, settings: Settings, group: str) -> None:
        self._settings = settings
        self._group = group
        self._consumer: Consumer | None = None

    def committed(self, tps: Iterable[TopicAndPartition]) -> dict[TopicAndPartition, int]:
        """The group's offsets, negative where it has none. Does not wait for open transactions to end."""
        return {(at.topic, at.partition): at.offset for at in self.with_metadata(tps)}

    def with_metadata(self, tps: Iterable[TopicAndPartition]) -> list[TopicPartition]:
        """The offsets with their metadata. Waits for a coordinator, which a new broker is slow to appoint."""
        asked, deadline = [TopicPartition(*tp) for tp in tps], time.monotonic() + _PATIENCE_S
        # Short tries report a missing ACL early; longer ones let a distant broker answer.
        try_s = 0.5
        while True:
            try:
                return self._ask(asked, try_s)
            except KafkaException as error:
                if error.args[0].code() not in _WORTH_ANOTHER_TRY or time.monotonic() > deadline:
                    # It may have lost all brokers: see `lifeline.py`.
                    self.close()
                    raise
            time.sleep(0.1)
            try_s = min(try_s * 2, REQUEST_TIMEOUT_S)

    def _ask(self, asked: list[TopicPartition], timeout_s: float) -> list[TopicPartition]:
        if self._consumer is None:
            config = {"isolation.level": "read_uncommitted", "log_level": 0}
            self._consumer = new_consumer(self._settings, self._group, config)
        # A missing ACL on the group shows only in a poll. The request for offsets just times out.
        while (message := self._consumer.poll(0)) is not None:
            if (error := message.error()) and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise KafkaException(error)
        answers = self._consumer.committed(asked, timeout_s)
        # A partition whose answer is an error would look like one with no offset.
        for error in filter(None, (each.error for each in answers)):
            if error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(error)
        return answers

    def close(self) -> None:
        if self._consumer is not None:
            close_consumer(self._consumer)
            self._consumer = None

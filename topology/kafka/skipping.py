"""Jumps over a backlog of pings that are too old to match."""

import math
from collections import Counter

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from processors.kernel import received_ms
from processors.rules import to_ms
from topology.clock import now_ms
from topology.kafka.clients import log
from topology.settings import Settings

FEWEST_SKIPPED = 10_000
"""A partition with fewer stale pings is read, which takes a tenth of a second. They may still move a trip."""
_LOOK_EVERY_MS = 1000
_LOOKUP_TIMEOUT_S = 1


class StaleSkipper:
    def __init__(self, settings: Settings, counts: Counter[str]) -> None:
        self._ttl_ms = to_ms(settings.driver_ttl_s)
        self._counts = counts
        self._looked_at: dict[int, int] = {}
        self._skipped_at: dict[int, int] = {}
        self._wading: dict[int, int] = {}
        """For each partition where no jump is possible, the offset up to which stale pings are dropped."""

    def sift(self, messages: list[Message], consumer: Consumer) -> list[Message]:
        """Call with each batch, and use what it returns."""
        if not messages:
            return messages
        self._jump_after(messages[-1], consumer)
        if not self._wading:
            return messages
        since_ms = now_ms() - self._ttl_ms
        kept = [each for each in messages if not self._is_waded_past(each, since_ms)]
        self._counts["skipped_pings"] += len(messages) - len(kept)
        return kept

    def _is_waded_past(self, message: Message, since_ms: int) -> bool:
        return (message.offset() or 0) < self._wading.get(message.partition() or 0, 0) and _is_older(
            message, since_ms
        )

    def _jump_after(self, last: Message, consumer: Consumer) -> None:
        now, topic, partition, offset = now_ms(), last.topic(), last.partition(), last.offset()
        assert topic is not None and partition is not None and offset is not None  # noqa: PT018
        if offset >= self._wading.get(partition, 0):
            self._wading.pop(partition, None)
        is_stale = _is_older(last, now - self._ttl_ms)
        if not is_stale or now - self._looked_at.get(partition, 0) < _LOOK_EVERY_MS:
            return
        self._looked_at[partition] = now
        # A stage that cannot keep up would otherwise stay one TTL behind, where every ping is useless.
        losing = now - self._skipped_at.get(partition, -math.inf) < 4 * self._ttl_ms
        try:
            target = self._first_since(consumer, topic, partition, now - self._ttl_ms, offset)
            if target - offset <= FEWEST_SKIPPED:
                return
            if losing:
                target = self._first_since(consumer, topic, partition, now - self._ttl_ms // 3, offset)
            consumer.seek(TopicPartition(topic, partition, target))
        except KafkaException as error:
            log.warning("cannot skip old pings, so reading them: %s", error.args[0].str())
            return
        self._skipped_at[partition] = now
        self._counts["skipped_pings"] += target - offset - 1

    def _first_since(self, consumer: Consumer, topic: str, partition: int, time_ms: int, offset: int) -> int:
        """The first offset since that time, or else the last record's, which gives a position to commit."""
        _, end = consumer.get_watermark_offsets(TopicPartition(topic, partition), cached=True)
        if end - offset <= FEWEST_SKIPPED:
            return offset
        (at,) = consumer.offsets_for_times([TopicPartition(topic, partition, time_ms)], _LOOKUP_TIMEOUT_S)
        if at.error is not None:
            raise KafkaException(at.error)
        if 0 <= at.offset < offset:
            # The lookup found an earlier record that is dated in the future, so no jump is possible.
            self._wading[partition] = end
        return at.offset if at.offset >= 0 else end - 1


def _is_older(message: Message, time_ms: int) -> bool:
    return received_ms(message.timestamp()[1], time_ms) < time_ms

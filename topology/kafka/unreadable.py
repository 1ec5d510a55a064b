"""Gets a consumer past a batch that it cannot unpack, which it would otherwise fetch for good."""

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from processors.schema.records import Incoming
from topology.kafka.clients import log

UNREADABLE = (KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG, KafkaError._NOT_IMPLEMENTED)
REASON = "in a batch that is damaged or unpacks to over 100 MB"


class UnreadableBatches:
    """Tracks the unreadable batches that one consumer meets."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, int], tuple[int, int]] = {}
        """For each partition: where its latest unreadable batch begins, and the last offset skipped."""
        self.passed: list[Incoming] = []
        """The skipped records, with no key or value. A caller that wants them empties the list."""

    def start_over(self) -> None:
        """Call when the consumer goes back to an earlier offset, so that it may meet the same batch anew."""
        self._last.clear()

    def pass_over(self, consumer: Consumer, failure: Message) -> None:
        """Skips one record, since the batch's length is unknown. If the batch has more, it fails again."""
        topic, partition, first = failure.topic() or "", failure.partition() or 0, failure.offset() or 0
        known_first, last = self._last.get((topic, partition), (-1, 0))
        offset = last + 1 if first == known_first else first
        if offset == first:
            log.warning(
                "passing over offset %d of %s partition %d: it is %s", first, topic, partition, REASON
            )
        self._last[topic, partition] = first, offset
        self.passed = [*self.passed[-999:], Incoming(topic, partition, offset, 0, None, None)]
        consumer.seek(TopicPartition(topic, partition, offset + 1))

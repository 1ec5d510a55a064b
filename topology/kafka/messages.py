"""Takes messages from a consumer, and presents them to a stage."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from processors.schema.records import Headers, Incoming
from topology.clock import witness
from topology.kafka.clients import log
from topology.kafka.unreadable import UNREADABLE, UnreadableBatches


def take(
    consumer: Consumer, most: int, wait_s: float = 0, unreadable: UnreadableBatches | None = None
) -> list[Message]:
    """The records that have arrived. Waits only for the first, whereas `consume` would wait for all."""
    messages = consumer.consume(most, 0)
    if not messages and wait_s and (first := consumer.poll(wait_s)) is not None:
        messages = [first, *consumer.consume(most - 1, 0)]
    if not any(map(Message.error, messages)):
        return messages
    readable, sought = [], set()
    for message in messages:
        if tp_of(message) in sought:
            continue
        if (error := message.error()) is None:
            readable.append(message)
        elif unreadable and error.code() in UNREADABLE:
            unreadable.pass_over(consumer, message)
            sought.add(tp_of(message))
        else:
            tolerate(error)
    return readable


def tolerate(error: KafkaError) -> None:
    """Raises unless the consumer recovers from this by itself."""
    if error.fatal() or error.code() in (
        # A consumer's fatal error, such as being fenced, comes with this code and without the flag.
        KafkaError._FATAL,
        KafkaError.TOPIC_AUTHORIZATION_FAILED,
        KafkaError.GROUP_AUTHORIZATION_FAILED,
        KafkaError.INVALID_SESSION_TIMEOUT,
        KafkaError.UNKNOWN_TOPIC_OR_PART,
    ):
        raise KafkaException(error)
    log.warning("%s", error.str())


def tp_of(message: Message) -> tuple[str, int]:
    return message.topic() or "", message.partition() or 0


def witness_newest(consumer: Consumer, records: Iterable[Incoming]) -> None:
    """Shows the clock those records that end their partitions, but for a transaction's marker."""
    for last in {(each.topic, each.partition): each for each in records}.values():
        _, end = consumer.get_watermark_offsets(TopicPartition(last.topic, last.partition), cached=True)
        if 0 < end - last.offset <= 2:
            witness(last.time_ms)


def incoming(message: Message) -> Incoming:
    """The message without its headers, since reading them would double the cost."""
    read: Any = message
    return Incoming(
        read.topic(), read.partition(), read.offset(), read.timestamp()[1], read.key(), read.value()
    )


def headers_of(message: Message) -> Headers:
    """The headers, or none if a header's name is not UTF-8. Hexhail never writes such a name."""
    try:
        headers: Any = message.headers()
    except (UnicodeDecodeError, SystemError):
        return ()
    return headers or ()


class Messages:
    """A consumer's batch from one topic, as a stage's `Records`."""

    def __init__(self, topic: str, messages: list[Message]) -> None:
        self.topic = topic
        self._messages = messages

    def values(self) -> list[bytes | None]:
        return [*map(Message.value, self._messages)]

    def times_ms(self) -> list[int]:
        return [time_ms for _, time_ms in map(Message.timestamp, self._messages)]

    def __len__(self) -> int:
        return len(self._messages)

    def __getitem__(self, position: int) -> Incoming:
        return incoming(self._messages[position])

    def headers(self, position: int) -> Headers:
        return headers_of(self._messages[position])

    def __iter__(self) -> Iterator[Incoming]:
        return map(incoming, self._messages)


def by_topic(messages: list[Message], names: Mapping[str, str]) -> list[Messages]:
    """Splits the messages into runs of one topic. `names` maps the broker's topic names to the stage's."""
    return [Messages(names[topic or ""], [*run]) for topic, run in groupby(messages, Message.topic)]

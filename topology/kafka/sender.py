"""Sends a stage's outputs."""

import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message

from processors.schema.records import BY_KEY, Bulk, Headers, Outgoing, truncated
from processors.schema.topics import DEAD_LETTERS
from topology.clock import record_time_ms
from topology.kafka.clients import new_producer
from topology.kafka.lifeline import Lifeline
from topology.settings import Settings

_PURGED = (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT)
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_TRUNCATED_BYTES = 256 << 10


def _size(message: Message) -> int:
    return len(message.key() or b"") + len(message.value() or b"")


class Sender:
    """A producer that waits for room rather than dropping a record, and outlives outages."""

    def __init__(self, settings: Settings, overrides: dict[str, Any] | None = None) -> None:
        self._topic = cache(settings.topic)
        self._failure: KafkaError | None = None
        self._purged: list[tuple[Message, Headers]] = []
        self._too_large: list[Outgoing] = []
        self._lifeline = Lifeline(settings)
        reports = {"delivery.report.only.error": True, "on_delivery": partial(self._on_delivery, ())}
        self._new_producer = partial(new_producer, settings, reports | (overrides or {}))
        self.producer = self._new_producer()

    def send(self, outputs: Iterable[Outgoing | Bulk]) -> None:
        time_ms = record_time_ms()
        for output in outputs:
            if isinstance(output, Bulk):
                self._send_bulk(output, time_ms)
            else:
                name, key, value, partition, headers = output
                self._produce(self._topic(name), key, value, partition, headers, time_ms)

    def flush(self, timeout_s: float) -> bool:
        """Whether every record that was sent is now stored. Raises if a record can never be stored."""
        deadline = time.monotonic() + timeout_s
        self._poll(0)
        while (
            waiting := self.producer.flush(min(timeout_s, 1)) + len(self._too_large)
        ) and time.monotonic() < deadline:
            self._poll(0)
        if self._failure is not None:
            raise KafkaException(self._failure)
        return waiting == 0

    def has_room(self, most_queued: int, wait_s: float) -> bool:
        """For a caller that would rather do other work than have `send` wait."""
        if len(self.producer) >= most_queued:
            self._poll(wait_s)
        return len(self.producer) < most_queued

    def take_failure(self) -> KafkaError | None:
        """Returns and clears any failure since the last call. For callers that can afford to lose records."""
        self._poll(0)
        failure, self._failure = self._failure, None
        return failure

    def _produce(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        partition: int,
        headers: Any,
        time_ms: int,
    ) -> None:
        report = self._report(headers) if headers else None
        while True:
            try:
                return self.producer.produce(
                    topic, value, key, partition, report, None, time_ms, headers or None
                )
            except BufferError:
                self._poll(0.01)

    def _send_bulk(self, bulk: Bulk, time_ms: int) -> None:
        for name, key, value, partition, headers in bulk.records():
            self._produce(self._topic(name), key, value, partition, headers, time_ms)

    def _report(self, headers: Headers) -> Callable[[KafkaError | None, Message], None]:
        """A delivery callback that keeps the headers. A report lacks them, and sending again needs them."""
        return partial(self._on_delivery, headers)

    def _on_delivery(self, headers: Headers, error: KafkaError | None, message: Message) -> None:
        if error is not None and error.code() in _PURGED:
            self._purged.append((message, headers))
        elif error is not None and error.code() in _TOO_LARGE and self._can_shorten(message):
            letter = Outgoing(DEAD_LETTERS, message.key(), message.value(), BY_KEY, headers)
            self._too_large.append(truncated(letter, min(_size(message) // 4, _TRUNCATED_BYTES)))
        else:
            self._failure = self._failure or error

    def _can_shorten(self, message: Message) -> bool:
        """Only a dead letter may be cut. A hand-made `dead-letters` may have a lower limit than inputs."""
        return message.topic() == self._topic(DEAD_LETTERS) and _size(message) > 0

    def _poll(self, wait_s: float) -> None:
        self.producer.poll(wait_s)
        while self._too_large:
            self.send([self._too_large.pop(0)])
        if self._lifeline.is_cut(self.producer):
            self._hand_queue_to_a_new_producer()

    def _hand_queue_to_a_new_producer(self) -> None:
        self.producer.purge()
        self.producer.flush(1)
        self.producer, purged, self._purged = self._new_producer(), self._purged, []
        for message, headers in purged:
            partition = BY_KEY if (own := message.partition()) is None else own
            time_ms = max(0, message.timestamp()[1])
            self._produce(message.topic() or "", message.key(), message.value(), partition, headers, time_ms)

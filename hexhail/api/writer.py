"""Writes to Kafka from the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message

from hexhail.api.refusals import RefusalError, unavailable
from processors.rules import to_ms
from processors.schema.records import Outgoing
from topology.graph import INPUTS
from topology.kafka.clients import SEES_NEW_PARTITIONS, new_producer
from topology.kafka.lifeline import Lifeline
from topology.settings import Settings


def in_shadow() -> RefusalError:
    return RefusalError(409, "shadow", "this Hexhail runs in shadow, and writes to no input topic")


class Writer:
    def __init__(self, settings: Settings, is_in_shadow: Callable[[], bool]) -> None:
        self._is_in_shadow = is_in_shadow
        self._settings = settings
        timeout_ms = to_ms(settings.api_timeout_s)
        self._lifeline = Lifeline(settings)
        self._config = {"linger.ms": 2, "message.timeout.ms": timeout_ms, **SEES_NEW_PARTITIONS}
        self._producer = new_producer(settings, self._config)

    async def run(self) -> None:
        while True:
            await asyncio.to_thread(self._poll)

    def _poll(self) -> None:
        self._producer.poll(0.25)
        if self._lifeline.is_cut(self._producer):
            # Calls that wait for the old one time out, and are told to repeat.
            self._producer = new_producer(self._settings, self._config)

    def send(self, record: Outgoing, **options: Any) -> None:
        """Queues the record without waiting for Kafka, so it may be lost."""
        name, key, value, partition, headers = record
        if name in INPUTS and self._is_in_shadow():
            raise in_shadow()
        try:
            topic = self._settings.topic(name)
            self._producer.produce(topic, value, key, partition, headers=list(headers), **options)
        except (BufferError, KafkaException) as error:
            raise unavailable(f"Kafka takes no more: {error}") from None

    async def store(self, records: Sequence[Outgoing]) -> Message:
        """Returns the last one's report, once Kafka has confirmed them all."""
        loop, reports = asyncio.get_running_loop(), list[Message]()
        finished = asyncio.Event()

        def on_delivery(_: KafkaError | None, message: Message) -> None:
            reports.append(message)
            if len(reports) == len(records):
                loop.call_soon_threadsafe(finished.set)

        for record in records:
            self.send(record, on_delivery=on_delivery)
        try:
            # librdkafka's own timeout does not reach a record that a silent broker has been sent.
            await asyncio.wait_for(finished.wait(), self._settings.api_timeout_s)
            failure = next((error.str() for error in map(Message.error, reports) if error), None)
        except TimeoutError:
            failure = "no answer"
        if failure:
            raise unavailable(f"Kafka did not confirm the write, which may yet be stored: {failure}")
        return reports[-1]

"""How far a stage has read. Consumers belong to its loop, so another thread asks and the loop answers."""

import threading
from collections.abc import Callable, Mapping

from confluent_kafka import Consumer

from topology.kafka.offsets import TopicAndPartition

Offsets = Mapping[TopicAndPartition, int]
"""The next offset of each assigned partition; negative until something has been read."""


def consumer_positions(consumer: Consumer) -> Offsets:
    """Unlike committed offsets, these move past transaction markers and aborted records."""
    return {(at.topic, at.partition): at.offset for at in consumer.position(consumer.assignment())}


class Positions:
    def __init__(self) -> None:
        self.sources: dict[str, Callable[[], Offsets]] = {}
        """By consumer group."""
        self._latest: dict[str, Offsets] = {}
        self._answered = threading.Event()
        self._answered.set()

    def answer(self) -> None:
        """Call from the loop, between batches."""
        if not self._answered.is_set():
            self._latest = {group: source() for group, source in self.sources.items()}
            self._answered.set()

    def request(self) -> None:
        """Asks the loop to report its positions on its next turn."""
        self._answered.clear()

    def ask(self, wait_s: float) -> dict[str, Offsets]:
        """The loop's positions. If it does not answer in time, the positions that it last reported."""
        self.request()
        self._answered.wait(wait_s)
        return self._latest

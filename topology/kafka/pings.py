"""Follows `driver-locations`, of which only the last TTL is of any use."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from confluent_kafka import Message

from processors.rules import to_ms
from processors.schema.topics import DRIVER_LOCATIONS
from topology.clock import now_ms
from topology.kafka.admin import Admin
from topology.kafka.offsets import Span, span_since
from topology.kafka.reading import Follower
from topology.kafka.skipping import StaleSkipper
from topology.settings import Settings


class PingFollower(Follower):
    def __init__(
        self, settings: Settings, group: str, overrides: dict[str, Any], counts: Counter[str]
    ) -> None:
        super().__init__(settings, group, overrides)
        self._topic = settings.topic(DRIVER_LOCATIONS)
        self._ttl_ms = to_ms(settings.driver_ttl_s)
        self._skipper = StaleSkipper(settings, counts)

    def last_ttl(self, admin: Admin, partitions: Iterable[int]) -> Span:
        """The span of the last TTL of pings, to pass to `follow`. Blocks while it asks the brokers."""
        return span_since(admin, [(self._topic, each) for each in partitions], now_ms() - self._ttl_ms)

    def skip_stale(self, messages: list[Message]) -> list[Message]:
        """Call with each batch, and use what it returns."""
        return self._skipper.sift(messages, self._consumer)

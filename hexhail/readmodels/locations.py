"""Reads `driver-locations` from one TTL back, for a view that needs it only on demand."""

import asyncio
import time
from collections import Counter
from contextlib import suppress

from confluent_kafka import KafkaException, Message
from msgspec.structs import replace

from processors.rules import is_ahead
from processors.schema.pings import Ping, decode_ping
from processors.schema.topics import DRIVER_LOCATIONS
from topology.clock import now_ms
from topology.kafka.admin import Admin
from topology.kafka.clients import IN_BULK
from topology.kafka.offsets import Span, whole_span
from topology.kafka.pings import PingFollower
from topology.kafka.reading import scan
from topology.settings import Settings

_LOOKED_BACK = 5000
"""Records of each partition."""
_LOOK_BACK_S = 10


def newer_of(known: Ping, ping: Ping, now: int) -> Ping:
    """One that signs off with no position takes the rest from the other.

    A known ping that a fast clock stamped gives way to whichever comes next.
    """
    known_at = known.timestamp or 0
    is_late = known_at > (ping.timestamp or 0) and not is_ahead(known_at, now)
    older, newer = (ping, known) if is_late else (known, ping)
    if newer.latitude is None:
        return replace(older, status=newer.status, timestamp=newer.timestamp)
    return newer


class LocationReader:
    def __init__(self, settings: Settings, admin: Admin) -> None:
        self._settings, self._admin = settings, admin
        self._partitions = range(settings.partitions)
        self._follower = PingFollower(settings, "api", IN_BULK | {"fetch.wait.max.ms": 100}, Counter())
        self.lag_ms = 0
        """The age of the last record taken; 0 if none was waiting."""

    @property
    def is_behind(self) -> bool:
        """Whether it has yet to read what was there at `start`."""
        return bool(self._follower.behind)

    async def start(self) -> None:
        """Tries until Kafka answers."""
        while True:
            try:
                span = await asyncio.to_thread(self._follower.last_ttl, self._admin, self._partitions)
                return self._follower.follow(span)
            except KafkaException:
                await asyncio.sleep(1)

    async def take(self, most: int) -> list[Message]:
        return await asyncio.to_thread(self._take, most)

    async def last_pings(self) -> list[Ping]:
        """Each driver's newest among the topic's last records, whatever their age."""
        return await asyncio.to_thread(self._scan_back)

    def _scan_back(self) -> list[Ping]:
        topic, give_up_at = self._settings.topic(DRIVER_LOCATIONS), time.monotonic() + _LOOK_BACK_S
        firsts, ends = whole_span(self._admin, [(topic, each) for each in self._partitions])
        span = Span({tp: max(first, ends[tp] - _LOOKED_BACK) for tp, first in firsts.items()}, ends)
        newest: dict[str, Ping] = {}
        for messages in scan(self._settings, "api", span):
            if time.monotonic() > give_up_at:
                raise TimeoutError
            for message in messages:
                with suppress(ValueError, RecursionError):
                    ping = decode_ping(message.value() or b"")
                    newest[ping.driver_id] = newer_of(newest.get(ping.driver_id, ping), ping, now_ms())
        return [*newest.values()]

    def stop(self) -> None:
        self._follower.drop(self._follower.offsets())

    def close(self) -> None:
        self._follower.close()

    def _take(self, most: int) -> list[Message]:
        messages = self._follower.take(most, 0.25)
        self.lag_ms = now_ms() - messages[-1].timestamp()[1] if messages else 0
        return self._follower.skip_stale(messages)

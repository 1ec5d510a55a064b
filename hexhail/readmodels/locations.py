"""Reads `driver-locations` from one TTL back, for a view that needs it only on demand."""

import asyncio
import time
from collections import Counter
from contextlib import suppress

from confluent_kafka import KafkaException
from msgspec.structs import replace

from processors.kernel import RecordBlock
from processors.rules import is_ahead
from processors.schema.pings import Ping, decode_ping
from processors.schema.topics import DRIVER_LOCATIONS
from topology.clock import Pace, now_ms
from topology.kafka.admin import Admin
from topology.kafka.offsets import Span, whole_span
from topology.kafka.pings import PingFetcher
from topology.kafka.reading import scan
from topology.settings import Settings

_LOOKED_BACK = 5000
"""Records of each partition."""
_LOOK_BACK_S = 10
_PACE = Pace(shortest_s=0.1, per_record_s=0, longest_s=0.1)
_IDLE_WAIT_S = 0.25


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
        self._has_news = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._fetcher = PingFetcher(settings, DRIVER_LOCATIONS, _PACE, self._wake, Counter())
        self.lag_ms = 0
        """The age of the last record taken; 0 if none was waiting."""

    @property
    def is_behind(self) -> bool:
        """Whether it has yet to read what was there at `start`."""
        return bool(self._fetcher.behind)

    async def start(self) -> None:
        """Tries until Kafka answers."""
        self._loop = asyncio.get_running_loop()
        while True:
            try:
                span = await asyncio.to_thread(self._fetcher.last_ttl, self._admin, self._partitions)
                return self._fetcher.follow(span)
            except KafkaException:
                await asyncio.sleep(1)

    async def take(self, most: int) -> RecordBlock:
        """Waits a moment if nothing has arrived."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_WAIT_S):
                while not self._fetcher.has_more:
                    self._has_news.clear()
                    await self._has_news.wait()
        block = await asyncio.to_thread(self._fetcher.take, most)
        last_at = self._fetcher.last_time_ms
        self.lag_ms = 0 if last_at is None else now_ms() - last_at
        return block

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
        self._fetcher.drop(self._fetcher.offsets())

    def close(self) -> None:
        self._fetcher.close()

    def _wake(self) -> None:
        # Pings may arrive after the loop has closed.
        with suppress(RuntimeError):
            if self._loop:
                self._loop.call_soon_threadsafe(self._has_news.set)

"""The API's own index of free drivers. It reads `driver-locations` from the first query on."""

import asyncio
from contextlib import suppress

from confluent_kafka import Message
from confluent_kafka.admin import AdminClient

from hexhail.api.locations import LocationReader
from processors.nearby import NearbyDrivers
from topology.clock import now_ms
from topology.settings import Settings

_BATCH = 3000
_PATIENCE_S = 1
_MOST_LAG_MS = 2000


class FreeDrivers:
    def __init__(self, settings: Settings, admin: AdminClient) -> None:
        self.nearby = NearbyDrivers(settings)
        self._reader = LocationReader(settings, admin)
        self._wanted, self._is_current = asyncio.Event(), asyncio.Event()

    async def is_current(self) -> bool:
        """Whether it has all but the newest pings. If not, waits a moment for that."""
        if not self._is_current.is_set():
            self._wanted.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_current.wait(), _PATIENCE_S)
        return self._is_current.is_set()

    async def run(self) -> None:
        await self._wanted.wait()
        await self._reader.start()
        while True:
            messages, now = await self._reader.take(_BATCH), now_ms()
            self.nearby.take_pings([*map(Message.value, messages)], now)
            is_lagging = len(messages) == _BATCH and now - messages[-1].timestamp()[1] > _MOST_LAG_MS
            if self._reader.behind or is_lagging:
                self._is_current.clear()
            else:
                self._is_current.set()

    def close(self) -> None:
        self._reader.close()

"""The API's own index of free drivers. It reads `driver-locations` from the first query on."""

import asyncio
from contextlib import suppress

from hexhail.readmodels.locations import LocationReader
from processors.nearby import NearbyDrivers
from topology.clock import now_ms
from topology.kafka.admin import Admin
from topology.settings import Settings

_BATCH = 3000
_PATIENCE_S = 1
_MOST_LAG_MS = 2000


class FreeDrivers:
    def __init__(self, settings: Settings, admin: Admin) -> None:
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
            pings = await self._reader.take(_BATCH)
            self.nearby.take_pings(pings, now_ms())
            if self._reader.is_behind or self._reader.lag_ms > _MOST_LAG_MS:
                self._is_current.clear()
            else:
                self._is_current.set()

    def close(self) -> None:
        self._reader.close()

"""Zones' queues, from `zone-events`. It reads that topic only once the policy has a queue."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from confluent_kafka import KafkaException

from hexhail.readmodels.saved import SavedView
from hexhail.readmodels.updater import ViewUpdater
from processors.schema.events import ZONE_EVENT
from processors.schema.topics import ZONE_EVENTS
from topology.kafka.admin import Admin
from topology.kafka.published import PublishedFollower
from topology.settings import Settings


class QueueView(SavedView[dict[str, int]]):
    """By zone and driver, the time since which they wait."""

    def __init__(self, file: Path) -> None:
        super().__init__(file, dict[str, int])
        self._sorted: dict[str, list[tuple[str, int]]] = {}

    def in_order(self, zone: str) -> Sequence[tuple[str, int]]:
        """Sorts a queue only once after each change."""
        if zone in self.entries and zone not in self._sorted:
            self._sorted[zone] = sorted(self.entries[zone].items(), key=lambda place: place[1])
        return self._sorted.get(zone, ())

    def reset(self) -> None:
        super().reset()
        self._sorted.clear()

    def take(self, value: bytes) -> None:
        if (event := ZONE_EVENT.decode(value)).since is not None:
            self._sorted.pop(event.zone, None)
            places = self.entries.setdefault(event.zone, {})
            places.pop(event.driver_id, None)
            if event.type == "entered":
                places[event.driver_id] = event.since


class Queues:
    def __init__(self, settings: Settings, admin: Admin, follower: PublishedFollower, file: Path) -> None:
        self._follower = follower
        self._view = QueueView(file)
        self._new_updater = partial(ViewUpdater, settings, admin, [ZONE_EVENTS], self._view)
        self._updater: ViewUpdater | None = None

    @property
    def is_current(self) -> bool:
        return self._updater is not None and not self._updater.records_to_catch_up

    def of(self, zone: str) -> Sequence[tuple[str, int]]:
        """Drivers and their times, longest waiting first."""
        return self._view.in_order(zone) if self._updater else ()

    def has(self, zone: str, driver_id: str) -> bool:
        return driver_id in self._view.entries.get(zone, ())

    async def run(self) -> None:
        while self._updater is None:
            if any(zone.policy == "fifo" for zone in self._follower.policy().plan.zones.values()):
                with suppress(KafkaException, KeyError):
                    self._updater = await asyncio.to_thread(self._new_updater)
            await asyncio.sleep(0 if self._updater else 0.2)
        await self._updater.run()

    def close(self) -> None:
        if self._updater:
            self._updater.close()

"""Reads `driver-locations` from one TTL back, for a view that needs it only on demand."""

import asyncio

from confluent_kafka import KafkaException, Message
from confluent_kafka.admin import AdminClient

from processors.records import DRIVER_LOCATIONS
from processors.rules import to_ms
from topology.clients import IN_BURSTS, new_consumer, take
from topology.clock import now_ms
from topology.offsets import Place, end_offsets, not_reached, offsets_at, to_partitions, unfinished
from topology.settings import Settings
from topology.skipping import StaleSkipper
from topology.status import StageStatus
from topology.topics import places_of


class LocationReader:
    def __init__(self, settings: Settings, admin: AdminClient) -> None:
        self._admin = admin
        self._ttl_ms = to_ms(settings.driver_ttl_s)
        self._places = places_of(admin, [settings.topic(DRIVER_LOCATIONS)])
        self._consumer = new_consumer(settings, "api", IN_BURSTS)
        self._skipper = StaleSkipper(settings, StageStatus("api", settings), self._consumer)
        self.behind: dict[Place, int] = {}
        """The partitions that it has not yet read as far as their ends at `start`."""
        self.lag_ms = 0
        """The age of the last record taken; 0 if none was waiting."""

    async def start(self) -> None:
        """Tries until Kafka answers."""
        while True:
            try:
                return await asyncio.to_thread(self._assign)
            except KafkaException:
                await asyncio.sleep(1)

    async def take(self, most: int) -> list[Message]:
        return await asyncio.to_thread(self._take, most)

    def stop(self) -> None:
        self._consumer.unassign()

    def close(self) -> None:
        self._consumer.close()

    def _assign(self) -> None:
        ends = end_offsets(self._admin, self._places)
        starts = offsets_at(self._admin, ends, now_ms() - self._ttl_ms)
        self._consumer.assign(to_partitions(starts))
        self.behind = unfinished(starts, ends)

    def _take(self, most: int) -> list[Message]:
        messages = take(self._consumer, most, 0.25)
        self.lag_ms = now_ms() - messages[-1].timestamp()[1] if messages else 0
        self.behind = self.behind and not_reached(self._consumer, self.behind)
        return self._skipper.sift(messages)

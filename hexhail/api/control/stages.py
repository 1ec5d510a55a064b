"""Finds stalled stages by comparing their input with their output. It looks only while the map asks."""

import asyncio
import time
from contextlib import suppress
from math import inf

from confluent_kafka import KafkaException

from hexhail.api.inquiries import Inquirer
from hexhail.api.refusals import RefusalError
from processors.rules import to_ms
from processors.schema.inquiries import Probe, ProbeReply
from processors.schema.topics import (
    DEAD_LETTERS,
    DRIVER_EVENTS,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    RIDE_EVENTS,
    RIDER_REQUESTS,
)
from topology.clock import now_ms
from topology.kafka.admin import Admin
from topology.kafka.offsets import end_offsets, offsets_at
from topology.kafka.topics import partitions_of
from topology.settings import Settings

_LOOK_EVERY_S = 1
_LINGER_S = 10
_GRACE_MS = 3000
"""A stage that is at work has answered a record within this time."""
_RECENT_MS = 8000


class StageWatch:
    def __init__(self, settings: Settings, admin: Admin, inquirer: Inquirer) -> None:
        self._settings, self._admin, self._inquirer = settings, admin, inquirer
        self._wanted, self._wanted_at = asyncio.Event(), -inf
        self._stalled: list[str] | None = None

    def stalled(self) -> list[str] | None:
        """The names of the stalled stages, or None before the first look."""
        self._wanted_at = time.monotonic()
        self._wanted.set()
        return self._stalled

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            missed = 0
            while time.monotonic() - self._wanted_at < _LINGER_S:
                missed = 0 if await self._matcher_answers() else missed + 1
                with suppress(KafkaException, KeyError):
                    stalled = await asyncio.to_thread(self._stalled_by_their_topics)
                    self._stalled = stalled + ["matcher"] * (missed > 1)
                await asyncio.sleep(0 if missed == 1 else _LOOK_EVERY_S)
            self._wanted.clear()
            self._stalled = None

    async def _matcher_answers(self) -> bool:
        with suppress(RefusalError):
            await self._inquirer.ask(Probe(self._inquirer.reply_to, (0.0, 0.0)), ProbeReply)
            return True
        return False

    def _stalled_by_their_topics(self) -> list[str]:
        settings, admin, now = self._settings, self._admin, now_ms()
        flows = [
            ("gate", DRIVER_EVENTS, [DRIVER_LOCATIONS]),
            ("gate", RIDER_REQUESTS, [ENRICHED_REQUESTS, DEAD_LETTERS]),
            ("dispatcher", ENRICHED_REQUESTS, [RIDE_EVENTS]),
        ]
        names = {name for _, source, sinks in flows for name in (source, *sinks)}
        ends = end_offsets(admin, partitions_of(admin, map(settings.topic, names)))
        judged_ends, stalled = offsets_at(admin, ends, now - _GRACE_MS), set()
        # The long window finds a stage that was down before the map opened, and the short one finds it soon.
        for window_ms in (_RECENT_MS, to_ms(max(settings.driver_ttl_s, settings.search_timeout_s))):
            starts = offsets_at(admin, ends, now - window_ms)
            judged = {tp[0] for tp, end in judged_ends.items() if end > starts[tp]}
            written = {tp[0] for tp, end in ends.items() if end > starts[tp]}
            stalled |= {
                stage
                for stage, source, sinks in flows
                if settings.topic(source) in judged and written.isdisjoint(map(settings.topic, sinks))
            }
        return sorted(stalled)

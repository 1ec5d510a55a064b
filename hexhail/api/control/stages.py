"""Finds stalled stages by comparing their input with their output. It looks only while the map asks."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from typing import NamedTuple

from confluent_kafka import KafkaException

from hexhail.api.control.outages import PingOutages
from hexhail.api.control.requests import RequestReader, SeenRequest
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


class _Flow(NamedTuple):
    stage: str
    sinks: tuple[str, ...]


_FLOWS = {
    DRIVER_EVENTS: _Flow("gate", (DRIVER_LOCATIONS,)),
    RIDER_REQUESTS: _Flow("gate", (ENRICHED_REQUESTS, DEAD_LETTERS)),
    ENRICHED_REQUESTS: _Flow("dispatcher", (RIDE_EVENTS,)),
}


class StageWatch:
    def __init__(self, settings: Settings, admin: Admin, inquirer: Inquirer) -> None:
        self._settings, self._admin, self._inquirer = settings, admin, inquirer
        self._wanted, self._wanted_at = asyncio.Event(), -inf
        self._reader = RequestReader(settings, admin)
        self._forget()

    def _forget(self) -> None:
        self._stalled: set[str] | None = None
        self._is_matcher_down = False
        self._since_ms: int | None = None
        self._requests: list[SeenRequest] = []
        self.ping_outages = PingOutages()

    def want(self) -> None:
        """Keeps it looking for a few seconds."""
        self._wanted_at = time.monotonic()
        self._wanted.set()

    def stalled(self) -> set[str] | None:
        """The names of the stalled stages, or None before the first look."""
        self.want()
        if self._stalled is None:
            return None
        return self._stalled | {"matcher"} if self._is_matcher_down else self._stalled

    def requests_since(self, since_ms: int) -> list[SeenRequest]:
        """Those that are old enough to have an answer, as of the last look."""
        self.want()
        self._since_ms = since_ms
        return self._requests

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            # Each has its own task, so that a matcher that is down delays no look at the topics.
            async with asyncio.TaskGroup() as group:
                looks = self._look_at_topics, self._look_at_requests, self._look_at_matcher
                tasks = [group.create_task(self._repeat(look)) for look in looks]
                while (left_s := self._wanted_at + _LINGER_S - time.monotonic()) > 0:
                    await asyncio.sleep(left_s)
                self._wanted.clear()
                for task in tasks:
                    task.cancel()
            self._forget()

    async def _repeat(self, look: Callable[[], Awaitable[None]]) -> None:
        while True:
            with suppress(KafkaException, KeyError, TimeoutError):
                await look()
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _look_at_topics(self) -> None:
        flows = await asyncio.to_thread(self._stalled_flows)
        self._stalled = {_FLOWS[source].stage for source in flows}
        self.ping_outages.note_look(DRIVER_EVENTS in flows, now_ms())

    async def _look_at_requests(self) -> None:
        if self._since_ms is not None:
            times = self._since_ms, now_ms() - _GRACE_MS
            self._requests = await asyncio.to_thread(self._reader.between, *times)

    async def _look_at_matcher(self) -> None:
        self._is_matcher_down = not (await self._matcher_answers() or await self._matcher_answers())

    async def _matcher_answers(self) -> bool:
        with suppress(RefusalError):
            await self._inquirer.ask(Probe(self._inquirer.reply_to, (0.0, 0.0)), ProbeReply)
            return True
        return False

    def _stalled_flows(self) -> set[str]:
        """The inputs that get records while their outputs get none."""
        settings, admin, now = self._settings, self._admin, now_ms()
        names = {name for source, flow in _FLOWS.items() for name in (source, *flow.sinks)}
        ends = end_offsets(admin, partitions_of(admin, map(settings.topic, names)))
        judged_ends, stalled = offsets_at(admin, ends, now - _GRACE_MS), set()
        # The long window finds a stage that was down before the map opened, and the short one finds it soon.
        for window_ms in (_RECENT_MS, to_ms(max(settings.driver_ttl_s, settings.search_timeout_s))):
            starts = offsets_at(admin, ends, now - window_ms)
            judged = {tp[0] for tp, end in judged_ends.items() if end > starts[tp]}
            written = {tp[0] for tp, end in ends.items() if end > starts[tp]}
            stalled |= {
                source
                for source, flow in _FLOWS.items()
                if settings.topic(source) in judged and written.isdisjoint(map(settings.topic, flow.sinks))
            }
        return stalled

"""Keeps a local view up to date with its topics, and rebuilds it when it cannot be trusted."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Protocol

from confluent_kafka import Message
from confluent_kafka.admin import AdminClient

from hexhail.api.refusals import unavailable
from hexhail.api.signals import Signals
from processors.records import InvalidRecordError
from processors.wire import Codec
from topology.clients import new_consumer, take
from topology.clock import Every, now_ms
from topology.offsets import Place, end_offsets, first_offsets, to_partitions, unfinished
from topology.positions import consumer_positions
from topology.settings import Settings
from topology.topics import broker_values, places_of, topic_ids

log = logging.getLogger("hexhail.api")

_BATCH = 500


class View(Protocol):
    def checkpoint(self) -> bytes | None: ...

    def reset(self) -> None: ...

    def apply(self, messages: list[Message], checkpoint: bytes) -> None:
        """Stores both in one step."""


@dataclass(slots=True)
class _Checkpoint:
    topic_ids: dict[str, str]
    offsets: list[tuple[Place, int]]
    current_at: int


_CHECKPOINT = Codec[_Checkpoint](_Checkpoint)


def skip(message: Message, error: Exception) -> None:
    place = message.offset(), message.topic(), message.partition()
    log.warning("ignoring offset %s of %s partition %s: %.200r", *place, error)


class Follower:
    def __init__(
        self, settings: Settings, admin: AdminClient, names: Sequence[str], view: View, deletes: bool = False
    ) -> None:
        """With `deletes`, the topics have tombstones, which a view that was away for long may have missed."""
        self._admin = admin
        self._view = view
        topics = [settings.topic(name) for name in names]
        places = places_of(admin, topics)
        firsts, ends = first_offsets(admin, places), end_offsets(admin, places, committed=True)
        self.topic_ids = topic_ids(admin, topics)
        kept_ms = map(int, broker_values(admin, topics, "delete.retention.ms").values()) if deletes else ()
        oldest_at = now_ms() - min(kept_ms, default=inf) / 2
        try:
            stored = _CHECKPOINT.decode(view.checkpoint())
        except InvalidRecordError:
            stored = _Checkpoint({}, [], 0)
        offsets, self._current_at = firsts | dict(stored.offsets), stored.current_at
        within = all(firsts[place] <= offsets[place] <= ends[place] for place in places)
        if not (within and stored.topic_ids == self.topic_ids and stored.current_at > oldest_at):
            view.reset()
            offsets, self._current_at = firsts, now_ms()
        self._offsets = offsets
        self._behind = unfinished(offsets, ends)
        self._moved = Signals()
        self._consumer = new_consumer(settings, "api")
        self._consumer.assign(to_partitions(offsets))

    @property
    def records_behind(self) -> int:
        """Of those that were there at the start, or at the last `fall_behind`."""
        return sum(end - self._offsets[place] for place, end in self._behind.items())

    async def fall_behind(self) -> None:
        """After an outage: others may have written meanwhile."""
        ends = await asyncio.to_thread(end_offsets, self._admin, [*self._offsets], committed=True)
        self._behind = unfinished(self._offsets, ends)

    async def run(self) -> None:
        checkpoint_due = Every(60)
        while True:
            messages = await asyncio.to_thread(take, self._consumer, _BATCH, 0.25)
            if not (messages or self._behind or checkpoint_due()):
                continue
            self._offsets |= {p: at for p, at in consumer_positions(self._consumer).items() if at >= 0}
            self._behind = unfinished(self._offsets, self._behind)
            if messages and not self._behind:
                self._current_at = max(self._current_at, min(each.timestamp()[1] for each in messages))
            elif not self._behind:
                self._current_at = now_ms()
            checkpoint = _Checkpoint(self.topic_ids, [*self._offsets.items()], self._current_at)
            self._view.apply(messages, _CHECKPOINT.encode(checkpoint))
            self._moved.send(None)

    async def reach(self, report: Message, timeout_s: float) -> None:
        """Waits until the view has the record that was just stored."""
        place, offset = (report.topic() or "", report.partition() or 0), report.offset() or 0
        if not await self._moved.until(None, lambda: self._offsets.get(place, 0) > offset, timeout_s):
            raise unavailable("the write is stored, but this replica is behind: repeat it")

    def close(self) -> None:
        self._consumer.close()

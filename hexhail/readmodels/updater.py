"""Keeps a local view up to date with its topics, and rebuilds it when it cannot be trusted."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from confluent_kafka import KafkaException, Message

from hexhail.readmodels.signals import Signals
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.wire import Codec
from topology.clock import Every, now_ms
from topology.graph import INPUTS
from topology.kafka.admin import Admin
from topology.kafka.identities import filled_in, identities, made_anew
from topology.kafka.landmarks import landmarks_of, rewound
from topology.kafka.messages import incoming, tp_of
from topology.kafka.offsets import (
    Span,
    TopicAndPartition,
    end_offsets,
    unfinished,
    whole_span,
)
from topology.kafka.reading import Follower
from topology.kafka.topics import partitions_of, tombstones_kept_ms
from topology.settings import Settings

log = logging.getLogger("hexhail.api")


class Store(Protocol):
    def checkpoint(self) -> bytes | None: ...

    def reset(self) -> None: ...


class View(Store, Protocol):
    def apply(self, messages: list[Message], checkpoint: bytes) -> None:
        """Stores both in one step."""


@dataclass(slots=True)
class _Checkpoint:
    topic_ids: dict[str, str]
    offsets: list[tuple[TopicAndPartition, int]]
    current_at: int
    landmarks: list[tuple[TopicAndPartition, str]] = field(default_factory=list)


_CHECKPOINT = Codec[_Checkpoint](_Checkpoint)


def skip(message: Message, error: Exception) -> None:
    skip_record(incoming(message), error)


def skip_record(record: Incoming, error: Exception) -> None:
    where = record.offset, record.topic, record.partition
    log.warning("ignoring offset %s of %s partition %s: %.200r", *where, error)


class Updater(ABC):
    _batch = 500

    def __init__(
        self, settings: Settings, admin: Admin, names: Sequence[str], store: Store, deletes: bool = False
    ) -> None:
        """With `deletes`, the topics have tombstones, which a view that was away for long may have missed."""
        self._admin = admin
        topics = [settings.topic(name) for name in names]
        self._inputs = [settings.topic(name) for name in names if name in INPUTS]
        tps = partitions_of(admin, topics)
        firsts, ends = present = whole_span(admin, tps, committed=True)
        self._identities = identities(admin, topics)
        oldest_at = now_ms() - (tombstones_kept_ms(admin, topics) if deletes else inf) / 2
        try:
            stored = _CHECKPOINT.decode(store.checkpoint())
        except InvalidRecordError:
            stored = _Checkpoint({}, [], 0)
        offsets, self._current_at = {**firsts, **dict(stored.offsets)}, stored.current_at
        within = all(firsts[tp] <= offsets[tp] <= ends[tp] for tp in tps)
        is_same = stored.topic_ids.keys() == {*topics} and not made_anew(admin, stored.topic_ids)
        self._landmarks = dict(stored.landmarks)
        is_usable = within and is_same and stored.current_at > oldest_at
        # A view whose landmark was compacted away is rebuilt too. That is rare, and such a topic is short.
        self._is_being_built = not is_usable or bool(
            rewound(settings, "api", offsets, self._landmarks, present)
        )
        if self._is_being_built:
            store.reset()
            offsets, self._current_at, self._landmarks = dict(firsts), now_ms(), {}
        self._offsets = offsets
        self._behind = unfinished(offsets, ends)
        """Unlike the follower's own, this moves only when the view has the records."""
        self._moved = Signals()
        self._follower = Follower(settings, "api")
        self._follower.follow(Span(offsets, offsets))

    @property
    def records_to_catch_up(self) -> int:
        """What is left of the backlog at the start, or at the last `fall_behind`. It ignores later lag."""
        return sum(end - self._offsets[tp] for tp, end in self._behind.items())

    async def fall_behind(self) -> None:
        """After an outage: others may have written meanwhile."""
        ends = await asyncio.to_thread(end_offsets, self._admin, [*self._offsets], committed=True)
        self._behind = unfinished(self._offsets, ends)

    async def run(self) -> None:
        checkpoint_due, look_due, identity_due = Every(60), Every(1), Every(1)
        looking: asyncio.Future[Span] | None = None
        while True:
            if looking and looking.done():
                with suppress(KafkaException):
                    self._follower.follow(added := looking.result())
                    self._offsets |= added.starts
                looking = None
            elif self._inputs and not looking and look_due():
                looking = asyncio.get_running_loop().run_in_executor(None, self._added_partitions)
            messages = await asyncio.to_thread(self._follower.take, self._batch, 0.25)
            # A transaction's marker moves the offsets, though it is no message.
            offsets = self._follower.offsets()
            if not (messages or self._behind or offsets != self._offsets or checkpoint_due()):
                continue
            if "" in self._identities.values() and identity_due():
                # Where Kafka gives no ids, a topic has an identity only once it has a record.
                with suppress(KafkaException):
                    self._identities = await asyncio.to_thread(filled_in, self._admin, self._identities)
            self._landmarks |= landmarks_of(messages)
            is_current = not unfinished(offsets, self._behind)
            if messages and is_current:
                self._current_at = max(self._current_at, min(each.timestamp()[1] for each in messages))
            elif is_current:
                self._current_at = now_ms()
            checkpoint = _Checkpoint(
                self._identities, [*offsets.items()], self._current_at, [*self._landmarks.items()]
            )
            await self._apply(messages, _CHECKPOINT.encode(checkpoint))
            if is_current and (self._is_being_built or not (messages or self._behind)):
                self._is_being_built = False
                await self._tidy()
            self._offsets, self._behind = offsets, unfinished(offsets, self._behind)
            self._moved.send(None)

    @abstractmethod
    async def _apply(self, messages: list[Message], checkpoint: bytes) -> None:
        """Stores both in one step."""

    async def _tidy(self) -> None:
        """Called once a new view is built, and about once a minute if the topics are quiet."""
        return

    def _added_partitions(self) -> Span:
        return whole_span(self._admin, set(partitions_of(self._admin, self._inputs)) - self._offsets.keys())

    async def reaches(self, report: Message, timeout_s: float) -> bool:
        """Whether the view gets the record that was just stored, within that time."""
        tp, offset = tp_of(report), report.offset() or 0
        return await self._moved.until(None, lambda: self._offsets.get(tp, 0) > offset, timeout_s)

    async def reaches_end(self, topic: str, timeout_s: float) -> bool:
        """Whether the view gets all that the topic has now, within that time."""
        tps = [tp for tp in self._offsets if tp[0] == topic]
        with suppress(KafkaException, TimeoutError):
            async with asyncio.timeout(timeout_s):
                ends = await asyncio.to_thread(end_offsets, self._admin, tps, committed=True)
                return await self._moved.until(None, lambda: not unfinished(self._offsets, ends), timeout_s)
        return False

    def close(self) -> None:
        self._follower.close()


class ViewUpdater(Updater):
    """For a view that is quick enough to be written on the loop."""

    def __init__(
        self, settings: Settings, admin: Admin, names: Sequence[str], view: View, deletes: bool = False
    ) -> None:
        super().__init__(settings, admin, names, view, deletes)
        self._view = view

    async def _apply(self, messages: list[Message], checkpoint: bytes) -> None:
        self._view.apply(messages, checkpoint)

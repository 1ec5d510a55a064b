"""Runs a city against the stages' own logic, with no Kafka and on a clock of its own."""

import heapq
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson

from hexhail.simulator.car import PRODUCT
from hexhail.simulator.city import City
from hexhail.simulator.scenarios import Scenario
from partitioners.murmur2 import key_to_partition
from processors.dispatcher.batch import Batch, timeout_record
from processors.gate.stage import Gate
from processors.matcher.routing import Answer, Question
from processors.matcher.stage import MatcherStage
from processors.matcher.store import CellStore, RocksCellStore
from processors.records import (
    BY_KEY,
    DISPATCH_COMMANDS,
    DRIVER_EVENTS,
    DRIVER_HOLDS,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    RIDE_EVENTS,
    RIDE_SEARCHES,
    RIDER_REQUESTS,
    Incoming,
    Outgoing,
)
from processors.rules import Rules
from processors.shards import Shards
from processors.stage import Outputs, RecordList, one_by_one
from topology.roads.engines import Engine
from topology.roads.eta import answer

_START_MS = 1_800_000_000_000
_TICK_MS = 250


class AtOnce:
    """Routing that takes no time."""

    capacity = 1

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def ask(self, question: Question) -> Future[Answer]:
        future = Future[Answer]()
        future.set_result(answer(self._engine, question))
        return future


class _Stages:
    """One process of each. Pings carry the trips."""

    def __init__(self, rules: Rules, store: CellStore, ranks_by: Engine | None) -> None:
        self._rules, self._shards = rules, Shards(rules)
        self._gate = Gate(rules, self._shards, Counter())
        self._matcher = MatcherStage(
            rules, self._shards, store, AtOnce(ranks_by) if ranks_by else None, Counter()
        )
        self._matcher.assign(set(range(rules.partitions)))
        self._matcher.caught_up(DRIVER_HOLDS)
        self._matcher.caught_up(DRIVER_LOCATIONS)
        self._state: dict[tuple[str, int, bytes], bytes | None] = {}
        self._due_at: dict[bytes, int | None] = {}
        self._timers: list[tuple[int, int, bytes]] = []

    def tick(self, inputs: list[Outgoing], now_ms: int) -> Iterator[Outgoing]:
        """Gives the dispatcher's public outputs."""
        sent: Outputs = [*inputs, *self._gate.tick(now_ms), *self._due_timeouts(now_ms)]
        while records := one_by_one(sent + self._matcher.tick(now_ms)):
            topics, sent = self._by_topic(records, now_ms), []
            for topic in (DRIVER_EVENTS, RIDER_REQUESTS):
                sent += self._gate.take(RecordList(topic, topics[topic]), now_ms)
            for topic in (DRIVER_HOLDS, DRIVER_LOCATIONS, ENRICHED_REQUESTS, RIDE_SEARCHES):
                sent += self._matcher.take(RecordList(topic, topics[topic]), now_ms)
            every = range(self._rules.partitions)
            batch = Batch(self._rules, self._shards.router(now_ms), lambda *at: self._state.get(at), every)
            for record in topics[DISPATCH_COMMANDS]:
                batch.handle(record, now_ms)
            sent += self._store(batch) + batch.effects.searches
            yield from batch.effects.records

    def _by_topic(self, records: list[Outgoing], now_ms: int) -> dict[str, list[Incoming]]:
        topics = defaultdict(list)
        for topic, key, value, partition, headers in records:
            if partition == BY_KEY:
                partition = key_to_partition(key or b"", self._rules.partitions)
            topics[topic].append(Incoming(topic, partition, 0, now_ms, key, value, headers))
        return topics

    def _due_timeouts(self, now_ms: int) -> Iterator[Outgoing]:
        while self._timers and self._timers[0][0] <= now_ms:
            due_at, partition, ride_id = heapq.heappop(self._timers)
            if self._due_at[ride_id] == due_at:
                yield timeout_record(partition, ride_id, due_at)

    def _store(self, batch: Batch) -> list[Outgoing]:
        holds = []
        for topic, partition, key, value, due_at in batch.changes():
            self._state[topic, partition, key] = value
            if topic == DRIVER_HOLDS:
                holds.append(Outgoing(topic, key, value, partition))
            elif due_at != self._due_at.get(key):
                self._due_at[key] = due_at
                if due_at is not None:
                    heapq.heappush(self._timers, (due_at, partition, key))
        return holds


def ride_events(rules: Rules, scenario: Scenario, ranks_by: Engine | None) -> Iterator[dict[str, Any]]:
    """Until every ride has ended. The scenario's drivers must be reliable."""
    rules = rules.model_copy(
        update={"mode": "assign", "trips_follow_pings": True, "test_products": (PRODUCT,)}
    )
    with (
        tempfile.TemporaryDirectory(prefix="hexhail-") as scratch,
        closing(RocksCellStore(Path(scratch))) as store,
    ):
        stages, city, now_ms = _Stages(rules, store, ranks_by), City("", scenario, _START_MS), _START_MS
        while not city.finished:
            for record in stages.tick(city.tick(now_ms), now_ms):
                value = orjson.loads(record.value or b"")
                city.hear(record.topic, value, now_ms)
                if record.topic == RIDE_EVENTS:
                    yield value
            now_ms += _TICK_MS

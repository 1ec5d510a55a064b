"""Runs a city against the stages' own logic, with no Kafka and on a clock of its own."""

import heapq
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from hexhail.simulator.car import PRODUCT
from hexhail.simulator.city import City
from hexhail.simulator.scenarios import Scenario
from partitioners.murmur2 import key_to_partition
from processors.dispatcher.batch import Batch, timeout_record
from processors.gate.pings import PingGate
from processors.gate.requests import route_request
from processors.matcher.desk import Desk
from processors.matcher.routing import Answer, Question
from processors.matcher.store import CellStore, RocksCellStore
from processors.matcher.worker import Matcher
from processors.messages import HOLD, REQUEST, SEARCH, Search
from processors.records import DISPATCH_COMMANDS, DRIVER_EVENTS, DRIVER_HOLDS, RIDE_EVENTS, Incoming, Outgoing
from processors.rules import Rules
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


class _Ping(NamedTuple):
    payload: bytes

    def value(self) -> bytes:
        return self.payload

    def headers(self) -> None:
        return None


def _refuse(_: _Ping, reason: str) -> None:
    raise ValueError(reason)


class _Stages:
    """One process of each. Pings carry the trips."""

    def __init__(self, rules: Rules, store: CellStore, ranks_by: Engine | None) -> None:
        self._rules, self._router = rules, rules.router()
        self._gate = PingGate(rules, self._router, Counter())
        self._matcher = Matcher(rules, store, Counter())
        self._desk = Desk(rules, self._matcher, AtOnce(ranks_by) if ranks_by else None, Counter())
        self._state: dict[tuple[str, int, bytes], bytes | None] = {}
        self._due_at: dict[bytes, int | None] = {}
        self._timers: list[tuple[int, int, bytes]] = []

    def tick(self, inputs: list[Outgoing], now_ms: int) -> Iterator[Outgoing]:
        """Gives the public outputs."""
        self._gate.forget(now_ms)
        routed = (
            self._gate.route(each.value, now_ms, now_ms) for each in inputs if each.topic == DRIVER_EVENTS
        )
        commands = self._matcher.take_pings([_Ping(each[1]) for each in routed if each], _refuse)
        self._matcher.index.sweep(now_ms)
        for request in (each for each in inputs if each.topic != DRIVER_EVENTS):
            opening, enriched = route_request(
                Incoming("", 0, 0, now_ms, None, request.value), self._router, now_ms
            )
            search = Search(REQUEST.decode(enriched.value), enriched.partition, [])
            commands += [opening, *self._desk.take(search, enriched.partition, now_ms)]
        while self._timers and self._timers[0][0] <= now_ms:
            due_at, partition, ride_id = heapq.heappop(self._timers)
            if self._due_at[ride_id] == due_at:
                commands.append(timeout_record(partition, ride_id, due_at))
        while commands := commands + self._desk.turn(now_ms):
            batch = Batch(
                self._rules,
                self._router,
                lambda *place: self._state.get(place),
                range(self._rules.partitions),
            )
            for _, key, value, *_ in commands:
                partition = key_to_partition(key or b"", self._rules.partitions)
                batch.handle(Incoming(DISPATCH_COMMANDS, partition, 0, now_ms, key, value), now_ms)
            commands = self._store(batch)
            for hint in batch.effects.searches:
                commands += self._desk.take(SEARCH.decode(hint.value), hint.partition, now_ms)
            yield from batch.effects.records

    def _store(self, batch: Batch) -> list[Outgoing]:
        reports = []
        for topic, partition, key, value, due_at in batch.changes():
            self._state[topic, partition, key] = value
            if topic == DRIVER_HOLDS:
                reports += self._matcher.take_hold(HOLD.decode(value))
            elif due_at != self._due_at.get(key):
                self._due_at[key] = due_at
                if due_at is not None:
                    heapq.heappush(self._timers, (due_at, partition, key))
        return reports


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

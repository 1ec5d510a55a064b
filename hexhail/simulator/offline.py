"""Runs a city against the in-memory cluster."""

from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import orjson

from hexhail.simulator.car import PRODUCT
from hexhail.simulator.city import FOLLOWED_TOPICS, City
from hexhail.simulator.scenarios import Scenario
from hexhail.simulator.trial import SELDOM_MS
from hexhail.trips.demand import Trip
from partitioners.cells import Point
from processors.matcher.roads import Origin, RoadQuery, RoadTimes
from processors.rules import Rules
from processors.schema.records import Incoming
from processors.schema.topics import RIDE_EVENTS
from topology.memory.agenda import Agenda
from topology.memory.cluster import Cluster
from topology.roads.engines import Engine
from topology.roads.eta import answer

_TICK_MS = 250
_MOST_PICKUPS = 5000
_RULES = {
    "mode": "assign",
    "trips_follow_pings": True,
    "driver_ttl_s": 2 * SELDOM_MS / 1000,
    "driver_silence_s": 0,
    "test_products": (PRODUCT,),
    "cities": {},
    "zones": {},
}


class AtOnce:
    """A road router that takes no time."""

    capacity = 1

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: defaultdict[Point, dict[Origin, float | None]] = defaultdict(dict)
        """Caches the times to each pickup. A waiting rider's searches mostly repeat the same places."""
        self._legs_s: dict[tuple[Point, Point], float | None] = {}

    def ask(self, query: RoadQuery) -> Future[RoadTimes]:
        if len(self._known) > _MOST_PICKUPS:
            self._known.clear()
            self._legs_s.clear()
        known = self._known[query.pickup]
        new = [origin for origin in query.origins if origin not in known]
        new_legs = [leg for leg in query.legs if leg not in self._legs_s]
        times = answer(self._engine, query._replace(origins=new, legs=new_legs))
        if times.pickup_s is not None:
            known.update(zip(new, times.pickup_s, strict=True))
            self._legs_s.update(zip(new_legs, times.legs_s, strict=True))
            legs_s = [self._legs_s[leg] for leg in query.legs]
            times = RoadTimes([known[origin] for origin in query.origins], times.trip, legs_s)
        future = Future[RoadTimes]()
        future.set_result(times)
        return future


@dataclass
class Played:
    riders: int = 0
    waits_s: list[float] = field(default_factory=list)
    """The time from the request until the car arrives, for each rider who got a car."""
    empty_m: float = 0
    ride_m: float = 0
    """All that the cars drove while the riders were asking, divided by the trips that began meanwhile."""
    detours_s: list[float] = field(default_factory=list)
    """For each shared ride, how much longer it took than the trip in the scenario."""
    overdue_s: list[float] = field(default_factory=list)
    """For each shared ride, how long after its promise it ended."""


def play(
    rules: Rules, scenario: Scenario, ranks_by: Engine | None, start_ms: int, uncounted: int = 0
) -> Played:
    """Until every rider is in a car or has given up, and those who share have arrived.

    The first `uncounted` riders only set the scene. Pings carry the trips that are not shared, so the
    scenario's drivers must be reliable.
    """
    trips = [*scenario.trips]
    agenda, city, heard = (
        Agenda(start_ms),
        City("", scenario._replace(trips=trips), start_ms),
        list[Incoming](),
    )
    roads = AtOnce(ranks_by) if ranks_by else None
    cluster = Cluster(rules.model_copy(update=_RULES), agenda, roads=roads, keeps_history=False)
    cluster.listen(FOLLOWED_TOPICS, heard.append)
    played, settled, boarded = Played(len(trips) - uncounted), set[str](), 0
    before_m: tuple[float, float] | None = None
    while not (city.finished or (city.all_asked and len(settled) == city.tally.requests)):
        was_asking = not city.all_asked
        cluster.send(city.tick(now_ms := agenda.now_ms))
        if before_m is None and city.tally.requests > uncounted:
            before_m, boarded = city.fleet.driven_m(now_ms), 0
        if before_m and was_asking and city.all_asked:
            played.ride_m = (city.fleet.driven_m(now_ms)[0] - before_m[0]) / max(boarded, 1)
        agenda.run(now_ms)
        for record in heard:
            city.hear(record.topic, value := orjson.loads(record.value or b""), now_ms)
            if record.topic == RIDE_EVENTS:
                if value["type"] in ("unmatched", "cancelled", "completed" if value["shared"] else "started"):
                    settled.add(value["rideId"])
                boarded += value["type"] == "started"
                if (number := int(value["rideId"])) > uncounted:
                    _count(played, value, trips[number - 1])
        heard.clear()
        agenda.run(now_ms + _TICK_MS - 1)
        agenda.now_ms += 1
    played.empty_m = city.fleet.driven_m(agenda.now_ms)[1] - (before_m[1] if before_m else 0)
    return played


def _count(played: Played, event: dict[str, Any], trip: Trip) -> None:
    if event["type"] == "started":
        played.waits_s.append((event["at"] - event["requestedAt"]) / 1000)
    elif event["type"] == "completed" and event["shared"]:
        played.detours_s.append((event["at"] - event["startedAt"]) / 1000 - trip.duration_s)
        played.overdue_s.append((event["at"] - event["promisedDropoffAt"]) / 1000)

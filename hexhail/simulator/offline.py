"""Runs a city against the in-memory cluster."""

from collections import defaultdict
from concurrent.futures import Future
from typing import NamedTuple

import orjson

from hexhail.simulator.car import PRODUCT
from hexhail.simulator.city import FOLLOWED_TOPICS, City
from hexhail.simulator.scenarios import Scenario
from hexhail.simulator.trial import SELDOM_MS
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

    def ask(self, query: RoadQuery) -> Future[RoadTimes]:
        if len(self._known) > _MOST_PICKUPS:
            self._known.clear()
        known = self._known[query.pickup]
        new = [origin for origin in query.origins if origin not in known]
        times = answer(self._engine, query._replace(origins=new))
        if times.pickup_s is not None:
            known.update(zip(new, times.pickup_s, strict=True))
            times = times._replace(pickup_s=[known[origin] for origin in query.origins])
        future = Future[RoadTimes]()
        future.set_result(times)
        return future


class Played(NamedTuple):
    riders: int
    waits_s: list[float]
    """The time from the request until the car arrives, for each rider who got a car."""
    empty_m: float


def play(
    rules: Rules, scenario: Scenario, ranks_by: Engine | None, start_ms: int, uncounted: int = 0
) -> Played:
    """Until every rider is in a car or has given up. The first `uncounted` riders only set the scene.

    Pings carry the trips, so the scenario's drivers must be reliable.
    """
    agenda, city, heard = Agenda(start_ms), City("", scenario, start_ms), list[Incoming]()
    roads = AtOnce(ranks_by) if ranks_by else None
    cluster = Cluster(rules.model_copy(update=_RULES), agenda, roads=roads, keeps_history=False)
    cluster.listen(FOLLOWED_TOPICS, heard.append)
    waits_s, empty_before_m = [], None
    settled = set[str]()
    while not (city.finished or (city.all_asked and len(settled) == city.tally.requests)):
        cluster.send(city.tick(now_ms := agenda.now_ms))
        if empty_before_m is None and city.tally.requests > uncounted:
            empty_before_m = city.fleet.empty_m(now_ms)
        agenda.run(now_ms)
        for record in heard:
            city.hear(record.topic, value := orjson.loads(record.value or b""), now_ms)
            if record.topic == RIDE_EVENTS and value["type"] in ("started", "unmatched", "cancelled"):
                settled.add(value["rideId"])
                if value["type"] == "started" and int(value["rideId"]) > uncounted:
                    waits_s.append((value["at"] - value["requestedAt"]) / 1000)
        heard.clear()
        agenda.run(now_ms + _TICK_MS - 1)
        agenda.now_ms += 1
    empty_m = city.fleet.empty_m(agenda.now_ms) - (empty_before_m or 0)
    return Played(city.tally.requests - uncounted, waits_s, empty_m)

"""Drives cars along given ways through a Hexhail in memory, and sets each bill beside the trip as driven."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import sqrt
from typing import Any, NamedTuple

import orjson

from hexhail.client import input_record
from hexhail.simulator.phones import Phones
from hexhail.simulator.streets import Way
from partitioners.cells import Point, distance_m
from processors.rules import Rules
from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import DRIVER_EVENTS, DRIVER_INBOX, RIDE_ACTIONS, RIDE_EVENTS, RIDER_REQUESTS
from topology.memory.agenda import Agenda
from topology.memory.cluster import Cluster

START_MS = 1_798_217_540_000
_CRUISING_MPS = (4, 14)
_ACCELERATION_MPS2 = 1.5
_BETWEEN_HALTS_M, _HALT_S = (80, 700), (3, 50)
_BOARDING_S, _PAYING_S = (5, 30), (2, 20)
_LONGEST_SEARCH_S = 300
_LINGERING_S = 90
"""A car goes on pinging after its trip, so that its phone uploads what it has kept."""


class Drive(NamedTuple):
    metres_by_second: list[float]
    event: dict[str, Any]
    """The ride's last."""

    @property
    def metres(self) -> float:
        return self.metres_by_second[-1]

    @property
    def seconds(self) -> int:
        return len(self.metres_by_second) - 1

    @property
    def error(self) -> float:
        """Of the billed distance, as a share of the true one."""
        return float(self.event["tripDistanceM"] or 0) / self.metres - 1


def way_through(corners: Sequence[Point]) -> Way:
    marks_m = [*accumulate((distance_m(*leg) for leg in pairwise(corners)), initial=0.0)]
    return Way([*corners], marks_m, 0)


def stop_and_go(length_m: float, chance: random.Random) -> list[float]:
    """How far a car has come at each second, from halt to halt."""
    metres = [0.0]
    while metres[-1] < length_m:
        halt_at, speed = min(length_m, metres[-1] + chance.uniform(*_BETWEEN_HALTS_M)), 0.0
        cruising = chance.uniform(*_CRUISING_MPS)
        while metres[-1] < halt_at:
            braking = sqrt(2 * _ACCELERATION_MPS2 * (halt_at - metres[-1]))
            speed = min(speed + _ACCELERATION_MPS2, cruising, braking)
            metres.append(min(halt_at, metres[-1] + speed))
        metres += [halt_at] * chance.randint(*(_HALT_S if halt_at < length_m else _PAYING_S))
    return metres


@dataclass
class _Car:
    name: str
    """Also that of its ride and its product, so that each ride gets its own car."""
    way: Way
    metres_by_second: list[float]
    ping_s: int
    phase_s: int
    starts_at_s: int | None = None
    has_lost_ride: bool = False
    """Its app restarted before the rider boarded, so there was no trip."""

    def records(self, now_s: int, by_actions: bool) -> Iterator[Outgoing]:
        ends_s = len(self.metres_by_second) - 1
        passed_s = -1 if self.starts_at_s is None else now_s - self.starts_at_s
        is_step = passed_s in (0, ends_s)
        if (is_step and not by_actions) or (now_s + self.phase_s) % self.ping_s == 0:
            metres = self.metres_by_second[min(max(passed_s, 0), ends_s)]
            (latitude, longitude), _ = self.way.at(metres / self.way.marks_m[-1])
            ping = {
                "driverId": self.name,
                "latitude": latitude,
                "longitude": longitude,
                "products": [self.name],
            }
            if not by_actions:
                ping["status"] = "ON_TRIP" if 0 <= passed_s < ends_s else "AVAILABLE"
            yield input_record(DRIVER_EVENTS, self.name, ping)
        if is_step and by_actions:
            yield self.action("complete" if passed_s else "start")

    def action(self, verb: str) -> Outgoing:
        action = {"rideId": self.name, "driverId": self.name, "action": verb, "actionId": verb}
        return input_record(RIDE_ACTIONS, self.name, action)

    def request(self) -> Outgoing:
        (latitude, longitude), (to_latitude, to_longitude) = self.way.points[0], self.way.points[-1]
        request = {"rideId": self.name, "riderId": self.name, "product": self.name}
        ends = {"lat": latitude, "lon": longitude, "dropoffLat": to_latitude, "dropoffLon": to_longitude}
        return input_record(RIDER_REQUESTS, self.name, request | ends)

    def is_done(self, now_s: int) -> bool:
        lasts_s = len(self.metres_by_second) + _LINGERING_S
        return self.has_lost_ride or now_s > (self.starts_at_s or _LONGEST_SEARCH_S) + lasts_s


def drive_all(
    ways: Sequence[Way], rules: Rules, ping_s: int, seed: int, real_phones: float = 1, crash_every_s: int = 0
) -> list[Drive]:
    """Actions carry the trips unless the rules let pings do so. The three matchers may crash at times."""
    chance, agenda, phones = random.Random(seed), Agenda(START_MS), Phones(real_phones, seed)
    # A matcher that restarts reads the drivers' plans again.
    cluster = Cluster(rules, agenda, 3, 2, keeps_history=crash_every_s > 0)
    events: dict[str, dict[str, Any]] = {}
    cars = {
        f"car{number}": _Car(f"car{number}", way, stop_and_go(way.marks_m[-1], chance), ping_s, number)
        for number, way in enumerate(ways)
    }

    def hear(record: Incoming) -> None:
        value = orjson.loads(record.value or b"")
        car = cars[value["rideId"]]
        if value["reason"] == "driver_offline":
            car.has_lost_ride = True
        elif record.topic == RIDE_EVENTS and value["type"] != "rejected":
            events[car.name] = value
        elif value["type"] == "offer":
            cluster.send([car.action("accept")])
        elif value["type"] == "assigned":
            car.starts_at_s = now_s + chance.randint(*_BOARDING_S)

    cluster.listen([RIDE_EVENTS, DRIVER_INBOX], hear)
    cluster.send(car.request() for car in cars.values())
    driving, now_s = [*cars.values()], 0
    while driving := [car for car in driving if not car.is_done(now_s)]:
        records = [each for car in driving for each in car.records(now_s, not rules.pings_carry_trips)]
        cluster.send(phones.send(records, agenda.now_ms))
        now_s += 1
        agenda.run(START_MS + 1000 * now_s)
        if crash_every_s and now_s % crash_every_s == 0:
            # If one were left, its halo copies would make up for the others.
            for matcher in cluster.matchers:
                matcher.restart()
    return [Drive(car.metres_by_second, events[name]) for name, car in cars.items() if not car.has_lost_ride]

"""Where the cars start and when riders appear: in a made-up city, or as in a taxi file."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from hexhail.simulator.customs import Customs
from hexhail.simulator.habits import RELIABLE, Habits
from hexhail.simulator.trial import Trial
from hexhail.trips.demand import Trip
from partitioners.cells import Point, distance_m, point_at
from topology.roads.engines import Engine

MIDTOWN = (40.758, -73.9855)
CITY_RADIUS_M = 3000
_TRAFFIC_M_PER_S = 7.0
LONGEST_LULL_S = 0.5
_SPARE_CARS = 1.3


class Scenario(NamedTuple):
    starts: Sequence[Point]
    trips: Iterable[Trip]
    """In order of `start_s`. Their times are simulated seconds."""
    expected_trips: int
    speed: float
    """Simulated seconds per real one."""
    seed: int
    habits: Habits = RELIABLE
    roads: Engine | None = None
    """The roads that cars drive on. Where there is no route, they drive straight."""
    trial: Trial | None = None
    customs: Customs = Customs()
    longest_booking_s: float = 10
    """How long a pre-booking may wait for its search, in real seconds."""
    other_products: tuple[str, ...] = ()
    """Further products that the cars serve. Never list a product that real riders could ask for."""
    starts_at_ranks: bool = False
    """The cars that wait in a queue are there from the start."""


def made_up_city(
    drivers: int, requests_per_s: float, seconds: float, speed: float, seed: int, centre: Point = MIDTOWN
) -> Scenario:
    """The rate and the length are in real seconds."""
    chance = random.Random(seed)

    def place() -> Point:
        return point_at(centre, chance.uniform(0, 360), CITY_RADIUS_M * chance.random() ** 0.7)

    def trips() -> Iterator[Trip]:
        at_s = chance.expovariate(requests_per_s)
        while at_s < seconds:
            pickup, dropoff = place(), place()
            yield Trip(at_s * speed, distance_m(pickup, dropoff) / _TRAFFIC_M_PER_S, *pickup, *dropoff)
            at_s += chance.expovariate(requests_per_s)

    starts = [place() for _ in range(drivers)]
    return Scenario(starts, trips(), round(requests_per_s * seconds), speed, seed)


def from_taxi_trips(
    trips: Sequence[Trip],
    drivers: int | None,
    speed: float,
    seed: int,
    longest_lull_s: float = LONGEST_LULL_S,
) -> Scenario:
    """Cuts each lull to `longest_lull_s` real seconds. Otherwise one stray old row would stall the run."""
    gaps = (min(b.start_s - a.start_s, longest_lull_s * speed) for a, b in pairwise(trips))
    shifted = [
        trip._replace(start_s=at) for trip, at in zip(trips, accumulate(gaps, initial=0.0), strict=True)
    ]
    if drivers is None:
        drivers = max(10, round(_SPARE_CARS * most_at_once(shifted)))
    starts = [(trip.latitude, trip.longitude) for trip in random.Random(seed).choices(trips, k=drivers)]
    return Scenario(starts, shifted, len(shifted), speed, seed)


def most_at_once(trips: Sequence[Trip]) -> int:
    steps = [(trip.start_s, 1) for trip in trips] + [(trip.start_s + trip.duration_s, -1) for trip in trips]
    return max(accumulate(step for _, step in sorted(steps)))

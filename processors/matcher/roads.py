"""What a matcher asks of a road router."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from partitioners.cells import Point
from processors.rules import Rules
from processors.schema.tariffs import Leg

Origin = tuple[float, float, float]
"""Latitude, longitude, and the heading or else -1."""


class RoadQuery(NamedTuple):
    pickup: Point
    origins: list[Origin]
    dropoff: Point | None = None
    at_ms: int = 0
    via: Sequence[Point] = ()
    legs: Sequence[tuple[Point, Point]] = ()
    """Further drives, each with its start and its end."""


class RoadTimes(NamedTuple):
    pickup_s: list[float | None] | None
    """Each car's time, or None if it has no route. The whole list is None if the pickup is off the map."""
    trip: Leg | None = None
    legs_s: Sequence[float | None] = ()


class RoadRouter(Protocol):
    capacity: int
    """How many queries at once keep the road router busy."""

    def ask(self, query: RoadQuery) -> Future[RoadTimes]:
        """Never blocks or raises. A router known to be stuck fails the future with `TimeoutError`."""


Routers = Callable[[Rules], RoadRouter | None]
"""Gives the road router for a city's rules, without waiting for it to load."""

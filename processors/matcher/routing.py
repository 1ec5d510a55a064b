"""What a matcher asks of a road router."""

from concurrent.futures import Future
from typing import NamedTuple, Protocol

from partitioners.cells import Point
from processors.fares import Leg

Car = tuple[float, float, float]
"""Latitude, longitude, and the heading or else -1."""


class Question(NamedTuple):
    pickup: Point
    cars: list[Car]
    dropoff: Point | None = None


class Answer(NamedTuple):
    pickup_s: list[float | None] | None
    """For each car, or None if it has no route. None as a whole for a pickup that is off the map."""
    trip: Leg | None = None


class Routing(Protocol):
    capacity: int
    """How many questions at once keep it busy."""

    def ask(self, question: Question) -> Future[Answer]:
        """Never blocks or raises. A router known to be stuck fails the future with `TimeoutError`."""

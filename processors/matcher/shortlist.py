"""The drivers found for one search, and their order."""

from dataclasses import dataclass

from processors.fares import Leg
from processors.matcher.routing import Car, Question
from processors.matcher.search import Found
from processors.messages import CandidateRow, Proposal, Search, SearchCounts

_NO_ROUTE_S = 100_000
"""Added to the cost of a car with no route, which puts it behind all that have one."""


def to_cars(found: list[Found]) -> list[Car]:
    return [(position[1], position[2], position[4]) for _, _, position in found]


def road_seconds(found: list[Found], pickup_s: list[float | None]) -> dict[bytes, float]:
    return {each[1]: seconds for each, seconds in zip(found, pickup_s, strict=True) if seconds is not None}


def pickup_cost_s(found: Found, road_s: dict[bytes, float] | None, seconds_per_m: float) -> float:
    straight_s = found[0] * seconds_per_m
    return road_s.get(found[1], straight_s + _NO_ROUTE_S) if road_s else straight_s


@dataclass(slots=True)
class Shortlist:
    search: Search
    found: list[Found]
    counts: SearchCounts
    surge: float
    seconds_per_m: float
    road_s: dict[bytes, float] | None = None
    """Of the cars that have a route. None unless the router knew the pickup."""
    trip: Leg | None = None

    def question(self) -> Question | None:
        request = self.search.request
        cars = to_cars(self.found)
        dropoff = None if self.search.priced else request.dropoff
        return Question((request.latitude, request.longitude), cars, dropoff) if cars or dropoff else None

    def cost_s(self, found: Found) -> float:
        return pickup_cost_s(found, self.road_s, self.seconds_per_m)

    def keep(self, found: list[Found]) -> None:
        """The others have gone to other rides."""
        self.counts.busy += len(self.found) - len(found)
        self.found, self.counts.candidates = found, len(found)

    def proposal(self) -> Proposal:
        search, road_s, seconds_per_m = self.search, self.road_s or {}, self.seconds_per_m
        rows: list[CandidateRow] = [
            (driver.decode(), latitude, longitude, round(metres * 10) / 10, round(road_s[driver]), at, "road")
            if driver in road_s
            else (
                driver.decode(),
                latitude,
                longitude,
                round(metres * 10) / 10,
                round(metres * seconds_per_m),
                at,
            )
            for metres, driver, (_, latitude, longitude, at, _) in self.found
        ]
        request = search.request
        return Proposal(request.ride_id, request, search.partition, rows, self.counts, self.surge, self.trip)

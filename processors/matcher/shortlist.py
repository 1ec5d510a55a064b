"""The drivers found for one search, and their order."""

from dataclasses import dataclass, field

from processors.kernel import Found
from processors.matcher.roads import RoadQuery, RoadTimes
from processors.schema.commands import Alternative, Candidate, Proposal, TripAhead, WideFind
from processors.schema.drivers import Driver
from processors.schema.events import SearchCounts
from processors.schema.searches import MAX_PROPOSED, Search, SoonerSearch, WideSearch
from processors.schema.tariffs import Leg

NO_ROUTE_S = 100_000
"""Added to the cost of a car with no route, which puts it behind all that have one."""


def road_seconds(found: list[Found], pickup_s: list[float | None]) -> dict[str, float]:
    return {each.driver_id: s for each, s in zip(found, pickup_s, strict=True) if s is not None}


def pickup_cost_s(found: Found, road_s: dict[str, float] | None, seconds_per_m: float) -> float:
    straight_s = found.metres * seconds_per_m
    return road_s.get(found.driver_id, straight_s + NO_ROUTE_S) if road_s else straight_s


@dataclass(slots=True)
class Shortlist:
    search: Search
    found: list[Found]
    counts: SearchCounts
    surge: float
    seconds_per_m: float
    standing: bool = False
    road_s: dict[str, float] | None = None
    """Road times of the cars that have a route. None if the road router did not know the pickup."""
    trip: Leg | None = None
    own: Found | None = None
    """The driver that the ride has already."""
    trips: dict[str, Driver] = field(default_factory=dict)
    """The records of the drivers who must first end a trip, by id."""
    is_on_trip: bool = False
    """As in `WideFind`."""

    @property
    def routed(self) -> list[Found]:
        return [*self.found, self.own] if self.own else self.found

    def query(self, now_ms: int) -> RoadQuery | None:
        request = self.search.request
        origins = [each.origin for each in self.routed]
        dropoff = None if self.search.is_priced else request.dropoff
        return (
            RoadQuery(request.pickup, origins, dropoff, now_ms, request.via) if origins or dropoff else None
        )

    def take_times(self, times: RoadTimes) -> None:
        """The answer to `query`, for a pickup that is on the map."""
        self.road_s, self.trip = road_seconds(self.routed, times.pickup_s or []), times.trip

    def settle(self) -> None:
        """Call once the road router has had its chance, and before the drivers are compared."""

    def cost_by_road_s(self, found: Found) -> float | None:
        return self.road_s.get(found.driver_id) if self.road_s else None

    def cost_s(self, found: Found) -> float:
        cost_s = pickup_cost_s(found, self.road_s, self.seconds_per_m)
        return cost_s + self._left_s(found) if self.trips and self._is_by_road(found) else cost_s

    def _is_by_road(self, found: Found) -> bool:
        return bool(self.road_s and found.driver_id in self.road_s)

    def _left_s(self, found: Found) -> float:
        """The time left of the driver's trip. The road router's time begins at that trip's drop-off."""
        end = driver.bookings[0].trip_end if (driver := self.trips.get(found.driver_id)) else None
        pace = end.seconds_per_m if end and self._is_by_road(found) else self.seconds_per_m
        return (found.left_m or 0) * pace

    def keep(self, found: list[Found]) -> None:
        """Keeps only these drivers, since the others have gone to other rides."""
        self.counts.busy += len(self.found) - len(found)
        self.found, self.counts.candidates = found, len(found)

    def answer(self) -> Proposal | Alternative | WideFind | None:
        search, request = self.search, self.search.request
        if alternative := self.alternative():
            return alternative
        candidates = [self.candidate(found) for found in self.found[: search.broadcast_size or MAX_PROPOSED]]
        if isinstance(search, WideSearch):
            if search.is_silent_if_empty and not candidates:
                return None
            return WideFind(request.ride_id, search.partitions, candidates, search.driver_id, self.is_on_trip)
        return Proposal(
            request.ride_id,
            request,
            search.partition,
            candidates,
            self.counts,
            self.surge,
            self.trip,
            self.standing,
            is_for_broadcast=search.broadcast_size > 0,
        )

    def alternative(self) -> Alternative | None:
        if not (isinstance(self.search, SoonerSearch) and self.found):
            return None
        eta_s = round(self.cost_s(self.own)) if self.own else None
        return Alternative(
            self.search.request.ride_id, self.search.current_driver_id, eta_s, self.candidate(self.found[0])
        )

    def candidate(self, found: Found) -> Candidate:
        driver_id, metres = found.driver_id, found.metres
        place = found.latitude, found.longitude, round(metres * 10) / 10
        candidate = Candidate(driver_id, found.ping_at, *place, round(metres * self.seconds_per_m))
        if self._is_by_road(found):
            candidate.eta_s, candidate.eta_source = round(self.cost_s(found)), "road"
        if self.trips and (driver := self.trips.get(driver_id)):
            candidate.trip_ahead = TripAhead(driver.revision, round(self._left_s(found)))
        return candidate

"""Times the new plan of each car that could take a shared ride, free or with other riders."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import NamedTuple

from partitioners.cells import Point
from processors import sharing
from processors.kernel import Found
from processors.matcher.earmarks import Earmarks
from processors.matcher.holds import Holds
from processors.matcher.roads import RoadQuery, RoadTimes
from processors.matcher.shortlist import NO_ROUTE_S, Shortlist
from processors.rules import Rules, to_ms
from processors.schema.commands import Candidate, Placement, Promise
from processors.schema.drivers import Driver, SetOut, Stop
from processors.schema.searches import Search, WideSearch

_FREE = Driver("")
_UNTIMED = Promise(0, 0, 0)


class _Option(NamedTuple):
    promise: Promise
    placement: Placement | None
    """None for a car that takes the ride alone."""
    pickup_at: int
    dropoff_at: int
    added_ms: float
    """To the cost of the car's plan, beyond the ride's own direct way."""


def within_the_wait(search: Search, rules: Rules, now_ms: int) -> Rules:
    """Narrows the search to the cars that can come in time. A shared ride follows no other trip."""
    left_ms = sharing.latest_pickup(search.request, search.searching_since, rules) - now_ms
    reach_m = max(1, left_ms / sharing.ms_per_m(rules))
    radii = {"max_pickup_m": min(rules.max_pickup_m, reach_m), "widen_to_m": min(rules.widest_m, reach_m)}
    return rules.model_copy(update={**radii, "chain_within_s": 0})


def as_shared(
    plain: Shortlist, holds: Holds, earmarks: Earmarks, rules: Rules, now_ms: int
) -> "SharedShortlist":
    plans = {
        each.driver_id: held for each in plain.found if each.insertion and (held := holds.of(each.driver_id))
    }
    fields_ = {each.name: getattr(plain, each.name) for each in fields(plain)}
    return SharedShortlist(**fields_, rules=rules, now_ms=now_ms, plans=plans, earmarks=earmarks)


@dataclass(slots=True, kw_only=True)
class SharedShortlist(Shortlist):
    """Its order is by what the ride adds to the cost of each car's plan."""

    rules: Rules
    now_ms: int
    plans: dict[str, Driver]
    """The records of the cars that have riders, by id."""
    earmarks: Earmarks
    _asked: list[tuple[Point, Point]] = field(default_factory=list)
    _legs: dict[tuple[Point, Point], int] = field(default_factory=dict)
    _unrouted: set[tuple[Point, Point]] = field(default_factory=set)
    _options: dict[str, _Option] = field(default_factory=dict)

    @property
    def routed(self) -> list[Found]:
        return [each for each in self.found if each.insertion is None]

    def query(self, now_ms: int) -> RoadQuery | None:
        request = self.search.request
        origins, self._asked = [each.origin for each in self.routed], self._new_legs()
        return RoadQuery(request.pickup, origins, request.dropoff, now_ms, (), self._asked)

    def take_times(self, times: RoadTimes) -> None:
        Shortlist.take_times(self, times)
        request = self.search.request
        by_road = [*zip(self._asked, times.legs_s, strict=False)]
        by_road += (((_place(each), request.pickup), self.cost_by_road_s(each)) for each in self.routed)
        if times.trip and request.dropoff:
            by_road.append(((request.pickup, request.dropoff), times.trip[1]))
        self._legs = {leg: to_ms(seconds) for leg, seconds in by_road if seconds is not None}
        self._unrouted = {leg for leg, seconds in by_road if seconds is None}

    def settle(self) -> None:
        options = ((each.driver_id, self._option(each)) for each in self.found)
        self._options = {driver_id: option for driver_id, option in options if option}
        self.keep([each for each in self.found if each.driver_id in self._options])
        self.found.sort(key=lambda each: (each.driver_id in self.earmarks.ride_of, self.cost_s(each)))

    def cost_s(self, found: Found) -> float:
        return self._options[found.driver_id].added_ms / 1000 + (0 if self._is_routed(found) else NO_ROUTE_S)

    def candidate(self, found: Found) -> Candidate:
        option, place = self._options[found.driver_id], (*_place(found), round(found.metres, 1))
        candidate = Candidate(
            found.driver_id, found.ping_at, *place, round((option.pickup_at - self.now_ms) / 1000)
        )
        candidate.eta_source = "road" if self._legs and self._is_routed(found) else "straight_line"
        candidate.dropoff_eta_s = round((option.dropoff_at - self.now_ms) / 1000)
        candidate.promise, candidate.placement = option.promise, option.placement
        return candidate

    def _way(self, found: Found) -> Iterator[tuple[Point, Point]]:
        return pairwise((_place(found), *(each.point for each in self._order(found))))

    def _is_routed(self, found: Found) -> bool:
        return not self._unrouted or self._unrouted.isdisjoint(self._way(found))

    def _order(self, found: Found) -> list[Stop]:
        _, *indexes = found.insertion or (0, 0, 0)
        new = sharing.promised_stops(self.search.request, _UNTIMED)
        return sharing.inserted(self.plans.get(found.driver_id, _FREE).stops, new, *indexes)

    def _new_legs(self) -> list[tuple[Point, Point]]:
        """A plan has the times between its own stops, and a free car's way is asked for with its heading."""
        request, legs = self.search.request, dict[tuple[Point, Point], None]()
        for found in (each for each in self.found if each.insertion):
            stops = self.plans[found.driver_id].stops
            known = {*sharing.legs_between(stops), (request.pickup, request.dropoff)}
            way = self._way(found)
            legs |= dict.fromkeys(leg for leg in ((_place(found), stops[0].point), *way) if leg not in known)
        return [*legs]

    def _option(self, found: Found) -> _Option | None:
        """None if the car would come too late, or could not keep a promise."""
        search, rules, now_ms, request = self.search, self.rules, self.now_ms, self.search.request
        driver, car_at = self.plans.get(found.driver_id, _FREE), _place(found)
        revision, first, last = found.insertion or (None, 0, 0)
        known, pace = sharing.legs_between(driver.stops) | self._legs, sharing.ms_per_m(rules)
        stops = sharing.with_legs(car_at, self._order(found), known, pace)
        times = sharing.arrivals(now_ms, stops)
        latest_at = sharing.latest_pickup(request, search.searching_since, rules)
        is_reserved = isinstance(search, WideSearch) and search.driver_id is not None
        if (times[first] > latest_at and not is_reserved) or (found.insertion and not self._is_routed(found)):
            return None
        direct_ms = sharing.leg_ms(request.pickup, request.dropoff or request.pickup, self._legs, pace)
        promise, placement = sharing.promise_of(latest_at, times[first], direct_ms, rules), None
        new = sharing.promised_stops(request, promise)
        if found.shared_seats is not None:
            legs_ms = [each.leg_ms for each in stops]
            placement = Placement(found.shared_seats, revision, first, last, legs_ms, SetOut(car_at, now_ms))
            if sharing.placed(driver, new, request.party, placement, now_ms) is None:
                return None
        cost_ms = sharing.cost_ms(sharing.inserted(driver.stops, new, first, last), times, now_ms, rules)
        if found.insertion:
            as_planned = sharing.arrivals(now_ms, sharing.with_legs(car_at, driver.stops, known, pace))
            cost_ms -= sharing.cost_ms(driver.stops, as_planned, now_ms, rules)
        else:
            # Without the wait for a pre-booking's time, which would make all free cars equal.
            cost_ms -= times[0] - now_ms - stops[0].leg_ms
        return _Option(promise, placement, times[first], times[last + 1], cost_ms - direct_ms)


def _place(found: Found) -> Point:
    return found.latitude, found.longitude

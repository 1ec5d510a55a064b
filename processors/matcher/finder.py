"""Finds the nearest drivers whom a ride could get: in its usual range, farther out, or by name."""

from collections.abc import Container
from typing import NamedTuple

from partitioners.cells import Point, point_to_cell
from processors import plans, sharing
from processors.kernel import DriverIndex, Found
from processors.matcher.earmarks import Earmarks
from processors.matcher.holds import Holds
from processors.published import Published
from processors.rules import Rules, to_ms
from processors.schema.drivers import Driver
from processors.schema.events import SearchCounts
from processors.schema.marks import StatusMark
from processors.schema.requests import Request
from processors.schema.searches import Search, WideSearch
from processors.sifting import Fitness, sift

_NOBODY = Driver("")
_MOST_INSERTIONS = 12
"""Of those that the straight line allows, so many are timed. By road each has up to five new legs."""


class Nearest(NamedTuple):
    found: list[Found]
    counts: SearchCounts
    unfit: list[str]


class Finder:
    def __init__(self, published: Published, index: DriverIndex, holds: Holds, earmarks: Earmarks) -> None:
        self._published, self._index, self._holds, self._earmarks = published, index, holds, earmarks

    def in_range(
        self, search: Search, rules: Rules, excluded: list[str], chains: bool, now_ms: int
    ) -> Nearest:
        request = search.request
        fits = self.fitness(request.pickup, request.product, request, now_ms)
        return self._nearest(search, rules, rules.max_pickup_m, excluded, fits, chains, now_ms)

    def with_room(self, search: Search, rules: Rules, excluded: list[str], now_ms: int) -> list[Found]:
        """The cars with other shared rides to whose plans the ride adds least."""
        request, dropoff = search.request, search.request.dropoff or search.request.pickup
        latest_at = sharing.latest_pickup(request, search.searching_since, rules)
        pickup = request.pickup, request.party, request.pickup_at or 0, latest_at
        ride = pickup, dropoff, sharing.allowed_detour(rules), to_ms(rules.share_lateness_cost_s)
        others = now_ms - to_ms(rules.driver_ttl_s), excluded or None, request.needs, now_ms
        return sift(
            lambda most: (
                self._index.insertions(ride, request.product, rules.max_pickup_m, most, *others),
                (0, 0, 0, 0),
            ),
            min(_MOST_INSERTIONS, rules.max_candidates),
            self.fitness(request.pickup, request.product, request, now_ms),
        ).found

    def widely(self, search: WideSearch, rules: Rules, excluded: list[str], now_ms: int) -> list[Found]:
        """It leaves out the drivers in a queue, and those who are earmarked for other rides."""
        request, earmarked = search.request, self._earmarks.ride_of
        may_have_ride = self.fitness(request.pickup, request.product, request, now_ms)

        def fits(found: Found) -> bool:
            is_free = found.driver_id not in earmarked and self._is_at_home(found, search, now_ms)
            return is_free and (may_have_ride is None or may_have_ride(found))

        barred = self._holds.queued.union(excluded) if excluded else self._holds.queued
        return self._nearest(search, rules, rules.widest_m, barred, fits, False, now_ms).found

    def by_name(
        self, search: WideSearch, driver_id: str, rules: Rules, now_ms: int
    ) -> tuple[Found | None, bool]:
        """The driver, if the last ping is fresh, and whether that ping says `ON_TRIP`."""
        own = self._index.way_of(driver_id, None, search.request.pickup)
        if own is None or own.ping_at < now_ms - to_ms(rules.driver_ttl_s):
            return None, False
        if not self._is_at_home(own, search, now_ms):
            return None, False
        mark = self._index.last_status(driver_id)
        return own, mark is not None and StatusMark(*mark).status == "ON_TRIP"

    def fitness(
        self, pickup: Point, product: str | None, request: Request | None, now_ms: int
    ) -> Fitness | None:
        """Tells whom a licence or a reservation does not bar. None if they bar nobody."""
        locality, holds = self._published.policy.city_at(pickup), self._holds
        rules = locality.rules
        needs_licence = plans.needs_licence(product, rules)
        if not (needs_licence or (holds.reserved and request)):
            return None

        def fits(found: Found) -> bool:
            driver = holds.particulars.get(found.driver_id, _NOBODY)
            if needs_licence and not plans.is_licensed(driver.profile, locality, now_ms):
                return False
            if not (request and driver.reservations):
                return True
            job = plans.Job(plans.stops_of(request), request.pickup_at or 0)
            return not plans.endangered_by(driver, job, found.metres * rules.seconds_per_m, rules, now_ms)

        return fits

    def _is_at_home(self, found: Found, search: WideSearch, now_ms: int) -> bool:
        """Whether the driver's cell is on a partition that was asked. A halo copy may be out of date."""
        cell = point_to_cell(found.latitude, found.longitude)
        return self._published.partitioner(now_ms).cell_to_owners(cell)[0] in search.partitions

    def _nearest(
        self,
        search: Search,
        rules: Rules,
        radius_m: float,
        excluded: Container[str],
        fits: Fitness | None,
        chains: bool,
        now_ms: int,
    ) -> Nearest:
        request, wanted = search.request, max(rules.max_candidates, search.broadcast_size)
        fresh_since_ms = now_ms - to_ms(rules.driver_ttl_s)
        others = fresh_since_ms, excluded or None, self._earmarks.ride_of, request.needs, chains
        found, passed_over, unfit = sift(
            lambda most: self._index.nearest(request.pickup, request.product, radius_m, most, *others),
            wanted,
            fits,
        )
        counts = SearchCounts(len(found), *passed_over)
        counts.excluded += len(unfit)
        return Nearest(found, counts, unfit)

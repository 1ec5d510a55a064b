"""A pickup's multiplier, from the demand in its area and the free drivers who could serve it.

Every matcher hears all requests and cancellations, and the halo brings it the drivers that its pickups can
reach. So a price is the same wherever regions and shards divide the map.
"""

from collections.abc import Callable
from math import ceil

from partitioners.cells import (
    AREA_RESOLUTION,
    Point,
    cell_to_ancestor,
    cell_to_children,
    cell_to_point,
    cell_to_resolution,
    is_cell,
    point_to_cell,
)
from processors.kernel import DriverIndex
from processors.matcher.demand import Asked, Demand, Searched
from processors.matcher.supply import Supply
from processors.published import Published
from processors.rules import to_ms
from processors.schema.events import SURGE_PRICE, SurgePrice
from processors.schema.records import Outgoing
from processors.schema.requests import Request
from processors.schema.topics import SURGE_PRICES

REVIEW_MS = 2000
"""Each area's price is reviewed once in this time."""


class Surge:
    def __init__(self, published: Published, index: DriverIndex) -> None:
        self._published = published
        self._ignored = frozenset(published.policy.rules.test_products)
        self.demand = Demand()
        self.supply = Supply(published, index)
        # These come from the topic, so a review corrects a lost record, or a late one from a former owner.
        self._raised: dict[int, float] = {}
        self._to_review: list[int] = []
        self._review_size = self._review_ends_at = 0

    @property
    def longest_window_ms(self) -> int:
        return to_ms(max(self._published.policy.every("surge_window_s")))

    def take_request(self, request: Asked | Request) -> None:
        self._count(request, request.received_at)

    def take_search(self, search: Searched, sent_at: int) -> None:
        """A pre-booking counts as demand from the time at which it searches."""
        if search.is_no_demand:
            self.demand.strike_out(search.request, sent_at)
        elif search.request.pickup_at is not None and search.type == "search":
            self._count(search.request, sent_at)

    def take_price(self, value: bytes | None) -> None:
        try:
            price = SURGE_PRICE.decode(value)
            area = int(price.h3_key)
        except ValueError:
            return
        if price.multiplier == 1:
            self._raised.pop(area, None)
        elif is_cell(area) and cell_to_resolution(area) == AREA_RESOLUTION:
            self._raised[area] = price.multiplier

    def of_ride(self, request: Request, now_ms: int) -> float:
        if request.product in self._ignored:
            return 1.0
        if request.pickup_at is None:
            self.take_request(request)
        area = cell_to_ancestor(request.h3_cell, AREA_RESOLUTION)
        demand = self._demand_in(area, now_ms, request.rider_id, request.ride_id)
        return self._multiplier(area, request.pickup, demand, now_ms)

    def of_quote(self, pickup: Point, product: str, rider_id: str | None, now_ms: int) -> float:
        if product in self._ignored:
            return 1.0
        area = cell_to_ancestor(point_to_cell(*pickup), AREA_RESOLUTION)
        return self._multiplier(area, pickup, self._demand_in(area, now_ms, rider_id), now_ms)

    def review(self, now_ms: int, answers_for: Callable[[int], bool]) -> list[Outgoing]:
        """Prices each area that is due at its last rider's pickup, and returns the prices that changed."""
        self.supply.watch_pings(now_ms)
        changes = []
        for area in self._due_areas(now_ms):
            demand, last = self._demand_in(area, now_ms), self.demand.last_in(area)
            if not answers_for(last.cell if last else cell_to_children(area)[0]):
                continue
            pickup = last.pickup if last else cell_to_point(area)
            if (multiplier := self._multiplier(area, pickup, demand, now_ms)) != self._raised.get(area, 1):
                supply = self.supply.at(pickup, self._published.policy.at(pickup), now_ms)
                price = SurgePrice(str(area), multiplier, demand, supply, now_ms)
                changes.append(Outgoing(SURGE_PRICES, b"%d" % area, SURGE_PRICE.encode(price)))
        return changes

    def _due_areas(self, now_ms: int) -> list[int]:
        """Spreads the areas over the time of a review."""
        if not self._to_review and not 0 < self._review_ends_at - now_ms <= REVIEW_MS:
            self._to_review = sorted(self.demand.areas.keys() | self._raised.keys())
            self._review_size, self._review_ends_at = len(self._to_review), now_ms + REVIEW_MS
            self.demand.forget_struck_out(now_ms, self.longest_window_ms)
        left_ms = self._review_ends_at - now_ms
        keep = int(self._review_size * left_ms / REVIEW_MS) if 0 < left_ms <= REVIEW_MS else 0
        return [self._to_review.pop() for _ in range(len(self._to_review) - keep)]

    def _count(self, request: Asked | Request, at: int) -> None:
        zone = self._published.policy.plan.zones.get(request.zone or "")
        # A refused pickup is struck out soon, but a ride that came just after it would pay for it meanwhile.
        if request.product not in self._ignored and not (zone and zone.policy == "no_pickup"):
            self.demand.add(request, at)

    def _demand_in(
        self, area: int, now_ms: int, rider_id: str | None = None, ride_id: str | None = None
    ) -> int:
        """An area on a border has one window: that of the city at its middle."""
        policy = self._published.policy
        rules = policy.city_at(cell_to_point(area)).rules if policy.plan.cities else policy.rules
        self.demand.forget(area, now_ms, to_ms(rules.surge_window_s))
        return self.demand.riders_in(area, rider_id, ride_id)

    def _multiplier(self, area: int, pickup: Point, demand: int, now_ms: int) -> float:
        locality = self._published.policy.at(pickup)
        steps, cap = locality.rules.surge_steps, locality.rules.surge_cap
        if demand < max(steps[0][0], locality.rules.surge_min_demand):
            return 1.0
        ratio = demand / self.supply.at(pickup, locality, now_ms, enough=ceil(demand / steps[0][0]) + 1)
        if self.supply.is_in_doubt(now_ms):
            cap = min(cap, self._raised.get(area, 1.0))
        return min(cap, next((multiplier for under, multiplier in steps if ratio < under), cap))

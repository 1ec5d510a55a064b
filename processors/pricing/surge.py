"""Each area's multiplier, from its demand and the free drivers around it.

Every matcher hears all requests, and the halo brings it the drivers around each area that it has a part of.
So all that price an area agree, wherever regions and shards divide it.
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
)
from processors.kernel import DriverIndex
from processors.pricing.demand import Asked, Demand
from processors.published import Published
from processors.rules import Rules, to_ms
from processors.schema.commands import Request
from processors.schema.events import SURGE_PRICE, SurgePrice
from processors.schema.records import Outgoing
from processors.schema.topics import SURGE_PRICES

REVIEW_MS = 2000
"""Each area is looked at once in this time."""


class Surge:
    def __init__(self, published: Published, index: DriverIndex) -> None:
        self._published, rules = published, published.policy.rules
        self._index = index
        self._ttl_ms = to_ms(rules.driver_ttl_s)
        self._ignored = frozenset(rules.test_products)
        self._demand = Demand()
        # As heard on the topic, so a lost record or a former owner's late one is soon put right.
        self._raised: dict[int, float] = {}
        self._to_review: list[int] = []
        self._review_size = self._review_ends_at = self._in_doubt_until = 0

    def take_request(self, asked: Asked) -> None:
        if asked.product not in self._ignored:
            self._demand.add(asked.rider_id, asked.ride_id, asked.h3_cell, asked.received_at)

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

    def count(self, request: Request, now_ms: int) -> None:
        """A pre-booking is demand from its first search, which only its own matcher hears."""
        if request.product not in self._ignored:
            at = request.received_at if request.pickup_at is None else now_ms
            self._demand.add(request.rider_id, request.ride_id, request.h3_cell, at)

    def of_ride(self, request: Request, now_ms: int) -> float:
        self.count(request, now_ms)
        return self.of_cell(request.h3_cell, request.pickup, request.product, now_ms, request.rider_id)

    def of_cell(self, cell: int, point: Point, product: str, now_ms: int, before_rider: str = "") -> float:
        """By the steps and the cap of the point's city."""
        if product in self._ignored:
            return 1.0
        area = cell_to_ancestor(cell, AREA_RESOLUTION)
        demand = self._demand.since(area, now_ms - to_ms(self._rules_of(area).surge_window_s), before_rider)
        return self._multiplier(area, self._published.policy.city_at(point).rules, demand, now_ms)

    def review(self, now_ms: int, answers_for: Callable[[int], bool]) -> list[Outgoing]:
        """The changes among the areas whose turn has come. An area belongs with its first cell."""
        self._doubts_supply(now_ms)
        if not self._to_review and not 0 < self._review_ends_at - now_ms <= REVIEW_MS:
            self._to_review = sorted(self._demand.areas.keys() | self._raised.keys())
            self._review_size, self._review_ends_at = len(self._to_review), now_ms + REVIEW_MS
        left_ms = self._review_ends_at - now_ms
        keep = int(self._review_size * left_ms / REVIEW_MS) if 0 < left_ms <= REVIEW_MS else 0
        changes = []
        while len(self._to_review) > keep:
            area = self._to_review.pop()
            rules = self._rules_of(area)
            demand = self._demand.since(area, now_ms - to_ms(rules.surge_window_s))
            if not answers_for(cell_to_children(area)[0]):
                continue
            if (multiplier := self._multiplier(area, rules, demand, now_ms)) != self._raised.get(area, 1):
                price = SurgePrice(str(area), multiplier, demand, self._supply(area, now_ms), now_ms)
                changes.append(Outgoing(SURGE_PRICES, b"%d" % area, SURGE_PRICE.encode(price)))
        return changes

    def _rules_of(self, area: int) -> Rules:
        policy = self._published.policy
        return policy.city_at(cell_to_point(area)).rules if policy.plan.cities else policy.rules

    def _multiplier(self, area: int, rules: Rules, demand: int, now_ms: int) -> float:
        steps, cap = rules.surge_steps, rules.surge_cap
        if demand < steps[0][0]:
            return 1.0
        ratio = demand / self._supply(area, now_ms, enough=ceil(demand / steps[0][0]) + 1)
        if self._doubts_supply(now_ms):
            cap = min(cap, self._raised.get(area, 1.0))
        return min(cap, next((multiplier for under, multiplier in steps if ratio < under), cap))

    def _doubts_supply(self, now_ms: int) -> bool:
        """While pings are held up, and until each driver has had time to ping again."""
        if 0 < self._index.newest_ping_at < now_ms - self._ttl_ms // 2:
            self._in_doubt_until = now_ms + self._ttl_ms // 2
        return now_ms < self._in_doubt_until

    def _supply(self, area: int, now_ms: int, enough: int | None = None) -> int:
        return max(1, self._index.supply(area, now_ms - self._ttl_ms, enough))

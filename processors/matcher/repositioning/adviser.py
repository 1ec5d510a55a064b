"""Picks the drivers for each planned move, and tells them."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from heapq import nlargest
from itertools import cycle
from typing import NamedTuple

from partitioners.cells import (
    AREA_RESOLUTION,
    cell_to_ancestor,
    cell_to_children,
    cell_to_point,
    distance_m,
    point_to_cell,
)
from processors.kernel import Found
from processors.matcher.demand import Asked
from processors.matcher.repositioning.needs import RecentRiders, spare_and_short
from processors.matcher.searcher import Searcher
from processors.published import Published
from processors.rules import is_ahead, to_ms
from processors.schema.events import INBOX_MESSAGE, Reposition
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_INBOX

ROUND_MS = 15_000
ADVICE_MS = 300_000
"""Advice holds for this long, and its driver gets no other meanwhile."""
REACH_M = 5000
MAX_AREAS = 200
MAX_ADVISED = 500
"""This limit and `MAX_AREAS` apply to each product in each round."""
_AREA_RADIUS_M = 800
_MOST_LOOKED_AT = 200
_NO_AREA = 0


class _Advice(NamedTuple):
    area: int
    expires_at: int

    def holds(self, now_ms: int) -> bool:
        return now_ms < self.expires_at and not is_ahead(self.expires_at - ADVICE_MS, now_ms)


class Adviser:
    """Advises only this matcher's own drivers, toward its own areas, so no two matchers add up to a crowd."""

    def __init__(self, published: Published, searcher: Searcher, counts: Counter[str]) -> None:
        self._published, self._searcher, self._counts = published, searcher, counts
        self._riders = RecentRiders()
        self._advised: OrderedDict[str, _Advice] = OrderedDict()
        self._round_at = 0

    def take_request(self, asked: Asked) -> None:
        """A zone with a queue has its drivers wait elsewhere, and one with no pickups needs none."""
        policy = self._published.policy
        zone = policy.plan.zones.get(asked.zone or "")
        locality = policy.localities.get(asked.city) or policy.localities[None]
        advises = locality.rules.reposition and locality.rules.mode != "shadow"
        if advises and asked.rider_id and (zone is None or zone.policy == "nearest"):
            self._riders.add(asked.rider_id, asked.product, asked.h3_cell, asked.received_at)

    def advise(self, now_ms: int, owns: Callable[[int], bool]) -> list[Outgoing]:
        """Call it often. `owns` says whether a cell belongs to this matcher."""
        if not self._riders or 0 < self._round_at - now_ms <= ROUND_MS:
            return []
        self._round_at = now_ms + ROUND_MS
        while self._advised and not next(iter(self._advised.values())).holds(now_ms):
            self._advised.popitem(last=False)
        records = [
            record
            for product, pickups in self._riders.pickups(now_ms).items()
            for record in self._advise_for(product, pickups, now_ms, owns)
        ]
        self._counts["repositions"] += len(records)
        return records

    def _advise_for(
        self, product: str, pickups: dict[int, list[int]], now_ms: int, owns: Callable[[int], bool]
    ) -> Iterator[Outgoing]:
        # SciPy takes time and memory that a matcher without repositioning need not spend.
        from processors.matcher.repositioning.transport import plan_moves

        fresh_since_ms = now_ms - to_ms(self._published.policy.rules.driver_ttl_s)
        bound_for = {driver_id: advice.area for driver_id, advice in self._advised.items()}
        bound_for |= dict.fromkeys(self._searcher.holds.queued, _NO_AREA)
        free = self._searcher.index.free_by_area(product, fresh_since_ms, bound_for)
        free.pop(_NO_AREA, None)
        spare, short = spare_and_short(
            {area: len(cells) for area, cells in pickups.items() if owns(cell_to_children(area)[0])},
            {area: cars for area, cars in free.items() if owns(cell_to_children(area)[0])},
        )
        short = dict(nlargest(MAX_AREAS, short.items(), key=lambda each: each[1]))
        # Drivers spread over an area's cells as its riders did.
        cells = {area: cycle(reversed(pickups[area])) for area in short}
        room = MAX_ADVISED
        for source, target, cars in plan_moves(spare, short, REACH_M):
            for found in self._drivers(product, source, target, now_ms, owns)[: min(cars, room)]:
                room -= 1
                self._advised[found.driver_id] = advice = _Advice(target, now_ms + ADVICE_MS)
                point = cell_to_point(next(cells[target]))
                city = self._published.policy.city_at(point).city
                place = round(point[0], 6), round(point[1], 6)
                value = Reposition(
                    "reposition", found.driver_id, now_ms, *place, advice.expires_at, product, city
                )
                yield Outgoing(DRIVER_INBOX, found.driver_id.encode(), INBOX_MESSAGE.encode(value))

    def _drivers(
        self, product: str, source: int, target: int, now_ms: int, owns: Callable[[int], bool]
    ) -> list[Found]:
        """The drivers in the source area who may be advised, nearest to the target first."""
        searcher, goal = self._searcher, cell_to_point(target)

        def may_go(found: Found) -> bool:
            cell, driver_id = point_to_cell(found.latitude, found.longitude), found.driver_id
            is_wanted = driver_id in searcher.earmarks.ride_of or driver_id in searcher.holds.queued
            is_here = cell_to_ancestor(cell, AREA_RESOLUTION) == source and owns(cell)
            return is_here and not is_wanted and driver_id not in self._advised

        near = searcher.free_drivers(cell_to_point(source), product, _AREA_RADIUS_M, _MOST_LOOKED_AT, now_ms)
        return sorted(filter(may_go, near), key=lambda found: distance_m(found.origin[:2], goal))

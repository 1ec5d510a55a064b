"""Which partitions need a ping under a policy, where cities have their own radii and zones have queues.

A ping is copied as far as the longest radius of any pickup that can reach it. A ping near a queue's holding
area also goes to the partitions of that queue's zone, since queued drivers are supply for its pickups.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import cos, degrees, radians
from typing import Any, NamedTuple

from partitioners.cells import EARTH_RADIUS_M, Point, cell_to_ancestor, cell_to_point
from partitioners.regions import Partitioner, Pieces, Route, descendants_reach_m, joined, mask_below
from processors.policy.discs import Disc, city_discs, disc_around
from processors.policy.former import FormerRadius
from processors.policy.policy import Policy, Shape

_RESOLUTIONS = (0, 2, 4, 6, 7)
"""The world is narrowed down through these resolutions. A cell looks only at the cities and queues that
matter to its ancestor at the resolution before."""
_CACHED_CELLS = 50_000


class _Pickups(NamedTuple):
    """The pickups within one outline, which all have the same radius."""

    outline: "Disc | _Polygon"
    radius_m: float
    is_city: bool
    """The top-level radius does not hold inside a city."""


class _Queue(NamedTuple):
    holding_area: Disc
    zone: Disc


class _Surroundings(NamedTuple):
    """The pickups and queues that may need the pings of a cell."""

    pickups: list[_Pickups]
    has_top_level_radius: bool
    queues: list[_Queue]
    longest_m: float
    is_uniform: bool
    """Whether all finer cells have the same surroundings, so that there is no need to look at them."""


class PolicyPartitioner(Partitioner):
    def __init__(
        self,
        policy: Policy,
        pieces: Pieces,
        also: Partitioner | None = None,
        former: Sequence[FormerRadius] = (),
    ) -> None:
        rules, plan = policy.rules, policy.plan
        self._top_level_m = rules.max_pickup_m
        pickups = [_Pickups(each.disc, each.max_pickup_m or rules.max_pickup_m, False) for each in former]
        if len(policy.every("max_pickup_m")) > 1:
            for name, disc in city_discs(plan).items():
                key = plan.cities[name].outline
                outline = _Polygon(plan.shapes[key], disc) if key else disc
                pickups.append(_Pickups(outline, policy.localities[name].rules.max_pickup_m, True))
        queues = [
            _Queue(*(disc_around(plan.shapes[key]) for key in (zone.holding_outline, zone.outline)))
            for zone in plan.zones.values()
            if zone.policy == "fifo"
        ]
        shortest_m = min([rules.max_pickup_m, *(each.radius_m for each in pickups)])
        super().__init__(rules.partitions, rules.region_resolution, shortest_m, pieces, also)
        self._world = self._summed_up(pickups, True, queues)
        if not self._world.is_uniform:
            self.patch_mask &= mask_below(_RESOLUTIONS[-1])
        self._around = lru_cache(_CACHED_CELLS)(self._look_around)
        self._zone_owners = lru_cache(None)(self.owners_near)

    def _own_route(self, cell: int) -> Route:
        around, level = self._world, len(_RESOLUTIONS) - 1
        if not around.is_uniform:
            around = self._around(cell_to_ancestor(cell, _RESOLUTIONS[level]), level)
        route = self.route_within(cell, around.longest_m)
        for queue in around.queues:
            route = joined(route, self._zone_owners(*queue.zone))
        return route

    def _look_around(self, cell: int, level: int) -> _Surroundings:
        wider = (
            self._around(cell_to_ancestor(cell, _RESOLUTIONS[level - 1]), level - 1) if level else self._world
        )
        if wider.is_uniform:
            return wider
        centre, spread_m = cell_to_point(cell), descendants_reach_m(_RESOLUTIONS[level])
        pickups = [each for each in wider.pickups if each.outline.touches(centre, spread_m + each.radius_m)]
        has_top_level_radius = wider.has_top_level_radius and not any(
            each.is_city and each.outline.covers(centre, spread_m + self._top_level_m) for each in pickups
        )
        queues = [each for each in wider.queues if each.holding_area.touches(centre, spread_m)]
        return self._summed_up(pickups, has_top_level_radius, queues)

    def _summed_up(
        self, pickups: list[_Pickups], has_top_level_radius: bool, queues: list[_Queue]
    ) -> _Surroundings:
        radii_m = {each.radius_m for each in pickups}
        if has_top_level_radius:
            radii_m.add(self._top_level_m)
        return _Surroundings(
            pickups, has_top_level_radius, queues, max(radii_m), len(radii_m) == 1 and not queues
        )


class _Polygon:
    def __init__(self, shape: Shape, disc: Disc) -> None:
        # Imported late, so that a stage whose cities have no such boundaries spends no memory on Shapely.
        import shapely

        self._box = shapely.box
        self._shape: Any = shapely.MultiPolygon([(outer, holes) for outer, *holes in shape])
        self._disc = disc
        shapely.prepare(self._shape)

    def touches(self, point: Point, within_m: float) -> bool:
        return self._disc.touches(point, within_m) and any(
            map(self._shape.intersects, self._boxes_around(point, within_m))
        )

    def covers(self, point: Point, within_m: float) -> bool:
        return self._disc.covers(point, within_m) and self._shape.covers(
            self._boxes_around(point, within_m)[0]
        )

    def _boxes_around(self, point: Point, metres: float) -> list[Any]:
        """A box around the point. Near the 180th meridian, also its copies 360° to the west and east."""
        (latitude, longitude), tall = point, degrees(metres / EARTH_RADIUS_M)
        wide = min(180, tall / cos(radians(min(90, abs(latitude) + tall))))
        turns = (0, -360, 360) if abs(longitude) + wide > 180 else (0,)
        return [
            self._box(longitude + turn - wide, latitude - tall, longitude + turn + wide, latitude + tall)
            for turn in turns
        ]

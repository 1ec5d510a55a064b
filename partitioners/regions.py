"""Which partition answers for a cell, and which others must see its drivers."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from math import dist, sqrt

from partitioners.cells import (
    CELL_RADIUS_M,
    CELL_RESOLUTION,
    Point,
    Vector,
    cell_to_ancestor,
    cell_to_children,
    cell_to_point,
    cell_to_resolution,
    cell_to_ring,
    point_to_cell,
    point_to_vector,
)
from partitioners.murmur2 import key_to_partition, murmur2

Route = tuple[int, ...]
"""The home partition, then the halo's."""
Pieces = Mapping[int, Route]
"""A shard map: for each cell, the partitions that answer for it. The finest cell over a place counts."""
_Node = tuple[int, Vector, Route]
"""A cell, its centre, and the partitions that answer for any part of it."""

FINEST_PIECE = 8
_CACHED_ROUTES = 50_000
_CACHED_GROUPS = 10_000


@cache
def descendants_reach_m(resolution: int) -> float:
    """How far a point in a res-9 cell can be from the centre of that cell's ancestor at this resolution.

    Children stick out of their parent, so this sums the steps from centre to centre, level by level.
    """
    levels = CELL_RESOLUTION - resolution
    return CELL_RADIUS_M * (1 + sqrt(3) * sum(sqrt(7) ** level for level in range(levels)))


def mask_below(resolution: int) -> int:
    """The bits that differ among a cell's descendants. Setting them maps all descendants to one number."""
    return (1 << 3 * (15 - resolution)) - 1


def _patch_resolution(coarsest: int, radius_m: float) -> int:
    """The resolution of a patch, the unit for which a halo is worked out.

    A patch is the coarsest cell that has one home and is small compared with the pickup radius.
    """
    small = (each for each in range(coarsest, CELL_RESOLUTION) if descendants_reach_m(each) <= radius_m / 3)
    return next(small, CELL_RESOLUTION)


def joined(route: Route, others: Route) -> Route:
    return route + tuple(partition for partition in others if partition not in route)


class Partitioner:
    def __init__(
        self,
        partitions: int,
        region_resolution: int,
        max_pickup_m: float,
        pieces: Pieces | None = None,
        also: "Partitioner | None" = None,
    ) -> None:
        """`pieces` override the hash.

        During a switch of shard maps, `also` has the other map, and pings follow its routes too.
        """
        self.partitions = partitions
        self._region_resolution = region_resolution
        self._max_pickup_m = max_pickup_m
        self._also = also
        self._pieces = pieces or {}
        self._piece_resolutions = sorted(set(map(cell_to_resolution, self._pieces)), reverse=True)
        self._finer_owners: dict[int, set[int]] = defaultdict(set)
        for piece, owners in self._pieces.items():
            for resolution in range(cell_to_resolution(piece)):
                self._finer_owners[cell_to_ancestor(piece, resolution)].update(owners)
        self._one_home_resolution = max([region_resolution, *self._piece_resolutions])
        # The kernel caches routes by patch.
        self.patch_mask = mask_below(_patch_resolution(self._one_home_resolution, max_pickup_m))
        if also is not None:
            self.patch_mask &= also.patch_mask
        self._region_owners = lru_cache(_CACHED_ROUTES)(self._hash_region)
        self._region_node = lru_cache(_CACHED_ROUTES)(self._node_of)
        self._ring = lru_cache(_CACHED_GROUPS)(self._ring_of)
        self._children = lru_cache(_CACHED_GROUPS)(self._children_of)
        self._patch_route = lru_cache(_CACHED_ROUTES)(self._route_of)

    def cell_to_region(self, cell: int) -> int:
        """The cell's ancestor, which is not always the coarse cell under the same point."""
        return cell_to_ancestor(cell, self._region_resolution)

    def cell_to_piece(self, cell: int) -> int:
        """The shard map's piece over the cell, or else its region."""
        ancestors = (cell_to_ancestor(cell, each) for each in self._piece_resolutions)
        return next(filter(self._pieces.__contains__, ancestors), self.cell_to_region(cell))

    def cell_to_owners(self, cell: int, resolution: int = CELL_RESOLUTION) -> Route:
        """The partitions that answer for the cell: one, unless it is in a hot piece."""
        for each in self._piece_resolutions:
            if each <= resolution and (owners := self._pieces.get(cell_to_ancestor(cell, each))):
                return owners
        return self._region_owners(self.cell_to_region(cell))

    def cell_to_partition(self, cell: int, rider_id: str | None = None) -> int:
        owners = self.cell_to_owners(cell)
        return owners[murmur2((rider_id or "").encode()) % len(owners) if len(owners) > 1 else 0]

    def id_to_partition(self, name: str) -> int:
        """The partition for a record that has no position."""
        return key_to_partition(name.encode(), self.partitions)

    def cell_to_route(self, cell: int) -> Route:
        """Every partition with a region within pickup range of the cell. May include extra partitions."""
        route = self._own_route(cell)
        return route if self._also is None else joined(route, self._also.cell_to_route(cell))

    def route_within(self, cell: int, radius_m: float) -> Route:
        """The partitions that need the cell's pings, if pickups search this far."""
        fine = _patch_resolution(self._one_home_resolution, radius_m)
        # Far from a region's edge one coarse answer serves 49 patches, which keeps sparse traffic cheap.
        coarse = max(self._region_resolution, fine - 2)
        route = self._patch_route(cell_to_ancestor(cell, coarse), coarse, radius_m)
        if len(route) > 1 and coarse < fine:
            route = self._patch_route(cell_to_ancestor(cell, fine), fine, radius_m)
        return route

    def owners_near(self, point: Point, metres: float) -> Route:
        """Every partition that answers for a place within `metres` of the point. May include extra ones."""
        resolution = _patch_resolution(self._region_resolution, metres)
        return self._route_of(cell_to_ancestor(point_to_cell(*point), resolution), resolution, metres)

    def _own_route(self, cell: int) -> Route:
        return self.route_within(cell, self._max_pickup_m)

    def _hash_region(self, region: int) -> Route:
        return (key_to_partition(b"%d" % region, self.partitions),)

    def _route_of(self, patch: int, resolution: int, radius_m: float) -> Route:
        """Walks rings of regions, and looks inside only those that may add a partition."""
        origin, reach_m = point_to_vector(*cell_to_point(patch)), radius_m + descendants_reach_m(resolution)
        home = self.cell_to_owners(patch, resolution)
        found = set(home)

        def look_at(nodes: list[_Node], level: int) -> bool:
            """Adds the partitions of the nodes that are in range. Returns whether any node may be."""
            limit_m = reach_m + descendants_reach_m(level)
            near = [(metres, node) for node in nodes if (metres := dist(origin, node[1])) <= limit_m]
            for metres, (cell, _, owners) in sorted(near):
                if level == resolution or (metres <= reach_m and cell not in self._finer_owners):
                    found.update(owners)
                elif not found.issuperset(owners):
                    look_at(self._children(cell, level + 1), level + 1)
            return bool(near)

        region, steps = self.cell_to_region(patch), 0
        while len(found) < self.partitions and look_at(self._ring(region, steps), self._region_resolution):
            steps += 1
        return (home[0], *sorted(found - {home[0]}))

    def _ring_of(self, region: int, steps: int) -> list[_Node]:
        return [self._region_node(each, self._region_resolution) for each in cell_to_ring(region, steps)]

    def _children_of(self, cell: int, resolution: int) -> list[_Node]:
        if cell in self._finer_owners:
            return [self._node_of(child, resolution) for child in cell_to_children(cell)]
        owners = self.cell_to_owners(cell, resolution - 1)
        return [(child, point_to_vector(*cell_to_point(child)), owners) for child in cell_to_children(cell)]

    def _node_of(self, cell: int, resolution: int) -> _Node:
        owners = *self.cell_to_owners(cell, resolution), *self._finer_owners.get(cell, ())
        return cell, point_to_vector(*cell_to_point(cell)), owners

"""Which partition answers for a cell, and which others must see its drivers."""

from functools import lru_cache
from math import sqrt

from partitioners.cells import (
    CELL_RADIUS_M,
    CELL_RESOLUTION,
    cell_to_ancestor,
    cell_to_point,
    cell_to_ring,
    distance_m,
)
from partitioners.murmur2 import key_to_partition

Route = tuple[int, ...]
"""The home partition, then the halo's."""

_CACHED_ROUTES = 200_000


def descendants_reach_m(resolution: int) -> float:
    """No point whose res-9 cell descends from a cell of this resolution is farther from its centre.

    Children stick out of their parent, so this sums the steps from centre to centre, level by level.
    """
    levels = CELL_RESOLUTION - resolution
    return CELL_RADIUS_M * (1 + sqrt(3) * sum(sqrt(7) ** level for level in range(levels)))


class Router:
    def __init__(self, partitions: int, region_resolution: int, max_pickup_m: float) -> None:
        self.partitions = partitions
        self._region_resolution = region_resolution
        self._max_pickup_m = max_pickup_m
        # Halos are worked out per patch: the coarsest cell that is still small beside the pickup range.
        self._patch_resolution = next(
            (
                resolution
                for resolution in range(region_resolution, CELL_RESOLUTION)
                if descendants_reach_m(resolution) <= max_pickup_m / 3
            ),
            CELL_RESOLUTION,
        )
        # Setting the digits below the patch's gives one number for all of its cells, with no call to H3.
        self._patch_mask = (1 << 3 * (15 - self._patch_resolution)) - 1
        self._routes: dict[int, Route] = {}
        self._region_partition = lru_cache(_CACHED_ROUTES)(self._hash_region)
        self._coarse_route = lru_cache(_CACHED_ROUTES // 4)(self._route_of)

    def cell_to_region(self, cell: int) -> int:
        """The cell's ancestor, which is not always the coarse cell under the same point."""
        return cell_to_ancestor(cell, self._region_resolution)

    def cell_to_partition(self, cell: int) -> int:
        return self._region_partition(self.cell_to_region(cell))

    def cell_to_route(self, cell: int) -> Route:
        """Every partition with a region within pickup range of the cell. May include extra partitions."""
        route = self._routes.get(cell | self._patch_mask)
        if route is None:
            # Far from a region's edge one coarse answer serves 49 patches, which keeps sparse traffic cheap.
            coarse = max(self._region_resolution, self._patch_resolution - 2)
            route = self._coarse_route(cell_to_ancestor(cell, coarse), coarse)
            if len(route) > 1 and coarse < self._patch_resolution:
                route = self._route_of(cell_to_ancestor(cell, self._patch_resolution), self._patch_resolution)
            if len(self._routes) >= _CACHED_ROUTES:
                self._routes.clear()
            self._routes[cell | self._patch_mask] = route
        return route

    def _hash_region(self, region: int) -> int:
        return key_to_partition(b"%d" % region, self.partitions)

    def _route_of(self, patch: int, resolution: int) -> Route:
        centre = cell_to_point(patch)
        limit_m = self._max_pickup_m + 2 * descendants_reach_m(resolution)
        home = self.cell_to_partition(patch)
        found = {home}
        steps = 1
        while len(found) < self.partitions:
            near = [c for c in cell_to_ring(patch, steps) if distance_m(centre, cell_to_point(c)) <= limit_m]
            if not near:
                break
            found.update(map(self.cell_to_partition, near))
            steps += 1
        return (home, *sorted(found - {home}))

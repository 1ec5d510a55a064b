"""Finds the nearest free drivers, ring by ring."""

from collections.abc import Container
from functools import lru_cache
from math import degrees
from typing import NamedTuple

import orjson

from partitioners.cells import CELL_RADIUS_M, EARTH_RADIUS_M, Point, cell_to_point, distance_m
from partitioners.rings import rings_around
from processors.matcher.index import ON_TRIP, POSITION, PositionIndex
from processors.matcher.store import PREFIX_BYTES
from processors.messages import SearchCounts

Found = tuple[float, bytes, float, float, int]
"""Distance, driver, latitude, longitude and ping time, so that the nearest sorts first."""

_DEGREES_PER_M = degrees(1 / EARTH_RADIUS_M)


class Query(NamedTuple):
    point: Point
    cell: int
    product: str
    radius_m: float
    most: int
    fresh_since_ms: int
    held: Container[bytes]
    excluded: Container[bytes]
    reserved: Container[bytes]
    """These rank after all others."""


@lru_cache(maxsize=1024)
def _products(encoded: bytes) -> frozenset[str]:
    return frozenset(orjson.loads(encoded))


def nearest(index: PositionIndex, query: Query) -> tuple[list[Found], SearchCounts]:
    point, origin, product, limit_m, most, fresh_since_ms, held, excluded, reserved = query
    occupied, unpack = index.occupied, POSITION.unpack_from
    free: list[Found] = []
    last_resort: list[Found] = []
    counts = SearchCounts()
    for floor_m, ring in rings_around(point, origin):
        if floor_m > limit_m:
            break
        for centre_m, cell in sorted((distance_m(point, cell_to_point(c)), c) for c in ring if c in occupied):
            if centre_m - CELL_RADIUS_M > limit_m:
                break
            for key, value in index.scan(cell):
                latitude, longitude, ping_at, status = unpack(value)
                if abs(latitude - point[0]) > limit_m * _DEGREES_PER_M:
                    continue
                if (metres := distance_m(point, (latitude, longitude))) > limit_m:
                    continue
                driver = key[PREFIX_BYTES:]
                if ping_at < fresh_since_ms:
                    counts.stale += 1
                elif product not in _products(value[POSITION.size :]):
                    counts.other_product += 1
                elif status == ON_TRIP or driver in held:
                    counts.busy += 1
                elif driver in excluded:
                    counts.excluded += 1
                elif driver in reserved:
                    last_resort.append((metres, driver, latitude, longitude, ping_at))
                else:
                    free.append((metres, driver, latitude, longitude, ping_at))
                    if len(free) >= 2 * most:
                        limit_m = _keep_nearest(free, most)
            if len(free) >= most:
                limit_m = _keep_nearest(free, most)
    found = (sorted(free) + sorted(last_resort))[:most]
    counts.candidates = len(found)
    return found, counts


def _keep_nearest(found: list[Found], most: int) -> float:
    """Returns the distance of the worst one kept."""
    found.sort()
    del found[most:]
    return found[-1][0]

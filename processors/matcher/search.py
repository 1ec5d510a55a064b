"""Finds the nearest free drivers, ring by ring."""

from collections.abc import Container
from math import dist
from typing import NamedTuple

from partitioners.cells import (
    CELL_RADIUS_M,
    Point,
    arc_to_chord,
    cell_to_vector,
    chord_to_arc,
    point_to_vector,
)
from partitioners.rings import rings_around
from processors.matcher.index import ON_TRIP, Position, PositionIndex
from processors.messages import SearchCounts

Found = tuple[float, bytes, Position]
"""Distance first, so that the nearest sorts first."""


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


def nearest(index: PositionIndex, query: Query) -> tuple[list[Found], SearchCounts]:
    """Works in chords, which rank as distances on the ground do and take one call to measure."""
    point, origin, product, radius_m, most, fresh_since_ms, held, excluded, reserved = query
    here, limit, occupied = point_to_vector(*point), arc_to_chord(radius_m), index.occupied
    free: list[Found] = []
    last_resort: list[Found] = []
    counts = SearchCounts()
    for floor, ring in rings_around(point, origin):
        if floor > limit:
            break
        for centre, cell in sorted([(dist(here, cell_to_vector(c)), c) for c in ring if c in occupied]):
            if centre - CELL_RADIUS_M > limit:
                break
            near = [
                (chord, driver, position)
                for driver, position in index.drivers_in(cell).items()
                if (chord := dist(here, position[0])) <= limit
            ]
            near.sort()
            enough = len(free) + most
            for found in near:
                _, driver, (_, _, _, ping_at, status, products) = found
                if ping_at < fresh_since_ms:
                    counts.stale += 1
                elif product not in products:
                    counts.other_product += 1
                elif status == ON_TRIP or driver in held:
                    counts.busy += 1
                elif driver in excluded:
                    counts.excluded += 1
                elif driver in reserved:
                    last_resort.append(found)
                else:
                    free.append(found)
                    if len(free) == enough:
                        break
            if len(free) >= most:
                free.sort()
                del free[most:]
                limit = free[-1][0]
    best = (sorted(free) + sorted(last_resort))[:most]
    counts.candidates = len(best)
    return [(chord_to_arc(chord), driver, position) for chord, driver, position in best], counts

"""Finds the nearest free drivers, ring by ring."""

from collections.abc import Callable, Container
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
from processors.matcher.cell import Position
from processors.matcher.index import PositionIndex
from processors.messages import SearchCounts

Found = tuple[float, bytes, Position]
"""Distance first, so that the nearest sorts first."""
Coverage = Callable[[int], bool]
"""Whether the matcher gets a cell's pings. What it knows of any other cell may be outdated, however fresh."""


class Query(NamedTuple):
    point: Point
    cell: int
    serves: Callable[[frozenset[str]], bool]
    """Whether a driver with these products will do."""
    radius_m: float
    most: int
    fresh_since_ms: int
    held: Container[bytes]
    excluded: Container[bytes]
    reserved: Container[bytes]
    """These rank after all others."""
    covers: Coverage | None = None


def nearest(index: PositionIndex, query: Query) -> tuple[list[Found], SearchCounts]:
    """Works in chords, which rank as distances on the ground do and take one call to measure."""
    point, origin, serves, radius_m, most, fresh_since_ms, held, excluded, reserved, covers = query
    here, limit, occupied = point_to_vector(*point), arc_to_chord(radius_m), index.occupied
    free: list[Found] = []
    last_resort: list[Found] = []
    counts = SearchCounts()
    for floor, ring in rings_around(point, origin, lambda: limit):  # noqa: B023
        if floor > limit:
            break
        for centre, cell in sorted([(dist(here, cell_to_vector(c)), c) for c in ring if c in occupied]):
            if centre - CELL_RADIUS_M > limit:
                break
            if covers and not covers(cell):
                continue
            near: list[Found] = []
            present = index.drivers_in(cell)
            for (on_trip, products), drivers in present.kinds.items():
                if serves(products) and not on_trip:
                    near += [
                        (chord, driver, position)
                        for driver, position in drivers.items()
                        if (chord := dist(here, position[0])) <= limit
                    ]
                    continue
                in_range = len(drivers)
                if centre + CELL_RADIUS_M > limit or not present.all_pinged_since(fresh_since_ms):
                    times = [each[3] for each in drivers.values() if dist(here, each[0]) <= limit]
                    in_range = len([at for at in times if at >= fresh_since_ms])
                    counts.stale += len(times) - in_range
                if serves(products):
                    counts.busy += in_range
                else:
                    counts.other_product += in_range
            near.sort()
            enough = len(free) + most
            for found in near:
                driver = found[1]
                if found[2][3] < fresh_since_ms:
                    counts.stale += 1
                elif driver in held:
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

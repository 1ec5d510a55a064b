"""Finds the nearest places, ring by ring."""

from functools import cache
from math import dist
from typing import NamedTuple

from partitioners.cells import (
    CELL_RADIUS_M,
    Point,
    arc_to_chord,
    cell_to_vector,
    chord_to_arc,
    point_to_cell,
    point_to_vector,
)
from partitioners.rings import rings_around
from processors.places.place import Place
from processors.places.store import GROUP_SHIFT, VECTOR, PlaceStore, to_place


class Nearby(NamedTuple):
    places: list[tuple[float, Place]]
    """With their distances, nearest first."""
    scanned: int


def nearest_places(
    store: PlaceStore, point: Point, radius_m: float, most: int, category: str | None
) -> Nearby:
    here, limit, unpack = point_to_vector(*point), arc_to_chord(radius_m), VECTOR.unpack_from
    scanner, may_hold_places = store.scanner(category), cache(store.may_hold_places)
    best: list[tuple[float, bytes]] = []
    scanned = 0
    for floor, ring in rings_around(point, point_to_cell(*point), lambda: limit):  # noqa: B023
        if floor > limit:
            break
        cells = [(dist(here, cell_to_vector(c)), c) for c in ring if may_hold_places(c >> GROUP_SHIFT)]
        for centre, cell in sorted(cells):
            if centre - CELL_RADIUS_M > limit:
                break
            values = [*scanner.values_in(cell)]
            scanned += len(values)
            best += [(chord, value) for value in values if (chord := dist(here, unpack(value))) <= limit]
            if len(best) >= most:
                best.sort()
                del best[most:]
                limit = best[-1][0]
    return Nearby([(chord_to_arc(chord), to_place(value)) for chord, value in sorted(best)], scanned)

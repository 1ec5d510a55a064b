"""Rings of cells around an origin, with a true bound on how near anything in or beyond each can be.

A count of rings says little about metres: cells differ in size by half, and shrink around a pentagon.
"""

from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import dist

from partitioners.cells import CELL_RADIUS_M, Point, cell_to_ring, cell_to_vector, point_to_vector

Ring = tuple[float, Sequence[int]]


@lru_cache(maxsize=32_768)
def _ring(origin: int, steps: int) -> Ring:
    centre = cell_to_vector(origin)
    cells = cell_to_ring(origin, steps)
    nearest_centre_m = min([dist(centre, cell_to_vector(cell)) for cell in cells])
    return nearest_centre_m - CELL_RADIUS_M, array("Q", cells)


def rings_around(point: Point, origin: int) -> Iterator[Ring]:
    """Yields `(floor_m, cells)` outward from `origin`, the point's cell, without end.

    Nothing in that ring is nearer to the point than `floor_m`, even by a chord. Nor is anything
    farther out, since the way to it crosses the ring.
    """
    off_centre_m = dist(point_to_vector(*point), cell_to_vector(origin))
    yield 0.0, (origin,)
    steps = 1
    while True:
        floor_m, cells = _ring(origin, steps)
        yield floor_m - off_centre_m, cells
        steps += 1

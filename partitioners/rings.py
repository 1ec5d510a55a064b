"""Rings of cells around an origin, with a true bound on how near anything in or beyond each can be.

A count of rings says little about metres: cells differ in size by half, and shrink around a pentagon.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from math import dist

from partitioners.cells import CELL_RADIUS_M, Point, cell_to_ring, cell_to_vector, point_to_vector

Ring = tuple[float, Sequence[int]]

_WIDE_RING_M = 330


@lru_cache(maxsize=32_768)
def _ring(origin: int, steps: int) -> Sequence[int]:
    return array("Q", cell_to_ring(origin, steps))


@lru_cache(maxsize=32_768)
def _nearest_centre_m(origin: int, steps: int) -> float:
    centre = cell_to_vector(origin)
    return min([dist(centre, cell_to_vector(cell)) for cell in _ring(origin, steps)])


def rings_around(point: Point, origin: int, limit_m: Callable[[], float] = float) -> Iterator[Ring]:
    """Yields `(floor_m, cells)` outward from `origin`, the point's cell, without end.

    Nothing in that ring is nearer to the point than `floor_m`, even by a chord. Nor is anything
    farther out, since the way to it crosses the ring. A floor is costly, so one that is unlikely to pass
    the caller's present limit is given as 0.
    """
    slack_m = CELL_RADIUS_M + dist(point_to_vector(*point), cell_to_vector(origin))
    yield 0.0, (origin,)
    for steps in count(1):
        may_pass = steps * _WIDE_RING_M - slack_m > limit_m()
        yield _nearest_centre_m(origin, steps) - slack_m if may_pass else 0.0, _ring(origin, steps)

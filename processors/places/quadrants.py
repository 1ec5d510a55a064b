"""Numbers places along a Z-order curve, and walks any set of them outward from a point.

The globe is cut into four quadrants, and each of those again, down to spots of about two metres. The places
of a quadrant have consecutive numbers, so an index sorted by number can be read one quadrant at a time.
"""

import heapq
from collections.abc import Callable, Iterator
from itertools import count
from math import atan2, cos, degrees, radians, sin
from typing import NamedTuple

from partitioners.cells import Point, distance_m

_LEVELS = 24
NUMBERS_PER_SPOT = 1 << 15
NUMBERS = NUMBERS_PER_SPOT << 2 * _LEVELS
_READ_AT_ONCE = 24
_MOST_CUTS = 3
_SPANS_IF_FULL = 16

Located = tuple[int, float, float]
"""A place's number, latitude and longitude."""
Reader = Callable[[int, int, int], list[Located]]
"""Takes a first and a last number, and a count. Gives so many of the set's lowest numbers in that range."""


class _Quadrant(NamedTuple):
    first: int
    size: int
    south: float
    west: float
    height: float
    """In degrees. The width is twice that."""

    def quarters(self) -> Iterator["_Quadrant"]:
        size, height = self.size // 4, self.height / 2
        for index in range(4):
            row, column = divmod(index, 2)
            south, west = self.south + row * height, self.west + column * 2 * height
            yield _Quadrant(self.first + index * size, size, south, west, height)

    def least_distance_m(self, point: Point) -> float:
        south, north = self.south, self.south + self.height
        from_middle = abs((point[1] - self.west - self.height + 180) % 360 - 180)
        from_edge, latitude = max(0.0, from_middle - self.height), radians(point[0])
        # The nearest point of a meridian is nearer to the pole than the point itself.
        nearest = degrees(atan2(sin(latitude), cos(latitude) * cos(radians(from_edge))))
        latitudes = (nearest,) if south <= nearest <= north else (south, north)
        return min(distance_m((point[0], 0), (each, from_edge)) for each in latitudes)


def first_number_at(latitude: float, longitude: float) -> int:
    """The first number of the point's spot."""
    side = 1 << _LEVELS
    row = min(int((latitude + 90) / 180 * side), side - 1)
    column = min(int((longitude + 180) / 360 * side), side - 1)
    # Binary digits that are read in base 4 have a free bit between each two.
    return (2 * int(f"{row:b}", 4) + int(f"{column:b}", 4)) * NUMBERS_PER_SPOT


def _cut(quadrant: _Quadrant, point: Point, unread: int, span: int) -> list[tuple[float, _Quadrant]]:
    """The unread parts of a full quadrant, each with its least distance.

    The last read found its places within `span` numbers. If the nearest quarter is much larger than that, it
    is probably full too, so it is cut again without being read.
    """
    parts: list[tuple[float, _Quadrant]] = []
    nearest = [(0.0, quadrant)]
    for _ in range(_MOST_CUTS):
        quarters = (each for each in nearest[0][1].quarters() if unread < each.first + each.size)
        by_distance = sorted((each.least_distance_m(point), each) for each in quarters)
        nearest, parts = by_distance[:1], parts + by_distance[1:]
        if not nearest or nearest[0][1].size <= max(_SPANS_IF_FULL * span, NUMBERS_PER_SPOT):
            break
    return nearest + parts


def nearest_first(read: Reader, point: Point) -> Iterator[int]:
    """The set's numbers. It cuts up only the quadrants that are near and full, and reads no number twice."""
    turns = count()
    queue: list[tuple[float, int, int, _Quadrant | None]] = [
        (0, next(turns), 0, _Quadrant(0, NUMBERS, -90, -180, 180))
    ]
    """Places, and quadrants with their first unread numbers."""
    while queue:
        _, _, number, quadrant = heapq.heappop(queue)
        if quadrant is None:
            yield number
            continue
        found = read(number, quadrant.first + quadrant.size - 1, _READ_AT_ONCE)
        distances_m = [distance_m(point, each[1:]) for each in found]
        for metres, each in zip(distances_m, found, strict=True):
            heapq.heappush(queue, (metres, next(turns), each[0], None))
        if len(found) < _READ_AT_ONCE:
            continue
        unread = max(found)[0] + 1
        if quadrant.size == NUMBERS_PER_SPOT:
            # A spot can hold thousands of places. They count as equally near, so the rest can wait.
            rest = [(max(distances_m), quadrant)]
        else:
            rest = _cut(quadrant, point, unread, unread - min(found)[0])
        for metres, part in rest:
            if unread < part.first + part.size:
                heapq.heappush(queue, (metres, next(turns), max(unread, part.first), part))

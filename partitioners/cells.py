"""H3 cells as integers, and distances on the sphere that H3 uses."""

from collections.abc import Sequence
from math import asin, atan2, cos, degrees, radians, sin, sqrt

import h3.api.basic_int as h3

CELL_RESOLUTION = 9
EARTH_RADIUS_M = 6_371_007.180918475
AREA_RESOLUTION = 8
"""An area is a cell of this resolution, and has one surge."""
# No point of a res-9 cell is farther than this from its centre: the largest cells reach 221.2 m.
CELL_RADIUS_M = 222.0

Point = tuple[float, float]
"""Latitude, then longitude, in degrees."""
Vector = tuple[float, float, float]
"""Metres from the Earth's centre.

The distance between two vectors is a chord, which is slightly shorter than the distance on the ground.
"""


def point_to_cell(latitude: float, longitude: float) -> int:
    """Does not check ranges: H3 wraps a latitude of 122 to some cell."""
    cell: int = h3.latlng_to_cell(latitude, longitude, CELL_RESOLUTION)
    return cell


def point_to_area(latitude: float, longitude: float) -> int:
    """The area under the point. Near an edge, this may differ from the ancestor of the point's cell."""
    area: int = h3.latlng_to_cell(latitude, longitude, AREA_RESOLUTION)
    return area


def cell_to_point(cell: int) -> Point:
    centre: Point = h3.cell_to_latlng(cell)
    return centre


def cell_to_boundary(cell: int) -> Sequence[Point]:
    corners: Sequence[Point] = h3.cell_to_boundary(cell)
    return corners


def point_to_vector(latitude: float, longitude: float) -> Vector:
    north, east = radians(latitude), radians(longitude)
    from_axis = EARTH_RADIUS_M * cos(north)
    return from_axis * cos(east), from_axis * sin(east), EARTH_RADIUS_M * sin(north)


def cell_to_ancestor(cell: int, resolution: int) -> int:
    ancestor: int = h3.cell_to_parent(cell, resolution)
    return ancestor


def cell_to_resolution(cell: int) -> int:
    resolution: int = h3.get_resolution(cell)
    return resolution


def cell_to_children(cell: int) -> list[int]:
    children: list[int] = h3.cell_to_children(cell)
    return children


def is_cell(number: int) -> bool:
    return 0 < number < 1 << 63 and bool(h3.is_valid_cell(number))


def cell_to_ring(cell: int, steps: int) -> list[int]:
    ring: list[int] = h3.grid_ring(cell, steps)
    return ring


def distance_m(a: Point, b: Point) -> float:
    north = sin(radians(b[0] - a[0]) / 2)
    east = sin(radians(b[1] - a[1]) / 2)
    half_chord = sqrt(north * north + cos(radians(a[0])) * cos(radians(b[0])) * east * east)
    return 2 * EARTH_RADIUS_M * asin(half_chord if half_chord < 1 else 1)


def point_at(start: Point, bearing_deg: float, metres: float) -> Point:
    """The point reached by going so far from `start` along a great circle."""
    latitude, bearing, arc = radians(start[0]), radians(bearing_deg), metres / EARTH_RADIUS_M
    up = sin(latitude) * cos(arc) + cos(latitude) * sin(arc) * cos(bearing)
    out = cos(latitude) * cos(arc) - sin(latitude) * sin(arc) * cos(bearing)
    east = sin(arc) * sin(bearing)
    longitude = start[1] + degrees(atan2(east, out))
    return degrees(atan2(up, sqrt(out * out + east * east))), (longitude + 180) % 360 - 180

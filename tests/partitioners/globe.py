"""Geometry that shares no code with `partitioners`, and the places where H3 is awkward."""

from math import asin, atan2, cos, degrees, hypot, pi, radians, sin, sqrt

import h3.api.basic_int as h3

RADIUS_M = 6_371_007.180918475

MIDTOWN = (40.758, -73.9855)
PENTAGONS = [h3.cell_to_latlng(cell) for cell in h3.get_pentagons(9)]
POLES = [(90.0, 0.0), (-90.0, 0.0), (89.995, 140.0), (-89.99, -179.0)]
ANTIMERIDIAN = [(-16.8, 180.0), (0.0, -180.0), (65.5, 179.999), (51.9, -179.998)]
ZERO_LINES = [(51.4779, 0.0), (0.0, 32.5), (0.001, 0.001)]
AWKWARD = PENTAGONS + POLES + ANTIMERIDIAN + ZERO_LINES


def haversine_m(a, b):
    north, east = radians(b[0] - a[0]), radians(b[1] - a[1])
    share = sin(north / 2) ** 2 + cos(radians(a[0])) * cos(radians(b[0])) * sin(east / 2) ** 2
    return 2 * RADIUS_M * atan2(sqrt(share), sqrt(max(0, 1 - share)))


def moved(point, bearing_deg, metres):
    """By vectors, which stay exact at the poles."""
    latitude, longitude, bearing = radians(point[0]), radians(point[1]), radians(bearing_deg)
    up = (cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude))
    north = (-sin(latitude) * cos(longitude), -sin(latitude) * sin(longitude), cos(latitude))
    east = (-sin(longitude), cos(longitude), 0)
    arc = metres / RADIUS_M
    x, y, z = (
        u * cos(arc) + (n * cos(bearing) + e * sin(bearing)) * sin(arc)
        for u, n, e in zip(up, north, east, strict=True)
    )
    return degrees(atan2(z, hypot(x, y))), degrees(atan2(y, x))


def anywhere(rng):
    return degrees(asin(rng.uniform(-1, 1))), degrees(rng.uniform(-pi, pi))


def within(rng, point, metres):
    return moved(point, rng.uniform(0, 360), metres * sqrt(rng.random()))


def cell_of(point):
    return h3.latlng_to_cell(*point, 9)


def region_of(point, resolution):
    return h3.cell_to_parent(cell_of(point), resolution)


def region_edge(rng, resolution, near=None):
    """A point within a metre of the true, jagged edge between two regions."""
    start = near or anywhere(rng)
    bearing, home = rng.uniform(0, 360), region_of(start, resolution)
    inside_m, outside_m = 0, 100
    while region_of(moved(start, bearing, outside_m), resolution) == home:
        inside_m, outside_m = outside_m, 2 * outside_m
    while outside_m - inside_m > 1:
        middle_m = (inside_m + outside_m) / 2
        if region_of(moved(start, bearing, middle_m), resolution) == home:
            inside_m = middle_m
        else:
            outside_m = middle_m
    return moved(start, bearing, inside_m)


def any_pieces(rng, centre, partitions):
    """A shard map with gaps, pieces inside pieces, and pieces on several partitions."""
    return {
        region_of(within(rng, centre, 4000), rng.choice([3, 5, 6, 7, 7, 8, 8, 8])): tuple(
            rng.sample(range(partitions), rng.choice([1, 1, 1, 3]))
        )
        for _ in range(25)
    }


def face_centres():
    """The middles of the icosahedron's 20 faces, where cells are largest."""
    cells = [cell for cell in h3.get_res0_cells() if not h3.is_pentagon(cell)]
    return [h3.cell_to_latlng(cell) for cell in sorted(cells, key=h3.cell_area)[-20:]]

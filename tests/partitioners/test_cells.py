import random
from math import pi

import h3.api.basic_int as h3
import pytest

from partitioners.cells import (
    CELL_RADIUS_M,
    cell_to_point,
    cell_to_ring,
    distance_m,
    point_at,
    point_to_cell,
)
from tests.partitioners import globe


def test_point_maps_to_its_res_9_cell():
    assert point_to_cell(37.7752702151959, -122.418307270836) == 0x8928308280FFFFF


@pytest.mark.parametrize(
    ("a", "b", "metres"),
    [
        ((59.91, 10.75), (59.9187, 10.7463), 989.1),
        ((0, 179.9995), (0, -179.9995), 111.2),
        ((89.999, 0), (89.999, 180), 222.4),
        ((90, 0), (90, 77), 0),
        ((10, 180), (10, -180), 0),
        ((40, -74), (-40, 106), pi * globe.RADIUS_M),
    ],
    ids=["oslo", "over the antimeridian", "over the pole", "one pole", "one meridian", "antipodes"],
)
def test_known_distances(a, b, metres):
    assert distance_m(a, b) == pytest.approx(metres, abs=0.2)


def test_distances_are_those_of_h3():
    rng = random.Random(1)
    for _ in range(1000):
        a = globe.anywhere(rng)
        b = globe.within(rng, a, 10 ** rng.uniform(0, 7))
        assert distance_m(a, b) == pytest.approx(h3.great_circle_distance(a, b, "m"), abs=1e-4)


def test_point_at_follows_the_great_circle_and_stays_in_range():
    rng = random.Random(2)
    for start in globe.AWKWARD * 10 + [globe.anywhere(rng) for _ in range(300)]:
        bearing, metres = rng.uniform(0, 360), 10 ** rng.uniform(0, 7)
        end = point_at(start, bearing, metres)
        assert globe.haversine_m(end, globe.moved(start, bearing, metres)) < 0.001
        assert abs(end[0]) <= 90
        assert abs(end[1]) <= 180


def test_cell_radius_covers_every_corner_with_little_to_spare():
    rng = random.Random(3)
    places = globe.face_centres() + globe.AWKWARD + [globe.anywhere(rng) for _ in range(500)]
    farthest_m = max(
        globe.haversine_m(cell_to_point(cell), corner)
        for place in places
        for cell in h3.grid_disk(globe.cell_of(place), 1)
        for corner in h3.cell_to_boundary(cell)
    )
    assert CELL_RADIUS_M - 2 < farthest_m <= CELL_RADIUS_M


@pytest.mark.parametrize("pentagon", h3.get_pentagons(9), ids=hex)
def test_rings_that_meet_a_pentagon_are_whole(pentagon):
    for origin in h3.grid_disk(pentagon, 2):
        for steps in range(1, 6):
            expected = set(h3.grid_disk(origin, steps)) - set(h3.grid_disk(origin, steps - 1))
            assert sorted(cell_to_ring(origin, steps)) == sorted(expected)

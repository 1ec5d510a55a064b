import random
from itertools import islice

import h3.api.basic_int as h3
import pytest

from partitioners.rings import rings_around
from tests.partitioners import globe

PLACES = {
    "pentagons": globe.PENTAGONS,
    "poles": globe.POLES,
    "antimeridian": globe.ANTIMERIDIAN,
    "largest cells": globe.face_centres(),
    "anywhere": [globe.anywhere(random.Random(seed)) for seed in range(20)],
}


def first_rings(point, count):
    return list(islice(rings_around(point, globe.cell_of(point)), count))


@pytest.mark.parametrize("kind", PLACES)
def test_rings_hold_each_cell_of_the_disk_once(kind):
    rng = random.Random(kind)
    for place in PLACES[kind]:
        point = globe.within(rng, place, 600)
        cells = [cell for _, ring in first_rings(point, 9) for cell in ring]
        assert cells[0] == globe.cell_of(point)
        assert sorted(cells) == sorted(h3.grid_disk(cells[0], 8))


@pytest.mark.parametrize("kind", PLACES)
def test_nothing_in_or_beyond_a_ring_is_nearer_than_its_floor(kind):
    rng = random.Random(kind)
    for place in PLACES[kind]:
        # The bound is tightest for a point in a corner of its cell.
        corner = rng.choice(h3.cell_to_boundary(globe.cell_of(globe.within(rng, place, 600))))
        for point in (place, globe.within(rng, corner, 1)):
            nearest_m = float("inf")
            for floor_m, ring in reversed(first_rings(point, 8)[1:]):
                corners = {corner for cell in ring for corner in h3.cell_to_boundary(cell)}
                nearest_m = min(nearest_m, *(globe.haversine_m(point, corner) for corner in corners))
                assert floor_m <= nearest_m
                assert floor_m > nearest_m - 450, "so loose that searches scan rings for nothing"


@pytest.mark.parametrize("kind", PLACES)
def test_a_driver_is_reached_before_the_floor_passes_its_distance(kind):
    rng = random.Random(kind)
    for place in PLACES[kind]:
        point = globe.within(rng, place, 600)
        highest_floor_m, floors = 0, {}
        for floor_m, ring in first_rings(point, 18):
            highest_floor_m = max(highest_floor_m, floor_m)
            floors.update(dict.fromkeys(ring, highest_floor_m))
        for _ in range(100):
            driver = globe.within(rng, point, 2500)
            assert floors[globe.cell_of(driver)] <= globe.haversine_m(point, driver)

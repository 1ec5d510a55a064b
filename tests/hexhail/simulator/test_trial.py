import random

import pytest

from hexhail.simulator.car import Car
from hexhail.simulator.trial import Surprises
from partitioners.cells import distance_m, point_at


def test_a_drive_is_off_as_real_ones_of_its_length_were_but_for_the_rarest():
    short = [(60, 60 * ratio) for ratio in (0.5, 2) * 500]
    long = [(600 + n, (600 + n) * (50 if n % 500 == 250 else 1)) for n in range(9000)]
    surprises, chance = Surprises(short + long), random.Random(1)

    assert {surprises.real_s(30, chance) for _ in range(100)} == {15, 60}
    assert {surprises.real_s(700, chance) for _ in range(5000)} == {700}


def test_only_the_way_driven_without_a_rider_is_empty():
    car = Car("d", (0, 0), (0, 0))
    car.drive(point_at((0, 0), 90, 1000), 100, 0)
    car.park(25)
    car.doing = "carrying"
    car.drive((1, 1), 100, 50)

    assert car.driven_m(500) == pytest.approx((250 + distance_m(car.origin, (1, 1)), 250))

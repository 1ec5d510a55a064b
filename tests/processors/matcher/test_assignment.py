import random
from itertools import product

import pytest

from processors.matcher.assignment import assign


def score(costs, chosen):
    served = [ride[driver] for ride, driver in zip(costs, chosen, strict=True) if driver]
    return -len(served), sum(served)


def distinct(chosen):
    drivers = [driver for driver in chosen if driver]
    return len(set(drivers)) == len(drivers)


@pytest.mark.parametrize("seed", range(4))
def test_no_choice_serves_more_rides_or_as_many_for_less(seed):
    chance = random.Random(seed)
    for _ in range(100):
        drivers = [b"d%d" % n for n in range(chance.randint(0, 5))]
        reach = chance.random()
        costs = [
            {
                driver: chance.choice([0, 0, 0, 100_000]) + chance.randint(-120, 300)
                for driver in drivers
                if chance.random() < reach
            }
            for _ in range(chance.randint(1, 5))
        ]
        every = filter(distinct, product(*([None, *ride] for ride in costs)))

        chosen = assign(costs)

        assert distinct(chosen)
        assert score(costs, chosen) == min(score(costs, each) for each in every)

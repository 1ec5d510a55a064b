"""The kernel's search for insertions, against trying every place in every plan."""

import random
from collections import Counter
from itertools import accumulate, combinations_with_replacement

import orjson
import pytest

from partitioners.cells import distance_m, point_at
from processors.gate.stage import GateStage
from processors.kernel import DriverIndex, RecordBlock, late_chance
from processors.published import Published
from processors.rules import Rules
from processors.schema.records import Incoming
from processors.schema.topics import DRIVER_EVENTS
from tests.processors.batches import START_MS, batch_of

MS_PER_M, RADIUS_M = 150, 1500


def index_of(pings):
    rules, index = Rules(partitions=1), DriverIndex(None, [])
    batch = batch_of(DRIVER_EVENTS, [*map(orjson.dumps, pings)], START_MS)
    for routed in GateStage(rules, Published(rules), Counter()).take(batch, START_MS):
        index.update(RecordBlock(Incoming("", 0, 0, 0, *record) for record in routed.run.records()))
    return index


def times_of(car, stops):
    times, at, place = [], START_MS, car
    for point, _, earliest, _ in stops:
        at, place = max(at + distance_m(place, point) * MS_PER_M, earliest), point
        times.append(at)
    return times


def cost_of(stops, times, lateness_ms):
    ends = ((at, stop[3]) for stop, at in zip(stops, times, strict=True) if stop[1] < 0)
    return times[-1] + lateness_ms * sum(late_chance(at - START_MS, latest - at) for at, latest in ends)


def cheapest(car, seats, stops, pickup, dropoff, detour, lateness_ms):
    """The least that the ride can add, or None."""
    added, longest_ms = [], detour[0] * distance_m(pickup[0], dropoff) * MS_PER_M + detour[1]
    for first, last in combinations_with_replacement(range(len(stops) + 1), 2):
        new = [
            *stops[:first],
            pickup,
            *stops[first:last],
            (dropoff, -pickup[1], 0, float("inf")),
            *stops[last:],
        ]
        times, changes = times_of(car, new), [each[1] for each in new]
        aboard = [*accumulate(changes, initial=-sum(changes))][first + 1 : last + 2]
        is_in_time = all(at <= stop[3] for at, stop in [*zip(times, new, strict=True)][first:])
        if is_in_time and max(aboard) <= seats and times[last + 1] - times[first] <= longest_ms:
            new[last + 1] = dropoff, -pickup[1], 0, times[first] + longest_ms
            added_ms = cost_of(new, times, lateness_ms) - cost_of(stops, times_of(car, stops), lateness_ms)
            added.append((added_ms, first, last))
    return min(added, default=None)


@pytest.mark.parametrize("centre", [(40.758, -73.9855), (-16.8, 179.999), (89.99, 10)])
def test_it_finds_each_cars_cheapest_place_and_the_cheapest_cars(centre):
    chance, places = random.Random(1), Counter()

    def place(within_m=2500):
        return point_at(centre, chance.uniform(0, 360), within_m * chance.random())

    def plan(car):
        stops = []
        for _ in range(chance.randint(1, 4)):
            party, at = chance.choice([1, 1, 2]), chance.randint(0, len(stops))
            stops.insert(at, (place(), -party, 0, 0))
            if chance.random() < 0.6:
                earliest = chance.choice([0, 0, START_MS + 300_000])
                stops.insert(chance.randint(0, at), (place(), party, earliest, 0))
        slacks = (chance.uniform(-60_000, 900_000) for _ in stops)
        return [
            (*stop[:3], at + slack)
            for stop, at, slack in zip(stops, times_of(car, stops), slacks, strict=True)
        ]

    cars = {f"d{number}": (place(), chance.choice([2, 4, 6])) for number in range(40)}
    plans = {who: plan(car) for who, (car, _) in cars.items()}
    index = index_of(
        {"driverId": who, "lat": car[0], "lon": car[1], "seats": seats, "attributes": ["sharing"]}
        for who, (car, seats) in cars.items()
    )
    for who, stops in plans.items():
        index.hold(who, [])
        index.open_plan(who, 7, stops, MS_PER_M)

    for _ in range(25):
        earliest = chance.choice([0, 0, START_MS + 200_000])
        pickup = place(1000), chance.choice([1, 2]), earliest, START_MS + chance.uniform(2e5, 12e5)
        ride = pickup, place(), (1.4, chance.uniform(0, 4e5)), chance.choice([0, 1_500_000])
        near = (
            who for who, (car, _) in cars.items() if distance_m(car, pickup[0]) <= RADIUS_M and who != "d0"
        )
        best = sorted((found, who) for who in near if (found := cheapest(*cars[who], plans[who], *ride)))

        found = index.insertions(ride, "standard", RADIUS_M, 40, 0, ["d0"], None, START_MS)

        # Where a car waits for a pre-booking anyway, several places add nothing.
        assert {each.driver_id for each in found} == {who for _, who in best}
        assert [(each.driver_id, each.insertion) for each in found][
            sum(cost[0] < 1 for cost, _ in best) :
        ] == [(who, (7, first, last)) for (added_ms, first, last), who in best if added_ms >= 1]
        places.update((each.insertion[1] > 0, each.insertion[2] > each.insertion[1]) for each in found)
    assert len(places) == 4


def test_the_chance_of_a_late_arrival_falls_with_the_slack_and_rises_with_the_way():
    assert late_chance(600_000, 0) == pytest.approx(0.5)
    assert late_chance(600_000, 360_000) < 0.02
    assert late_chance(60_000, 120_000) < late_chance(600_000, 120_000) < late_chance(1_800_000, 120_000)
    assert late_chance(0, -600_000) > 0.99

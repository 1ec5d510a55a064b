import random
from collections import Counter

import orjson
import pytest

from processors.gate.stage import GateStage
from processors.nearby import NearbyDrivers
from processors.published import Published
from processors.rules import Rules
from processors.schema.topics import DRIVER_EVENTS
from processors.stage import block_of
from tests.partitioners.globe import MIDTOWN, haversine_m, within
from tests.processors.batches import START_MS, batch_of

PLACES = [MIDTOWN, (59.91, 10.75), (64.7, 10.536), (-16.5, 179.99), (89.97, 0.0)]
"""The third is at a pentagon."""


class View:
    def __init__(self, **settings):
        rules = Rules(**settings)
        self.now_ms = START_MS
        self.drivers, self._gate = NearbyDrivers(rules), GateStage(rules, Published(rules), Counter())

    def ping(self, places, **fields):
        pings = [{"driverId": name, "lat": at[0], "lon": at[1], **fields} for name, at in places.items()]
        for bulk in self._gate.take(
            batch_of(DRIVER_EVENTS, map(orjson.dumps, pings), self.now_ms), self.now_ms
        ):
            if bulk.topic == "driver-locations":
                located = batch_of(bulk.topic, [each.value for each in bulk.records()], self.now_ms)
                self.drivers.take_pings(block_of(located), self.now_ms)

    def near(self, point=MIDTOWN, radius_m=1000, limit=20, product=None):
        return [found.driver_id for found in self.drivers.find(point, product, radius_m, limit, self.now_ms)]


@pytest.mark.parametrize("seed", range(15))
def test_nearby_drivers_are_those_of_brute_force(seed):
    chance, centre = random.Random(seed), PLACES[seed % 5]
    view = View(partitions=48, region_resolution=chance.choice([5, 6, 7]))
    for _ in range(2):
        cars = {f"d{n}": within(chance, centre, 13_000) for n in range(200)}
        view.now_ms += 1
        view.ping(cars)

    for radius_m, limit in [(2000, 1000), (chance.uniform(2000, 6000), 1000), (10_000, 1000), (10_000, 9)]:
        point = within(chance, centre, 3000)
        ranked = sorted((haversine_m(point, place), driver) for driver, place in cars.items())
        assert view.near(point, radius_m, limit) == [d for metres, d in ranked if metres <= radius_m][:limit]


def test_only_free_drivers_are_nearby_and_test_cars_only_when_named():
    view = View()
    view.ping({"stale": MIDTOWN})
    view.now_ms += 15_001
    view.drivers.set_driver("early", "held before its first ping")
    view.ping(dict.fromkeys(["free", "held", "held before its first ping", "gone"], MIDTOWN))
    view.ping({"busy": MIDTOWN}, status="ON_TRIP")
    view.ping({"gone": MIDTOWN}, status="OFFLINE")
    for product in ("xl", "simulated"):
        view.ping({product: MIDTOWN}, products=[product])
    view.drivers.set_driver("ride", "held")

    assert view.near() == ["free", "xl"]
    assert [view.near(product=name) for name in ("xl", "simulated")] == [["xl"], ["simulated"]]


def test_driver_stays_held_when_the_next_ride_is_read_before_the_end_of_the_last():
    view = View()
    view.ping({"d1": MIDTOWN})
    for ride_id, driver_id in [("first", "d1"), ("first", "d1"), ("second", "d1"), ("first", None)]:
        view.drivers.set_driver(ride_id, driver_id)
        assert view.near() == []

    view.drivers.set_driver("second", "d2")

    assert view.near() == ["d1"]

import random

import h3.api.basic_int as h3
import orjson
import pytest

from partitioners.cells import cell_to_point, distance_m, point_at, point_to_cell
from processors.matcher.demand import read_asked, read_searched
from processors.matcher.surge import REVIEW_MS
from processors.schema.requests import REQUEST
from tests.processors.matcher.matching import Matching


def area_of(point):
    return h3.cell_to_parent(point_to_cell(*point), 8)


AREA = area_of((40.758, -73.9855))
HERE = cell_to_point(AREA)


class Market(Matching):
    """Every matcher hears each request and each price."""

    def __init__(self, **settings):
        super().__init__(**{"driver_ttl_s": 600, "surge_min_demand": 1} | settings)

    def ride(self, ride_id, point=HERE, **fields):
        self.now_ms += 1
        fields = {"riderId": ride_id} | fields
        self.hear(self.new_search(point, ride_id, **fields))
        return self.search(point, ride_id, **fields).surge

    def hear(self, search):
        for searcher in self.matchers:
            searcher.surge.take_request(read_asked(REQUEST.encode(search.request)))

    def rides(self, count, **fields):
        return [self.ride(f"r{n}", **fields) for n in range(count)]

    def new_prices(self, delivered=True):
        """In one review's time."""
        records = []
        for _ in range(REVIEW_MS // 100 + 1):
            self.now_ms += 100
            for partition, searcher in enumerate(self.matchers):
                new = searcher.surge.review(
                    self.now_ms, lambda cell, p=partition: self.partitioner.cell_to_owners(cell)[0] == p
                )
                records += new
                for record in new if delivered else ():
                    assert record.key.decode() == orjson.loads(record.value)["h3Key"]
                    for hearer in self.matchers:
                        hearer.surge.take_price(record.value)
        prices = [orjson.loads(record.value) for record in records]
        return [(int(each["h3Key"]), each["multiplier"], each["demand"], each["supply"]) for each in prices]


def test_the_steps_count_the_rides_before_against_one_driver_at_least():
    assert Market().rides(6) == [1.0, 1.5, 2.0, 2.0, 3.0, 3.0]


def test_the_steps_and_the_cap_are_settings():
    assert Market(surge_steps=[(2, 1), (3, 1.2), (4, 9)], surge_cap=1.8).rides(5) == [1.0, 1.0, 1.2, 1.8, 1.8]


def test_supply_is_the_free_drivers_within_the_pickups_radius():
    market = Market()
    market.ping("stale", HERE)
    market.now_ms += 600_001
    market.ping("here", HERE, status=None, products=["xl"])
    market.ping("in range", point_at(HERE, 30, 1990))
    market.ping("too far", point_at(HERE, 30, 2010))
    market.ping("on a trip", HERE, "ON_TRIP")
    market.ping("held", HERE)
    market.hold("held", "other")
    market.ping("made up", HERE, products=["simulated"])

    assert market.rides(9) == [1.0, 1.0, 1.5, 1.5, 2.0, 2.0, 2.0, 2.0, 3.0]


def test_repeats_other_areas_and_test_traffic_are_no_demand():
    market = Market()
    assert [market.ride("same") for _ in range(3)] == [1.0] * 3
    market.ride("next door", cell_to_point(h3.grid_ring(AREA, 1)[0]))
    assert market.rides(3, product="verify") == [1.0] * 3

    assert market.ride("second") == 1.5


@pytest.mark.parametrize(("after_ms", "surge"), [(119_999, 1.5), (120_000, 1.0)])
def test_a_ride_counts_for_two_minutes(after_ms, surge):
    market = Market()
    market.ride("first")
    market.now_ms += after_ms
    assert market.ride("second") == surge


def test_a_matcher_that_is_behind_does_not_count_later_rides():
    market = Market()
    for n in range(5):
        market.now_ms += 1
        market.hear(market.new_search(HERE, f"r{n}", riderId=n))

    assert [market.search(HERE, f"r{n}", riderId=n).surge for n in (1, 0)] == [1.5, 1.0]


def test_each_change_is_published_once_down_to_the_return_to_one():
    market = Market()
    market.rides(4)
    assert (market.new_prices(), market.new_prices()) == ([(AREA, 3.0, 4, 1)], [])

    for n in range(3):
        market.ping(f"d{n}", HERE)
    assert market.new_prices() == [(AREA, 1.5, 4, 3)]

    market.now_ms += 120_000
    assert (market.new_prices(), market.new_prices()) == ([(AREA, 1.0, 0, 3)], [])


def test_a_lost_price_is_sent_again_and_a_stray_one_is_put_right():
    market = Market()
    market.rides(1)
    assert market.new_prices(delivered=False)
    assert market.new_prices() == [(AREA, 1.5, 1, 1)]

    stray = h3.grid_ring(AREA, 5)[0]
    for searcher in market.matchers:
        searcher.surge.take_price(orjson.dumps({"h3Key": str(stray), "multiplier": 2.0}))
    assert market.new_prices() + market.new_prices() == [(stray, 1.0, 0, 1)]


@pytest.mark.parametrize(
    "value",
    [
        None,
        b"[",
        b"{}",
        b'{"h3Key": "5", "multiplier": 2, "rideId": "a", "product": "x", "h3Cell": -5, "receivedAt": 1}',
    ],
)
def test_an_unreadable_request_or_price_changes_nothing(value):
    market = Market()
    assert read_asked(value) is read_searched(value) is None
    for searcher in market.matchers:
        searcher.surge.take_price(value)
    assert market.new_prices() == []


@pytest.mark.parametrize("seed", range(12))
def test_prices_are_those_of_brute_force_at_any_edge_and_under_a_shard_map(seed):
    chance = random.Random(seed)
    steps = [(n / 50, 1 + (n - 1) / 100) for n in range(1, 101)]
    market = Market(
        partitions=64,
        region_resolution=chance.choice([7, 8, 9, 9]),
        max_pickup_m=chance.choice([50, 500, 2000]),
        surge_steps=steps,
    )
    centre = chance.uniform(-80, 80), chance.uniform(-180, 180)
    if seed % 2:
        market.follow(
            market.rules.partitioner({area_of(centre): (1, 2, 3), h3.grid_ring(area_of(centre), 1)[0]: (4,)})
        )

    def place(radius_m):
        return point_at(centre, chance.uniform(0, 360), radius_m * chance.random() ** 0.5)

    cars = [place(2800) for _ in range(150)]
    for n, car in enumerate(cars):
        market.ping(f"d{n}", car)

    def expected(pickup):
        supply = max(1, sum(distance_m(car, pickup) <= market.rules.max_pickup_m for car in cars))
        demand = asked.count(area := area_of(pickup))
        return area, next((each for under, each in steps if demand / supply < under), 3.0), demand, supply

    asked, last = [], {}
    for n in range(30):
        pickup = place(700)
        assert market.ride(f"r{n}", pickup, riderId=f"rider{n}") == expected(pickup)[1]
        asked.append(area_of(pickup))
        last[area_of(pickup)] = pickup
    assert sorted(market.new_prices()) == sorted(each for each in map(expected, last.values()) if each[1] > 1)


def test_a_rider_is_one_unit_of_demand_however_often_they_ask():
    market = Market()
    market.ping("idle", HERE)

    assert market.rides(5, riderId="fickle") == [1.0] * 5
    assert market.ride("another") == 1.5


def test_surge_does_not_rise_while_pings_are_held_up_or_only_some_are_back():
    market = Market(driver_ttl_s=15)
    for n in range(9):
        market.ping(f"d{n}", HERE)
    market.rides(6)
    market.now_ms += 20_000
    assert (market.new_prices(), market.ride("blind")) == ([], 1.0)

    market.ping("d0", HERE)
    assert market.ride("half blind") == 1.0

    for _ in range(2):
        market.now_ms += 4000
        market.ping("d0", HERE)
    assert market.ride("truly short") == 3.0


def test_a_riders_quote_leaves_out_their_own_request_as_their_ride_does():
    market = Market()
    market.ride("first", riderId="fickle")

    quotes = [market.quote(HERE, rider_id=rider).surge for rider in ("fickle", "other", None)]

    assert (quotes, market.ride("second", riderId="fickle")) == ([1.0, 1.5, 1.5], 1.0)

"""The promise "Nearest": pings and requests go in, and proposals must equal a search of every driver."""

import random
from collections import Counter
from itertools import product

import pytest

from processors.schema.drivers import TripEnd
from processors.shards import NO_MAP, next_switch, switch_record
from tests.partitioners import globe
from tests.processors.matcher.matching import Matching
from tests.processors.matcher.stores import rocks_stores

STATUSES = ["AVAILABLE"] * 6 + [None, "ON_TRIP", "OFFLINE"]
FLEETS = [None, None, None, ["standard", "xl"], ["xl"], ["standard-plus"]]


class Town:
    """Drivers who move, jump, fall silent and get held, and what is true of them."""

    def __init__(self, cluster, rng, centre, drivers=40):
        self.cluster, self.rng, self.centre = cluster, rng, centre
        self.radius_m = cluster.rules.max_pickup_m
        self.ttl_ms = round(cluster.rules.driver_ttl_s * 1000)
        self.driver_ids = [f"d#{number}" for number in range(drivers)]
        self.newest, self.held, self.times = {}, set(), set()

    def step(self):
        cluster, rng = self.cluster, self.rng
        cluster.pass_time(rng.randrange(self.ttl_ms // 2))
        pings = [self._ping(rng.choice(self.driver_ids)) for _ in self.driver_ids]
        cluster.pings(pings)
        for ping in pings:
            if ping["timestamp"] > self.newest.get(ping["driverId"], {"timestamp": 0})["timestamp"]:
                self.newest[ping["driverId"]] = ping
        for driver_id in rng.sample(self.driver_ids, 3):
            self.held ^= {driver_id}
            cluster.hold(driver_id, f"ride of {driver_id}" if driver_id in self.held else None)

    def _ping(self, driver_id):
        rng = self.rng
        # No two of a driver's pings share a time, so that one of them is the newest.
        while (
            driver_id,
            at := self.cluster.now_ms - int(1.3 * self.ttl_ms * rng.random() ** 3),
        ) in self.times:
            pass
        self.times.add((driver_id, at))
        ping = {"driverId": driver_id, "timestamp": at, "status": rng.choice(STATUSES)}
        if ping["status"] == "OFFLINE" and rng.random() < 0.5:
            return ping
        spread_m = 300_000 if rng.random() < 0.05 else self.radius_m * rng.choice([0.3, 1, 1.5, 1.5])
        latitude, longitude = globe.within(rng, self.centre, spread_m)
        return ping | {"latitude": latitude, "longitude": longitude, "products": rng.choice(FLEETS)}

    def check_search(self, rider):
        """Returns how many candidates there were."""
        wanted, excluded = (
            self.rng.choice(["standard", "standard", "xl"]),
            self.rng.sample(self.driver_ids, 2),
        )
        free, passed = [], Counter()
        for driver_id, ping in self.newest.items():
            if ping["status"] == "OFFLINE" or self.cluster.now_ms - ping["timestamp"] > self.ttl_ms:
                continue
            if (metres := globe.haversine_m(rider, (ping["latitude"], ping["longitude"]))) > self.radius_m:
                continue
            if wanted not in (ping["products"] or ["standard"]):
                passed["other_product"] += 1
            elif ping["status"] == "ON_TRIP" or driver_id in self.held:
                passed["busy"] += 1
            elif driver_id in excluded:
                passed["excluded"] += 1
            else:
                free.append((metres, driver_id, ping["latitude"], ping["longitude"], ping["timestamp"]))
        expected = sorted(free)[: self.cluster.rules.max_candidates]

        proposal = self.cluster.search(rider, product=wanted, excluded=excluded, riderId=str(rider))

        candidates, counts = proposal.candidates, proposal.counts
        found = [(each.driver_id, each.latitude, each.longitude, each.ping_at) for each in candidates]
        assert found == [each[1:] for each in expected], rider
        assert [each.distance_m for each in candidates] == pytest.approx([e[0] for e in expected], abs=0.051)
        assert counts.candidates == len(expected)
        if len(expected) < self.cluster.rules.max_candidates:
            assert (
                Counter(other_product=counts.other_product, busy=counts.busy, excluded=counts.excluded)
                == passed
            )
        return len(expected)

    def run(self, steps):
        found = 0
        for _ in range(steps):
            self.step()
            riders = [self.centre, *(globe.within(self.rng, self.centre, self.radius_m) for _ in range(3))]
            found += sum(map(self.check_search, riders))
        assert found >= steps, "too few candidates for the comparison to mean much"


@pytest.mark.parametrize(("resolution", "partitions"), list(product([0, 3, 4, 5, 7, 9], [1, 3, 12, 64])))
def test_nearest_at_region_edges(resolution, partitions):
    rng = random.Random(f"{resolution} {partitions}")
    for radius_m, most in [(150, 20), (900, 3), (2000, 20), (3500, 1)]:
        cluster = Matching(
            region_resolution=resolution, partitions=partitions, max_pickup_m=radius_m, max_candidates=most
        )
        Town(cluster, rng, globe.region_edge(rng, resolution), drivers=30).run(steps=3)


@pytest.mark.parametrize("place", globe.AWKWARD, ids=lambda place: f"{place[0]:.3f},{place[1]:.3f}")
def test_nearest_at_pentagons_poles_and_where_coordinates_change_sign(place):
    rng = random.Random(str(place))
    for resolution, most in [(rng.choice([0, 3, 4, 5]), 20), (rng.choice([7, 9]), rng.choice([1, 4]))]:
        cluster = Matching(region_resolution=resolution, partitions=rng.choice([12, 64]), max_candidates=most)
        Town(cluster, rng, place).run(steps=3)


@pytest.mark.parametrize("seed", range(20))
def test_nearest_anywhere_with_any_settings(seed):
    rng = random.Random(seed)
    cluster = Matching(
        workers=rng.choice([None, 2, 5]),
        region_resolution=rng.randrange(10),
        partitions=rng.choice([3, 12, 64]),
        max_pickup_m=rng.uniform(30, 4000),
        max_candidates=rng.choice([1, 2, 5, 200]),
        driver_ttl_s=rng.choice([2, 15, 60]),
    )
    Town(cluster, rng, globe.anywhere(rng)).run(steps=6)


@pytest.mark.parametrize("seed", range(12))
def test_nearest_before_during_and_after_each_switch_of_shard_map(seed):
    rng = random.Random(seed)
    resolution = rng.choice([2, 4, 4, 5, 7, 9])
    centre = rng.choice([globe.region_edge(rng, resolution), rng.choice(globe.AWKWARD)])
    cluster = Matching(region_resolution=resolution, partitions=64, max_pickup_m=rng.choice([400, 2000]))
    town, switch = Town(cluster, rng, centre), NO_MAP
    for pieces in (globe.any_pieces(rng, centre, 64), globe.any_pieces(rng, centre, 64), {}):
        switch = next_switch(switch, pieces, cluster.rules, cluster.now_ms)
        while cluster.now_ms < switch.settled_at + town.ttl_ms // 2:
            cluster.published.take(*switch_record(switch)[1:3])
            town.run(steps=1)


def test_nearest_at_the_longest_range():
    rng = random.Random(1)
    Town(Matching(max_pickup_m=20_000), rng, globe.region_edge(rng, 4)).run(steps=1)


@pytest.mark.parametrize("most", [1, 20])
def test_nearest_in_a_crowd_where_the_search_stops_early(most):
    rng = random.Random(most)
    town = Town(Matching(max_candidates=most), rng, globe.region_edge(rng, 4), drivers=1500)
    town.run(steps=2)
    for _ in range(60):
        assert town.check_search(globe.within(rng, town.centre, 2000)) == most


@pytest.mark.parametrize("resolution", [4, 7, 9])
def test_nearest_on_rocksdb(resolution, tmp_path):
    rng = random.Random(resolution)
    with rocks_stores(tmp_path) as new_store:
        cluster = Matching(new_store, region_resolution=resolution, partitions=3, max_candidates=8)
        Town(cluster, rng, globe.region_edge(rng, resolution), drivers=100).run(steps=12)


@pytest.mark.slow
def test_driver_at_the_very_limit_of_the_range_is_found_and_one_beyond_is_not():
    rng = random.Random(2)
    for rider in globe.AWKWARD + [globe.region_edge(rng, 4, near) for near in globe.face_centres()]:
        cluster = Matching(partitions=64)
        for bearing in range(0, 360, 30):
            cluster.ping(f"in {bearing}", globe.moved(rider, bearing, 1999.99))
            cluster.ping(f"out {bearing}", globe.moved(rider, bearing, 2000.01))
        assert set(cluster.drivers_for(rider)) == {f"in {bearing}" for bearing in range(0, 360, 30)}, rider


@pytest.mark.parametrize("seed", range(10))
def test_nearest_counts_a_driver_near_the_end_of_a_trip_by_the_way_over_its_dropoff(seed):
    rng = random.Random(seed)
    resolution, most = rng.choice([4, 7, 9]), rng.choice([1, 5, 200])
    cluster = Matching(region_resolution=resolution, partitions=12, max_candidates=most, chain_within_s=60)
    centre, ways = globe.region_edge(rng, resolution), {}
    for driver_id in map(str, range(150)):
        car = globe.within(rng, centre, 3000)
        dropoff = globe.within(rng, car, 700) if rng.random() < 0.8 else None
        cluster.ping(driver_id, car, status="ON_TRIP" if dropoff else "AVAILABLE")
        if dropoff:
            cluster.hold(driver_id, f"trip {driver_id}", on_trip=True, trip_end=TripEnd(dropoff, 500, 0.1))
        if (left_m := globe.haversine_m(car, dropoff or car)) <= 500:
            ways[driver_id] = left_m, dropoff or car

    for rider in (globe.within(rng, centre, 2000) for _ in range(10)):
        every = sorted((left_m + globe.haversine_m(end, rider), name) for name, (left_m, end) in ways.items())
        expected = [name for metres, name in every if metres <= 2000][:most]
        assert cluster.drivers_for(rider) == expected != []

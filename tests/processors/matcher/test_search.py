import random

import h3.api.basic_int as h3
import pytest

from processors.schema.commands import Candidate
from processors.schema.events import SearchCounts
from tests.partitioners.globe import MIDTOWN, cell_of, moved, region_edge, within
from tests.processors.batches import START_MS
from tests.processors.matcher.matching import Matching
from topology.memory.stores import MemoryCellStore


def test_driver_five_rings_away_but_within_a_kilometre_is_proposed():
    rider, driver = (59.91, 10.75), (59.9187, 10.7463)
    assert h3.grid_distance(cell_of(rider), cell_of(driver)) == 5
    cluster = Matching(max_pickup_m=1000)
    cluster.ping("d1", driver, timestamp=START_MS - 40)
    assert cluster.search(rider).candidates == [Candidate("d1", START_MS - 40, *driver, 989.1, 142)]


def test_nearer_driver_over_a_region_edge_beats_one_in_the_riders_cell():
    cluster = Matching()
    rider = region_edge(random.Random(1), 4, MIDTOWN)
    home = cluster.partitioner.cell_to_partition(cell_of(rider))
    around = [moved(rider, bearing, 20) for bearing in range(0, 360, 10)]
    cluster.ping("same cell", h3.cell_to_latlng(cell_of(rider)))
    cluster.ping(
        "over the edge", next(p for p in around if cluster.partitioner.cell_to_partition(cell_of(p)) != home)
    )
    assert cluster.drivers_for(rider) == ["over the edge", "same cell"]


def test_search_with_nobody_around_is_still_answered():
    cluster = Matching()
    proposal = cluster.search(MIDTOWN, "lonely", metadata={"gate": 4})
    assert (proposal.ride_id, proposal.candidates, proposal.counts) == ("lonely", [], SearchCounts())
    assert proposal.partition == cluster.partitioner.cell_to_partition(cell_of(MIDTOWN))
    assert proposal.request.metadata == {"gate": 4}
    assert cluster.counts["searches"] == 1


def test_driver_who_appears_ten_seconds_later_is_found_by_the_next_search():
    cluster = Matching()
    assert cluster.drivers_for(MIDTOWN) == []
    cluster.pass_time(10_000)
    cluster.ping("d1", MIDTOWN)
    assert cluster.drivers_for(MIDTOWN) == ["d1"]


def test_drivers_passed_over_are_counted_by_cause():
    cluster = Matching()
    near = moved(MIDTOWN, 0, 300)
    cluster.ping("free", near)
    cluster.ping("on a trip", near, "ON_TRIP")
    cluster.ping("held", near)
    cluster.hold("held", "another ride")
    for number in range(3):
        cluster.ping(f"stale {number}", near, timestamp=START_MS - 15_001)
    for number in range(4):
        cluster.ping(f"xl {number}", near, products=["xl"])
    cluster.ping("declined", near)
    cluster.ping("offline", near, "OFFLINE")
    cluster.ping("busy and out of range", moved(MIDTOWN, 0, 2010), "ON_TRIP")
    counts = cluster.search(MIDTOWN, excluded=["declined"]).counts
    assert counts == SearchCounts(candidates=1, busy=2, stale=3, other_product=4, excluded=1)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [(None, ["both", "default"]), ("XL", ["both", "xl"]), ("verify", ["verify"]), ("x", [])],
)
def test_driver_serves_only_the_products_that_it_lists(wanted, expected):
    cluster = Matching()
    fleets = {"default": None, "xl": ["xl"], "both": ["Standard", "xl"], "verify": ["verify"], "none": []}
    for driver_id, products in fleets.items():
        cluster.ping(driver_id, MIDTOWN, products=products)
    assert sorted(cluster.drivers_for(MIDTOWN, product=wanted)) == expected


def test_ping_without_a_status_is_matchable():
    cluster = Matching()
    cluster.ping("d1", MIDTOWN, None)
    assert cluster.drivers_for(MIDTOWN) == ["d1"]


def test_eta_follows_the_pickup_speed():
    cluster = Matching(pickup_speed_kmh=36)
    cluster.ping("d1", moved(MIDTOWN, 45, 1500))
    [candidate] = cluster.search(MIDTOWN).candidates
    assert (candidate.distance_m, candidate.eta_s) == (1500, 150)


def test_search_stops_once_no_farther_cell_can_hold_a_better_driver():
    scanned = []

    class WatchedStore(MemoryCellStore):
        def scan(self, prefix):
            scanned.append(int(prefix[:-1]))
            return super().scan(prefix)

    rng, cluster = random.Random(1), Matching(WatchedStore, max_candidates=1)
    cluster.ping("at the door", moved(MIDTOWN, 0, 5))
    for number in range(300):
        cluster.ping(f"d{number}", within(rng, MIDTOWN, 2000))
    assert cluster.drivers_for(MIDTOWN) == ["at the door"]
    assert set(scanned) <= set(h3.grid_disk(cell_of(MIDTOWN), 1))

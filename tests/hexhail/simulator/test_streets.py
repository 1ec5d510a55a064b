from itertools import pairwise

import orjson
import pytest

from hexhail.simulator.fleet import Fleet
from partitioners.cells import distance_m
from tests.town import WEST_BANK, spot
from topology.roads.engines import FolderEngine


def pings_to(pickup, town):
    """A car's pings, until its rider is aboard."""
    fleet = Fleet("", [spot(2, WEST_BANK)], 1, 1, lambda _: 60, 0, roads=FolderEngine(town))
    ends = {
        "latitude": pickup[0],
        "longitude": pickup[1],
        "dropoffLatitude": 40.75,
        "dropoffLongitude": -73.99,
    }
    fleet.hear({"type": "assigned", "driverId": "d0", "rideId": "a"} | ends, 0)
    pings = [orjson.loads(record.value) for now in range(0, 400_000, 500) for record in fleet.tick(now)]
    return pings[: [ping["status"] for ping in pings].index("ON_TRIP") + 1]


def test_a_car_goes_round_by_the_bridge_in_the_roads_time_and_shows_its_heading(town):
    pings = pings_to(spot(2, WEST_BANK + 1), town)

    places = [(ping["latitude"], ping["longitude"]) for ping in pings]
    assert sum(distance_m(*step) for step in pairwise(places)) == pytest.approx(1000, rel=0.05)
    assert list(dict.fromkeys(ping["heading"] % 360 for ping in pings[:-1])) == [180, 90, 0]
    assert pings[-1]["timestamp"] == pytest.approx(150_000, rel=0.1)


def test_a_car_drives_straight_to_a_rider_off_the_map(town):
    pings = pings_to(spot(-5, WEST_BANK), town)
    assert pings[-1]["timestamp"] == pytest.approx(1400 / 7 * 1000, rel=0.02)
    assert "heading" not in pings[0]

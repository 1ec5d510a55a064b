"""Drivers with real phones are billed for the trips that they really drove."""

import random
from collections import Counter
from itertools import pairwise
from statistics import fmean

import orjson
import pytest

from harness.drives import drive_all, way_through
from hexhail.simulator.city import FOLLOWED_TOPICS, City
from hexhail.simulator.habits import Habits
from hexhail.simulator.scenarios import MIDTOWN, made_up_city
from partitioners.cells import point_at
from processors.rules import Rules
from processors.schema.tariffs import Tariff
from processors.schema.topics import DRIVER_EVENTS, MATCHED_RIDES, RIDE_EVENTS
from tests.simulation.world import START_MS
from topology.memory.agenda import Agenda
from topology.memory.cluster import Cluster
from topology.memory.conditions import Conditions

BY_THE_SECOND = {"default": Tariff("USD", per_minute_cents=60)}


class Delays(Conditions):
    def __init__(self, chance):
        self._chance = chance

    def delay_ms(self):
        return self._chance.randint(1, 40)

    def batch_size(self):
        return self._chance.choice([1, 4, 50])


def drive(seed, by_actions):
    """Each ride's last event, each trip's true seconds, and the phones."""
    chance, agenda = random.Random(seed), Agenda(START_MS)
    rules = Rules(
        tariffs=BY_THE_SECOND,
        trips_follow_pings=not by_actions,
        region_resolution=chance.choice([4, 8]),
        widen_to_m=0,
    )
    cluster = Cluster(rules, agenda, chance.randint(1, 3), chance.randint(1, 3), conditions=Delays(chance))
    scenario = made_up_city(25, 0.4, 150, 15, seed)._replace(habits=Habits(real_phone=1))
    city = City("", scenario, START_MS, by_actions)
    last, ride_of, boarded_at, driven_s, send = {}, {}, {}, {}, city.phones.send

    def note_the_truth(records, now_ms):
        for ping in (orjson.loads(each.value) for each in records if each.topic == DRIVER_EVENTS):
            driver = ping["driverId"]
            if ping["status"] == "ON_TRIP":
                boarded_at.setdefault(driver, (ride_of[driver], now_ms))
            elif driver in boarded_at:
                ride, at = boarded_at.pop(driver)
                driven_s[ride, driver] = (now_ms - at) / 1000
        return send(records, now_ms)

    def hear(record):
        value = orjson.loads(record.value)
        city.hear(record.topic, value, agenda.now_ms)
        if record.topic == RIDE_EVENTS and value["type"] != "rejected":
            last[value["rideId"]] = value
        elif value.get("type") == "assigned":
            ride_of[value["driverId"]] = value["rideId"]

    city.phones.send = note_the_truth
    cluster.listen(set(FOLLOWED_TOPICS) | {MATCHED_RIDES}, hear)
    while agenda.now_ms < START_MS + 400_000:
        cluster.send(city.tick(agenda.now_ms))
        agenda.run(agenda.now_ms + 200)
    return last, driven_s, city.phones


@pytest.mark.parametrize("by_actions", [False, True], ids=["pings", "actions"])
@pytest.mark.parametrize("seed", range(5))
def test_each_trip_is_billed_for_the_time_that_it_took(seed, by_actions):
    last, driven_s, phones = drive(seed, by_actions)

    wrong = []
    for ride, event in last.items():
        if event["status"] == "completed":
            # An action's own time is taken as it is, within its bounds, so there a wrong clock can show.
            leeway_s = 1.5 + by_actions * abs(phones.of[event["driverId"]].offset_ms) / 1000
            true_s = driven_s[ride, event["driverId"]]
            if abs(event["fareCents"] - true_s) > leeway_s or event["fareCents"] != event["tripDurationS"]:
                wrong.append((ride, event["fareCents"], true_s, phones.of[event["driverId"]].offset_ms))
    statuses = Counter(event["status"] for event in last.values())
    assert wrong == []
    assert statuses.keys() <= {"completed", "unmatched"}
    assert statuses["completed"] > 30
    assert len(phones.mishaps) == 7


def along_a_grid(chance):
    """One to five kilometres, through blocks of 80 by 270 m."""
    corners = [point_at(MIDTOWN, chance.uniform(0, 360), chance.uniform(0, 5000))]
    for turn in range(chance.randint(2, 6)):
        metres = 270 * chance.randint(1, 4) if turn % 2 else 80 * chance.randint(5, 14)
        corners.append(point_at(corners[-1], 29 + 90 * (turn % 2), metres))
    return way_through(corners)


def drives_in(mode, tariff, count=60, **conditions):
    ways = [along_a_grid(random.Random(number)) for number in range(count)]
    drives = drive_all(
        ways, Rules(mode=mode, region_resolution=7, tariffs={"default": tariff}), 4, 1, **conditions
    )
    assert len(drives) > 0.7 * count
    assert {each.event["status"] for each in drives} == {"completed"}
    return drives


@pytest.mark.parametrize("mode", ["assign", "offer"])
def test_each_fare_is_that_of_the_trip_as_driven(mode):
    drives = drives_in(
        mode, {"currency": "USD", "base_cents": 250, "per_km_cents": 150, "per_minute_cents": 35}
    )

    assert fmean(abs(each.error) <= 0.03 for each in drives) >= 0.95
    for each in drives:
        assert each.event["fareCents"] == pytest.approx(
            250 + 0.15 * each.metres + 35 / 60 * each.seconds, rel=0.04
        )


def test_a_taximeters_fare_is_that_of_one_in_the_car():
    drives = drives_in(
        "assign", {"currency": "USD", "meter": {"unit_cents": 1, "unit_m": 32, "unit_s": 6}}, 30
    )

    for each in drives:
        units = sum(max((after - before) / 32, 1 / 6) for before, after in pairwise(each.metres_by_second))
        assert each.event["fareCents"] == pytest.approx(units, rel=0.04, abs=1.5)


@pytest.mark.parametrize("mode", ["assign", "offer"])
def test_matchers_that_crash_lose_no_more_than_the_estimate_bridges(mode):
    drives = drives_in(mode, {"currency": "USD"}, 30, crash_every_s=100)

    assert fmean(each.error for each in drives) == pytest.approx(0, abs=0.04)
    assert max(abs(each.error) for each in drives) < 0.3

"""A search that has found nobody looks farther."""

import random

import pytest

from harness.territory import box
from partitioners.cells import distance_m, point_at
from processors.schema.commands import Candidate, WideFind, command_record
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_INBOX, DRIVER_LOCATIONS, MATCHED_RIDES
from tests.processors.company import HERE, Company

FAR = point_at(HERE, 90, 5400)


def test_by_default_it_looks_eight_kilometres_after_twenty_seconds():
    company = Company()
    company.park("d", FAR)
    company.park("too far", point_at(HERE, 0, 8100))
    for ride in "ab":
        company.request(ride)
    company.wait(120)

    match = company.ride("a")
    assert (match["driverId"], match["distanceM"]) == ("d", pytest.approx(5400, abs=1))
    assert match["matchedAt"] - match["receivedAt"] == pytest.approx(20_000, abs=300)
    assert company.story("b") == ["requested", "unmatched:no_driver"]


@pytest.mark.parametrize(
    ("rules", "driver"),
    [
        ({"max_pickup_m": 3000}, None),
        ({"max_pickup_m": 2000}, None),
        ({"cities": {"c": {"timezone": "UTC", "centre": HERE, "max_pickup_m": 2000}}}, None),
        ({"widen_to_m": 0}, None),
        ({"widen_to_m": 5000}, None),
        ({"max_pickup_m": 500, "widen_to_m": 8000}, "d"),
    ],
)
def test_a_radius_that_the_user_has_set_is_a_hard_limit(rules, driver):
    company = Company(**rules)
    company.park("d", FAR)
    company.request("a")
    company.wait(25)

    assert company.ride("a")["driverId"] == driver


@pytest.mark.parametrize("seed", range(12))
def test_it_finds_the_nearest_across_matchers(seed):
    chance = random.Random(seed)
    company = Company(
        region_resolution=chance.choice([5, 6, 7]), widen_after_s=0, matchers=chance.choice([2, 5, 12])
    )
    centre = chance.uniform(-70, 70), chance.choice([179.99, chance.uniform(-180, 180)])
    cars = {
        f"d{n}": point_at(centre, chance.uniform(0, 360), chance.uniform(2100, 10_000)) for n in range(12)
    }
    for driver, place in cars.items():
        # Each has come from elsewhere, and has left copies of older pings behind.
        company.send_ping(driver, point_at(centre, chance.uniform(0, 360), 2200))
        company.wait(0.01)
        company.send_ping(driver, point_at(place, 0, 1))
        company.park(driver, place)

    for number in range(len(cars)):
        nearest = min(cars, key=lambda each: distance_m(cars[each], centre))
        in_range = distance_m(cars.pop(nearest), centre) <= 8000
        assert company.request(f"r{number}", centre)["driverId"] == (nearest if in_range else None)


def test_it_leaves_a_queue_alone():
    company = Company({"lot": [[box(FAR, 100)]]}, zones={"lot": {"boundary": "lot", "policy": "fifo"}})
    company.park("queued", FAR)
    company.park("farther", point_at(HERE, 0, 7000))
    company.request("a")
    company.wait(20)

    assert company.ride("a")["driverId"] == "farther"


def test_a_find_from_an_earlier_search_does_not_get_ahead_of_the_queue():
    company = Company({"lot": [[box(HERE, 100)]]}, zones={"lot": {"boundary": "lot", "policy": "fifo"}})
    company.park("queued")
    for matcher in company.cluster.matchers:
        matcher.restart(3000)
    company.request("a")

    find = WideFind("a", [*range(12)], [Candidate("far", company.now_ms, *FAR, 6000.0, 860)])
    company.cluster.send([command_record(find)])
    company.wait(10)

    assert company.ride("a")["driverId"] == "queued"


def test_a_matcher_that_is_down_delays_it_by_two_seconds():
    company = Company(region_resolution=6, matchers=12, widen_after_s=0)
    company.park("d", FAR)
    partitioner = company.cluster.published.partitioner(company.now_ms)
    needed = {partitioner.owners_near(point, 1)[0] for point in (HERE, FAR)}
    company.cluster.matchers[min({*partitioner.owners_near(HERE, 8000)} - needed)].restart(60_000)

    assert company.request("a")["driverId"] is None
    company.wait(1.5)
    assert company.ride("a")["driverId"] == "d"


def test_it_costs_no_copy_of_a_ping_and_no_command_for_a_rider_who_waits_in_vain():
    def counts(**rules):
        company = Company(region_resolution=6, **rules)
        company.park("busy", FAR, status="ON_TRIP")
        company.request("a")
        company.wait(125)
        return [len(company.values(topic)) for topic in (DRIVER_LOCATIONS, DISPATCH_COMMANDS)]

    assert counts() == counts(widen_to_m=0)


def test_far_cars_are_no_supply():
    company = Company(surge_min_demand=0)
    for number in range(9):
        company.park(f"d{number}", FAR)
    for number in range(5):
        company.request(f"r{number}")
    company.wait(25)

    assert company.ride("r4")["surge"] == 3


def test_a_shadows_choice_of_a_driver_on_a_real_trip_names_that_trip():
    city = {"centre": HERE, "radius_km": 10, "timezone": "UTC"}
    company = Company(chain_within_s=300, cities={"town": city})
    company.park("d")
    company.request("real", dropoffLat=HERE[0] + 0.005, dropoffLon=HERE[1])
    company.act("real", "start")
    company.publish(chain_within_s=300, cities={"town": city | {"mode": "shadow"}})

    chosen = company.request("shadowed")

    assert (chosen["reason"], chosen["driverId"], chosen["afterRideId"]) == ("shadow", "d", "real")


def test_in_shadow_the_choice_is_told_and_nobody_is_held():
    company = Company(mode="shadow")
    company.park("d")
    for ride in "ab":
        company.request(ride)

    assert [(each["rideId"], each["driverId"]) for each in company.values(MATCHED_RIDES)] == [
        ("a", "d"),
        ("b", "d"),
    ]
    assert company.story("a") == ["requested", "matched", "cancelled:shadow"]
    assert (company.record_of("d")["bookings"], company.values(DRIVER_INBOX)) == ([], [])

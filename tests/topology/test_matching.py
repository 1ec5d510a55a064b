"""From users' records to `matched-rides`, through all three stages."""

import random

import h3
import pytest

from partitioners.cells import point_at, point_to_cell
from tests.system import TIMES_SQUARE, System, wait_for
from topology.clock import now_ms

OSLO = (59.91, 10.75)


@pytest.fixture(scope="module")
def system(kafka, tmp_path_factory):
    """Shared, so each test keeps to a city of its own."""
    with System(kafka.bootstrap, tmp_path_factory.mktemp("matching")) as system:
        system.start()
        yield system
        assert system.breaches() == []


def test_a_match_has_the_ride_the_driver_and_the_pickups_key(system):
    system.ping("oslo-car", (59.9187, 10.7463))
    system.request("oslo", OSLO, requestId="k1", requestedAt=1798217541000, metadata={"seats": [2]})

    match = system.match("oslo")

    cell = h3.str_to_int(h3.latlng_to_cell(*OSLO, 9))
    assert match.items() >= {
        "riderId": "rider-oslo",
        "requestId": "k1",
        "driverId": "oslo-car",
        "driverVersion": 1,
        "matchNumber": 1,
        "product": "standard",
        "h3Cell": cell,
        "h3Key": str(cell),
        "driverLatitude": 59.9187,
        "etaS": 142,
        "surge": 1.0,
        "requestedAt": 1798217541000,
        "metadata": {"seats": [2]},
    }.items()  # fmt: skip
    assert match["distanceM"] == pytest.approx(989, abs=1)
    (matched,) = (r for r in system.records("matched-rides") if r.value["rideId"] == "oslo")
    (enriched,) = (r for r in system.all_records("enriched-rider-requests") if r.value["rideId"] == "oslo")
    assert (matched.key, matched.partition) == (str(cell).encode(), enriched.partition)


def test_pings_carry_a_trip_and_free_the_driver_for_the_next_ride(system):
    lima = (-12.05, -77.04)
    system.ping("lima-car", lima)
    system.request("lima-1", lima)
    system.match("lima-1")
    system.request("lima-2", lima)

    system.ping("lima-car", lima, "ON_TRIP")
    system.event("lima-1", "started")
    system.ping("lima-car", lima, "AVAILABLE")

    assert system.match("lima-2")["driverVersion"] == 2
    assert system.story("lima-1") == ["requested", "matched", "started", "completed"]


def test_a_driver_who_goes_offline_is_replaced(system):
    cairo = (30.04, 31.24)
    system.ping("cairo-1", cairo)
    system.request("cairo", cairo)
    system.match("cairo", driverId="cairo-1")

    system.ping("cairo-2", cairo)
    system.send("driver-events", {"driverId": "cairo-1", "status": "offline"}, "cairo-1")

    assert system.match("cairo", matchNumber=2)["driverId"] == "cairo-2"
    assert "cairo-1" not in system.held_drivers()


def test_a_request_waits_for_the_first_driver(system):
    perth = (-31.95, 115.86)
    system.request("perth", perth)
    opened_at = system.event("perth", "requested")["at"]

    def searched_for_ten_seconds():
        states = [r.value for r in system.records("ride-state") if r.key == b"perth"]
        return states and states[-1]["timers"]["ask_again"] > opened_at + 10_000

    wait_for(searched_for_ten_seconds)
    system.ping("perth-car", perth)

    assert system.match("perth")["driverId"] == "perth-car"


def test_a_request_sent_twice_is_one_ride(system):
    pune = (18.52, 73.86)
    for car in ("pune-1", "pune-2"):
        system.ping(car, pune)
    request = {"riderId": "twice", "requestId": "k", "lat": pune[0], "lon": pune[1]}
    system.send("rider-requests", request, partition=0)
    system.send("rider-requests", request, partition=1)
    ride = system.await_value("matched-rides", riderId="twice")["rideId"]
    system.send("rider-requests", request, partition=0)
    system.send("rider-requests", request | {"riderId": "after"}, partition=0)

    system.await_value("matched-rides", riderId="after")

    assert system.story(ride) == ["requested", "matched"]


def test_a_crowd_at_one_point_gets_one_car_each(system):
    stadium, chance = (51.556, -0.2796), random.Random(1)
    for number in range(500):
        system.ping(f"fan-car-{number}", point_at(stadium, chance.uniform(0, 360), chance.uniform(0, 1500)))
    for number in range(500):
        system.request(f"fan-{number}", stadium)

    def fans():
        return [r.value for r in system.records("matched-rides") if r.value["rideId"].startswith("fan-")]

    wait_for(lambda: len(fans()) >= 500)

    assert len({m["rideId"] for m in fans()}) == len({m["driverId"] for m in fans()}) == 500


def test_garbage_on_internal_topics_is_a_dead_letter_and_matching_goes_on(new_system):
    internal = ["dispatch-commands", "ride-searches", "enriched-rider-requests", "driver-locations"]
    system = new_system()
    system.start()
    for topic in internal:
        system.send(topic, b"garbage", b"key")
    letters = system.await_records("dead-letters", len(internal))
    system.ping("car")
    system.request("ride")

    assert {each.headers["topic"].decode() for each in letters} == set(map(system.settings.topic, internal))
    assert system.match("ride")["driverId"] == "car"


def test_unmatched_names_its_reason_and_who_was_passed_over(new_system):
    system = new_system(search_timeout_s=4)
    system.start()
    system.ping("busy", status="ON_TRIP")
    system.ping("van", products=["xl"])
    system.ping("gone-quiet", timestamp=now_ms() - 700_000)
    system.request("ride")

    event = system.event("ride", "unmatched")

    assert event["reason"] == "no_driver"
    assert event["lastSearch"].items() >= {"candidates": 0, "busy": 1, "otherProduct": 1}.items()
    wait_for(lambda: "1 pings were older than driver_ttl_s" in "".join(system.log))


def test_a_ride_that_never_starts_is_cancelled_and_frees_its_driver(new_system):
    system = new_system(pickup_timeout_s=1)
    system.start()
    system.ping("car")
    system.request("first")

    assert system.event("first", "cancelled")["reason"] == "pickup_timeout"
    system.request("second")
    assert system.match("second")["driverId"] == "car"


def test_two_matchers_find_the_nearest_driver_across_region_edges(new_system):
    system = new_system(region_resolution=7, partitions=6)
    system.start("gate", "dispatcher")
    partitioner, chance = system.settings.partitioner(), random.Random(2)
    riders, cars = {}, {}
    for number in range(60):
        # So far apart that no two riders want one car.
        riders[f"r{number}"] = rider = point_at(TIMES_SQUARE, 315, 9000 * number)
        for _ in range(6):
            cars[f"c{len(cars)}"] = point_at(rider, chance.uniform(0, 360), chance.uniform(600, 1950))
    for car, point in cars.items():
        system.ping(car, point)
    system.flush()
    copies = sum(len(partitioner.cell_to_route(point_to_cell(*point))) for point in cars.values())
    system.await_records("driver-locations", copies)
    first, second = system.start("matcher") + system.start("matcher")
    wait_for(lambda: any("hexhail.matcher: rebalanced" in line for line in system.log))

    for ride, point in riders.items():
        system.request(ride, point)
    matches = {r.value["rideId"]: r for r in system.await_records("matched-rides", len(riders))}

    nearest = {
        ride: min(cars, key=lambda car, point=point: h3.great_circle_distance(point, cars[car]))
        for ride, point in riders.items()
    }
    assert {ride: match.value["driverId"] for ride, match in matches.items()} == nearest
    homes = {ride: partitioner.cell_to_partition(point_to_cell(*cars[car])) for ride, car in nearest.items()}
    assert sum(homes[ride] != match.partition for ride, match in matches.items()) >= 15
    assert len({match.partition for match in matches.values()}) == 6
    assert system.running("matcher") == [first, second]


def test_one_driver_and_two_requests_on_two_partitions_make_one_match(new_system):
    system = new_system(region_resolution=9)
    partitioner = system.settings.partitioner()
    around = [point_at(TIMES_SQUARE, bearing, 900) for bearing in range(0, 360, 20)]
    pickups = {partitioner.cell_to_partition(point_to_cell(*point)): point for point in around}
    system.ping("only-car")
    for partition, point in pickups.items():
        system.request(f"ride-{partition}", point)
    system.start("gate", "matcher", "matcher", "dispatcher", "dispatcher")

    winner = system.await_records("matched-rides", 1)[0].value["rideId"]

    def searching_again():
        states = {r.key.decode(): r.value for r in system.records("ride-state")}
        return sum((state["lastSearch"] or {}).get("busy", 0) for state in states.values()) == 3

    wait_for(searching_again)
    assert len(pickups) == 4
    assert len(system.all_records("matched-rides")) == 1
    assert system.held_drivers() == {"only-car": winner}

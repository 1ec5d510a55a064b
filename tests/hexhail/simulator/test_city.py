from collections import Counter

import orjson

from hexhail.simulator.city import FOLLOWED_TOPICS, City
from hexhail.simulator.scenarios import MIDTOWN, Scenario, made_up_city
from hexhail.simulator.tally import Tally
from hexhail.trips.demand import Trip
from processors.schema.inputs import read_request
from processors.schema.topics import MATCHED_RIDES, RIDE_EVENTS, RIDER_REQUESTS
from tests.processors.dispatcher.bench import START_MS, Bench

ASKED_AT = START_MS + 1500


def city_of(*start_s):
    trips = [Trip(at, 300, 40.757, -73.986, 40.71, -74.0) for at in start_s]
    return City("sim-", Scenario([MIDTOWN], trips, len(trips), speed=10, seed=1), START_MS)


def requests(records):
    return [read_request(record.value) for record in records if record.topic == RIDER_REQUESTS]


def hear_match(city, ride_id, after_ms, distance_m=120.0):
    match = {"rideId": ride_id, "driverId": "sim-d0", "latitude": 40.757, "longitude": -73.986}
    city.hear(MATCHED_RIDES, match | {"distanceM": distance_m}, ASKED_AT + after_ms)


def hear_end(city, ride_id, kind, reason=None, match_number=1):
    event = {"rideId": ride_id, "type": kind, "reason": reason, "matchNumber": match_number, "driverId": None}
    city.hear(RIDE_EVENTS, event, ASKED_AT + 9000)


def play(seed):
    """A made-up city against the real dispatcher, with a matcher that proposes every car."""
    bench = Bench()
    city = City("sim-", made_up_city(30, requests_per_s=2, seconds=10, speed=200, seed=seed), START_MS)
    sent, heard = [], Counter()
    while not city.finished:
        assert bench.now_ms < START_MS + 60_000
        for record in city.tick(bench.now_ms):
            sent.append(record)
            value = orjson.loads(record.value)
            if record.topic == RIDER_REQUESTS:
                bench.open(
                    value["rideId"],
                    latitude=value["latitude"],
                    longitude=value["longitude"],
                    dropoff_latitude=value["dropoffLatitude"],
                    dropoff_longitude=value["dropoffLongitude"],
                )
                bench.propose(value["rideId"], *(f"sim-d{n}" for n in range(30)))
            elif bench.ride_of(value["driverId"]):
                bench.report(value["driverId"], value["status"])
        for topic in FOLLOWED_TOPICS:
            for record in bench.topics[topic][heard[topic] :]:
                heard[topic] += 1
                city.hear(topic, orjson.loads(record.value), bench.now_ms)
        bench.wait(50)
    return city, bench, sent


def test_every_ride_is_completed_and_no_driver_is_left_held():
    city, bench, sent = play(seed=1)

    assert city.tally.completed == city.tally.requests == len(requests(sent)) > 10
    assert [bench.ride_of(f"sim-d{n}") for n in range(30)] == [None] * 30


def test_same_seed_sends_the_same_records():
    first, again, other = (play(seed)[2] for seed in (1, 1, 2))
    assert first == again != other


def test_riders_ask_after_the_cars_head_start_at_the_scenarios_speed():
    city = city_of(0, 20)
    asked = [len(requests(city.tick(ASKED_AT + ms))) for ms in (-1, 0, 1999, 2000)]
    assert asked == [0, 1, 0, 1]
    assert (city.all_asked, city.finished, city.tally.unanswered) == (True, False, 2)


def test_request_has_the_runs_prefix_and_the_reserved_product():
    assert requests(city_of(0).tick(ASKED_AT)) == [
        {
            "rideId": "sim-1",
            "riderId": "sim-r1",
            "latitude": 40.757,
            "longitude": -73.986,
            "dropoffLatitude": 40.71,
            "dropoffLongitude": -74.0,
            "product": "simulated",
            "requestedAt": ASKED_AT,
        }
    ]


def test_each_outcome_is_tallied_once():
    city = city_of(0, 0, 0, 0)
    city.tick(ASKED_AT)

    hear_match(city, "sim-1", after_ms=30, distance_m=100.0)
    hear_match(city, "sim-1", after_ms=5000, distance_m=900.0)
    hear_match(city, "sim-2", after_ms=45, distance_m=250.0)
    for _ in range(2):
        hear_end(city, "sim-1", "completed", match_number=2)
        hear_end(city, "sim-2", "cancelled", "pickup_timeout")
        hear_end(city, "sim-3", "unmatched", "no_driver", match_number=0)
    hear_end(city, "someone else's", "completed")

    assert city.tally == Tally(
        requests=4,
        completed=1,
        cancelled=Counter(pickup_timeout=1),
        unmatched=Counter(no_driver=1),
        unanswered=1,
        pickup_m=[100.0, 250.0],
        latency_ms=[30, 45],
    )
    assert not city.finished


def test_end_heard_before_the_match_still_waits_for_the_match():
    city = city_of(0)
    city.tick(ASKED_AT)

    hear_end(city, "sim-1", "completed")
    assert not city.finished
    hear_match(city, "sim-1", after_ms=9001)

    assert city.finished
    assert (city.tally.completed, city.tally.latency_ms) == (1, [9001])


def test_interrupted_city_asks_no_more():
    city = city_of(0, 20)
    city.stop_asking()
    assert requests(city.tick(ASKED_AT + 5000)) == []
    assert city.finished

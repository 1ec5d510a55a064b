import pytest

from hexhail.simulator.scenarios import CITY_RADIUS_M, from_taxi_trips, made_up_city
from hexhail.trips.demand import Trip
from partitioners.cells import distance_m

OSLO = (59.91, 10.75)


def taxi_trip(start_s, duration_s=600, latitude=40.75):
    return Trip(start_s, duration_s, latitude, -73.99, 40.71, -74.0)


def test_same_seed_gives_the_same_cars_and_riders_and_another_does_not():
    first, again, other = (
        (city.starts, list(city.trips)) for city in (made_up_city(20, 5, 10, 20, seed) for seed in (1, 1, 2))
    )
    assert first == again
    assert first[0] != other[0]
    assert first[1] != other[1]


def test_made_up_city_lies_around_its_centre():
    city = made_up_city(200, 5, 20, speed=20, seed=1, centre=OSLO)
    places = [*city.starts, *(place for trip in city.trips for place in (trip[2:4], trip[4:6]))]

    assert len(city.starts) == 200
    assert 0.9 * CITY_RADIUS_M < max(distance_m(OSLO, place) for place in places) <= CITY_RADIUS_M


def test_rate_and_length_are_in_real_seconds_and_trip_times_in_simulated_ones():
    city = made_up_city(1, requests_per_s=50, seconds=40, speed=20, seed=1)
    times = [trip.start_s for trip in city.trips]

    assert city.expected_trips == 2000
    assert len(times) == pytest.approx(2000, rel=0.1)
    assert times == sorted(times)
    assert 790 < times[-1] < 800


def test_taxi_trips_keep_their_gaps_but_a_lull_is_cut_to_half_a_real_second():
    trips = [taxi_trip(start_s) for start_s in (100, 104, 104, 604_800, 604_803)]

    scenario = from_taxi_trips(trips, drivers=3, speed=30, seed=1)

    assert scenario.trips == [taxi_trip(start_s) for start_s in (0, 4, 4, 19, 22)]
    assert (scenario.expected_trips, len(scenario.starts), scenario.speed) == (5, 3, 30)


@pytest.mark.parametrize(
    ("trips", "cars"),
    [
        ([taxi_trip(n) for n in range(100)], 130),
        ([taxi_trip(n, duration_s=20) for n in range(100)], 26),
        ([taxi_trip(0, duration_s=0)], 10),
    ],
)
def test_default_fleet_is_30_percent_over_the_most_trips_at_once_and_at_least_ten(trips, cars):
    assert len(from_taxi_trips(trips, None, speed=30, seed=1).starts) == cars


def test_taxis_start_at_pickups_chosen_by_the_seed():
    trips = [taxi_trip(n, latitude=40 + n / 100) for n in range(50)]
    first, again, other = (from_taxi_trips(trips, 20, 30, seed).starts for seed in (1, 1, 2))

    assert first == again != other
    assert set(first) <= {(trip.latitude, trip.longitude) for trip in trips}

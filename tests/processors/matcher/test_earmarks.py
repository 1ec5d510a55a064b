import random

import pytest

from tests.partitioners.globe import MIDTOWN, haversine_m, moved, within
from tests.processors.matcher.matching import Matching


@pytest.fixture
def cluster():
    cluster = Matching()
    for driver_id, metres in [("near", 100), ("middle", 600), ("far", 1900)]:
        cluster.ping(driver_id, moved(MIDTOWN, 90, metres))
    return cluster


def test_500_requests_at_one_point_get_500_different_first_choices_nearest_first():
    rng, cluster = random.Random(1), Matching()
    places = {f"d{number}": within(rng, MIDTOWN, 1500) for number in range(500)}
    for driver_id, place in places.items():
        cluster.ping(driver_id, place)
    first_choices = [cluster.drivers_for(MIDTOWN, f"ride {number}")[0] for number in range(500)]
    assert first_choices == sorted(places, key=lambda driver_id: haversine_m(MIDTOWN, places[driver_id]))


def test_earmarked_driver_ranks_last_for_other_rides(cluster):
    assert cluster.drivers_for(MIDTOWN, "a") == ["near", "middle", "far"]
    assert cluster.drivers_for(MIDTOWN, "b") == ["middle", "far", "near"]
    assert cluster.drivers_for(MIDTOWN, "c") == ["far", "near", "middle"]


def test_with_every_driver_earmarked_a_search_stands_and_they_stay_with_their_rides(cluster):
    for ride_id in "abc":
        cluster.search(MIDTOWN, ride_id)

    proposal = cluster.search(MIDTOWN, "d")

    assert (proposal.candidates, proposal.standing, proposal.counts.candidates) == ([], True, 3)
    assert cluster.drivers_for(MIDTOWN, "b")[0] == "middle"


def test_ride_that_asks_again_keeps_its_first_choice_and_earmarks_only_one(cluster):
    assert [cluster.drivers_for(MIDTOWN, "a")[0] for _ in range(3)] == ["near"] * 3
    assert cluster.drivers_for(MIDTOWN, "b") == ["middle", "far", "near"]


def test_ride_that_excludes_its_first_choice_lets_it_go(cluster):
    cluster.search(MIDTOWN, "a")
    assert cluster.drivers_for(MIDTOWN, "a", excluded=["near"]) == ["middle", "far"]
    assert cluster.drivers_for(MIDTOWN, "b") == ["near", "far", "middle"]


@pytest.mark.parametrize(("later_ms", "first_choice"), [(1999, "middle"), (2000, "near")])
def test_earmark_lasts_two_seconds(cluster, later_ms, first_choice):
    cluster.search(MIDTOWN, "a")
    cluster.pass_time(later_ms)
    assert cluster.drivers_for(MIDTOWN, "b")[0] == first_choice


def test_earmark_ends_when_the_drivers_hold_changes(cluster):
    cluster.search(MIDTOWN, "a")
    cluster.hold("near", "a ride from another matcher")
    cluster.hold("near", None)
    assert cluster.drivers_for(MIDTOWN, "b")[0] == "near"


def test_ride_that_got_another_driver_lets_its_first_choice_go(cluster):
    cluster.search(MIDTOWN, "a")
    cluster.hold("middle", "a")
    assert cluster.drivers_for(MIDTOWN, "b") == ["near", "far"]


def test_repeated_request_of_a_ride_with_a_car_earmarks_nobody(cluster):
    cluster.hold("near", "a")
    cluster.search(MIDTOWN, "a")
    assert cluster.drivers_for(MIDTOWN, "b") == ["middle", "far"]


def test_ride_whose_driver_cancelled_earmarks_again(cluster):
    cluster.hold("near", "a")
    cluster.hold("near", "a", on_trip=True)
    cluster.hold("near", None)
    cluster.search(MIDTOWN, "a", excluded=["near"])
    assert cluster.drivers_for(MIDTOWN, "b") == ["near", "far", "middle"]


def test_ride_still_has_a_car_when_its_old_drivers_release_is_read_after_the_new_hold(cluster):
    cluster.hold("near", "a")
    cluster.hold("far", "a")
    cluster.hold("near", None)
    cluster.search(MIDTOWN, "a")
    assert cluster.drivers_for(MIDTOWN, "b") == ["near", "middle"]

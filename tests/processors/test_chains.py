import pytest

from partitioners.cells import point_at
from processors.schema.topics import DRIVER_INBOX, MATCHED_RIDES
from tests.processors.chains import (
    NEAR_END,
    PICKUP,
    chained,
    is_cancelled,
    on_a_trip,
    overruns,
    starts_too_soon,
)
from tests.processors.company import HERE


def test_a_driver_is_ranked_by_the_way_left_and_the_way_on():
    company = chained()

    [_, match] = company.values(MATCHED_RIDES)
    assert (match["driverId"], match["afterRideId"], match["etaS"]) == ("d", "first", 58)
    assert match["distanceM"] == pytest.approx(400, abs=1)
    assert [each["afterRideId"] for each in company.values(DRIVER_INBOX)] == [None, "first"]


@pytest.mark.parametrize(("free_m", "winner"), [(390, "free"), (410, "d")])
def test_a_free_driver_wins_only_if_sooner(free_m, winner):
    company = on_a_trip()
    company.park("free", point_at(PICKUP, 180, free_m))

    assert company.request("next", PICKUP)["driverId"] == winner


@pytest.mark.parametrize("rules", [{"chain_within_s": 0}, {"chain_within_s": 40}, {"max_pickup_m": 390}])
def test_a_driver_who_is_too_far_from_the_end_or_the_pickup_is_busy(rules):
    assert chained(**rules).ride("next")["driverId"] is None


def test_a_waiting_rider_gets_the_driver_who_nears_the_end():
    company = on_a_trip(at=point_at(HERE, 0, 1500))
    assert company.request("next", PICKUP)["driverId"] is None

    company.park("d", NEAR_END, status="ON_TRIP")

    assert company.ride("next")["afterRideId"] == "first"


def test_a_driver_has_one_next_ride_at_most_and_no_version_comes_twice():
    company = chained()
    assert company.request("third", PICKUP)["driverId"] is None

    company.cancel("next")
    company.cancel("third")
    company.act("first", "complete")
    company.park("d", HERE)
    company.request("fourth")

    matches = [(each["rideId"], each["driverVersion"]) for each in company.values(MATCHED_RIDES)]
    assert matches == [("first", 1), ("next", 2), ("third", 3), ("fourth", 4)]


def test_a_suspended_driver_gets_no_next_ride():
    company = on_a_trip()
    company.suspend("d")

    assert company.request("next", PICKUP)["driverId"] is None


def test_the_next_ride_cannot_start_before_the_first_ends():
    assert starts_too_soon().story("next") == ["requested", "matched", "rejected:previous_trip_not_ended"]


def test_a_step_that_only_overtook_the_end_of_the_first_counts():
    company = chained(mode="offer")
    company.act("next", "accept")

    company.send_action("next", "start", driverId="d")
    company.wait(1)
    company.act("first", "complete")

    assert company.story("next")[-2:] == ["matched", "started"]
    assert company.ride("next")["at"] >= company.ride("first")["endedAt"]


@pytest.mark.parametrize("ends_by_action", [False, True])
def test_pings_start_the_next_ride_only_after_one_has_said_available(ends_by_action):
    company = chained()
    if ends_by_action:
        company.act("first", "complete")
    company.wait(10)
    assert company.ride("next")["status"] == "matched"

    for status in ("AVAILABLE", "ON_TRIP", "AVAILABLE"):
        company.park("d", HERE, status=status)

    assert company.story("first") == company.story("next") == ["requested", "matched", "started", "completed"]


@pytest.mark.parametrize(
    ("story", "reason"), [(overruns, "previous_trip_overran"), (is_cancelled, "previous_trip_cancelled")]
)
def test_the_next_ride_changes_driver_only_for_a_sooner_one(story, reason):
    changed, kept = story(), story(other_m=1500)

    assert changed.story("next") == ["requested", "matched", f"requested:{reason}", "matched"]
    assert (changed.ride("next")["driverId"], changed.ride("next")["afterRideId"]) == ("other", None)
    assert kept.story("next") == ["requested", "matched"]


def test_a_ride_behind_a_trip_that_never_ends_times_out_and_leaves_the_trip_alone():
    company = chained(pickup_timeout_s=200)
    company.wait(200)

    assert (company.story("next")[-1], company.story("first")[-1]) == ("cancelled:pickup_timeout", "started")

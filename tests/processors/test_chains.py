import pytest

from harness.territory import box
from partitioners.cells import point_at
from processors.schema.topics import DRIVER_INBOX, MATCHED_RIDES, RIDE_STATE
from tests.processors.chains import (
    NEAR_END,
    PICKUP,
    chained,
    is_cancelled,
    is_suspended,
    on_a_trip,
    overruns,
    starts_too_soon,
)
from tests.processors.company import HERE, Company
from tests.simulation.losses import lose_and_repair

LOT = point_at(PICKUP, 180, 600)
AIRPORT = {
    "shapes": {"door": [[box(PICKUP, 60)]], "lot": [[box(LOT, 300)]]},
    "zones": {"airport": {"boundary": "door", "holding_area": "lot", "policy": "fifo"}},
}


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


def test_a_round_trip_is_not_near_its_end_as_it_begins():
    company = Company(chain_within_s=120)
    company.park("d")
    company.request("first", dropoffLatitude=HERE[0], dropoffLongitude=HERE[1])
    company.park("d", status="ON_TRIP")

    assert company.request("next", PICKUP)["driverId"] is None


def test_the_next_ride_of_a_driver_who_is_suspended_searches_again():
    company = is_suspended()

    assert company.story("next") == ["requested", "matched", "requested:driver_suspended", "matched"]
    assert (company.ride("next")["driverId"], company.ride("first")["status"]) == ("other", "started")


@pytest.mark.parametrize("place", [{}, AIRPORT], ids=["street", "queue"])
@pytest.mark.parametrize("is_repaired", [False, True])
def test_if_the_sooner_driver_declines_the_first_one_can_be_asked_again(is_repaired, place):
    company = chained(mode="offer", **place)
    company.act("next", "accept")
    company.park("other", point_at(PICKUP, 180, 500))
    company.wait(72)
    assert company.ride("next")["driverId"] == "other"
    if is_repaired:
        lose_and_repair(company.cluster, [RIDE_STATE])
        company.wait(2)

    company.act("next", "decline")

    assert (company.story("next")[-1], company.ride("next")["driverId"]) == ("offered", "d")


def test_a_cancellation_during_the_offer_also_looks_for_a_sooner_driver():
    company = chained(mode="offer")
    company.park("other", point_at(PICKUP, 180, 50))
    company.act("first", "cancel", operatorId="o")

    company.act("next", "accept")

    assert company.ride("next")["driverId"] == "other"


def test_a_phone_that_is_silent_at_the_drop_off_loses_the_ride_only_once_it_is_late_enough():
    company = chained()
    company.park("other", point_at(PICKUP, 180, 1900))
    company.wait(50)
    company.park("d", point_at(HERE, 0, 30), status="ON_TRIP")
    company.silence("d")

    company.wait(22)
    assert company.ride("next")["driverId"] == "d"
    company.wait(300)
    assert company.ride("next")["driverId"] == "other"


def test_a_sooner_driver_does_not_jump_a_zones_queue():
    company = chained(**AIRPORT)
    company.park("head", point_at(LOT, 180, 100))
    company.park("tail", point_at(LOT, 0, 100))

    company.wait(110)

    assert company.ride("next")["driverId"] == "head"


TARIFFS = {"default": {"currency": "USD", "cancellation_fee_cents": 500, "free_cancel_s": 120}}


@pytest.mark.parametrize(("after_the_first_s", "fee"), [(None, None), (100, None), (130, 500)])
def test_the_time_to_cancel_for_free_counts_from_the_end_of_the_first(after_the_first_s, fee):
    company = chained(tariffs=TARIFFS)
    company.wait(300)
    if after_the_first_s:
        company.act("first", "complete")
        company.wait(after_the_first_s)

    assert company.cancel("next")["fareCents"] == fee


@pytest.mark.parametrize(("first_ended_s", "trip_s"), [(300, 62), (100, 262)])
def test_two_riders_never_pay_for_the_same_minutes(first_ended_s, trip_s):
    company = chained(mode="offer")
    company.act("next", "accept")
    matched_at = company.now_ms
    company.wait(300)

    company.act("first", "complete", occurredAt=matched_at + 1000 * first_ended_s)
    company.act("next", "start", occurredAt=matched_at)
    company.wait(60)

    assert company.act("next", "complete")["tripDurationS"] == trip_s


@pytest.mark.parametrize("is_live_first", [False, True])
@pytest.mark.parametrize("is_aboard", [False, True])
@pytest.mark.parametrize("ends_by_action", [False, True])
def test_a_buffer_may_hold_the_end_of_the_first_trip_and_the_next(is_live_first, is_aboard, ends_by_action):
    company = chained(driver_silence_s=0)
    company.silence("d")
    if ends_by_action:
        company.act("first", "complete")
    began_at, statuses = company.now_ms, {20: "AVAILABLE", 60: "ON_TRIP", 270: "ON_TRIP"}
    statuses |= {} if is_aboard else {280: "AVAILABLE"}
    company.wait(300)

    if is_live_first:
        company.park("d", status="ON_TRIP" if is_aboard else "AVAILABLE")
    for second, status in statuses.items():
        company.send_ping("d", HERE, status=status, timestamp=began_at + 1000 * second)
    company.wait((began_at + 360_000 - company.now_ms) / 1000)
    company.park("d", status="AVAILABLE")

    ride = company.ride("next")
    assert (ride["status"], ride["tripDurationS"]) == ("completed", 300 if is_aboard else 220)


def test_a_buffer_from_before_a_cancelled_trip_does_not_start_the_next():
    company = chained()
    company.silence("d")
    began_at = company.now_ms
    company.wait(60)
    company.act("first", "cancel", operatorId="o")

    company.park("d", status="ON_TRIP")
    for second, status in {5: "AVAILABLE", 10: "ON_TRIP"}.items():
        company.send_ping("d", HERE, status=status, timestamp=began_at + 1000 * second)
    company.wait(1)

    assert company.ride("next")["status"] == "matched"

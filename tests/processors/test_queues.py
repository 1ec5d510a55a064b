"""What keeps a place in a queue, and that a full queue delays nobody."""

import cProfile
import pstats

import pytest

from harness.territory import box
from partitioners.cells import point_at
from processors.dispatcher.driver.queues import MAX_QUEUES
from tests.processors.company import HERE, Company
from tests.processors.test_zones import AIRPORT, LOT, OUTSIDE, SHAPES, TOWN, airport, served, told

NEAR_THE_LOT = point_at(LOT, 90, 1600)
"""600 m from its edge."""


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("point", "accuracy_m", "order"),
    [
        (NEAR_THE_LOT, 1414, ["first", "second"]),
        (NEAR_THE_LOT, 500, ["second", "first"]),
        (NEAR_THE_LOT, 5, ["second", "first"]),
    ],
)
def test_a_fix_takes_nobody_out_of_a_lot_within_its_error(point, accuracy_m, order, restarts):
    company = airport("first", "second")

    company.park("first", point, accuracyM=accuracy_m)
    company.wait(30)
    if restarts:
        company.cluster.gate.restart()
    company.wait(100)
    company.park("first", LOT)

    assert served(company, 2) == order


def test_a_fair_fix_just_outside_keeps_the_place_too():
    company = airport("first", "second")

    company.park("first", OUTSIDE, accuracyM=150)
    company.wait(100)

    assert served(company, 2) == ["first", "second"]


def test_a_coarse_fix_joins_only_a_lot_that_holds_all_of_its_error():
    company = airport()
    company.park("unsure", LOT, accuracyM=1414)
    company.park("sure", LOT, accuracyM=900)
    company.wait(30)
    assert (told(company, "unsure"), told(company, "sure")) == ([], [("entered", None)])

    company.park("unsure", LOT, accuracyM=10)

    assert served(company, 2) == ["sure", "unsure"]


def test_coarse_fixes_bring_back_no_driver_who_has_left():
    company = airport("first", "second")
    company.park("first", OUTSIDE)
    company.wait(20)

    company.park("first", LOT, accuracyM=1414)
    company.wait(100)
    company.park("first", LOT)

    assert served(company, 2) == ["second", "first"]


@pytest.mark.parametrize(
    "turn_down",
    [
        lambda company: company.act("r", "decline"),
        lambda company: company.wait(15),
        lambda company: (company.act("r", "accept"), company.act("r", "cancel")),
    ],
)
def test_turning_down_a_pickup_outside_the_zone_keeps_the_place(turn_down):
    company = airport("first", "second", mode="offer", max_pickup_m=500)
    assert company.request("r", point_at(LOT, 90, 1200))["driverId"] == "first"

    turn_down(company)

    assert company.story("r")[-1] in ("declined", "offer_expired", "requested:driver_cancelled")
    assert told(company, "first") == [("entered", None)]
    assert served(company, 2) == ["first", "second"]


def test_a_driver_who_drives_off_and_then_gives_up_a_ride_in_town_has_left():
    company = airport("first", "second", max_pickup_m=500)
    company.request("r", point_at(LOT, 90, 1200))
    company.park("first", TOWN)
    company.wait(100)

    company.act("r", "cancel")
    company.park("first", LOT)

    assert served(company, 2) == ["second", "first"]


def outage(company, seconds, stages):
    """No ping is kept meanwhile, as when they come through the API."""
    cluster = company.cluster
    company.silence()
    for process in (cluster.gate, *cluster.matchers, *cluster.dispatchers)[:stages]:
        process.restart(seconds * 1000)
    company.wait(seconds + 10)


@pytest.mark.parametrize("stages", [0, 1, 6], ids=["the feed", "the gate", "all"])
@pytest.mark.parametrize("seconds", [100, 7200])
def test_the_order_outlasts_an_outage_for_those_who_are_still_there(seconds, stages):
    company = airport("a", "b", "late", "c")
    outage(company, seconds, stages)

    for driver in ("new", "c", "b", "a"):
        company.park(driver, LOT)
    company.wait(70)
    company.park("late", LOT)

    assert served(company, 5) == ["a", "b", "c", "new", "late"]


def test_an_outage_gives_no_place_back_that_was_lost_before():
    company = airport("gone", "a", "b")
    company.silence("gone")
    company.wait(100)
    outage(company, 100, 6)

    for driver in ("b", "a", "gone"):
        company.park(driver, LOT)

    assert served(company, 3) == ["a", "b", "gone"]


@pytest.mark.parametrize(
    "leave", [lambda company: company.park("old", TOWN), lambda company: company.silence("old")]
)
def test_a_restart_of_the_gate_gives_no_place_back_in_a_lot_that_was_empty(leave):
    company = airport("old")
    leave(company)
    company.wait(600)
    company.cluster.gate.restart()
    company.wait(200)

    company.park("early", LOT)
    company.park("old", LOT)

    assert served(company, 2) == ["early", "old"]


@pytest.mark.parametrize("before", [{"airport": AIRPORT}, {"airport": AIRPORT | {"policy": "nearest"}}, {}])
def test_open_rides_ask_the_queue_that_serves_their_pickup_now(before):
    company = Company(SHAPES, zones=before)
    company.request("waiting")
    company.request("booked", pickupAt=company.now_ms + 700_000)

    company.publish(zones={"renamed": AIRPORT})
    company.park("a", LOT)
    company.park("b", LOT)
    company.wait(110)

    rides = [company.ride(each) for each in ("waiting", "booked")]
    assert [(each["driverId"], each["zone"]) for each in rides] == [("a", "renamed"), ("b", "renamed")]
    assert company.queue_breaches() == []


def test_a_driver_is_remembered_by_a_bounded_number_of_queues():
    places = [point_at(HERE, 0, 500 * number) for number in range(MAX_QUEUES + 3)]
    shapes = {f"z{number}": [[box(place, 100)]] for number, place in enumerate(places)}
    company = Company(shapes, zones={name: {"boundary": name, "policy": "fifo"} for name in shapes})
    for place in places:
        company.park("d", place)

    assert company.values("driver-holds")[-1]["queues"] == [*shapes][-MAX_QUEUES:]
    company.park("d", places[0])
    assert company.request("r", places[0])["queueTurn"]["since"] is not None


def calls_for_a_full_queue(rides):
    company = airport(driver_ttl_s=600)
    for number in range(rides):
        company.send_request(f"r{number}", HERE, requires=[f"need {number}"])
    company.wait(1)
    with cProfile.Profile() as profile:
        for number in range(600):
            company.send_ping(f"d{number}", LOT)
        company.wait(7)
    assert served(company, 1) == ["d0"]
    return pstats.Stats(profile).total_calls


def test_the_work_of_a_queue_is_not_the_product_of_its_rides_and_drivers():
    """Each of 150 rides would else be compared with all drivers, once for each driver who joins."""
    assert calls_for_a_full_queue(150) < 3 * calls_for_a_full_queue(1)

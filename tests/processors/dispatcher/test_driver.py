"""The driver's machine alone: its plan, and what it answers."""

from copy import deepcopy

import pytest

from processors.dispatcher.driver.machine import DriverMachine
from processors.dispatcher.machine import Scope
from processors.schema.commands import (
    BookingLost,
    Claim,
    Grant,
    NowInHand,
    Progress,
    Refusal,
    Release,
    SetSuspension,
    Wanted,
)
from processors.schema.drivers import Booking, Driver, Stop, Suspension, TripEnd
from tests.processors.dispatcher.bench import FOLLOWED, START_MS, Bench

END = TripEnd((40.8, -73.9), 500, 0.1)
SUSPEND = SetSuspension("d1", Suspension(True, "o1", "s1", START_MS))
REINSTATE = SetSuspension("d1", Suspension(False, "o1", "s2", START_MS + 1))


def stops(ride_id):
    return [Stop(ride_id, "pickup", 40.7, -74.0), Stop(ride_id, "dropoff", *END.dropoff)]


def claims(ride_id, number=1, seen_revision=None, state="committed"):
    return Claim("d1", Wanted(ride_id, number, state, stops(ride_id), FOLLOWED), seen_revision=seen_revision)


def boards(ride_id, token, trip_end=END):
    return Progress("d1", token, "aboard", stops(ride_id)[1:], trip_end=trip_end)


def step(driver, *commands):
    """The driver after the commands, and what the machine has sent. Leaves `driver` as it is."""
    bench, driver = Bench(), deepcopy(driver)
    scope = Scope(START_MS + 1, bench.published.policy, bench.partitioner, b"")
    for command in commands:
        driver = DriverMachine().step(driver, command, scope)
    return driver, [*scope.commands]


def after(driver, *commands):
    return step(driver, *commands)[0]


def route(driver):
    return [(stop.ride_id, stop.kind) for stop in driver.stops]


FREE = Driver("d1", revision=6, last_token=3)
FETCHING = after(FREE, claims("a"))
"""Ride `a` has the token 4."""
CARRYING = after(FETCHING, boards("a", 4))
CHAINED = after(CARRYING, claims("b", seen_revision=CARRYING.revision, state="offered"))
"""Ride `b` has the token 5."""


def test_first_claim_is_granted_token_one():
    assert step(None, claims("a", 3)) == (
        Driver("d1", 1, [Booking("a", 1, "committed", FOLLOWED)], stops("a"), last_token=1),
        [Grant("a", "d1", claim_number=3, token=1)],
    )


def test_claim_of_a_free_driver_raises_the_token():
    assert step(FREE, claims("b")) == (
        Driver("d1", 7, [Booking("b", 4, "committed", FOLLOWED)], stops("b"), last_token=4),
        [Grant("b", "d1", 1, 4)],
    )


@pytest.mark.parametrize("driver", [FETCHING, CARRYING, CHAINED])
@pytest.mark.parametrize("ride_id", ["a", "b", "c"])
def test_held_driver_refuses_any_claim_for_a_free_one(driver, ride_id):
    assert step(driver, claims(ride_id, 2)) == (driver, [Refusal(ride_id, "d1", 2)])


@pytest.mark.parametrize("driver", [FETCHING, CARRYING])
def test_release_frees_the_driver_and_keeps_the_token(driver):
    assert step(driver, Release("d1", 4)) == (Driver("d1", driver.revision + 1, last_token=4), [])


def test_boarding_takes_the_pickup_out_of_the_plan():
    assert step(FETCHING, boards("a", 4)) == (
        Driver("d1", 8, [Booking("a", 4, "aboard", FOLLOWED, trip_end=END)], stops("a")[1:], last_token=4),
        [],
    )


@pytest.mark.parametrize("token", [3, 5])
def test_command_with_another_token_changes_nothing(token):
    for command in (Release("d1", token), boards("a", token)):
        assert step(FETCHING, command) == (FETCHING, [])


@pytest.mark.parametrize("command", [Release("d1", 3), boards("a", 3)])
def test_late_command_leaves_a_freed_driver_free(command):
    assert step(FREE, command) == (FREE, [])


@pytest.mark.parametrize("state", ["offered", "committed"])
def test_progress_that_a_later_one_has_overtaken_changes_nothing(state):
    assert step(CARRYING, Progress("d1", 4, state, stops("a"))) == (CARRYING, [])


def test_late_progress_does_not_forget_that_a_ping_said_on_trip():
    pinged = after(CARRYING, Progress("d1", 4, "aboard", stops("a")[1:], True, END))

    assert pinged.in_hand.has_pinged_on_trip
    assert after(pinged, boards("a", 4)) == pinged


class TestChain:
    def test_grant_names_the_ride_before(self):
        _, answers = step(CARRYING, claims("b", seen_revision=CARRYING.revision))
        assert answers == [Grant("b", "d1", 1, 5, after_ride_id="a")]

    @pytest.mark.parametrize("news", [[], [boards("a", 4)], [Progress("d1", 5, "committed", stops("b"))]])
    def test_stops_stay_in_order_whichever_ride_tells_its_progress(self, news):
        assert route(after(CHAINED, *news)) == [("a", "dropoff"), ("b", "pickup"), ("b", "dropoff")]

    def test_end_of_the_trip_puts_the_next_ride_in_hand(self):
        driver, told = step(CHAINED, Release("d1", 4, completed_at=START_MS, meter_stopped_at=START_MS - 9))

        assert (driver.in_hand.ride_id, driver.stops) == ("b", stops("b"))
        assert told == [NowInHand("b", "d1", 5, START_MS - 9)]

    def test_next_ride_that_leaves_takes_only_its_own_stops_and_its_token_is_not_given_again(self):
        driver, told = step(CHAINED, Release("d1", 5))

        assert (driver.bookings, driver.stops, told) == (CARRYING.bookings, CARRYING.stops, [])
        assert step(driver, claims("c", seen_revision=driver.revision))[1][0].token == 6

    def test_ride_cannot_follow_itself(self):
        claim = claims("a", 2, seen_revision=CARRYING.revision)
        assert step(CARRYING, claim) == (CARRYING, [Refusal("a", "d1", 2)])

    def test_suspension_costs_only_the_next_ride_its_booking(self):
        assert step(CHAINED, SUSPEND)[1] == [BookingLost("b", "d1", 5)]


@pytest.mark.parametrize(
    ("driver", "command", "rise"),
    [
        (FREE, claims("a"), 1),
        (FETCHING, boards("a", 4), 1),
        (CHAINED, Progress("d1", 5, "committed", stops("b")), 1),
        (CHAINED, Release("d1", 4), 1),
        (CHAINED, Release("d1", 5), 1),
        (CARRYING, SUSPEND, 1),
        (CARRYING, boards("a", 4), 0),
        (CARRYING, Progress("d1", 4, "aboard", stops("a")[1:], True, END), 0),
        (CARRYING, claims("b"), 0),
    ],
)
def test_revision_rises_only_when_the_plan_changes(driver, command, rise):
    assert after(driver, command).revision == driver.revision + rise


def test_suspension_uses_no_token():
    assert step(FREE, SUSPEND, REINSTATE, claims("a"))[1] == [Grant("a", "d1", 1, 4)]


@pytest.mark.parametrize(
    ("driver", "as_free", "as_seen", "as_seen_before"),
    [
        pytest.param(FREE, True, True, True, id="free"),
        pytest.param(after(FREE, SUSPEND), False, False, False, id="suspended"),
        pytest.param(FETCHING, False, False, False, id="fetching"),
        pytest.param(CARRYING, False, True, False, id="carrying"),
        pytest.param(after(FETCHING, boards("a", 4, None)), False, False, False, id="with no known end"),
        pytest.param(after(CARRYING, SUSPEND), False, False, False, id="carrying and suspended"),
        pytest.param(CHAINED, False, False, False, id="chained"),
    ],
)
def test_claim_is_granted_exactly_when_the_plan_can_take_it(driver, as_free, as_seen, as_seen_before):
    for seen, fits in {None: as_free, driver.revision: as_seen, driver.revision - 1: as_seen_before}.items():
        [answer] = step(driver, claims("c", seen_revision=seen))[1]
        assert (driver.can_take(seen), isinstance(answer, Grant)) == (fits, fits)

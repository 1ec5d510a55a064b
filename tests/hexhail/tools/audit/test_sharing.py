from collections import Counter

import pytest

from tests.hexhail.tools.audit.test_judge import History

POOLED = {"shared": True, "sharedSeats": 4, "passengers": 2}


def breaches(first=POOLED, second=POOLED, order="abab"):
    history = History()
    history.match("a", "d", 1, 0, **first | {"stopOrder": [*"aa"]})
    history.match("b", "d", 2, 5000, **second | {"stopOrder": [*order]})
    return history.breaches()


@pytest.mark.parametrize(("passengers", "order"), [(2, "abab"), (2, "bab"), (4, "aabb"), (4, "abb")])
def test_shared_rides_may_overlap_within_the_seats(passengers, order):
    assert breaches(second=POOLED | {"passengers": passengers}, order=order) == []


@pytest.mark.parametrize("order", ["abab", "bab", "bba", "baab"])
def test_too_many_aboard_is_a_breach(order):
    assert breaches(second=POOLED | {"passengers": 3}, order=order) == [
        "seats: driver d was to carry 5 with ride b, and has 4 seats"
    ]


@pytest.mark.parametrize("which", ["first", "second"])
@pytest.mark.parametrize("lacking", [{"shared": None}, {"sharedSeats": None}])
def test_an_overlap_needs_the_consent_of_both_riders_and_the_driver(which, lacking):
    assert breaches(**{which: POOLED | lacking}) == ["exclusive: driver d was in rides a and b at once"]


def test_an_order_of_stops_cannot_leave_a_ride_out():
    assert breaches(order="bb") == ["exclusive: driver d got ride b with no regard to ride a"]


def test_missed_promises_are_counted_and_are_no_breach():
    history = History()
    history.match("a", "d", 1, 0, **POOLED, promisedPickupAt=1000, promisedDropoffAt=2000)
    history.event("a", "started", 1001)
    history.event("a", "completed", 62_001)

    verdict = history.judge.verdict(100_000)

    assert verdict.breaches == []
    assert +verdict.promises == Counter(
        ["pickup", "late pickup", "dropoff", "late dropoff", "very late dropoff"]
    )

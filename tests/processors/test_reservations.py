"""A driver is promised to a pre-booking."""

import pytest

from harness.territory import box
from partitioners.cells import point_at
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS, RIDE_STATE
from tests.processors.company import HERE, Company, to
from tests.simulation.losses import lose_and_repair

MINUTE_MS, DAY_S = 60_000, 86_400
NEAR, FAR = point_at(HERE, 0, 1000), point_at(HERE, 0, 30_000)


def book(company, ride, in_minutes, driver="d", **fields):
    company.request(ride, pickupAt=company.now_ms + in_minutes * MINUTE_MS, **to(NEAR) | fields)
    return company.act(ride, "assign", operatorId="o", driverId=driver)


def reserved_for(company, driver="d"):
    return [each["rideId"] for each in company.record_of(driver)["reservations"]]


@pytest.mark.parametrize("mode", ["assign", "offer"])
@pytest.mark.parametrize("place", [NEAR, point_at(HERE, 90, 90_000)])
def test_the_driver_gets_the_ride_at_its_lead_from_anywhere_with_no_offer(mode, place):
    company = Company(mode=mode)
    company.park("nearer")
    company.park("d", place)

    event = book(company, "a", 11)
    assert (event["type"], event["status"], event["driverId"]) == ("reserved", "scheduled", "d")
    company.wait(60)

    assert company.story("a") == ["scheduled", "reserved", "requested", "matched"]
    assert (company.ride("a")["driverId"], company.inbox("d")) == ("d", ["reserved", "assigned"])
    assert reserved_for(company) == []


@pytest.mark.parametrize("state", ["silent", "offline", "on a trip", "held", "suspended"])
def test_it_searches_as_usual_if_the_driver_cannot_come(state):
    company = Company(reserve_before_s=0)
    company.park("d", NEAR, status={"offline": "OFFLINE", "on a trip": "ON_TRIP"}.get(state, "AVAILABLE"))
    book(company, "a", 11)
    if state == "silent":
        company.silence("d")
    elif state == "held":
        company.request("other")
    elif state == "suspended":
        company.suspend("d")
    company.park("spare", point_at(HERE, 180, 1500))
    company.wait(60)

    reason = {"silent": "driver_silent", "offline": "driver_silent", "suspended": "driver_suspended"}.get(
        state, "driver_busy"
    )
    assert company.story("a")[2:] == ["requested", f"unreserved:{reason}", "matched"]
    assert (company.ride("a")["driverId"], company.inbox("d")[-1]) == ("spare", f"cancelled:{reason}")
    assert reserved_for(company) == []


@pytest.mark.parametrize(
    ("in_minutes", "trip", "driver"),
    [
        (31, to(FAR), "d"),
        (29, to(FAR), "spare"),
        (29, {}, "spare"),
        (29, to(NEAR), "d"),
        (12, to(NEAR), "spare"),
    ],
)
def test_near_the_pickup_the_driver_gets_only_a_ride_that_ends_in_time(in_minutes, trip, driver):
    company = Company()
    company.park("d")
    company.park("spare", NEAR)
    book(company, "a", in_minutes)

    assert company.request("other", **trip)["driverId"] == driver


def test_many_guarded_drivers_hide_no_free_one_and_an_operator_is_told_why():
    company = Company(max_candidates=1)
    for number in range(7):
        company.park(f"d{number}")
        book(company, f"a{number}", 20, f"d{number}")
    company.park("spare", NEAR)

    assert company.request("other")["driverId"] == "spare"
    refused = company.act("other", "assign", operatorId="o", driverId="d3")
    assert (refused["reason"], refused["conflictRideId"]) == ("driver_reserved", "a3")


def test_drivers_who_only_seem_to_have_time_to_a_matcher_hide_no_free_one():
    company, end = Company(), point_at(HERE, 0, 2000)
    for number in range(3):
        company.park(f"d{number}")
        company.request(f"a{number}", end, pickupAt=company.now_ms + (600 + 450) * 1000, **to(NEAR))
        company.act(f"a{number}", "assign", operatorId="o", driverId=f"d{number}")
    company.park("spare", point_at(HERE, 180, 50))

    company.request("other", point_at(HERE, 0, 1500), shared=True, **to(end))
    company.wait(10)

    assert company.ride("other")["driverId"] == "spare"


def test_a_queue_passes_over_a_guarded_driver_who_keeps_the_place():
    company = Company({"rank": [[box(HERE, 100)]]}, zones={"rank": {"boundary": "rank", "policy": "fifo"}})
    for driver in ("d", "second"):
        company.park(driver)
    book(company, "a", 20)

    event = company.request("other")

    assert (event["driverId"], event["queueTurn"]["passedOver"]) == ("second", {"d": "excluded"})
    assert company.request("short", **to(NEAR))["queueTurn"]["since"] < event["queueTurn"]["since"]


@pytest.mark.parametrize(
    ("in_minutes", "fields", "reason"),
    [
        (600, {}, "reservation_conflict"),
        (610, {}, "reservation_conflict"),
        (560, to(FAR), "reservation_conflict"),
        (640, {"lat": FAR[0]}, "reservation_conflict"),
        (620, {}, None),
        (610, {"leadS": 120}, None),
    ],
)
def test_two_that_the_driver_cannot_both_keep_are_refused(in_minutes, fields, reason):
    company = Company()
    book(company, "a", 600)

    event = book(company, "b", in_minutes, **fields)

    assert (event["reason"], event["conflictRideId"]) == (reason, reason and "a")
    assert reserved_for(company) == (["a"] if reason else ["a", "b"])


@pytest.mark.parametrize(
    ("verb", "actor", "event", "reason"),
    [
        ("cancel", {"driverId": "d"}, "unreserved", "driver_cancelled"),
        ("redispatch", {"operatorId": "o"}, "unreserved", "redispatched"),
        ("cancel", {"riderId": "rider-a"}, "cancelled", "rider_cancelled"),
        ("assign", {"operatorId": "o", "driverId": "other"}, "reserved", "reassigned"),
    ],
)
def test_it_can_be_ended(verb, actor, event, reason):
    company = Company()
    book(company, "a", 600)

    assert company.act("a", verb, **actor)["type"] == event
    assert (company.inbox("d"), reserved_for(company)) == (["reserved", f"cancelled:{reason}"], [])


def test_it_moves_with_its_ride_unless_it_then_meets_another():
    company = Company()
    book(company, "a", 600)
    other = book(company, "b", 900)

    company.act("a", "reschedule", riderId="rider-a", pickupAt=company.now_ms + 1000 * MINUTE_MS)
    assert (company.story("a")[-1], reserved_for(company)) == ("reserved:moved", ["b", "a"])
    company.act("a", "reschedule", riderId="rider-a", pickupAt=other["pickupAt"])

    assert (company.story("a")[-1], reserved_for(company)) == ("unreserved:reservation_conflict", ["b"])
    assert company.inbox("d")[-2:] == ["reserved:moved", "cancelled:reservation_conflict"]


@pytest.mark.parametrize(
    "lost", [[], [DRIVER_HOLDS], [RIDE_STATE], [DRIVER_HOLDS, RIDE_STATE, DISPATCH_COMMANDS]]
)
def test_it_survives_ninety_days_with_restarts_and_lost_topics(lost):
    company = Company()
    booked = book(company, "a", 90 * 1440)
    company.wait(45 * DAY_S)
    lose_and_repair(company.cluster, lost)
    company.wait(1)
    assert reserved_for(company) == ["a"]

    company.wait((booked["searchAt"] - company.now_ms) / 1000 - 20)
    company.park("nearer")
    company.park("d", NEAR)
    company.wait(20)

    assert (company.ride("a")["type"], company.ride("a")["driverId"], reserved_for(company)) == (
        "matched",
        "d",
        [],
    )


def test_a_request_can_have_its_own_lead():
    company = Company()

    event = company.request("a", pickupAt=company.now_ms + 120 * MINUTE_MS, leadS=3600)

    assert (event["pickupAt"] - event["searchAt"], event["leadS"]) == (3_600_000, 3600)

"""An offer to several drivers at once."""

import pytest

from harness.territory import box
from partitioners.cells import point_at
from processors.schema.topics import DRIVER_HOLDS, MATCHED_RIDES
from tests.processors.company import HERE, Company, to


def firm(cars, shapes=None, **rules):
    company = Company(shapes, **{"mode": "offer", "broadcast_after_s": 0} | rules)
    for number in range(cars):
        company.park(f"d{number}", point_at(HERE, 0, 100 + 100 * number))
    return company


def test_drivers_who_ignored_a_ride_get_it_again_together_and_nobody_is_held():
    company = firm(2, broadcast_after_s=40)
    company.request("a")
    company.wait(40)

    assert company.story("a") == ["requested", *["offered", "offer_expired"] * 2, "broadcast"]
    assert (company.ride("a")["broadcastTo"], company.ride("a")["driverId"]) == (["d0", "d1"], None)
    assert company.ride("a")["at"] - company.ride("a")["receivedAt"] == pytest.approx(40_000, abs=100)
    assert company.inbox("d1") == ["offer", "withdrawn:offer_expired", "offer"]
    assert company.values("driver-inbox")[-1]["broadcast"]
    assert company.values(DRIVER_HOLDS)[-1]["bookings"] == []
    assert company.act("a", "accept", driverId="d1")["type"] == "matched"
    assert company.inbox("d0")[-1] == "withdrawn:taken"


def test_of_many_accepts_the_first_wins():
    company = firm(12)
    assert company.request("a")["broadcastTo"] == [f"d{number}" for number in range(10)]

    for number in (7, *range(12)):
        company.send_action("a", "accept", driverId=f"d{number}")
    company.wait(1)

    assert [each["driverId"] for each in company.values(MATCHED_RIDES)] == ["d7"]
    assert len([each for each in company.events("a") if each["type"] == "rejected"]) == 12
    assert {company.inbox(f"d{n}")[-1] for n in range(10) if n != 7} == {"withdrawn:taken"}
    assert (company.inbox("d7"), company.inbox("d11")) == (["offer", "assigned"], [])


def test_a_driver_who_accepts_two_gets_one_and_the_other_goes_to_the_next_accept():
    company = firm(2)
    for ride in "ab":
        company.request(ride)
    for ride, driver in [("a", "d0"), ("b", "d0"), ("a", "d1"), ("b", "d1")]:
        company.send_action(ride, "accept", driverId=driver)
    company.wait(1)

    assert sorted((each["rideId"], each["driverId"]) for each in company.values(MATCHED_RIDES)) in (
        [("a", "d0"), ("b", "d1")],
        [("a", "d1"), ("b", "d0")],
    )
    assert "withdrawn:driver_busy" in company.inbox("d0")


def test_it_is_repeated_without_those_who_declined_until_the_search_is_over():
    company = firm(2, search_timeout_s=40)
    company.request("a")
    company.act("a", "decline", driverId="d0")
    company.wait(60)

    assert [each["broadcastTo"] for each in company.events("a") if each["type"] == "broadcast"] == [
        ["d0", "d1"],
        ["d1"],
        ["d1"],
    ]
    assert company.story("a")[-1] == "unmatched:not_accepted"
    assert company.act("a", "accept", driverId="d1")["reason"] == "offer_expired"


def test_a_cancel_withdraws_every_offer():
    company = firm(2)
    company.request("a")
    company.cancel("a")

    assert company.inbox("d0") == company.inbox("d1") == ["offer", "withdrawn:rider_cancelled"]


def test_a_queue_is_tried_in_its_order_first():
    zones = {"rank": {"boundary": "rank", "holding_area": "lot", "policy": "fifo"}}
    lot = point_at(HERE, 90, 900)
    company = firm(1, {"rank": [[box(HERE, 50)]], "lot": [[box(lot, 100)]]}, zones=zones)
    for driver in ("first", "second"):
        company.park(driver, lot)
    company.request("a")
    company.wait(31)

    told = [
        each["broadcastTo"] or each["driverId"]
        for each in company.events("a")
        if each["type"] in ("offered", "broadcast")
    ]
    assert told == ["first", "second", ["d0", "first", "second"]]
    company.act("a", "accept", driverId="d0")
    assert company.queue_breaches() == []


def test_it_reaches_farther_once_all_who_are_near_have_ignored_it():
    company = firm(1)
    company.park("far", point_at(HERE, 90, 5000))
    company.request("a")
    company.wait(31)

    assert [each["broadcastTo"] for each in company.events("a") if each["type"] == "broadcast"] == [
        ["d0"],
        ["d0"],
        ["d0", "far"],
    ]


def test_assign_mode_makes_no_broadcast():
    assert firm(2, mode="assign").request("a")["type"] == "matched"


def test_a_driver_on_a_trip_gets_no_broadcast_though_found_just_before_its_time():
    company = firm(1, broadcast_after_s=0.05, chain_within_s=300, max_active_rides_per_rider=1)
    company.cluster.conditions.delay_ms = lambda: 20
    company.send_request("a", **to(point_at(HERE, 0, 300)))
    company.wait(1)
    company.send_action("a", "accept", driverId="d0")
    company.wait(1)
    company.send_action("a", "start", driverId="d0")
    company.park("d0", point_at(HERE, 0, 50), status="ON_TRIP")
    company.wait(9)

    company.send_request("b", point_at(HERE, 0, 600))
    company.wait(5)

    assert (company.ride("a")["status"], company.story("b")) == ("started", ["requested"])

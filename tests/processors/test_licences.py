"""Profiles, licences that lapse, and suspensions that end."""

from datetime import UTC, datetime

import pytest

from harness.territory import box
from partitioners.cells import point_at
from processors.schema.topics import DRIVER_HOLDS, RIDE_STATE
from tests.processors.company import HERE, Company
from tests.simulation.losses import lose_and_repair

CARD = {"name": "Driver 1", "plate": "1AB 2345", "vehicle": "Grey estate"}


def register(company, driver, until="2030-01-01"):
    company.suspend(driver, "set_profile", **CARD, licensedUntil=until)


def test_a_match_has_the_profile_but_not_the_licence_and_by_default_nobody_needs_one():
    company = Company()
    register(company, "d", "2020-01-01")
    company.park("d")

    assert company.request("a")["driverProfile"] == CARD


@pytest.mark.parametrize("profile", ["none", "no date", "lapsed", "deleted"])
def test_only_a_licensed_driver_gets_a_ride(profile):
    company = Company(require_profile=True, max_candidates=1)
    if profile != "none":
        register(company, "d", {"no date": None, "lapsed": "2020-01-01"}.get(profile, "2030-01-01"))
    if profile == "deleted":
        company.suspend("d", "delete_profile")
    register(company, "licensed")
    company.park("d")
    company.park("licensed", point_at(HERE, 0, 1500))

    assert company.request("a")["driverId"] == "licensed"
    assert company.act("a", "assign", operatorId="o", driverId="d")["reason"] == "driver_unlicensed"


def test_an_unlicensed_driver_does_not_wake_a_waiting_ride_with_each_ping():
    company = Company(require_profile=True, widen_to_m=0)
    company.request("a")
    company.park("d")
    company.wait(100)

    assert company.cluster.counts["searches"] < 14
    register(company, "d")
    company.wait(15)
    assert company.ride("a")["driverId"] == "d"


def test_a_licence_lapses_at_the_citys_midnight():
    company = Company(
        cities={"nyc": {"timezone": "America/New_York", "centre": HERE, "require_profile": True}}
    )
    register(company, "d", "2027-01-31")
    company.wait(datetime(2027, 2, 1, 4, 59, 40, tzinfo=UTC).timestamp() - company.now_ms / 1000)
    company.park("d")

    assert company.request("before")["driverId"] == "d"
    company.cancel("before")
    company.wait(20)
    assert company.request("after")["driverId"] is None


def test_a_reservation_needs_the_licence_of_its_day():
    company = Company(require_profile=True)
    register(company, "d", "2027-01-10")
    company.request("a", pickupAt="2027-01-11T05:00:00Z")

    assert company.act("a", "assign", operatorId="o", driverId="d")["reason"] == "driver_unlicensed"


def test_a_queue_passes_over_a_driver_with_no_licence():
    zones = {"rank": {"boundary": "rank", "policy": "fifo"}}
    company = Company({"rank": [[box(HERE, 100)]]}, zones=zones, require_profile=True)
    register(company, "second")
    for driver in ("first", "second"):
        company.park(driver)

    assert company.request("a")["driverId"] == "second"


def test_a_test_product_needs_no_licence():
    company = Company(require_profile=True)
    company.park("d", products=["verify"])

    assert company.request("a", product="verify")["driverId"] == "d"


@pytest.mark.parametrize("lost", [[], [RIDE_STATE], [DRIVER_HOLDS]])
def test_a_suspension_ends_by_itself_and_a_repair_keeps_that_and_the_profile(lost):
    company = Company()
    register(company, "d")
    company.park("d")
    company.suspend("d", reason="No insurance", until=company.now_ms + 30_000)
    lose_and_repair(company.cluster, lost)
    company.request("a")
    company.wait(25)
    assert (company.ride("a")["driverId"], company.record_of("d")["suspension"]["reason"]) == (
        None,
        "No insurance",
    )

    company.wait(5)

    assert (company.ride("a")["driverId"], company.ride("a")["driverProfile"]) == ("d", CARD)


def test_the_end_of_an_earlier_suspension_lifts_no_later_one():
    company = Company()
    company.suspend("d", until=company.now_ms + 10_000)
    company.suspend("d")
    company.wait(20)

    assert company.record_of("d")["suspension"]["isOn"]


@pytest.mark.parametrize("until", ["31/01/2027", "2027-02-30", 20270131.5])
def test_a_date_that_is_not_plain_is_a_dead_letter(until):
    company = Company()
    register(company, "d", until)

    assert company.dead_letters() == [f"licensedUntil must be a date, such as 2027-03-31, not {until!r}"]

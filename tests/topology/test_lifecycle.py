"""Offers and actions, through all three stages."""

import pytest

from hexhail.tools.explain.reader import explain
from partitioners.cells import point_at
from partitioners.murmur2 import key_to_partition
from tests.system import System, wait_for


@pytest.fixture(scope="module")
def system(kafka, tmp_path_factory):
    """Shared, so each test keeps to a city of its own."""
    settings = {"mode": "offer", "offer_timeout_s": 3, "search_timeout_s": 8}
    with System(kafka.bootstrap, tmp_path_factory.mktemp("lifecycle"), **settings) as system:
        system.start()
        yield system
        assert system.breaches() == []


def offer_to_first_of(system, ride, place, *drivers, **fields):
    for number, driver in enumerate(drivers):
        system.ping(driver, point_at(place, 0, 100 + 300 * number))
        system.await_value("driver-locations", driverId=driver)
    system.request(ride, place, **fields)
    return system.await_value("driver-inbox", rideId=ride, type="offer", driverId=drivers[0])


def inbox(system, driver):
    records = [record for record in system.all_records("driver-inbox") if record.key == driver.encode()]
    assert {record.partition for record in records} == {key_to_partition(driver.encode(), 4)}
    return [record.value["type"] for record in records]


def test_a_ride_goes_from_offer_to_completion(system):
    offer = offer_to_first_of(system, "rome", (41.9, 12.5), "anna")
    assert system.held_drivers()["anna"] == "rome"
    assert offer["expiresAt"] == offer["at"] + 3000

    for action in ("accept", "accept", "enroute", "start"):
        system.act("rome", action, driverId="anna", actionId=action)
    system.act("rome", "cancel", riderId="rider-rome")
    system.act("rome", "COMPLETE", driver_id="anna", fare_cents="1250", paymentType="card")

    assert system.event("rome", "completed")["fareCents"] == 1250
    assert system.story("rome") == [
        "requested",
        "offered",
        "matched",
        "enroute",
        "started",
        "rejected",
        "completed",
    ]
    assert inbox(system, "anna") == ["offer", "assigned"]
    wait_for(lambda: "anna" not in system.held_drivers())
    told = system.command("explain", "rome").stdout
    assert "already_started, on cancel from rider rider-rome" in told
    assert told.endswith("The ride is completed, with driver anna.\n")


def test_late_accept_is_rejected_and_the_next_driver_keeps_the_ride(system):
    offer_to_first_of(system, "kyiv", (50.45, 30.52), "slow", "next")
    system.event("kyiv", "offered", driverId="next")

    system.act("kyiv", "accept", driverId="slow")
    system.act("kyiv", "accept", driverId="next")

    assert system.event("kyiv", "rejected")["reason"] == "offer_expired"
    assert system.match("kyiv")["driverId"] == "next"
    assert inbox(system, "slow") == ["offer", "withdrawn"]


def test_a_cancel_that_overtakes_its_request_gets_no_car(system):
    system.ping("idle", (35.68, 139.69))
    system.act("tokyo", "cancel", riderId="rider-tokyo")
    system.await_value("ride-state", type="unknown")

    system.request("tokyo", (35.68, 139.69))

    assert system.event("tokyo", "cancelled")["reason"] == "rider_cancelled"
    assert system.story("tokyo") == ["requested", "cancelled"]


def test_explain_says_why_a_ride_has_no_car(system):
    accra = (5.6, -0.19)
    system.ping("van", accra, products=["xl"])
    system.ping("barred", accra)
    system.await_value("driver-locations", driverId="van")
    system.await_value("driver-locations", driverId="barred")
    offer_to_first_of(system, "accra", accra, "unwilling\x1b[2J", excludedDriverIds=["barred"])
    system.act("accra", "decline", driverId="unwilling\x1b[2J")
    system.request("nowhere", (95, 0))
    system.event("accra", "declined")

    # A new process might not start before the search is over.
    searching = "\n".join(explain(system.settings, "accra", hours=1))
    system.event("accra", "unmatched")
    ended, invalid, unknown = (system.command("explain", ride) for ride in ("accra", "nowhere", "never"))

    unfit = "1 without the product, seats or attributes asked for"
    excluded = "who had declined or left it, whom it excludes, or with no licence or time for it"
    # The search that follows a decline may reach the matcher before the driver's release does.
    counts = f"{unfit}, 2 {excluded}", f"1 busy with another rider, {unfit}, 1 {excluded}"
    opening = "No car yet: still searching. Drivers in range at the last search: 0 free"
    assert any(f"{opening}, {each}" in searching for each in counts), searching
    assert "No car: the last search found no free driver in range" in ended.stdout
    assert "driver unwilling\\x1b[2J" in ended.stdout
    assert "is a dead letter: latitude must be from -90 to 90" in invalid.stdout
    assert unknown.returncode == 1
    assert "no ride 'never'" in unknown.stderr


@pytest.mark.slow
def test_verify_passes_in_offer_mode(system):
    assert system.command("verify").stdout.endswith("PASS\n")

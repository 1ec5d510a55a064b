"""Hails, reservations, stops and shadows, from the events that the stages really write."""

import pytest

from hexhail.trips.columns import DISTANCES
from partitioners.cells import distance_m
from tests.hexhail.warehouse.house import MIDTOWN, ping, ride_event, trip
from tests.processors.company import Company
from tests.processors.test_sharing import SHARING, share

HAIL = {"riderId": None, "hailedDriverId": "d1"}
WINDOW_MS = 300_000


def ingest(house, company, *others):
    house.ingest(*(("ride-events", None, each) for each in company.values("ride-events")), *others)
    assert [check for check in house.refresh() if check not in ("freshness", "not_empty")] == []
    assert house.rows("FROM ods_rejects") == []


def test_a_hail_is_a_trip_that_holds_its_driver_and_is_no_request_and_no_wait(house):
    company = Company()
    company.request("booked")
    company.wait(8)
    company.park("d2")
    company.wait(30)
    company.act("booked", "start")
    booked = company.ride("booked")
    started = company.request("hail", **HAIL)
    assert company.request("failed", **HAIL)["reason"] == "driver_busy"
    company.wait(118)
    company.act("hail", "complete", fareCents=1250, tripDistanceM=1609.344)
    company.wait(5)
    assert company.story("hail") == ["started", "completed"]

    during, after = (ping("d1", at=started["at"] + later_ms) for later_ms in (1000, 2 * WINDOW_MS))
    ingest(house, company, during, after)

    columns = (
        "ride_id, driver_id, rider_id, is_hail, stop_count, total_amount, trip_distance, trip_duration_min"
    )
    assert house.rows(f"SELECT {columns} FROM dwd_trip_events") == [("hail", "d1", None, True, 0, 12.5, 1, 2)]
    assert house.rows("SELECT is_held FROM ods_driver_presence ORDER BY first_ms") == [(True,), (False,)]
    waits = [round((booked[end] - booked["receivedAt"]) / 1000, 2) for end in ("matchedAt", "startedAt")]
    demand = "SELECT requests, matches, unmatched, median_wait_s, median_pickup_wait_s FROM dws_supply_demand"
    assert house.rows(f"{demand} WHERE requests > 0") == [pytest.approx((1, 1, 0, *waits), abs=0.011)]
    assert house.rows("SELECT count(match_wait_s), count(pickup_wait_s) FROM ods_rides") == [(1, 1)]


def test_a_reserved_driver_is_supply_until_the_ride_is_theirs(house):
    company = Company(schedule_lead_s=60)
    company.park("d1")
    company.request("ride", pickupAt=company.now_ms + 400_000)
    reserved = company.act("ride", "assign", operatorId="ops", driverId="d1")
    assert (reserved["type"], reserved["driverId"]) == ("reserved", "d1")

    ingest(house, company, ping("d1", at=reserved["at"] + 1000))
    assert house.rows("SELECT requests, available_drivers FROM dws_supply_demand") == [(0, 1)]
    assert house.rows("SELECT matched, match_wait_s FROM ods_rides") == [(False, None)]

    company.wait(350)
    ingest(house, company, ping("d1", at=company.ride("ride")["matchedAt"] + 1000))
    assert house.rows("SELECT is_held FROM ods_driver_presence ORDER BY first_ms") == [(False,), (True,)]


@pytest.mark.parametrize("fields", [{}, HAIL])
def test_a_ride_in_shadow_earns_nothing_from_the_actions_of_the_real_one(house, fields):
    tariff = {"currency": "USD", "base_cents": 300, "cancellation_fee_cents": 500}
    company = Company(mode="shadow", tariffs={"standard": tariff})
    company.park("d1")
    ended = company.request("ride", dropoffLatitude=40.8, dropoffLongitude=-73.95, **fields)
    assert (ended["status"], ended["reason"], ended["driverId"]) == ("cancelled", "shadow", "d1")
    company.act("ride", "start")
    company.act("ride", "complete", fareCents=1500, tollsCents=200)
    company.act("ride", "complete", operatorId="ops", fareCents=1400)
    company.act("ride", "tip", riderId="rider-ride", tipCents=300)

    ingest(house, company, ping("d1", at=ended["at"] + 1000))

    assert house.rows("SELECT total_amount FROM ods_trips") == []
    assert house.rows("SELECT is_held FROM ods_driver_presence") == [(False,)]


def test_an_estimated_distance_goes_by_way_of_the_stops_and_only_rides_have_the_new_columns(house):
    stop = 40.8, -73.95
    back = {"dropoffLatitude": MIDTOWN[0], "dropoffLongitude": MIDTOWN[1]}
    house.ingest(ride_event(stops=[{"latitude": stop[0], "longitude": stop[1]}], **back))
    house.load([trip()])
    house.refresh()

    miles = 1.3 * 2 * distance_m(MIDTOWN, stop) / DISTANCES["distance_m"]
    assert house.rows(
        "SELECT trip_distance, distance_source, is_hail, stop_count FROM dwd_trip_events ORDER BY ride_id"
    ) == [(pytest.approx(miles, abs=0.001), "estimate", False, 1), (2.5, None, None, None)]


def test_shared_rides_are_marked_and_hold_their_driver_from_the_first_to_the_last(house):
    company = Company()
    company.park("d", **SHARING)
    first = share(company, "a", 100, 5000)
    company.wait(2)
    assert share(company, "b", 600, 4000)["driverId"] == "d"
    company.wait(2)
    company.act("a", "cancel", riderId="rider-a")
    company.wait(2)
    company.act("b", "start")
    ended = company.act("b", "complete", tripDistanceM=3400, fareCents=900)

    ingest(house, company, ping("d", at=first["at"] + 500), ping("d", at=ended["at"] - 500))

    assert house.rows("SELECT ride_id, is_shared FROM dwd_trip_events") == [("b", True)]
    assert house.rows("SELECT is_held, last_ms - first_ms > 4000 FROM ods_driver_presence") == [(True, True)]

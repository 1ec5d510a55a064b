"""The nights when the clocks go forward and back."""

from datetime import datetime

import pytest

from hexhail.warehouse.report.figures import gather
from hexhail.warehouse.report.selection import Scope
from tests.hexhail.warehouse.house import House, change, json_trip, ping, ride_event, trip

FIRST_ONE_O_CLOCK_MS, HOUR_MS = 1_793_509_200_000, 3_600_000
"""In New York, on 2026-11-01."""
# The pickup, the drop-off, the minutes between them, and whether the pickup is in the repeated hour.
NIGHTS = {
    "America/New_York": [
        ("03-08 01:55", "03-08 03:05", 10, False),
        ("03-08 01:55", "03-08 02:05", 10, False),
        ("03-08 02:50", "03-08 03:10", 20, False),
        ("03-08 03:05", "03-08 03:15", 10, False),
        ("03-07 23:00", "03-08 04:00", 240, False),
        ("03-07 01:55", "03-07 03:05", 70, False),
        ("11-01 01:55", "11-01 01:05", 10, False),
        ("11-01 00:55", "11-01 01:05", 10, False),
        ("11-01 01:55", "11-01 02:05", 10, True),
        ("11-01 01:10", "11-01 01:20", 10, None),
        ("11-01 00:50", "11-01 02:10", 140, False),
        ("11-01 01:10", "11-01 00:50", None, False),
        ("11-02 01:55", "11-02 01:05", None, False),
        ("11-01 01:10", "11-01T06:20:00Z", 10, True),
        ("11-01 01:55", "11-01T06:05:00Z", 10, False),
        ("11-01T05:10:00Z", "11-01 02:05", 115, False),
        ("11-01T06:10:00Z", "11-01T06:20:00Z", 10, True),
    ],
    "Europe/Oslo": [("03-29 01:55", "03-29 03:05", 10, False), ("10-25 02:55", "10-25 02:05", 10, False)],
    "Australia/Lord_Howe": [
        ("10-04 01:55", "10-04 02:35", 10, False),
        ("04-05 01:55", "04-05 01:35", 10, False),
    ],
    "America/Santiago": [
        ("09-05 23:55", "09-06 01:05", 10, False),
        ("04-04 23:55", "04-04 23:05", 10, False),
    ],
    "Asia/Tokyo": [("03-08 01:55", "03-08 03:05", 70, False)],
}


def timed(pickup, dropoff, **changes):
    return trip(tpep_pickup_datetime=f"2026-{pickup}", tpep_dropoff_datetime=f"2026-{dropoff}", **changes)


@pytest.mark.parametrize("zone", NIGHTS)
def test_a_trip_has_its_true_length_from_any_source(tmp_path, zone):
    house = House(tmp_path, cities={"town": {"timezone": zone, "orders_topic": "nyc.orders"}})
    trips = [timed(*each[:2], passenger_count=number) for number, each in enumerate(NIGHTS[zone])]

    house.load(trips)
    house.ingest(*map(json_trip, trips), *(change("c", *each) for each in enumerate(trips)))
    house.refresh(cities={})

    figures = "SELECT trip_duration_min, repeated_hour FROM dwd_trip_events ORDER BY source, passenger_count"
    assert house.rows(figures) == [each[2:] for each in NIGHTS[zone]] * 3


def test_an_order_table_in_another_zone_has_that_zones_repeated_hour(house):
    house.settings.cities["new-york"].orders_timezone = "Europe/Oslo"

    house.ingest(change("c", 1, timed("10-25 02:55", "10-25 02:05"))).refresh()

    assert house.rows("SELECT pickup_time, trip_duration_min FROM dwd_trip_events") == [
        (datetime(2026, 10, 24, 20, 55), 10)
    ]


def surges(house):
    (city,) = gather(house.db, Scope())
    return [(row[0], row[2], row[3]) for row in city.tables["surge"].rows]


def test_each_of_the_two_hours_is_judged_by_itself(house):
    for hour, rides in enumerate((8, 11)):
        at = FIRST_ONE_O_CLOCK_MS + hour * HOUR_MS
        house.ingest(ping(at=at), *(ride_event(f"{hour} {ride}", at=at) for ride in range(rides)))
        assert house.refresh() == []

    one_o_clock = datetime(2026, 11, 1, 1)
    assert house.rows(
        "SELECT hour_window, repeated_hour, trip_count, surge_factor FROM dws_hourly_stats ORDER BY ALL"
    ) == [(one_o_clock, False, 8, 1), (one_o_clock, True, 11, 1.3)]
    assert house.rows(
        "SELECT window_start, repeated_hour, requests, available_drivers FROM dws_supply_demand ORDER BY ALL"
    ) == [(one_o_clock, False, 8, 1), (one_o_clock, True, 11, 1)]
    assert surges(house) == [("2026-11-01 01:00, repeated", 11, 1.3)]


def test_trips_that_could_be_in_either_hour_count_half_for_each(house):
    hours = "SELECT repeated_hour, trip_count, surge_factor FROM dws_hourly_stats ORDER BY ALL"
    house.load([timed("11-01 01:10", "11-01 01:20")] * 16)
    house.refresh()
    assert (house.rows(hours), surges(house)) == ([(None, 16, 1)], [])

    house.load([timed("11-01 01:55", "11-01 02:05")] * 3)
    assert house.refresh() == []
    assert house.rows(hours) == [(True, 3, 1.3), (None, 16, 1)]
    assert surges(house) == [("2026-11-01 01:00, repeated", 3, 1.3)]

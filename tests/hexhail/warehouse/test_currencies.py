"""Currencies with zero, two and three decimals, in every layer."""

import csv
from decimal import Decimal

import pytest

from hexhail.warehouse.exporting import export
from hexhail.warehouse.report.figures import gather
from hexhail.warehouse.report.page import to_page
from hexhail.warehouse.report.selection import Scope
from tests.hexhail.warehouse.house import change, json_trip, ride_event, trip
from topology.errors import HexhailError

MILE_M = 1609.344


@pytest.mark.parametrize(
    ("currency", "units", "written", "shown"),
    [("JPY", 1, "1758", "3,518"), ("USD", 100, "17.58", "35.18"), ("IQD", 1000, "1.758", "3.518")],
)
def test_the_same_minor_units_give_the_same_figures(house, tmp_path, currency, units, written, shown):
    for ride, cents in (("a", 1758), ("b", 1), ("b", 1319)):
        tip = 441 * (ride == "b")
        event = ride_event(ride, currency=currency, fareCents=cents, tipCents=tip, tripDistanceM=2 * MILE_M)
        house.ingest(event).refresh()

    for query, minor in {
        "SELECT fare_amount, fare_per_mile FROM dwd_trip_events WHERE ride_id = 'a'": (1758, 879),
        "SELECT sum(amount) FROM dwd_fare_lines": (3077,),
        "SELECT total_revenue, avg_fare, avg_fare_per_mile FROM dws_hourly_stats": (3518, 1539, 769),
        "SELECT total_revenue, avg_trip_revenue, avg_fare_per_mile FROM ads_trip_efficiency": (
            3518,
            1759,
            769,
        ),
        "SELECT revenue, avg_trip_value FROM ads_driver_incentives": (3518, 1759),
    }.items():
        assert [Decimal(str(value)) * units for value in house.rows(query)[0]] == [*minor]
    assert house.rows("SELECT max(tip_rate_pct) FROM dwd_trip_events") == [(25.06,)]
    assert f"<dd>{shown}</dd>" in to_page(gather(house.db, Scope()), "")
    export(house.db, tmp_path / "out", as_csv=True)
    with (tmp_path / "out/dwd_trip_events.csv").open() as file:
        assert written in [row["total_amount"] for row in csv.DictReader(file)]


def test_each_row_of_a_report_has_its_own_currencys_decimals(house):
    rides = [ride_event(code, currency=code, fareCents=1750) for code in ("JPY", "KWD", "USD")]
    house.ingest(*rides, json_trip(trip(total_amount=-1.255, currency="KWD"))).refresh()

    (figures,) = gather(house.db, Scope())

    for name, column in (("currencies", "Revenue"), ("periods", "Per trip"), ("lines", "Amount")):
        table = figures.tables[name]
        assert [str(row[table.columns.index(column)]) for row in table.rows] == ["1750", "1.750", "17.50"]
    assert figures.notes == ["Left out of revenue: 1 refunds, of -1.255 KWD."]


def test_files_json_trips_and_orders_keep_a_dinars_third_decimal(house):
    cases = [
        ("kwd", 1.255, "1.255"),
        ("KWD", 1.2549, "1.255"),
        ("USD", 1.125, "1.13"),
        ("JPY", 1758, "1758"),
        ("", 1.255, "1.255"),
        ("", 1.2549, "1.25"),
    ]
    trips = [
        trip(currency=code, total_amount=given, passenger_count=n) for n, (code, given, _) in enumerate(cases)
    ]

    house.load(trips)
    house.ingest(*map(json_trip, trips), *(change("c", n, each) for n, each in enumerate(trips)))

    stored = house.rows("SELECT total_amount FROM ods_trips ORDER BY source, passenger_count")
    assert stored == [(Decimal(kept),) for *_, kept in cases] * 3


def test_a_file_may_group_the_thousands_of_yen_and_dong(house):
    read = {
        "¥1,758": 1758,
        "1,758円": 1758,
        "25.000 ₫": 25_000,
        "1,250,000": 1_250_000,
        "1.250.000": 1_250_000,
    }
    read |= {"¥17.58": Decimal("17.58"), "1,250.500": Decimal("1250.5"), "1.758": Decimal("1.758")}

    loaded = house.load([trip(total_amount=f'"{text}"') for text in (*read, "1,758")])

    assert loaded == (len(read), 0, {"unreadable total amount": 1})
    assert house.rows("SELECT total_amount FROM ods_trips") == [*zip(read.values())]


def test_a_file_whose_points_may_group_thousands_is_refused_whole(house):
    with pytest.raises(HexhailError, match=r"reads as 25\.50 VND, but VND has no decimals"):
        house.load([trip(currency="VND", total_amount=total) for total in ("25.000", "25.500")])

    assert house.rows("FROM ods_trips") == []


def test_the_largest_fare_in_yen_over_no_distance_fits_every_table(house):
    most = {"fareCents": 10**12, "tipCents": 10**12, "tollsCents": 10**12}

    assert house.ingest(ride_event(currency="JPY", tripDistanceM=0.001, **most)).refresh() == []

    assert house.rows("SELECT revenue FROM ads_driver_incentives") == [(3e12,)]

from datetime import datetime
from decimal import Decimal

import pytest

from hexhail.warehouse.loading import load_file
from hexhail.warehouse.streams.cities import Cities
from tests.hexhail.warehouse.house import TRIP, to_csv, trip
from tests.system import ROOT, hexhail
from topology.errors import HexhailError

TRIPS = ROOT.parent / "shared/data/trips"
CLEAN = to_csv([TRIP, trip("2026-07-13 09", 5)])
needs_real_trips = pytest.mark.skipif(not TRIPS.is_dir(), reason="needs the taxi extracts in ../shared/data")


@needs_real_trips
def test_the_reference_figures(house):
    house.load("".join((TRIPS / "yellow_2015-01_head.csv").read_text().splitlines(keepends=True)[:101]))
    assert house.refresh() == []

    def hour(at, columns):
        return house.rows(f"SELECT trip_count, {columns} FROM dws_hourly_stats WHERE hour_window = '{at}'")[0]

    def by_card(period, columns):
        group = f"trip_date = '2015-01-15' AND time_period = '{period}' AND payment_type = 1"
        return house.rows(f"SELECT total_revenue, {columns} FROM ads_trip_efficiency WHERE {group}")[0]

    first = "min(trip_duration_min) FILTER (pickup_time = '2015-01-15 19:05:39' AND total_amount = 17.05)"
    assert house.rows(f"SELECT count(*), {first} FROM dwd_trip_events") == [(100, 18.05)]
    averages = "avg_distance_miles, avg_fare, total_revenue"
    assert hour("2015-01-15 19:00", f"{averages}, credit_card_trips") == (22, 3.22, 15.84, 447.35, 19)
    assert hour("2015-01-15 14:00", averages) == (22, 4.19, 17.75, 481.82)
    assert hour("2015-01-25 00:00", "credit_card_trips") == (21, 15)
    assert by_card("evening_peak", "trip_count, avg_tip_rate_pct, avg_fare_per_mile") == (
        402.95,
        19,
        14.43,
        291.86,
    )
    assert by_card("offpeak", "distance_segment") == (310.02, "long_haul")


@needs_real_trips
@pytest.mark.slow
def test_every_published_layout_loads_whole(house):
    files = sorted(file for file in TRIPS.rglob("*") if file.is_file())

    added = [load_file(house.db, file, Cities(house.settings).first, None).added for file in files]

    assert added == [99, 98, 98, 10_999, 99, 5000, 32_615, 999]
    assert house.refresh() == []
    by_words = "SELECT DISTINCT payment_type FROM dwd_trip_events WHERE year(pickup_time) < 2015 ORDER BY 1"
    assert house.rows(by_words) == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ",").upper(),
        "A title\n\n" + CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace("2026-07-01", "7/1/26").replace("2026-07-13", "7/13/26"),
        CLEAN.replace("\n2,", "\n2.0,").replace("17.05", "$17.05"),
        to_csv([trip("2026-07-13 09", 5), TRIP]),
    ],
    ids=["itself", "semicolons", "untidy", "written dates", "spreadsheet numbers", "reordered"],
)
def test_the_same_content_in_another_form_adds_nothing(house, variant):
    assert house.load(CLEAN) == (2, 0, {})
    assert house.load(variant, "other.csv") == (0, 2, {})
    assert house.rows("SELECT count(*), sum(total_amount), min(driver_id) FROM ods_trips") == [
        (2, Decimal("34.10"), "2")
    ]


def test_a_file_that_has_grown_adds_its_new_rows_and_twins_are_two_trips(house):
    house.load([TRIP, trip(total_amount="much")])

    grown = house.load([TRIP, trip(total_amount="much"), TRIP, trip(tip_amount=4), trip(fare_amount=1e30)])

    assert grown[:2] == (2, 1)
    assert house.rows("SELECT source, position, reason FROM ods_rejects ORDER BY position") == [
        ("trips.csv", 2, "unreadable total amount"),
        ("trips.csv", 5, "unreadable fare amount"),
    ]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"tpep_pickup_datetime": ""}, "no pickup time"),
        ({"tpep_dropoff_datetime": "0001-01-01 00:00:00"}, "unreadable drop-off time"),
        ({"trip_distance": "inf"}, "unreadable trip distance"),
        ({"total_amount": "1,2"}, "too many fields"),
    ],
)
def test_a_row_is_loaded_or_rejected_with_its_reason(house, changes, reason):
    assert house.load([TRIP, trip(**changes)]) == (1, 0, {reason: 1})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (to_csv([TRIP]).replace("2026-07-01", "7/1/26"), "ambiguous date .* --date-order mdy"),
        ("name,age\nAnn,3\n", "not a trip file"),
        (CLEAN.replace("total_amount", "sum"), "no column for total_amount"),
        (to_csv([trip(total_amount="much")]), r"no readable row \(unreadable total amount: 1\)"),
        (CLEAN + '"open,\n' + CLEAN, "quote is never closed"),
    ],
    ids=["ambiguous", "not trips", "no total", "all rejected", "open quote"],
)
def test_a_failed_load_names_its_cause_and_leaves_nothing(house, content, cause):
    with pytest.raises(HexhailError, match=cause):
        house.load(content)

    assert house.contents(["ods_trips", "ods_rejects"]) == {"ods_trips": [], "ods_rejects": []}
    assert house.rows("SELECT last_batch FROM warehouse_meta") == [(0,)]


def test_the_date_order_can_be_given_and_kilometres_become_miles(house):
    content = to_csv([trip(trip_distance=1.609344)]).replace("trip_distance", "distance_km")

    house.load(content.replace("2026-07-01", "7/1/26"), "it's [here].csv", "dmy")

    assert house.rows("SELECT pickup_time, trip_distance FROM ods_trips") == [(datetime(2026, 1, 7, 8), 1.0)]


@pytest.mark.parametrize("dropoff", ["1970-01-01 00:00:00", "2099-01-01 00:00:00"])
def test_a_trip_with_an_absurd_end_has_no_duration(house, dropoff):
    house.load([TRIP, trip(tpep_dropoff_datetime=dropoff)])

    assert house.refresh() == []
    assert house.rows("SELECT trip_count, avg_duration_min FROM dws_hourly_stats") == [(2, 18.05)]


@pytest.mark.parametrize("form", ["{}T{}Z", "{} {}+00", "{} {} +0000", "{} {}.000 UTC"])
def test_times_with_an_offset_become_the_citys(house, form):
    evening = [form.format("2026-01-15", time) for time in ("23:00:00", "23:10:00")]
    clock_change = [form.format("2026-11-01", time) for time in ("05:55:00", "06:05:00")]

    house.load([trip(tpep_pickup_datetime=a, tpep_dropoff_datetime=b) for a, b in (evening, clock_change)])
    house.refresh()

    assert house.rows("SELECT hour(pickup_time), time_period, trip_duration_min FROM dwd_trip_events") == [
        (18, "evening_peak", 10),
        (1, "night", 10),
    ]


TIMES = "01/15/2026 06:00:00 PM,01/15/2026 06:15:00 PM"
PLACES = "41.88,-87.63,41.9,-87.62"
LAYOUTS = {
    "Chicago": (
        "Taxi ID,Trip Start Timestamp,Trip End Timestamp,Trip Miles,Fare,Tips,Trip Total,"
        "Pickup Centroid Latitude,Pickup Centroid Longitude,"
        "Dropoff Centroid Latitude,Dropoff Centroid Longitude,Pickup Centroid Location",
        f"t1,{TIMES},2,$10.00,$2.00,$12.00,{PLACES},POINT (1 2)",
    ),
    "New York's ride-hailing": (
        "pickup_datetime,dropoff_datetime,PULocationID,DOLocationID,trip_miles,base_passenger_fare,tolls,tips",
        f"{TIMES},1,2,2,10,0,2",
    ),
    "San Francisco": (
        "start_time_local,end_time_local,trip_distance_meters,meter_fare_amount,tip,total_fare_amount,"
        "pickup_location_latitude,pickup_location_longitude,dropoff_location_latitude,dropoff_location_longitude",
        f"{TIMES},3218.688,10,2,12,{PLACES}",
    ),
    "Washington": (
        "ORIGINDATETIME_TR,DESTINATIONDATETIME_TR,MILEAGE,FAREAMOUNT,GRATUITYAMOUNT,TOTALAMOUNT,"
        "ORIGIN_BLOCK_LATITUDE,ORIGIN_BLOCK_LONGITUDE,DESTINATION_BLOCK_LATITUDE,DESTINATION_BLOCK_LONGITUDE",
        f"{TIMES},2,10,2,12,{PLACES}",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_cities_layouts_load(house, layout):
    house.load("\n".join(LAYOUTS[layout]))

    assert house.rows(
        "SELECT pickup_time, trip_distance, fare_amount, tip_amount, total_amount FROM ods_trips"
    ) == [(datetime(2026, 1, 15, 18), 2, 10, 2, 12)]


def test_any_other_column_can_be_named_and_those_left_are_said(tmp_path):
    (tmp_path / "a.csv").write_text(to_csv([trip(Paid=20)]).replace("tpep_pickup_datetime", "Began"))
    load = ["warehouse", "--db", tmp_path / "db", "load", tmp_path / "a.csv"]

    assert "give --column pickup_time=NAME" in hexhail(*load).stderr
    assert hexhail(*load, "--column", "pickup_time=began", "--column", "total=Paid").stdout.splitlines() == [
        "a.csv: 1 trips added, 0 already there, 0 rows rejected",
        "Columns left: total_amount",
    ]

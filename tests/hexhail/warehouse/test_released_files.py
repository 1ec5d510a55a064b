"""Files that the releases wrote, each named for its commit. Both were given the same input, and refreshed.

That was the two trip files below; a truncate of `nyc.orders` at 5 s before `NOON_MS`, and order 1 at 1 s
before it; `ride_event()` and `ping()`; and a JSON trip from 05:55 to 06:05 UTC on 2025-11-02.
"""

import lzma
from decimal import Decimal
from hashlib import sha256
from pathlib import Path

import duckdb
import pytest

from hexhail.warehouse.database import Warehouse
from hexhail.warehouse.erasing import erase
from hexhail.warehouse.exporting import export
from hexhail.warehouse.report.figures import gather
from hexhail.warehouse.report.selection import Scope
from tests.hexhail.warehouse.house import NOON_MS, ping, ride_event
from tests.hexhail.warehouse.test_clock_changes import timed
from tests.hexhail.warehouse.test_fares import documented
from tests.hexhail.warehouse.test_truncates import made, mysql

SPRING = [timed("03-08 01:55:00", "03-08 03:05:00", payment_type=3)]
OWN = """pickup_time,dropoff_time,pickup_zone,dropoff_zone,distance,total,payment,currency
2026-07-01 09:00:00,2026-07-01 09:10:00,1,2,3,20,1,USD
"""
TRIPS = "SELECT source, trip_duration_min, payment_type FROM dwd_trip_events ORDER BY 1"
COLUMNS = """SELECT table_name, column_name, data_type, column_default FROM duckdb_columns()
WHERE database_name = current_database() AND NOT internal ORDER BY table_name, column_index"""


def unpacked(commit, folder):
    packed = Path(__file__).with_name("released") / f"{commit}.duckdb.xz"
    (file := folder / "w.duckdb").write_bytes(lzma.decompress(packed.read_bytes()))
    return file


@pytest.mark.parametrize("commit", ["cb8aa11", "b0d700b"])
def test_a_file_opens_whole_and_is_corrected(tmp_path, house, commit):
    warehouse = Warehouse(unpacked(commit, tmp_path), house.settings)

    def revenue(db):
        return [(each.summary["Trips"], each.summary["Revenue"]) for each in gather(db, Scope())]

    with warehouse.opened() as db:
        assert revenue(db) == [(5, Decimal("81.15"))]
        assert export(db, tmp_path / "out", as_csv=True)["dwd_trip_events"] == 5
    new_columns = house.rows(COLUMNS)
    house.db.close()
    with warehouse.opened(write=True) as house.db:
        assert house.load(SPRING) == (0, 1, {})
        house.ingest(ride_event(), ping())
        assert revenue(house.db) == [(5, Decimal("81.15"))]
        assert house.refresh() == []
        assert house.rows(TRIPS) == [
            ("nyc.orders", 18.05, 1),
            ("nyc_trip_events", 10, 1),
            ("own.csv", 10, 1),
            ("ride-events", 10, 5),
            ("spring.csv", 10, 3),
        ]
        assert house.rows("SELECT requests, available_drivers FROM dws_supply_demand") == [(1, 1)]
        assert house.rows(COLUMNS) == new_columns

        assert house.load(OWN) == (0, 1, {})
        house.ingest(made(mysql(3, 300), "c", 2), made(mysql(3, 200), "t"))
        assert house.refresh() == []
        assert house.rows("SELECT trip_id FROM dwd_trip_events WHERE source = 'nyc.orders'") == [("2",)]
        own = "SELECT payment_type, currency FROM dwd_trip_events WHERE source = 'own.csv'"
        assert house.rows(own) == [(5, "USD")]


@pytest.mark.parametrize("commit", ["cb8aa11", "b0d700b"])
def test_stored_yen_stay_until_the_documented_statement_corrects_them(tmp_path, house, commit):
    file = unpacked(commit, tmp_path)
    with duckdb.connect(file) as db:
        db.execute("UPDATE ods_trips SET currency = 'JPY'")
    amounts = "SELECT ride_id, amount FROM dwd_fare_lines WHERE source <> 'spring.csv' ORDER BY ALL"
    others = [(None, 12), (None, 12)]

    with Warehouse(file, house.settings).opened(write=True) as house.db:
        house.ingest(ride_event("new", currency="JPY", fareCents=1758)).refresh()
        assert house.rows(amounts) == [("new", 1758), ("ride", 10), *others]

        for _ in range(2):
            house.db.execute(documented("warehouse-tables.md", "Rides in a file of schema 1")[0])
        assert house.refresh(full=True) == []
        assert house.rows(amounts) == [("new", 1758), ("ride", 1000), *others]
        totals = "SELECT fare_amount, total_amount FROM dwd_trip_events WHERE ride_id = 'ride'"
        assert house.rows(totals) == [(1000, 1000)]


def test_loading_a_file_again_restores_its_third_decimals(tmp_path, house):
    file = unpacked("b0d700b", tmp_path)
    with duckdb.connect(file) as db:
        db.execute("UPDATE ods_trips SET total_amount = 1.255::DOUBLE WHERE source = 'own.csv'")

    with Warehouse(file, house.settings).opened(write=True) as house.db:
        assert house.load(OWN.replace("20,1,USD", "1.255,1,KWD")) == (0, 1, {})

        own = "SELECT total_amount, currency FROM ods_trips WHERE source = 'own.csv'"
        assert house.rows(own) == [(Decimal("1.255"), "KWD")]


@pytest.mark.parametrize("was_erased_by_the_release", [False, True])
def test_a_stored_rides_id_goes_with_its_rider(tmp_path, house, was_erased_by_the_release):
    file = unpacked("b0d700b", tmp_path)
    if was_erased_by_the_release:
        with duckdb.connect(file) as db:
            db.execute("UPDATE ods_trips SET rider_id = NULL")
            db.execute("INSERT INTO erased_people VALUES (sha256('rider:ann'))")
    ids = """SELECT trip_id, ride_id FROM ods_trips WHERE source = 'ride-events'
        UNION ALL SELECT trip_id, rider_digest FROM ods_rides"""
    erased = [(sha256(f"ride@{NOON_MS}".encode()).hexdigest(), None)] * 2

    with Warehouse(file, house.settings).opened(write=True) as house.db:
        if not was_erased_by_the_release:
            erase(house.db, "rider", "ann")
        assert house.rows(ids) == erased
        assert house.ingest(ride_event()).rows(ids) == erased

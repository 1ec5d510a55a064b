"""Files that the releases wrote, each named for its commit. Both were given the same input, and refreshed.

That was the two trip files below; a truncate of `nyc.orders` at 5 s before `NOON_MS`, and order 1 at 1 s
before it; `ride_event()` and `ping()`; and a JSON trip from 05:55 to 06:05 UTC on 2025-11-02.
"""

import lzma
from decimal import Decimal
from pathlib import Path

import pytest

from hexhail.warehouse.database import Warehouse
from hexhail.warehouse.report.figures import gather
from hexhail.warehouse.report.selection import Scope
from tests.hexhail.warehouse.house import ping, ride_event
from tests.hexhail.warehouse.test_clock_changes import timed
from tests.hexhail.warehouse.test_truncates import made, mysql

SPRING = [timed("03-08 01:55:00", "03-08 03:05:00", payment_type=3)]
OWN = """pickup_time,dropoff_time,pickup_zone,dropoff_zone,distance,total,payment,currency
2026-07-01 09:00:00,2026-07-01 09:10:00,1,2,3,20,1,USD
"""
TRIPS = "SELECT source, trip_duration_min, payment_type FROM dwd_trip_events ORDER BY 1"
COLUMNS = """SELECT table_name, column_name, data_type, column_default FROM duckdb_columns()
WHERE database_name = current_database() AND NOT internal ORDER BY table_name, column_index"""


@pytest.mark.parametrize("commit", ["cb8aa11", "b0d700b"])
def test_a_file_opens_whole_and_is_corrected(tmp_path, house, commit):
    packed = Path(__file__).with_name("released") / f"{commit}.duckdb.xz"
    (file := tmp_path / "w.duckdb").write_bytes(lzma.decompress(packed.read_bytes()))
    warehouse = Warehouse(file, house.settings)

    def revenue(db):
        return [(each.summary["Trips"], each.summary["Revenue"]) for each in gather(db, Scope())]

    with warehouse.opened() as db:
        assert revenue(db) == [(5, Decimal("81.15"))]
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

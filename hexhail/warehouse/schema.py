"""The tables, and the SQL files that define them."""

from importlib.resources import files
from string import Template
from typing import get_args

from duckdb import DuckDBPyConnection

from hexhail.trips.layouts import NEW_YORK, WASHINGTON
from hexhail.warehouse.amounts import as_written_sql, decimals_sql
from topology.settings.warehouse import Payment, Thresholds, WarehouseSettings

VERSION = 2
"""A file of version 1 can be read as it is. Its first writer runs `migration.sql`."""
FEES = "hexhail fees"
"""The `source` of a row of `ods_trips` that is a fee: it counts as revenue, but not as a trip."""
RECEIVED = ("ods_trips", "ods_rejects", "ods_rides", "ods_driver_presence", "ods_driver_tracks")
DERIVED = (
    "dwd_trip_events",
    "hourly_sums",
    "dws_hourly_stats",
    "dws_supply_demand",
    "ads_trip_efficiency",
    "ads_driver_incentives",
)
"""In the order of a refresh. Each file creates its table, and then brings it up to date."""
FARE_LINES = "dwd_fare_lines"
"""A view of `dwd_trip_events`. So the lines take no room of their own, and cannot fall behind their trips."""
TIME_OF = {
    "ods_trips": "coalesce(pickup_time, ingest_time)",
    "ods_rejects": "ingest_time",
    "ods_rides": "request_time",
    "ods_driver_presence": "window_start",
    "ods_driver_tracks": "ping_time",
    # A day later, since this time is UTC and the presence that it bears on is kept by local days.
    "ride_drivers": "epoch_ms(at_ms) + INTERVAL 1 DAY",
    "dwd_trip_events": "pickup_time",
    "hourly_sums": "hour_window",
    "dws_hourly_stats": "hour_window",
    "dws_supply_demand": "window_start",
    "ads_trip_efficiency": "trip_date",
    "ads_driver_incentives": "batch_date",
    "quality_checks": "run_time",
}
TRIPS_IN_ONE_HOUR = """CASE
    WHEN repeated_hour IS NULL THEN sum(sum(trips)) OVER (PARTITION BY city, hour_window) / 2
    ELSE sum(trips) + ifnull(
        sum(sum(trips)) FILTER (repeated_hour IS NULL) OVER (PARTITION BY city, hour_window), 0
    ) / 2
END"""
"""The demand that a surge is judged by, in a query grouped by `city`, `hour_window` and `repeated_hour`.

When the clocks go back, two hours have one local time. Trips that could be in either count half for each.
"""


def sql(name: str, **values: object) -> str:
    text = files("hexhail.warehouse").joinpath("sql", f"{name}.sql").read_text()
    return Template(text).substitute(values, trips_in_one_hour=TRIPS_IN_ONE_HOUR)


def macros(thresholds: Thresholds) -> str:
    values = {name: getattr(thresholds, name) for name in Thresholds.model_fields}
    for name, value in values.items():
        if name.endswith("_hours"):
            first, last = value
            values[name] = ", ".join(str((first + later) % 24) for later in range((last - first) % 24 + 1))
        elif name.endswith("_factors"):
            steps = " ".join(
                f"WHEN trips > {over} THEN {factor}" for over, factor in sorted(value, reverse=True)
            )
            values[name] = f"CASE {steps} ELSE 1 END" if steps else "1"
    codes = [
        f"WHEN '{code}' THEN {get_args(Payment).index(kind) + 1}"
        for code, kind in thresholds.payment_codes.items()
    ]
    values["payment_codes"] = f"CASE given {' '.join(codes)} END" if codes else "NULL"
    values |= {"decimals": decimals_sql("currency"), "as_written": as_written_sql("amount", "currency")}
    return sql("macros", fees=FEES, new_york=NEW_YORK, washington=WASHINGTON, **values)


def fare_lines_of(trips: str, columns: str) -> str:
    """A query for these columns of the trips, and the `line_number`, `name` and `amount` of their lines."""
    return sql("fare_lines", trips=trips, columns=columns, fees=FEES)


def create(db: DuckDBPyConnection, settings: WarehouseSettings) -> None:
    for name in ("bookkeeping", *RECEIVED):
        db.execute(sql(name))
    db.execute("INSERT INTO warehouse_meta VALUES (?, 0, 0, NULL, NULL)", [VERSION])
    bring_up_to_date(db, settings)
    start_over(db, settings)


def bring_up_to_date(db: DuckDBPyConnection, settings: WarehouseSettings) -> None:
    """Migrates a file of an earlier release, and stores the cities' time zones."""
    if db.execute("SELECT schema_version FROM warehouse_meta").fetchall() != [(VERSION,)]:
        db.execute(sql("migration"))
        ask_for_rebuild(db)
    known = dict(db.execute("FROM city_zones").fetchall())
    for name, city in settings.warehouse_cities.items():
        if known.get(name) != city.timezone:
            db.execute("DELETE FROM city_zones WHERE city = ?", [name])
            db.execute("INSERT INTO city_zones VALUES (?, ?)", [name, city.timezone])
            ask_for_rebuild(db)


def ask_for_rebuild(db: DuckDBPyConnection) -> None:
    """The derived tables stay as they are until the next refresh, which then rebuilds them."""
    db.execute("UPDATE warehouse_meta SET thresholds = NULL")


def start_over(db: DuckDBPyConnection, thresholds: Thresholds) -> None:
    """Empties the derived tables, so that the next refresh rebuilds them under these thresholds."""
    db.execute(definitions := macros(thresholds))
    db.execute("UPDATE warehouse_meta SET refreshed_batch = 0, thresholds = ?", [definitions])
    for name in DERIVED:
        db.execute(f"DROP TABLE IF EXISTS {name}")
        db.execute(db.extract_statements(sql(name, refreshed_batch=0))[0])
    columns = "source, trip_id, ride_id, city, driver_id, pickup_time, currency"
    db.execute(f"CREATE OR REPLACE VIEW {FARE_LINES} AS {fare_lines_of('dwd_trip_events', columns)}")

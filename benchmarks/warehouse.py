"""Loading and refreshing made-up trips, against DuckDB's bare read of the same file."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb

from hexhail.warehouse.database import literal

_MORE = 10_000
# The columns of New York's yellow taxis in 2015, in order of time over one month.
_TRIPS = """
    SELECT 1 + n % 2 AS VendorID,
        TIMESTAMP '2015-01-01' + to_seconds(({second})::BIGINT) AS tpep_pickup_datetime,
        tpep_pickup_datetime + to_seconds((120 + 1500 * draw(n, 1))::BIGINT) AS tpep_dropoff_datetime,
        1 + n % 5 AS passenger_count, round(8 * draw(n, 2) ** 2, 2) AS trip_distance,
        (-74.02 + 0.09 * draw(n, 3))::FLOAT::DOUBLE AS pickup_longitude,
        (40.70 + 0.11 * draw(n, 4))::FLOAT::DOUBLE AS pickup_latitude,
        1 AS RateCodeID, 'N' AS store_and_fwd_flag,
        (-74.02 + 0.09 * draw(n, 5))::FLOAT::DOUBLE AS dropoff_longitude,
        (40.70 + 0.11 * draw(n, 6))::FLOAT::DOUBLE AS dropoff_latitude,
        1 + (n % 3 = 0)::INT AS payment_type, round(5 + 5 * trip_distance) / 2 AS fare_amount,
        0.5 AS extra, 0.5 AS mta_tax, round(fare_amount * 0.2 * (2 - payment_type), 2) AS tip_amount,
        0 AS tolls_amount, 0.3 AS improvement_surcharge,
        round(fare_amount + tip_amount + 1.3, 2) AS total_amount
    FROM range({trips}) AS numbers(n)
"""
_BARE = """
import duckdb, sys
with duckdb.connect(sys.argv[1]) as db:
    db.execute("CREATE TABLE trips AS FROM read_csv(?)", [sys.argv[2]])
"""


def _write_trips(file: Path, trips: int, second: str) -> None:
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.execute("CREATE MACRO draw(n, kind) AS hash(n * 16 + kind) / 2 ** 64")
        db.execute(f"COPY ({_TRIPS.format(trips=trips, second=second)}) TO {literal(file)}")


def _run(*arguments: object) -> tuple[float, float]:
    """Seconds, and the highest resident memory in MB."""
    began_at, command = time.monotonic(), [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return time.monotonic() - began_at, usage.ru_maxrss / 1000


def load_and_refresh(trips: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="hexhail-") as scratch:
        file, more, db = (Path(scratch, name) for name in ("trips.csv", "more.csv", "warehouse.duckdb"))
        month_s, hexhail = 31 * 86_400, ("-m", "hexhail", "warehouse", "--db", db)
        _write_trips(file, trips, f"n * {month_s / trips}")
        yield f"{trips:,} trips, {file.stat().st_size / 1e6:,.0f} MB of CSV"
        bare_s, bare_mb = _run("-c", _BARE, Path(scratch, "bare.duckdb"), file)
        (load_s, load_mb), (refresh_s, refresh_mb) = _run(*hexhail, "load", file), _run(*hexhail, "refresh")
        yield f"bare read_csv: {bare_s:.1f} s, {bare_mb:,.0f} MB"
        yield f"load: {load_s:.1f} s, {load_mb:,.0f} MB; refresh: {refresh_s:.1f} s, {refresh_mb:,.0f} MB"
        yield f"together {(load_s + refresh_s) / bare_s:.2f} times the bare read"
        yield f"the warehouse has {db.stat().st_size / 1e6:,.0f} MB"

        _write_trips(more, _MORE, f"draw(n, 7) * {month_s}")
        more_s, _ = _run(*hexhail, "load", more)
        (step_s, _), (full_s, full_mb) = _run(*hexhail, "refresh"), _run(*hexhail, "refresh", "--full")
        yield f"{_MORE:,} more, late and in every hour: load {more_s:.1f} s, refresh {step_s:.2f} s"
        yield f"a full rebuild: {full_s:.1f} s, {full_mb:,.0f} MB; ratio {step_s / full_s:.3f}"

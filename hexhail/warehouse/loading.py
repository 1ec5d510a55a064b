"""Loads trip files."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from hexhail.tables.header import to_letters
from hexhail.terminal.progress import progress_bar
from hexhail.trips.columns import DISTANCES, NONE_CHOSEN, OFFSETS, TIMES, Chosen
from hexhail.trips.layouts import is_of_another_city
from hexhail.trips.reader import TripFile, open_trip_file
from hexhail.warehouse.amounts import as_stored_sql, decimals_sql
from hexhail.warehouse.database import next_batch, transaction, utc_now, value_of
from hexhail.warehouse.erasing import apply_erasures
from hexhail.warehouse.schema import ask_for_rebuild
from hexhail.warehouse.streams.cities import Cities, Locale
from hexhail.warehouse.streams.trips import NEAR_A_CLOCK_CHANGE_H
from topology.errors import HexhailError

_AS_READ = """
    pickup_time, dropoff_time, pickup_latitude, pickup_longitude, dropoff_latitude, dropoff_longitude,
    pickup_zone, dropoff_zone, passenger_count, payment_type
"""
_AMOUNTS = ("fare_amount", "tip_amount", "tolls_amount", "total_amount")
# Earlier releases rounded every amount in this way, and their rows must be recognised too.
_IN_HUNDREDTHS = ", ".join(f"{name}::DOUBLE::DECIMAL(18, 2)" for name in _AMOUNTS)
_CONTENT = f"hash({_AS_READ}, {_IN_HUNDREDTHS}, driver_id, trip_distance)"


class Loaded(NamedTuple):
    added: int
    known: int
    rejects: dict[str, int]
    unused: list[str]
    """The file's other columns."""


def city_of_file(db: DuckDBPyConnection, path: Path, cities: Cities, chosen: Chosen) -> Locale:
    file = open_trip_file(db, path, details=True, chosen=chosen)
    return cities.of_pickup(file.typical_pickup(), is_of_another_city(file.layout))


def load_file(
    db: DuckDBPyConnection, path: Path, locale: Locale, date_order: str | None, chosen: Chosen = NONE_CHOSEN
) -> Loaded:
    city, file = locale.city, open_trip_file(db, path, details=True, chosen=chosen, zone=str(locale.zone))
    missing = [] if _total_of(file) else ["total_amount"]
    missing += ["trip_distance"] if file.indexes.keys().isdisjoint(DISTANCES) else []
    if missing:
        raise HexhailError(
            f"{path} has no column for {' or '.join(missing)}, so none of its trips would be valid. "
            f"If it has one by another name, give --column {missing[0]}=NAME"
        )
    with _progress(db):
        with suppress(duckdb.InvalidInputException, duckdb.ConversionException), transaction(db):
            batch = next_batch(db)
            return _settle(db, file, batch, _add_trips(db, file, file.flawless_rows(), city, batch))
        with transaction(db), file.rows(date_order) as rows:
            batch, query = next_batch(db), rows.sql_query()
            db.execute(
                f"""
                INSERT INTO ods_rejects SELECT ?, NULL, row_position, reject_reason, ?, ?
                FROM ({query}) WHERE reject_reason IS NOT NULL
                """,
                [path.name, utc_now(), batch],
            )
            added = _add_trips(db, file, f"FROM ({query}) WHERE reject_reason IS NULL", city, batch)
            return _settle(db, file, batch, added)


def _total_of(file: TripFile) -> str | None:
    if "total_amount" in file.indexes:
        return "total_amount"
    # New York's files of ride-hailing trips have only the parts.
    is_in_parts = "basepassengerfare" in map(to_letters, file.source.header)
    return "fare_amount + ifnull(tip_amount, 0) + ifnull(tolls_amount, 0)" if is_in_parts else None


def _add_trips(db: DuckDBPyConnection, file: TripFile, rows: str, city: str, batch: int) -> int:
    miles = ", ".join(f"{column} / {per_mile}" for column, per_mile in DISTANCES.items())
    offsets = ", ".join(_near_a_clock_change(*end, file.zone) for end in zip(TIMES, OFFSETS, strict=True))
    read = {name: name for name in _AMOUNTS} | {"total_amount": _total_of(file)}
    amounts = ", ".join(
        f"{as_stored_sql(f'({it})', 'upper(currency)')} AS {name}" for name, it in read.items()
    )
    query = f"""
        INSERT INTO ods_trips BY NAME
        SELECT {_AS_READ}, {offsets}, coalesce(driver_id, vendor_id) AS driver_id,
            upper(currency) AS currency,
            coalesce({miles}) AS trip_distance, {amounts},
            ? AS source, ? AS layout, ? AS city, ? AS ingest_time, ? AS batch
        FROM ({rows})
    """
    return int(value_of(db, query, file.path.name, file.layout, city, utc_now(), batch))


def _near_a_clock_change(time: str, offset: str, zone: str | None) -> str:
    """The column `offset`, but NULL where the wall time says as much."""
    before, after = (
        f"timezone('{zone}', {time} {sign} INTERVAL {NEAR_A_CLOCK_CHANGE_H} HOUR)" for sign in "-+"
    )
    return f"""CASE
        WHEN {offset} IS NULL THEN NULL
        WHEN epoch({after}) - epoch({before}) <> {2 * NEAR_A_CLOCK_CHANGE_H * 3600} THEN {offset}
    END AS {offset}"""


def _settle(db: DuckDBPyConnection, file: TripFile, batch: int, read: int) -> Loaded:
    """Takes back what earlier files have brought."""
    reasons = (
        "SELECT reason, count(*) AS rows FROM ods_rejects WHERE batch = ? GROUP BY ALL ORDER BY rows DESC, 1"
    )
    rejects = dict(db.execute(reasons, [batch]).fetchall())
    if not read:
        counts = ", ".join(f"{reason}: {rows:,}" for reason, rows in rejects.items())
        raise HexhailError(f"{file.path} has no readable row ({counts or 'nothing follows the header'})")
    if "currency" in file.indexes:
        _refuse_points_in_thousands(db, file, batch)
    apply_erasures(db, batch)
    if known := _remove_known_trips(db, batch):
        db.execute(
            """
            DELETE FROM ods_rejects WHERE batch = $1 AND (position, reason) IN (
                SELECT position, reason FROM ods_rejects WHERE batch < $1 AND partition IS NULL
            )
            """,
            [batch],
        )
    return Loaded(read - known, known, rejects, file.unused)


def _refuse_points_in_thousands(db: DuckDBPyConnection, file: TripFile, batch: int) -> None:
    """The whole file, since its 25.000 for 25,000 would pass as a sound row."""
    query = f"""
        SELECT currency, total_amount FROM ods_trips
        WHERE batch = ? AND {decimals_sql("currency")} = 0
            AND abs(total_amount) < 1000 AND total_amount % 1 <> 0
        LIMIT 1
    """
    if found := db.execute(query, [batch]).fetchone():
        currency, total = found
        raise HexhailError(
            f"{file.path} has a total that reads as {total:.2f} {currency}, but {currency} has no decimals. "
            "If its points group thousands, write its amounts without them"
        )


def _remove_known_trips(db: DuckDBPyConnection, batch: int) -> int:
    """Of equal rows, as many go as were there before: a file's own twins are two trips."""
    span = "SELECT any_value(city), min(pickup_time), max(pickup_time) FROM ods_trips WHERE batch = ?"
    parameters = batch, *db.execute(span, [batch]).fetchall()[0]
    is_earlier = "batch < $1 AND trip_id IS NULL AND city = $2 AND pickup_time BETWEEN $3 AND $4"
    earlier = f"FROM ods_trips WHERE {is_earlier}"
    if not value_of(db, f"SELECT EXISTS ({earlier})", *parameters):
        return 0
    # An older release stored no layout, currency or third decimal. Loading its file again corrects its rows.
    corrected = ("layout", "currency", *_AMOUNTS)
    completion = f"""
        UPDATE ods_trips SET {", ".join(f"{name} = new.file_row.{name}" for name in corrected)} FROM (
            SELECT {_CONTENT} AS content, any_value(struct_pack({", ".join(corrected)})) AS file_row
            FROM ods_trips WHERE batch = $1 GROUP BY ALL
        ) AS new
        WHERE {is_earlier} AND layout IS NULL AND {_CONTENT} = new.content
    """
    if value_of(db, completion, *parameters):
        ask_for_rebuild(db)
    query = f"""
        DELETE FROM ods_trips WHERE batch = $1 AND rowid IN (
            WITH new AS (SELECT rowid AS id, pickup_time, {_CONTENT} AS content
                FROM ods_trips WHERE batch = $1)
            SELECT id FROM new JOIN (
                SELECT pickup_time, {_CONTENT} AS content, count(*) AS copies
                {earlier} AND pickup_time IN (SELECT pickup_time FROM new) GROUP BY ALL
            ) USING (pickup_time, content)
            QUALIFY row_number() OVER (PARTITION BY pickup_time, content) <= copies
        )
    """
    return int(value_of(db, query, *parameters))


@contextmanager
def _progress(db: DuckDBPyConnection) -> Iterator[None]:
    done = threading.Event()
    db.execute("SET enable_progress_bar = true")
    with progress_bar("Reading, %", 100) as show:

        def follow() -> None:
            while not done.wait(0.25):
                show(max(0, int(db.query_progress())), "")

        (follower := threading.Thread(target=follow)).start()
        try:
            yield
        finally:
            done.set()
            follower.join()
        show(100, "")

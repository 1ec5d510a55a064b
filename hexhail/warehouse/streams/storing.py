"""Writes a batch's rows."""

from datetime import datetime

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hexhail.warehouse.database import next_batch
from hexhail.warehouse.erasing import apply_erasures
from hexhail.warehouse.streams.batch import Batch
from hexhail.warehouse.streams.trips import Row
from hexhail.warehouse.streams.truncating import apply_truncations

_EITHER_ID = "unnest([trip_id, sha256(trip_id)])"
"""The ride of an erased rider is stored under the second."""
_WIDEN_PRESENCE = """
    UPDATE ods_driver_presence AS old
    SET first_ms = least(old.first_ms, new.first_ms), last_ms = greatest(old.last_ms, new.last_ms),
        batch = new.batch
    FROM staged AS new
    WHERE old.window_start >= (SELECT min(window_start) FROM staged)
        AND old.window_start = new.window_start AND old.repeated_hour = new.repeated_hour
        AND old.h3_area = new.h3_area AND old.driver_id = new.driver_id
"""


def store(db: DuckDBPyConnection, batch: Batch, now: datetime) -> None:
    """In the caller's transaction."""
    number = next_batch(db)
    stamp = {"batch": number, "ingest_time": now}

    def staged(table: str, rows: list[Row]) -> bool:
        if rows:
            columns = pa.table(db.table(table).limit(0)).schema
            db.register("staged", pa.Table.from_pylist([row | stamp for row in rows], columns))
        return bool(rows)

    trips = batch.trips
    keys = {key: {"source": key[0], "trip_id": key[1]} for key in trips}
    if staged("withdrawn_trips", [*keys.values()]):
        known = f"FROM ods_trips WHERE (source, trip_id) IN (SELECT source, {_EITHER_ID} FROM staged)"
        db.execute(f"INSERT INTO withdrawn_trips SELECT source, trip_id {known}; DELETE {known}")
        db.execute("DELETE FROM order_changes WHERE (source, trip_id) IN (FROM staged)")
    if staged("ods_trips", [trip | keys[key] for key, trip in trips.items() if trip]):
        db.execute("INSERT INTO ods_trips FROM staged")
    if staged("order_changes", [change for key, change in batch.order_changes.items() if trips[key]]):
        db.execute("INSERT INTO order_changes FROM staged")
    if staged("truncations", batch.truncations):
        db.execute("INSERT INTO truncations FROM staged")
    if batch.order_changes or batch.truncations:
        apply_truncations(db, number, {each["source"] for each in batch.truncations})
    if staged("ods_rides", [*batch.rides.values()]):
        db.execute(f"DELETE FROM ods_rides WHERE trip_id IN (SELECT {_EITHER_ID} FROM staged)")
        db.execute("INSERT INTO ods_rides FROM staged")
    if staged("ride_drivers", batch.ride_drivers):
        # This table only groups by the id, so it never holds one that an erasure would have to find.
        db.execute("INSERT INTO ride_drivers SELECT * REPLACE (sha256(trip_id) AS trip_id) FROM staged")
    if staged("ods_driver_presence", [*batch.presence.values()]):
        db.execute(_WIDEN_PRESENCE)
        _insert_new(db, "ods_driver_presence", "window_start", "repeated_hour, h3_area, driver_id")
    if staged("ods_driver_tracks", [*batch.tracks.values()]):
        _insert_new(db, "ods_driver_tracks", "interval_start_ms", "driver_id")
    if staged("ods_rejects", batch.rejects):
        db.execute("INSERT INTO ods_rejects FROM staged")
    db.unregister("staged")
    apply_erasures(db, number)


def _insert_new(db: DuckDBPyConnection, table: str, time: str, rest_of_key: str) -> None:
    recent = f"FROM {table} WHERE {time} >= (SELECT min({time}) FROM staged)"
    db.execute(f"INSERT INTO {table} FROM staged ANTI JOIN ({recent}) USING ({time}, {rest_of_key})")

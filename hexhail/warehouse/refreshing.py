"""Brings the derived tables up to date."""

from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection
from h3ronpy.vector import coordinates_to_cells

from hexhail.trips.clock_changes import across_clock_changes
from hexhail.warehouse import schema
from hexhail.warehouse.database import transaction
from hexhail.warehouse.quality import Check, run_checks
from partitioners.cells import CELL_RESOLUTION
from topology.settings.warehouse import WarehouseSettings


def _points_to_cells(latitudes: Any, longitudes: Any) -> Any:
    cells = coordinates_to_cells(latitudes.combine_chunks(), longitudes.combine_chunks(), CELL_RESOLUTION)
    # Signed, since Spark and Trino have no other kind. A cell's top bit is never set.
    return pa.array(cells).view(pa.int64())


def refresh(
    db: DuckDBPyConnection, settings: WarehouseSettings, now: datetime, full: bool = False
) -> list[Check]:
    kind: Any = "arrow"
    db.create_function("point_to_cell", _points_to_cells, ["DOUBLE", "DOUBLE"], "BIGINT", type=kind)
    try:
        with transaction(db):
            refreshed, thresholds = db.execute(
                "SELECT refreshed_batch, thresholds FROM warehouse_meta"
            ).fetchall()[0]
            if rebuild := full or thresholds != schema.macros(settings):
                schema.start_over(db, settings)
            _purge(db, settings, now)
            since = 0 if rebuild else refreshed
            new_trips = f"FROM ods_trips LEFT JOIN city_zones USING (city) WHERE batch > {since}"
            db.execute(f"CREATE OR REPLACE TEMP VIEW new_trips AS {across_clock_changes(db, new_trips)}")
            for name in ("held_presence", *schema.DERIVED):
                db.execute(schema.sql(name, refreshed_batch=since))
            db.execute("UPDATE warehouse_meta SET refreshed_batch = last_batch")
            return run_checks(db, settings, refreshed, now)
    finally:
        db.remove_function("point_to_cell")


def _purge(db: DuckDBPyConnection, settings: WarehouseSettings, now: datetime) -> None:
    """Whole days, so that no group loses a part of its rows."""
    kept = [(table, settings.warehouse_retention_days) for table in schema.TIME_OF]
    for table, days in [*kept, ("ods_driver_tracks", settings.track_retention_days)]:
        if days is not None:
            db.execute(
                f"DELETE FROM {table} WHERE {schema.TIME_OF[table]} < ?", [now.date() - timedelta(days)]
            )
    if settings.warehouse_retention_days is not None:
        stored = "SELECT source, trip_id FROM ods_trips WHERE trip_id NOT NULL"
        db.execute(f"DELETE FROM order_changes WHERE (source, trip_id) NOT IN ({stored})")

"""Which rows a report is of."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hexhail.warehouse.database import literal, value_of
from hexhail.warehouse.left_out import left_out
from hexhail.warehouse.report.fence import Fence
from hexhail.warehouse.schema import TIME_OF

_OF_AREAS = {"windows": "dws_supply_demand", "presence": "ods_driver_presence"}
_LATER_COLUMNS = {
    "repeated_hour": "false",
    "is_held": "false",
    "fare_lines": "NULL::STRUCT(name VARCHAR, amount DECIMAL(18, 3))[]",
}
"""An older release's tables lack these columns until their first refresh. The values stand in for them."""


class Scope(NamedTuple):
    city: str | None = None
    first_day: date | None = None
    last_day: date | None = None
    fence: Fence | None = None

    def __str__(self) -> str:
        parts = [
            self.city or "all cities",
            self.first_day and f"from {self.first_day}",
            self.last_day and f"to {self.last_day}",
            self.fence and f"within the fence {self.fence.name}",
        ]
        return ", ".join(str(part) for part in parts if part)


@contextmanager
def fencing(db: DuckDBPyConnection, fence: Fence | None) -> Iterator[None]:
    """Around `select`, and the use of its views."""
    if fence is None:
        yield
        return
    kind: Any = "arrow"
    db.create_function(
        "in_fence", lambda a, b: pa.array(fence.holds(a, b)), ["DOUBLE"] * 2, "BOOLEAN", type=kind
    )
    try:
        yield
    finally:
        db.remove_function("in_fence")


def select(db: DuckDBPyConnection, scope: Scope, city: str) -> list[str]:
    """Makes the views `selected_trips`, `windows` and `presence`. Gives a sentence on each kind left out."""

    def rows_of(table: str) -> str:
        rows = f"FROM {table} WHERE city = {literal(city)}"
        if scope.first_day:
            rows += f" AND {TIME_OF[table]} >= '{scope.first_day}'"
        if scope.last_day and scope.last_day < date.max:
            rows += f" AND {TIME_OF[table]} < '{scope.last_day + timedelta(1)}'"
        return rows

    views = {"selected_trips": rows_of("dwd_trip_events")} | {
        view: rows_of(table) for view, table in _OF_AREAS.items()
    }
    received = rows_of("ods_trips") + " AND batch <= (SELECT refreshed_batch FROM warehouse_meta)"
    notes = []
    if fence := scope.fence:
        notes = _unjudged(db, fence, views["selected_trips"], views["windows"])
        views = {
            view: (_areas_within if view in _OF_AREAS else _trips_within)(db, fence, view, rows)
            for view, rows in views.items()
        }
        received += " AND in_fence(pickup_latitude, pickup_longitude)"
    for view, rows in views.items():
        present = db.sql(rows).columns
        lacking = "".join(
            f", {value} AS {name}" for name, value in _LATER_COLUMNS.items() if name not in present
        )
        db.execute(f"CREATE OR REPLACE TEMP VIEW {view} AS SELECT *{lacking} FROM ({rows})")
    return notes + left_out(db, received)


def _cells(db: DuckDBPyConnection, column: str, rows: str) -> list[int]:
    return [
        cell for (cell,) in db.execute(f"SELECT DISTINCT {column} {rows} AND {column} NOT NULL").fetchall()
    ]


def _among(db: DuckDBPyConnection, name: str, cells: list[int]) -> str:
    db.register(name, pa.table({"cell": pa.array(cells, pa.int64())}))
    return f"IN (FROM {name})"


def _areas_within(db: DuckDBPyConnection, fence: Fence, view: str, rows: str) -> str:
    inside = [*filter(fence.holds_centre, _cells(db, "h3_area", rows))]
    return f"{rows} AND h3_area {_among(db, f'{view}_inside', inside)}"


def _trips_within(db: DuckDBPyConnection, fence: Fence, view: str, rows: str) -> str:
    inside, crossed = fence.sort_cells(_cells(db, "pickup_cell", rows))
    # Materialised, or DuckDB would run the exact test first, on every row.
    db.execute(
        f"CREATE OR REPLACE TEMP TABLE on_the_edge AS {rows} AND pickup_cell {_among(db, 'crossed', crossed)}"
    )
    db.execute("DELETE FROM on_the_edge WHERE NOT in_fence(pickup_latitude, pickup_longitude)")
    return f"{rows} AND pickup_cell {_among(db, f'{view}_inside', inside)} UNION ALL FROM on_the_edge"


def _unjudged(db: DuckDBPyConnection, fence: Fence, trips: str, windows: str) -> list[str]:
    """What may lie within the fence, and is not known to."""
    _, crossed = fence.sort_cells(_cells(db, "h3_area", windows))
    touched = _among(db, "touched", [area for area in crossed if not fence.holds_centre(area)])
    unplaced = value_of(db, f"SELECT count(*) {trips} AND pickup_cell IS NULL")
    requests = value_of(db, f"SELECT sum(requests) {windows} AND h3_area {touched}")
    counts = {
        "trips that have a zone or nothing for a position": unplaced,
        "requests in areas that it touches without holding their centre": requests,
    }
    return [f"The fence leaves out {count:,} {what}." for what, count in counts.items() if count]

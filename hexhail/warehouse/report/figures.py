"""The report's figures, city by city."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hexhail.warehouse.database import literal, value_of
from hexhail.warehouse.report.fence import Fence
from hexhail.warehouse.schema import TIME_OF
from partitioners.cells import cell_to_point
from topology.errors import HexhailError

_MOST_AREAS = 3000
_SCOPED = {"trips": "dwd_trip_events", "windows": "dws_supply_demand", "presence": "ods_driver_presence"}


class Scope(NamedTuple):
    city: str | None = None
    first_day: date | None = None
    last_day: date | None = None
    fence: Fence | None = None


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[tuple[Any, ...]]


@dataclass
class CityFigures:
    city: str
    summary: dict[str, Any]
    tables: dict[str, Table]
    knows_supply: bool
    """Only Hexhail's own traffic shows requests and free drivers."""
    areas: list[tuple[int, int]]
    """With their shortage, or else their pickups."""


_PER_MILE = """
    round(sum(fare_amount) / nullif(sum(trip_distance) FILTER (fare_amount NOT NULL), 0), 2)
        AS "Fare per mile",
    round(median(fare_per_mile::DOUBLE), 2) AS "Median per mile"
"""
"""Real files hold trips of 73,000 miles. One of them decides the ratio of sums, but not the median."""
_SHORT_BY = "greatest(requests - available_drivers, unmatched)"
"""A driver who was there at another moment of the window did not help a rider who got no car."""
_SUMMARY = f"""
    WITH days AS (SELECT DISTINCT pickup_time::DATE AS day FROM trips
        UNION SELECT window_start::DATE FROM windows)
    SELECT (SELECT min(day) FROM days) AS "From", (SELECT max(day) FROM days) AS "To",
        count(*) AS "Trips", ifnull(sum(total_amount), 0) AS "Revenue",
        string_agg(DISTINCT currency, ' + ') AS "Currency",
        {_PER_MILE},
        (SELECT sum(requests) FROM windows) AS "Requests", (SELECT sum(unmatched) FROM windows) AS "Unmatched"
    FROM trips
"""
_TIERS = """
    FROM ads_driver_incentives
    SEMI JOIN (SELECT DISTINCT pickup_time::DATE AS batch_date, driver_id FROM trips)
    USING (batch_date, driver_id)
"""
_TABLES = {
    "hours": (
        "Demand and supply by hour of the day",
        """
        SELECT hour AS "Hour", ifnull(trips, 0) AS "Trips", requests AS "Requests", unmatched AS "Unmatched",
            drivers AS "Available drivers"
        FROM (SELECT hour(pickup_time) AS hour, count(*) AS trips FROM trips GROUP BY ALL)
        FULL JOIN (
            SELECT hour(window_start) AS hour, sum(requests) AS requests, sum(unmatched) AS unmatched
            FROM windows GROUP BY ALL
        ) USING (hour)
        FULL JOIN (
            SELECT hour(window_start) AS hour, count(DISTINCT (window_start::DATE, driver_id)) AS drivers
            FROM presence GROUP BY ALL
        ) USING (hour)
        ORDER BY 1
        """,
    ),
    "shortages": (
        "Where and when cars were shortest",
        f"""
        SELECT strftime(window_start, '%Y-%m-%d %H:%M') AS "Five minutes from", h3_area::VARCHAR AS "Area",
            requests AS "Requests", available_drivers AS "Available drivers",
            unmatched AS "Unmatched", median_wait_s AS "Median wait, s"
        FROM windows WHERE {_SHORT_BY} > 0 ORDER BY {_SHORT_BY} DESC, 1, 2 LIMIT 10
        """,
    ),
    "periods": (
        "Revenue by period",
        f"""
        SELECT replace(time_period, '_', ' ') AS "Period", count(*) AS "Trips",
            sum(total_amount) AS "Revenue",
            round(avg(total_amount), 2) AS "Per trip",
            {_PER_MILE},
            round(avg(tip_rate_pct), 2) AS "Tip rate, %"
        FROM trips GROUP BY ALL ORDER BY 3 DESC, 1
        """,
    ),
    "surge": (
        "Suggested surge",
        """
        SELECT strftime(hour, '%Y-%m-%d %H:%M') AS "Hour from", replace(time_period, '_', ' ') AS "Period",
            trips AS "Trips", calc_surge_factor(trips, time_period) AS "Factor"
        FROM (SELECT date_trunc('hour', pickup_time) AS hour, time_period, count(*) AS trips
            FROM trips GROUP BY ALL)
        WHERE "Factor" > 1 ORDER BY 4 DESC, 3 DESC, 1 LIMIT 10
        """,
    ),
    "tiers": (
        "Incentive tiers",
        f"""
        SELECT incentive_tier AS "Tier", count(DISTINCT driver_id) AS "Drivers", count(*) AS "Driver days",
            sum(trip_count) AS "Trips", sum(revenue) AS "Revenue"
        {_TIERS} GROUP BY ALL ORDER BY min(trip_count) DESC
        """,
    ),
    "drivers": (
        "The best days of drivers",
        f"""
        SELECT driver_id AS "Driver", batch_date AS "Day", incentive_tier AS "Tier", trip_count AS "Trips",
            revenue AS "Revenue"
        {_TIERS} ORDER BY 4 DESC, 5 DESC, 1, 2 LIMIT 10
        """,
    ),
}
_SHORTAGE = f"SELECT h3_area, sum({_SHORT_BY}) FROM windows WHERE requests > 0 GROUP BY ALL"
_PICKUPS = "SELECT cell_to_area(pickup_cell), count(*) FROM trips WHERE pickup_cell NOT NULL GROUP BY ALL"


def gather(db: DuckDBPyConnection, scope: Scope) -> list[CityFigures]:
    every = "SELECT city FROM dws_hourly_stats UNION SELECT city FROM dws_supply_demand ORDER BY 1"
    if not (cities := [city for (city,) in db.execute(every).fetchall()]):
        raise HexhailError("there is nothing to report: load or ingest trips, and then refresh")
    if scope.city not in (None, *cities):
        raise HexhailError(f"there is no city {scope.city!r}, only {', '.join(cities)}")
    if fence := scope.fence:
        kind: Any = "arrow"
        db.create_function(
            "in_fence", lambda a, b: pa.array(fence.holds(a, b)), ["DOUBLE"] * 2, "BOOLEAN", type=kind
        )
    figures = [_of_city(db, scope, city) for city in cities if scope.city in (None, city)]
    if not (figures := [each for each in figures if each.summary["From"]]):
        raise HexhailError("nothing lies within those dates and that fence")
    return figures


def _of_city(db: DuckDBPyConnection, scope: Scope, city: str) -> CityFigures:
    for view, table in _SCOPED.items():
        rows = f"FROM {table} WHERE city = {literal(city)}"
        if scope.first_day:
            rows += f" AND {TIME_OF[table]} >= '{scope.first_day}'"
        if scope.last_day and scope.last_day < date.max:
            rows += f" AND {TIME_OF[table]} < '{scope.last_day + timedelta(1)}'"
        db.execute(f"CREATE OR REPLACE TEMP VIEW {view} AS {_fenced(db, scope.fence, view, rows)}")
    summary = _table(db, "", _SUMMARY)
    knows_supply = value_of(db, "SELECT EXISTS (FROM windows)")
    areas = db.execute(
        f"{_SHORTAGE if knows_supply else _PICKUPS} ORDER BY 2 DESC, 1 LIMIT {_MOST_AREAS}"
    ).fetchall()
    tables = {name: _table(db, *definition) for name, definition in _TABLES.items()}
    tables["shortages"] = _with_centres(tables["shortages"])
    return CityFigures(
        city, dict(zip(summary.columns, summary.rows[0], strict=True)), tables, knows_supply, areas
    )


def _with_centres(table: Table) -> Table:
    """After the areas' ids, which say nothing to a reader."""
    rows = [(*row[:2], "{:.4f}, {:.4f}".format(*cell_to_point(int(row[1]))), *row[2:]) for row in table.rows]
    return Table(table.title, [*table.columns[:2], "Centre", *table.columns[2:]], rows)


def _fenced(db: DuckDBPyConnection, fence: Fence | None, view: str, rows: str) -> str:
    """A trip is in the fence by its pickup, and an area by its centre."""
    if fence is None:
        return rows
    column = "pickup_cell" if view == "trips" else "h3_area"
    cells = [
        cell for (cell,) in db.execute(f"SELECT DISTINCT {column} {rows} AND {column} NOT NULL").fetchall()
    ]
    inside, crossed = (
        fence.sort_cells(cells) if view == "trips" else ([*filter(fence.holds_centre, cells)], [])
    )
    for name, found in (("inside", inside), ("crossed", crossed)):
        db.register(f"{view}_{name}", pa.table({"cell": pa.array(found, pa.int64())}))
    within = f"{rows} AND {column} IN (FROM {view}_inside)"
    if not crossed:
        return within
    # Materialised, or DuckDB would run the exact test first, on every row.
    db.execute(f"CREATE OR REPLACE TEMP TABLE on_the_edge AS {rows} AND {column} IN (FROM {view}_crossed)")
    db.execute("DELETE FROM on_the_edge WHERE NOT in_fence(pickup_latitude, pickup_longitude)")
    return f"{within} UNION ALL FROM on_the_edge"


def _table(db: DuckDBPyConnection, title: str, query: str) -> Table:
    """Without the columns that have nothing to say."""
    rows = db.execute(query).fetchall()
    names = [column[0] for column in db.description or ()]
    kept = [index for index in range(len(names)) if not title or any(row[index] is not None for row in rows)]
    return Table(
        title, [names[index] for index in kept], [tuple(row[index] for index in kept) for row in rows]
    )

"""The report's figures, city by city."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from string import Template
from types import MappingProxyType
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from hexhail.warehouse.amounts import as_written, decimals_of, rounded
from hexhail.warehouse.database import value_of
from hexhail.warehouse.report.selection import Scope, fencing, select
from hexhail.warehouse.report.units import PER_MILE, unit_of
from hexhail.warehouse.schema import FEES, TRIPS_IN_ONE_HOUR, fare_lines_of
from partitioners.cells import cell_to_point
from processors.schema.territories import City
from topology.errors import HexhailError

_MOST_AREAS = 3000
_MOST_LINES = 30
_MOST_MILES = "greatest(10, 2.5 * ifnull(trip_duration_min, 200))"
"""No car averages 150 mph. Real files hold trips of 73,000 miles, and one would decide a ratio of sums."""
_AMOUNTS = ("Revenue", "Amount", "Per trip", "Fare per ", "Median per ")
"""How the names of the columns that hold money begin."""


class NothingToReportError(HexhailError):
    """The selection is empty, and the message says why."""


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[tuple[Any, ...]]
    note: str = ""


@dataclass
class CityFigures:
    city: str
    summary: dict[str, Any]
    tables: dict[str, Table]
    unit: str
    notes: list[str]
    """On what the figures leave out."""
    shortage: list[tuple[int, int]] | None
    """By area. None without Hexhail's own traffic, which alone shows requests and free drivers."""
    pickups: list[tuple[int, int]] | None
    """By area. None if all trips are Hexhail's own rides."""


_TRIPS = """
    CREATE OR REPLACE TEMP VIEW trips AS
    SELECT *, fare_per_mile::DOUBLE / {per_mile} AS fare_per_unit,
        CASE WHEN trip_distance <= {most_miles} THEN trip_distance * {per_mile} END AS distance,
        trip_distance > {most_miles} AS has_faulty_distance,
        CASE WHEN {is_mixed} THEN ifnull(currency, 'not stated') END AS money,
        (source IS DISTINCT FROM '{fees}')::INT AS trip
    FROM selected_trips
"""
"""`money` names the currency only where there are several. Every sum of amounts is grouped by it.
`trip` is 0 for a fee."""
_PER_UNIT = """
    sum(fare_amount * trip) FILTER (has_faulty_distance IS NOT TRUE)
        / nullif(sum(distance) FILTER (fare_amount NOT NULL), 0) AS "Fare per $unit",
    median(fare_per_unit) AS "Median per $unit"
"""
_SHORT_BY = "greatest(requests - available_drivers, unmatched)"
"""A driver who was there at another moment of the window did not help a rider who got no car."""
_LOCAL_TIME = """
    strftime({}, '%Y-%m-%d %H:%M')
        || CASE WHEN repeated_hour THEN ', repeated' WHEN repeated_hour IS NULL THEN ', twice' ELSE '' END
"""
_SUMMARY = f"""
    WITH days AS (SELECT DISTINCT pickup_time::DATE AS day FROM trips
        UNION SELECT window_start::DATE FROM windows)
    SELECT (SELECT min(day) FROM days) AS "From", (SELECT max(day) FROM days) AS "To",
        (SELECT ifnull(sum(trip), 0) FROM trips) AS "Trips",
        CASE WHEN NOT $is_mixed THEN ifnull(sum(total_amount), 0) END AS "Revenue",
        min(currency) AS "Currency",
        {_PER_UNIT},
        (SELECT sum(requests) FROM windows) AS "Requests", (SELECT sum(unmatched) FROM windows) AS "Unmatched"
    FROM trips WHERE money IS NULL
"""
_DRIVER_DAYS = """
    FROM (
        SELECT *, calc_incentive_tier(sum(trips) OVER (PARTITION BY day, driver_id)) AS tier
        FROM (
            SELECT pickup_time::DATE AS day, driver_id, money, sum(trip) AS trips,
                sum(total_amount) AS revenue
            FROM trips WHERE driver_id NOT NULL GROUP BY ALL
        )
    )
"""
_TABLES = {
    "currencies": (
        "Revenue by currency",
        f"""
        SELECT money AS "Currency", sum(trip) AS "Trips", sum(total_amount) AS "Revenue", {_PER_UNIT}
        FROM trips WHERE money NOT NULL GROUP BY ALL ORDER BY 2 DESC, 1
        """,
    ),
    "hours": (
        "Demand and supply by hour of the day",
        """
        SELECT hour AS "Hour", ifnull(trips, 0) AS "Trips", requests AS "Requests", unmatched AS "Unmatched",
            drivers AS "Available drivers"
        FROM (SELECT hour(pickup_time) AS hour, sum(trip) AS trips FROM trips GROUP BY ALL)
        FULL JOIN (
            SELECT hour(window_start) AS hour, sum(requests) AS requests, sum(unmatched) AS unmatched
            FROM windows GROUP BY ALL
        ) USING (hour)
        FULL JOIN (
            SELECT hour(window_start) AS hour, count(DISTINCT (window_start::DATE, driver_id)) AS drivers
            FROM presence WHERE NOT is_held GROUP BY ALL
        ) USING (hour)
        ORDER BY 1
        """,
    ),
    "shortages": (
        "Where and when cars were shortest",
        f"""
        SELECT {_LOCAL_TIME.format("window_start")} AS "Five minutes from", h3_area::VARCHAR AS "Area",
            requests AS "Requests", available_drivers AS "Available drivers",
            unmatched AS "Unmatched", median_wait_s AS "Median wait, s"
        FROM windows WHERE {_SHORT_BY} > 0 ORDER BY {_SHORT_BY} DESC, 1, 2 LIMIT 10
        """,
    ),
    "periods": (
        "Revenue by period",
        f"""
        SELECT replace(time_period, '_', ' ') AS "Period", sum(trip) AS "Trips",
            sum(total_amount) AS "Revenue", money AS "Currency",
            avg(total_amount) FILTER (trip = 1) AS "Per trip",
            {_PER_UNIT},
            round(avg(tip_rate_pct), 2) AS "Tip rate, %"
        FROM trips GROUP BY ALL ORDER BY 4, 3 DESC, 1
        """,
    ),
    "lines": (
        "The largest fare lines",
        f"""
        SELECT name AS "Line", count(*) AS "Times charged", sum(amount) AS "Amount", money AS "Currency"
        FROM ({fare_lines_of("trips", "money")}) GROUP BY name, money
        QUALIFY row_number() OVER (PARTITION BY money ORDER BY abs(sum(amount)) DESC, name) <= {_MOST_LINES}
        ORDER BY 4, 3 DESC, 1
        """,
    ),
    "surge": (
        "Suggested surge",
        f"""
        SELECT {_LOCAL_TIME.format("hour_window")} AS "Hour from", replace(time_period, '_', ' ') AS "Period",
            sum(trips) AS "Trips", calc_surge_factor({TRIPS_IN_ONE_HOUR}, time_period) AS "Factor"
        FROM (SELECT *, date_trunc('hour', pickup_time) AS hour_window, trip AS trips FROM trips)
        GROUP BY city, hour_window, repeated_hour, time_period
        QUALIFY "Factor" > 1 ORDER BY 4 DESC, 3 DESC, 1 LIMIT 10
        """,
    ),
    "tiers": (
        "Incentive tiers",
        f"""
        SELECT tier AS "Tier", count(DISTINCT driver_id) AS "Drivers", count(*) AS "Driver days",
            sum(trips) AS "Trips", sum(revenue) AS "Revenue", money AS "Currency"
        {_DRIVER_DAYS} GROUP BY tier, money ORDER BY list_position(['gold', 'silver', 'bronze'], tier), money
        """,
    ),
    "drivers": (
        "The best days of drivers",
        f"""
        SELECT driver_id AS "Driver", day AS "Day", tier AS "Tier", trips AS "Trips",
            revenue AS "Revenue", money AS "Currency"
        {_DRIVER_DAYS} ORDER BY 4 DESC, 5 DESC, 1, 2 LIMIT 10
        """,
    ),
}
_SHORTAGE = f"SELECT h3_area, sum({_SHORT_BY}) FROM windows WHERE requests > 0 GROUP BY ALL"
_PICKUPS = "SELECT cell_to_area(pickup_cell), count(*) FROM trips WHERE pickup_cell NOT NULL GROUP BY ALL"
_HAS_OTHER_TRIPS = "SELECT EXISTS (FROM trips ANTI JOIN ods_rides USING (trip_id))"
_DAYS = """
    SELECT city, min(day), max(day) FROM (
        SELECT city, hour_window::DATE AS day FROM dws_hourly_stats
        UNION SELECT city, window_start::DATE FROM dws_supply_demand
    ) GROUP BY ALL ORDER BY 1
"""


def gather(
    db: DuckDBPyConnection, scope: Scope, cities: Mapping[str, City] = MappingProxyType({})
) -> list[CityFigures]:
    if not (days := {city: (first, last) for city, first, last in db.execute(_DAYS).fetchall()}):
        raise NothingToReportError("there is nothing to report: load or ingest trips, and then refresh")
    if scope.city not in (None, *days):
        raise NothingToReportError(f"there is no city {scope.city!r}, only {', '.join(days)}")
    with fencing(db, scope.fence):
        figures = [
            _of_city(db, scope, city, unit_of(cities.get(city)))
            for city in days
            if scope.city in (None, city)
        ]
    if not any(each.summary["From"] for each in figures):
        known = ["{} has figures from {} to {}.".format(each.city, *days[each.city]) for each in figures]
        notes = [note for each in figures for note in each.notes]
        raise NothingToReportError(f"nothing lies within the selection: {scope}. {' '.join(known + notes)}")
    return [each for each in figures if each.summary["From"] or each.notes]


def _of_city(db: DuckDBPyConnection, scope: Scope, city: str, unit: str) -> CityFigures:
    notes = select(db, scope, city)
    currencies = "SELECT count(DISTINCT currency) > 1, min(currency) FROM selected_trips"
    is_mixed, currency = db.execute(currencies).fetchall()[0]
    db.execute(_TRIPS.format(fees=FEES, per_mile=PER_MILE[unit], is_mixed=is_mixed, most_miles=_MOST_MILES))

    def table(title: str, query: str) -> Table:
        found = _table(db, title, Template(query).substitute(unit=unit, is_mixed=is_mixed))
        return _with_decimals(found, currency)

    def by_area(query: str, is_known: str) -> list[tuple[int, int]] | None:
        ordered = f"{query} ORDER BY 2 DESC, 1 LIMIT {_MOST_AREAS}"
        return db.execute(ordered).fetchall() if value_of(db, is_known) else None

    summary = table("", _SUMMARY)
    tables = {name: table(*definition) for name, definition in _TABLES.items()}
    tables["periods"] = tables["periods"]._replace(note=_hours_of_periods(db))
    notes += _on_faulty_distances(db, unit)
    tables["shortages"] = _with_centres(tables["shortages"])
    return CityFigures(
        city,
        dict(zip(summary.columns, summary.rows[0], strict=True)),
        tables,
        unit,
        notes,
        by_area(_SHORTAGE, "SELECT EXISTS (FROM windows)"),
        by_area(_PICKUPS, _HAS_OTHER_TRIPS),
    )


def _hours_of_periods(db: DuckDBPyConnection) -> str:
    """As the warehouse judged them, whatever the settings are now."""
    query = "SELECT replace(calc_time_period(range), '_', ' ') FROM range(24) ORDER BY range"
    periods = [period for (period,) in db.execute(query).fetchall()]
    starts = [hour for hour in range(24) if periods[hour] != periods[hour - 1]] or [0]
    spans: dict[str, list[str]] = {}
    for start, end in zip(starts, [*starts[1:], starts[0]], strict=True):
        spans.setdefault(periods[start], []).append(f"{start:02}:00 to {end or 24:02}:00")
    return " ".join(f"{period.capitalize()}: {', '.join(hours)}." for period, hours in spans.items())


def _on_faulty_distances(db: DuckDBPyConnection, unit: str) -> list[str]:
    faulty = value_of(db, "SELECT count(*) FROM trips WHERE has_faulty_distance")
    trips = f"{faulty:,} trip{'s' * (faulty != 1)}"
    return [f"Fare per {unit} leaves out {trips} with a distance too long for its time."] if faulty else []


def _with_decimals(table: Table, usual_currency: str | None) -> Table:
    """Gives each amount the decimals of its row's currency. Averages are rounded, and sums never are."""

    def written(name: str, value: Any, currency: str | None) -> Any:
        if value is None or not name.startswith(_AMOUNTS):
            return value
        if isinstance(value, float):
            return rounded(Decimal(f"{value:.6f}"), decimals_of(currency))
        return as_written(value, currency)

    rows = []
    for row in table.rows:
        cells = dict(zip(table.columns, row, strict=True))
        currency = cells.get("Currency") or usual_currency
        rows.append(tuple(written(name, value, currency) for name, value in cells.items()))
    return table._replace(rows=rows)


def _with_centres(table: Table) -> Table:
    """After the areas' ids, which say nothing to a reader."""
    rows = [(*row[:2], "{:.4f}, {:.4f}".format(*cell_to_point(int(row[1]))), *row[2:]) for row in table.rows]
    return Table(table.title, [*table.columns[:2], "Centre", *table.columns[2:]], rows)


def _table(db: DuckDBPyConnection, title: str, query: str) -> Table:
    """Without the columns that have nothing to say."""
    rows = db.execute(query).fetchall()
    names = [column[0] for column in db.description or ()]
    kept = [index for index in range(len(names)) if not title or any(row[index] is not None for row in rows)]
    return Table(
        title, [names[index] for index in kept], [tuple(row[index] for index in kept) for row in rows]
    )

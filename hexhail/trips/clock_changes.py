"""Places trips' wall times before or after a change of the clocks.

A change skips or repeats the wall times from `change_begins` until `change_ends`. A repeated time that came
without an offset can be on either side, so the reading that gives the shortest trip is taken.
"""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duckdb import DuckDBPyConnection

_MINUTE = timedelta(minutes=1)
_LOOK_AHEAD = timedelta(days=9)
"""How far to look for a change, from the day before a pickup. Trips of over a week get no duration."""


class _Change(NamedTuple):
    begins: datetime
    ends: datetime
    offset_before_min: int
    offset_after_min: int


def _change_near(zone: ZoneInfo, day: date) -> _Change | None:
    def offset_at(instant: datetime) -> timedelta:
        return instant.astimezone(zone).utcoffset() or timedelta()

    early = datetime.combine(day - timedelta(days=1), time(), UTC)
    late = early + _LOOK_AHEAD
    if (before := offset_at(early)) == (after := offset_at(late)):
        return None
    while minutes := (late - early) // _MINUTE // 2:
        middle = early + minutes * _MINUTE
        early, late = (middle, late) if offset_at(middle) == before else (early, middle)
    begins, ends = sorted(late.replace(tzinfo=None) + offset for offset in (before, after))
    return _Change(begins, ends, before // _MINUTE, after // _MINUTE)


def across_clock_changes(db: DuckDBPyConnection, trips: str) -> str:
    """Adds three columns to the query `trips`, which has `time_zone`, `TIMES` and `OFFSETS`.

    `clocks_moved_min` is how far the clocks went forward during the trip. `repeated_hour` says whether the
    pickup's wall time had come before, and is NULL if the times do not tell. `repeat_min` is how far apart
    the two moments with that wall time are, or 0 if there is only one.
    """
    days = db.execute(
        f"""
        SELECT DISTINCT time_zone, pickup_time::DATE FROM ({trips})
        WHERE time_zone NOT NULL AND year(pickup_time) BETWEEN 1900 AND 2200
        """
    ).fetchall()
    changes = [(zone, day, *change) for zone, day in days if (change := _change_near(ZoneInfo(zone), day))]
    db.execute("""
        CREATE OR REPLACE TEMP TABLE clock_changes (
            change_zone VARCHAR, pickup_day DATE, change_begins TIMESTAMP, change_ends TIMESTAMP,
            offset_before INTEGER, offset_after INTEGER
        )
    """)
    if changes:
        columns = [*map(list, zip(*changes, strict=True))]
        db.execute(f"INSERT INTO clock_changes SELECT {', '.join(['unnest(?)'] * len(columns))}", columns)
    return f"""
        SELECT * EXCLUDE (
                change_zone, pickup_day, change_begins, change_ends, offset_before, offset_after,
                pickup_is_after, dropoff_is_after
            ),
            coalesce(
                dropoff_offset_min - pickup_offset_min,
                CASE WHEN dropoff_is_after AND NOT pickup_is_after THEN offset_after - offset_before END,
                0
            ) AS clocks_moved_min,
            CASE WHEN pickup_time >= change_begins AND pickup_time < change_ends
                THEN greatest(offset_before - offset_after, 0) ELSE 0
            END AS repeat_min,
            repeat_min > 0 AND pickup_is_after AS repeated_hour
        FROM (
            SELECT *, {_PICKUP_IS_AFTER} AS pickup_is_after, {_DROPOFF_IS_AFTER} AS dropoff_is_after
            FROM ({trips})
            LEFT JOIN clock_changes ON time_zone = change_zone AND pickup_time::DATE = pickup_day
        )
    """


# A skipped time comes from a clock that was not yet put forward, so such a trip is taken as it is written.
_PICKUP_IS_AFTER = """CASE
    WHEN change_begins IS NULL THEN false
    WHEN pickup_offset_min NOT NULL THEN pickup_offset_min = offset_after
    WHEN pickup_time < change_begins THEN false
    WHEN pickup_time >= change_ends OR dropoff_time >= change_ends OR offset_after > offset_before THEN true
    WHEN dropoff_time < pickup_time OR dropoff_offset_min = offset_before THEN false
    WHEN dropoff_offset_min = offset_after THEN true
END"""
_DROPOFF_IS_AFTER = """CASE
    WHEN change_begins IS NULL THEN false
    WHEN dropoff_offset_min NOT NULL THEN dropoff_offset_min = offset_after
    WHEN dropoff_time >= change_ends THEN true
    WHEN dropoff_time < change_begins OR offset_after > offset_before THEN false
    ELSE pickup_is_after OR dropoff_time < pickup_time
END"""

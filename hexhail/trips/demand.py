"""The trips in a file that a replay can use, and a count of the rest."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import duckdb

from hexhail.trips.clock_changes import across_clock_changes
from hexhail.trips.columns import COORDINATES, NONE_CHOSEN, Chosen
from hexhail.trips.reader import open_trip_file
from partitioners.cells import Point
from topology.errors import HexhailError

MAX_ROWS = 2_000_000
MAX_DURATION_H = 3
MAX_DISTANCE_KM = 200
_EARTH_RADIUS_KM = 6371.0088


class Trip(NamedTuple):
    start_s: float  # seconds after the earliest usable pickup
    duration_s: float
    latitude: float
    longitude: float
    dropoff_latitude: float
    dropoff_longitude: float
    passengers: int = 1

    @property
    def ends(self) -> tuple[Point, Point]:
        return (self.latitude, self.longitude), (self.dropoff_latitude, self.dropoff_longitude)

    def wall_time(self, began_at: datetime, zone: str | None) -> datetime:
        """The pickup's local time. `began_at` is the `Demand`'s. The clocks may have changed since."""
        if zone is None:
            return began_at + timedelta(seconds=self.start_s)
        clock = ZoneInfo(zone)
        instant = began_at.replace(tzinfo=clock).timestamp() + self.start_s
        return datetime.fromtimestamp(instant, clock).replace(tzinfo=None)


@dataclass(frozen=True)
class Demand:
    trips: list[Trip]  # sorted by start_s, ties in file order
    set_aside: dict[str, int]  # reason -> rows; with the trips, these add up to the rows in the file
    began_at: datetime = field(default=datetime.min, compare=False)  # the earliest usable pickup's wall time


def _position_rules(end: str, name: str) -> dict[str, str]:
    return {
        f"{name} missing": f"{end}_latitude IS NULL OR {end}_longitude IS NULL",
        f"{name} at 0,0": f"{end}_latitude = 0 AND {end}_longitude = 0",
        f"{name} out of range": f"abs({end}_latitude) > 90 OR abs({end}_longitude) > 180",
    }


_DISTANCE_KM = f"""2 * {_EARTH_RADIUS_KM} * asin(least(1, sqrt(
    sin(radians(dropoff_latitude - pickup_latitude) / 2) ** 2
    + cos(radians(pickup_latitude)) * cos(radians(dropoff_latitude))
    * sin(radians(dropoff_longitude - pickup_longitude) / 2) ** 2
)))"""

# A readable row is set aside under the first of these that applies.
_RULES = {
    **_position_rules("pickup", "pickup"),
    **_position_rules("dropoff", "drop-off"),
    "drop-off before pickup": "duration_s < 0",
    f"over {MAX_DURATION_H} hours": f"duration_s > {MAX_DURATION_H * 3600}",
    "negative fare": "fare_amount < 0",
    f"over {MAX_DISTANCE_KM} km": f"{_DISTANCE_KM} > {MAX_DISTANCE_KM}",
}
_REASON = "CASE WHEN reject_reason IS NOT NULL THEN reject_reason {} END".format(
    " ".join(f"WHEN {condition} THEN '{reason}'" for reason, condition in _RULES.items())
)

_TRIP = """
    epoch(pickup_utc - min(pickup_utc) OVER ()), duration_s,
    pickup_latitude, pickup_longitude, dropoff_latitude, dropoff_longitude,
    least(greatest(passenger_count, 1), 100)::INTEGER
"""
_DURATION_S = "epoch(dropoff_time - pickup_time) - 60 * clocks_moved_min"
# DuckDB reads a repeated time as the later of its two moments. Trips that could be at either moment are split
# evenly between them.
_PICKUP_UTC = """coalesce(
    pickup_time - to_minutes(pickup_offset_min),
    timezone('UTC', timezone(time_zone, pickup_time))
        - to_minutes(CASE WHEN ifnull(repeated_hour, row_position % 2 = 0) THEN 0 ELSE repeat_min END),
    pickup_time - to_minutes(ifnull(min(pickup_offset_min) OVER (), 0))
)"""


def typical_pickup(path: Path, chosen: Chosen = NONE_CHOSEN) -> Point | None:
    with duckdb.connect() as connection:
        return open_trip_file(connection, path, chosen=chosen).typical_pickup()


def read_demand(
    path: Path, date_order: str | None = None, chosen: Chosen = NONE_CHOSEN, zone: str | None = None
) -> Demand:
    """Raises `HexhailError` for a file that cannot be read, is too long or holds nothing to replay."""
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        file = open_trip_file(connection, path, chosen=chosen, zone=zone)
        if not file.has_coordinates:
            raise HexhailError(f"{path} has zone ids and no coordinates, so it cannot be replayed")
        with file.rows(date_order, MAX_ROWS) as rows:
            in_zone = "NULL::VARCHAR" if zone is None else f"'{zone}'"
            rows.project(f"*, {in_zone} AS time_zone").create("parsed")
        connection.execute(f"""
            CREATE TABLE judged AS
            SELECT row_position, pickup_time, repeated_hour, passenger_count, {", ".join(COORDINATES)},
                {_PICKUP_UTC} AS pickup_utc, {_DURATION_S} AS duration_s, {_REASON} AS reason
            FROM ({across_clock_changes(connection, "FROM parsed")});
            DROP TABLE parsed
        """)
        set_aside = dict(
            connection.execute("""
                SELECT reason, count(*) AS rows FROM judged WHERE reason IS NOT NULL
                GROUP BY reason ORDER BY rows DESC, reason
            """).fetchall()
        )
        [(began_at, is_repeated)] = connection.execute(
            "SELECT arg_min(pickup_time, pickup_utc), arg_min_null(repeated_hour, pickup_utc) "
            "FROM judged WHERE reason IS NULL"
        ).fetchall()
        usable = connection.execute(
            f"SELECT {_TRIP} FROM judged WHERE reason IS NULL ORDER BY pickup_utc, row_position"
        )
        # In batches, so that the plain tuples and the trips are never both held whole.
        trips = [Trip._make(row) for batch in iter(lambda: usable.fetchmany(10_000), []) for row in batch]

    if not trips:
        counts = ", ".join(f"{reason}: {count:,}" for reason, count in set_aside.items())
        raise HexhailError(f"{path} has no usable row ({counts or 'nothing follows the header'})")
    return Demand(trips, set_aside, began_at.replace(fold=int(bool(is_repeated))))

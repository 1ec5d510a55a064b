"""Takes a rider or a driver out of what was received."""

from duckdb import DuckDBPyConnection

from hexhail.trips.columns import COORDINATES
from hexhail.warehouse.database import value_of
from processors.erasures import digest_of
from topology.settings.warehouse import WarehouseSettings

_NO_POSITIONS = ", ".join(f"{name} = NULL" for name in COORDINATES)


def erase(db: DuckDBPyConnection, role: str, who: str) -> int:
    """Returns how many rows it changed. The derived tables then need a rebuild."""
    db.execute("INSERT INTO erased_people SELECT ? EXCEPT FROM erased_people", [digest_of(role, who)])
    return apply_erasures(db, 0)


def remains(settings: WarehouseSettings) -> list[str]:
    """A sentence on each thing that an erasure leaves in the file or its copies."""
    days = settings.warehouse_retention_days
    until = "for good" if days is None else f"until they are {days:,} days old"
    return [
        f"This warehouse keeps their trips' times, amounts, fare lines, zones and areas {until}.",
        f"It keeps the ids of their JSON trips and orders, and a driver's ride ids, {until}.",
        "This warehouse keeps a SHA-256 of their id for good, so that late records cannot bring it back.",
        "Earlier exports, snapshots and loaded files keep everything until you delete them.",
        "A connection to the warehouse that is already open sees everything until it is closed.",
    ]


def apply_erasures(db: DuckDBPyConnection, since_batch: int) -> int:
    """A trip keeps its times and amounts, so that the books still add up.

    A ride's id can lead to its rider, and is part of `trip_id`. So `trip_id` becomes its own SHA-256, by
    which a later event of the ride still finds the row to replace.
    """
    if not value_of(db, "SELECT count(*) FROM erased_people"):
        return 0

    def of(role: str) -> str:
        return f"WHERE batch >= ? AND sha256('{role}:' || {role}_id) IN (FROM erased_people)"

    statements = (
        f"""
        UPDATE ods_trips SET rider_id = NULL, ride_id = NULL, metadata = NULL, {_NO_POSITIONS},
            trip_id = if(ride_id IS NULL, trip_id, sha256(trip_id))
        {of("rider")}
        """,
        """
        UPDATE ods_rides SET rider_digest = NULL, trip_id = sha256(trip_id)
        WHERE batch >= ? AND rider_digest IN (FROM erased_people)
        """,
        f"UPDATE ods_trips SET driver_id = NULL {of('driver')}",
        f"UPDATE ride_drivers SET driver_id = NULL {of('driver')}",
        f"DELETE FROM ods_driver_tracks {of('driver')}",
        f"DELETE FROM ods_driver_presence {of('driver')}",
    )
    return sum(value_of(db, statement, since_batch) for statement in statements)

"""Removes the orders that were last changed before their table was truncated.

A truncate has no key, so Kafka does not order it against the changes on other partitions. The position in the
database's log does. The time alone would not do: MySQL gives whole seconds, and gives a statement that waited
for a lock the time at which it began to wait.
"""

from collections.abc import Iterable

from duckdb import DuckDBPyConnection

_SAME_LOG_WITHIN_MS = 3_600_000
"""A log's positions start again after a reset or a restore, so times that are further apart count instead."""

# Each MySQL server has a log of its own. No failover fits in one second, so equal times are of one log.
_IS_BEFORE = f"""CASE
    WHEN change.log_position NOT NULL AND cut.log_position NOT NULL AND abs(change.at_ms - cut.at_ms) <=
        CASE WHEN change.server <> cut.server THEN 0 ELSE {_SAME_LOG_WITHIN_MS} END
    THEN change.log_position <= cut.log_position
    ELSE [change.at_ms, change.batch, change.arrival] <= [cut.at_ms, cut.batch, cut.arrival]
END"""
# Every batch compares orders with all that are kept, so only the last by time and the last by position are.
_DROP_EARLIER_TRUNCATIONS = """
    DELETE FROM truncations WHERE rowid IN (
        SELECT rowid FROM truncations
        QUALIFY row_number() OVER (PARTITION BY source ORDER BY at_ms DESC, batch DESC, arrival DESC) > 1
            AND row_number() OVER (PARTITION BY source ORDER BY log_position DESC NULLS LAST) > 1
    )
"""
_GONE = "FROM ods_trips WHERE (source, trip_id) IN (FROM truncated_orders)"


def apply_truncations(db: DuckDBPyConnection, batch: int, truncated_now: Iterable[str]) -> None:
    """Call it once the batch's orders and truncates are stored. `truncated_now` has the latter's sources."""
    sources = sorted(truncated_now)
    db.execute(_DROP_EARLIER_TRUNCATIONS)
    db.execute(
        f"""
        CREATE OR REPLACE TEMP TABLE truncated_orders AS
        SELECT source, trip_id FROM order_changes AS change JOIN truncations AS cut USING (source)
        WHERE change.batch >= ? AND {_IS_BEFORE}
        """,
        [0 if sources else batch],
    )
    if sources:
        # The first release stored its orders without the time of their last change.
        db.execute(
            """
            INSERT INTO truncated_orders SELECT source, trip_id
            FROM ods_trips ANTI JOIN order_changes USING (source, trip_id)
            WHERE source IN (SELECT unnest(?)) AND trip_id NOT NULL
            """,
            [sources],
        )
    db.execute(f"INSERT INTO withdrawn_trips SELECT source, trip_id {_GONE}; DELETE {_GONE}")
    db.execute("DELETE FROM order_changes WHERE (source, trip_id) IN (FROM truncated_orders)")

"""Says which received trips are in no figure."""

from duckdb import DuckDBPyConnection

from hexhail.warehouse.amounts import as_written

_REASON = """CASE
    WHEN pickup_time IS NULL OR dropoff_time IS NULL THEN 'orders that are not yet trips'
    WHEN total_amount < 0 THEN 'refunds'
    WHEN total_amount > 0 THEN 'trips with no distance, or one below 0'
    ELSE 'trips with a total of 0, or none'
END"""


def left_out(db: DuckDBPyConnection, rows: str = "FROM ods_trips") -> list[str]:
    """A sentence for each reason. `rows` is a query for some of `ods_trips`."""
    query = f"""
        SELECT {_REASON} AS reason, currency, count(*), sum(total_amount) FROM ({rows})
        WHERE is_valid_trip(pickup_time, dropoff_time, trip_distance, total_amount) IS NOT true
        GROUP BY ALL ORDER BY 3 DESC, 1, 2
    """
    return [
        f"Left out of revenue: {count:,} {reason}"
        + (f", of {as_written(total, currency):,} {currency or ''}".rstrip() if total else "")
        + "."
        for reason, currency, count, total in db.execute(query).fetchall()
    ]

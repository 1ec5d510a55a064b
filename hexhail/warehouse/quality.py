"""The checks after each refresh, and the call that tells of a failure."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import urllib3
from duckdb import DuckDBPyConnection

from hexhail.warehouse.database import log, value_of
from topology.settings.warehouse import WarehouseSettings

_TRIPS = "SELECT count(*) FROM dwd_trip_events WHERE is_trip(source)"
_COUNTS = {
    "ods_to_dwd": (
        "SELECT count(*) FROM ods_trips "
        "WHERE is_valid_trip(pickup_time, dropoff_time, trip_distance, total_amount) AND is_trip(source)",
        _TRIPS,
    ),
    "dwd_to_hourly": (_TRIPS, "SELECT sum(trip_count) FROM dws_hourly_stats"),
    "dwd_to_efficiency": (_TRIPS, "SELECT sum(trip_count) FROM ads_trip_efficiency"),
    "dwd_to_incentives": (
        "SELECT count(driver_id) FROM dwd_trip_events WHERE is_trip(source)",
        "SELECT sum(trip_count) FROM ads_driver_incentives",
    ),
    "rides_to_supply_demand": (
        "SELECT count(*) FROM ods_rides WHERE is_demand IS NOT false",
        "SELECT sum(requests) FROM dws_supply_demand",
    ),
}


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def run_checks(
    db: DuckDBPyConnection, settings: WarehouseSettings, after_batch: int, now: datetime
) -> list[Check]:
    checks = [*_checks(db, settings, after_batch, now)]
    db.executemany("INSERT INTO quality_checks VALUES (?, ?, ?, ?)", [(now, *check) for check in checks])
    return checks


def _checks(
    db: DuckDBPyConnection, settings: WarehouseSettings, after_batch: int, now: datetime
) -> Iterator[Check]:
    for name, queries in _COUNTS.items():
        below, above = (value_of(db, query) or 0 for query in queries)
        yield Check(name, below == above, f"{below:,} rows went in, and {above:,} are counted")

    hours, windows = (
        value_of(db, f"SELECT count(*) FROM dws_{name}") for name in ("hourly_stats", "supply_demand")
    )
    yield Check("not_empty", hours + windows > 0, f"rows of hours: {hours:,}; of areas: {windows:,}")

    rejected, taken = (
        value_of(db, f"SELECT count(*) FROM ods_{name} WHERE batch > ?", after_batch)
        for name in ("rejects", "trips")
    )
    rows = rejected + taken
    detail = (
        f"{rejected:,} of {rows:,} new rows were unreadable; at most {settings.max_reject_share:.1%} may be"
    )
    yield Check("reject_share", rejected <= settings.max_reject_share * rows, detail)

    # Files are history, and cannot be late.
    if newest := value_of(db, "SELECT newest_record FROM warehouse_meta"):
        age_s, most_s = (now - newest).total_seconds(), settings.max_staleness_s
        yield Check(
            "freshness", age_s <= most_s, f"the newest record is {age_s:,.0f} s old; {most_s:,g} s is allowed"
        )


def call_webhook(settings: WarehouseSettings, database: Path, failures: Sequence[Check]) -> bool:
    """False if the call was due and failed."""
    if not (settings.quality_webhook and failures):
        return True
    body = {
        "text": f"Hexhail's warehouse failed: {', '.join(check.name for check in failures)}",
        "database": database.name,
        "failures": [{"check": check.name, "detail": check.detail} for check in failures],
    }
    try:
        url = settings.quality_webhook.get_secret_value()
        status = urllib3.request(
            "POST", url, json=body, timeout=10, retries=False, preload_content=False
        ).status
        problem = None if status < 300 else f"status {status}"
    except urllib3.exceptions.HTTPError as error:
        # Its message may hold the address, which is often a secret.
        problem = type(error).__name__
    if problem:
        log.warning("the call to quality_webhook failed: %s", problem)
    return problem is None

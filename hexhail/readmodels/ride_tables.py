"""The tables of the API's view of rides, and how an older file gets them."""

import sqlite3

from processors.schema.events import RIDE_EVENT, RideEvent
from processors.schema.territories import ELSEWHERE

FORMAT = 2
_PICKUP_WITHOUT_ETA_S = 600

# An id can be used again after dedupe_window_s, so a ride is its id and the time of its request.
# The column `claim` holds a request's fingerprint.
_FORMAT_1 = """
    CREATE TABLE checkpoint (value BLOB);
    INSERT INTO checkpoint VALUES (NULL);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, ride_id TEXT, received_at INT, sequence INT, at INT, type TEXT,
        driver_id TEXT, action_id TEXT, value BLOB
    );
    CREATE INDEX events_by_ride ON events (ride_id, received_at, sequence);
    CREATE INDEX events_by_time ON events (at, type, received_at);
    CREATE TABLE rides (
        ride_id TEXT, received_at INT, at INT, event INT, live INT, rider_id TEXT, driver_id TEXT,
        status TEXT, latitude REAL, longitude REAL,
        paid_at INT, currency TEXT, fare_cents INT, tip_cents INT, tolls_cents INT,
        PRIMARY KEY (ride_id, received_at)
    );
    CREATE INDEX rides_by_time ON rides (at);
    CREATE INDEX live_rides ON rides (at) WHERE live;
    CREATE INDEX rides_by_rider ON rides (rider_id, received_at, ride_id);
    CREATE INDEX rides_by_driver ON rides (driver_id, received_at, ride_id) WHERE driver_id NOT NULL;
    CREATE INDEX earnings ON rides (driver_id, paid_at, ride_id) WHERE paid_at NOT NULL;
    CREATE TABLE requests (claim BLOB PRIMARY KEY, ride_id TEXT, at INT, value BLOB);
    CREATE INDEX requests_by_ride ON requests (ride_id, at);
    CREATE INDEX requests_by_time ON requests (at);
    CREATE TABLE inbox (driver_id TEXT, offset INT, at INT, value BLOB, PRIMARY KEY (driver_id, offset));
    CREATE INDEX inbox_by_time ON inbox (at);
    PRAGMA user_version = 1;
"""
_TO_FORMAT_2 = f"""
    BEGIN;
    ALTER TABLE rides ADD city TEXT DEFAULT '{ELSEWHERE}';
    ALTER TABLE rides ADD due_at INT;
    UPDATE rides SET city = json_extract(CAST(value AS TEXT), '$.city') FROM events
    WHERE events.id = rides.event AND json_extract(CAST(value AS TEXT), '$.city') NOT NULL;
    UPDATE rides SET due_at = (SELECT due_at(value) FROM events WHERE id = event)
    WHERE status NOT IN ('completed', 'cancelled');
    CREATE INDEX rides_by_status ON rides (status, received_at, ride_id);
    CREATE INDEX rides_by_city ON rides (city, status, received_at, ride_id);
    CREATE INDEX rides_due ON rides (status, due_at, city) WHERE due_at NOT NULL;
    PRAGMA user_version = 2;
    COMMIT;
"""


def due_at(event: RideEvent) -> int | None:
    """When the ride's search began, its car is expected, it is booked for, or it went unmatched."""
    match event.status:
        case "requested":
            return max(event.search_at or 0, event.received_at)
        case "matched" | "enroute":
            eta_s = _PICKUP_WITHOUT_ETA_S if event.eta_s is None else event.eta_s
            return max((event.matched_at or event.at) + eta_s * 1000, event.pickup_at or 0)
        case "scheduled":
            return event.pickup_at
        case "unmatched":
            return event.at
    return None


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def create_tables(db: sqlite3.Connection) -> None:
    db.executescript(_FORMAT_1)
    migrate(db)


def migrate(db: sqlite3.Connection) -> None:
    """In one transaction. A file of any other format is left as it is."""
    if format_of(db) == 1:
        db.create_function("due_at", 1, _stored_due_at)
        db.executescript(_TO_FORMAT_2)


def _stored_due_at(value: bytes | None) -> int | None:
    event = RIDE_EVENT.decode(value) if value else None
    return due_at(event) if isinstance(event, RideEvent) else None

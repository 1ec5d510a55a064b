"""The tables of the API's view of rides. A file that cannot be migrated is rebuilt."""

import sqlite3
from collections.abc import Callable

from hexhail.readmodels.phone_numbers import ending_of
from processors.schema.events import FINAL, RideEvent

FORMAT = 3
BILLED = ("completed", "cancelled")
"""The statuses that can have a fare. Such a ride has a `due_at` only while its fare needs attention."""
SEARCHES_ANEW = "type = 'requested' AND json_extract(CAST(value AS TEXT), '$.reason') NOT NULL"
"""The events with which a ride loses its driver and begins a new search. `due_at` says the same in Python."""
_PICKUP_WITHOUT_ETA_S = 600

# An id can be used again after dedupe_window_s, so a ride is its id and the time of its request.
# The column `claim` holds a request's fingerprint.
_FORMAT_2 = """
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
        paid_at INT, currency TEXT, fare_cents INT, tip_cents INT, tolls_cents INT, city TEXT, due_at INT,
        PRIMARY KEY (ride_id, received_at)
    );
    CREATE INDEX rides_by_time ON rides (at);
    CREATE INDEX live_rides ON rides (at) WHERE live;
    CREATE INDEX rides_by_rider ON rides (rider_id, received_at, ride_id);
    CREATE INDEX rides_by_driver ON rides (driver_id, received_at, ride_id) WHERE driver_id NOT NULL;
    CREATE INDEX earnings ON rides (driver_id, paid_at, ride_id) WHERE paid_at NOT NULL;
    CREATE INDEX rides_by_status ON rides (status, received_at, ride_id);
    CREATE INDEX rides_by_city ON rides (city, status, received_at, ride_id);
    CREATE INDEX rides_due ON rides (status, due_at, city) WHERE due_at NOT NULL;
    CREATE TABLE requests (claim BLOB PRIMARY KEY, ride_id TEXT, at INT, value BLOB);
    CREATE INDEX requests_by_ride ON requests (ride_id, at);
    CREATE INDEX requests_by_time ON requests (at);
    CREATE TABLE inbox (driver_id TEXT, offset INT, at INT, value BLOB, PRIMARY KEY (driver_id, offset));
    CREATE INDEX inbox_by_time ON inbox (at);
"""
_TO_FORMAT_3 = f"""
    BEGIN;
    ALTER TABLE rides ADD booked_for INT;
    ALTER TABLE rides ADD rider_phone_ending TEXT;
    UPDATE rides SET rider_phone_ending = phone_ending(rider_id) WHERE phone_ending(rider_id) NOT NULL;
    UPDATE rides SET booked_for = (
        SELECT json_extract(CAST(value AS TEXT), '$.pickupAt') FROM events WHERE id = event
    ) WHERE status IN ('scheduled', 'requested', 'matched', 'enroute', 'arrived');
    UPDATE rides SET due_at = max(due_at, (
        SELECT ifnull(max(at), 0) FROM events
        WHERE ride_id = rides.ride_id AND received_at = rides.received_at AND {SEARCHES_ANEW}
    )) WHERE status = 'requested';
    CREATE INDEX rides_booked ON rides (booked_for, city) WHERE booked_for NOT NULL;
    CREATE INDEX rides_by_phone ON rides (rider_phone_ending, rider_id) WHERE rider_phone_ending NOT NULL;
    PRAGMA user_version = 3;
    COMMIT;
"""


def booked_for(event: RideEvent) -> int | None:
    """The time of a pre-booking whose rider has yet to be picked up."""
    return None if event.status in FINAL or event.status == "started" else event.pickup_at


def due_at(event: RideEvent, searching_since: Callable[[], int | None]) -> int | None:
    """The time by which the control room judges whether a ride with this status needs attention.

    `searching_since` gives that time for the event before, if the ride was searching then. It costs a
    query, which most events do not need.
    """
    match event.status:
        case "requested" if event.type == "requested" and event.reason:
            # The ride has lost its driver, and searches anew.
            return event.at
        case "requested":
            earlier = None if event.type == "requested" else searching_since()
            return max(earlier or 0, event.search_at or 0, event.received_at)
        case "matched" | "enroute":
            eta_s = _PICKUP_WITHOUT_ETA_S if event.eta_s is None else event.eta_s
            return max((event.matched_at or event.at) + eta_s * 1000, event.pickup_at or 0)
        case "unmatched":
            return event.at
        case status if status in BILLED and event.attention:
            return event.ended_at or event.at
    return None


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def create_tables(db: sqlite3.Connection) -> None:
    db.executescript(f"{_FORMAT_2} PRAGMA user_version = 2;")
    migrate(db)


def migrate(db: sqlite3.Connection) -> None:
    """In place, since the file may hold rides that the topics no longer have."""
    if format_of(db) == 2:
        db.create_function("phone_ending", 1, ending_of, deterministic=True)
        db.executescript(_TO_FORMAT_3)

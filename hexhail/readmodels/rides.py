"""Rides and inboxes in SQLite, indexed for the routes. All of it can be rebuilt from the topics."""

import sqlite3
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args

import orjson
from msgspec import convert

from hexhail.readmodels.erasing import Eraser
from hexhail.readmodels.phone_numbers import ending_of
from hexhail.readmodels.ride_tables import FORMAT, booked_for, create_tables, due_at, format_of, migrate
from processors.pricing.earnings import Earning, earning_of
from processors.rules import to_ms
from processors.schema.events import FINAL, InboxMessage, PlanMessage, RideEvent, RideStatus, UnknownRideEvent
from processors.schema.territories import ELSEWHERE
from topology.settings import Settings

Record = dict[str, Any]
Position = tuple[int, str]
"""A ride's place in a list: a time, then its id."""

_NO_EARNING = (None,) * len(Earning._fields)
_PURGED_AT_ONCE = 2000

_NOT_BOOKED = {
    "rides": "AND status <> 'scheduled'",
    "events": """AND NOT EXISTS (
        SELECT 1 FROM rides WHERE ride_id = events.ride_id AND event = events.id AND status = 'scheduled'
    )""",
}
_RIDES = "SELECT value FROM rides JOIN events ON events.id = rides.event"


class RideReadModel:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._db = self._open()
        migrate(self._db)

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._file)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        # Without this, erased values could stay in the file's free space.
        db.execute("PRAGMA secure_delete = ON")
        return db

    def checkpoint(self) -> bytes | None:
        if format_of(self._db) != FORMAT:
            return None
        stored: bytes | None = self._db.execute("SELECT value FROM checkpoint").fetchone()[0]
        return stored

    def reset(self) -> None:
        self._db.close()
        self._file.unlink()
        self._db = self._open()
        create_tables(self._db)

    def close(self) -> None:
        self._db.close()

    def eraser(self, erased: Set[str]) -> Eraser:
        """Call this only after the updater has checked the file, since a rebuild replaces the connection."""
        return Eraser(self._db, erased)

    @contextmanager
    def writing(self, checkpoint: bytes) -> Iterator[None]:
        with self._db:
            yield
            self._db.execute("UPDATE checkpoint SET value = ?", [checkpoint])

    def add_event(self, event: RideEvent | UnknownRideEvent, value: bytes) -> None:
        """`value` is the event's JSON, which the routes pass on as it is."""
        if isinstance(event, UnknownRideEvent):
            self._insert(
                "events", None, event.ride_id, None, None, event.at, event.type, None, event.action_id, value
            )
            return
        ride, what = (event.ride_id, event.received_at), (event.sequence, event.at, event.type)
        number = self._insert("events", None, *ride, *what, event.driver_id, event.action_id, value)
        if event.type != "rejected":
            driver_id = event.driver_id if event.matched_at else None
            is_live = event.status not in FINAL and event.status != "scheduled"
            state = event.at, number, is_live, event.rider_id, driver_id
            shown = event.status, event.latitude, event.longitude
            earning, due = (
                earning_of(event) or _NO_EARNING,
                due_at(event, lambda: self._searching_since(*ride)),
            )
            listed = event.city or ELSEWHERE, due, booked_for(event), ending_of(event.rider_id)
            self._insert("rides", *ride, *state, *shown, *earning, *listed, known="REPLACE")

    def _searching_since(self, ride_id: str, received_at: int) -> int | None:
        query = "SELECT due_at FROM rides WHERE ride_id = ? AND received_at = ? AND +status = 'requested'"
        row = self._db.execute(query, [ride_id, received_at]).fetchone()
        return row[0] if row else None

    def add_request(self, fingerprint: bytes, value: bytes, at: int) -> str:
        """Returns the ride's id. Only the first request with each `views.FINGERPRINT_HEADER` is kept."""
        ride_id = str(orjson.loads(value)["rideId"])
        self._insert("requests", fingerprint, ride_id, at, value)
        return ride_id

    def add_to_inbox(self, message: InboxMessage | PlanMessage, value: bytes, offset: int) -> None:
        self._insert("inbox", str(message.driver_id), offset, message.at, value)

    def _insert(self, table: str, *row: object, known: str = "IGNORE") -> int | None:
        marks = ", ".join("?" * len(row))
        try:
            return self._db.execute(f"INSERT OR {known} INTO {table} VALUES ({marks})", row).lastrowid
        except sqlite3.ProgrammingError as error:
            raise TypeError(str(error)) from None

    def purge(self, settings: Settings, now_ms: int) -> bool:
        """Deletes some of the rows that are past their retention, and returns whether more are left."""
        kept_s = {
            "rides": settings.ledger_retention_s,
            "events": settings.ledger_retention_s,
            "requests": settings.dedupe_window_s,
            "inbox": settings.stream_retention_s,
        }
        purged = [
            self._db.execute(
                f"DELETE FROM {table} WHERE rowid IN "
                f"(SELECT rowid FROM {table} WHERE at < ? {_NOT_BOOKED.get(table, '')} LIMIT ?)",
                [now_ms - to_ms(seconds), _PURGED_AT_ONCE],
            ).rowcount
            for table, seconds in kept_s.items()
        ]
        return _PURGED_AT_ONCE in purged

    def _all(self, query: str, *parameters: object) -> list[Record]:
        return [orjson.loads(value) for (value,) in self._db.execute(query, parameters)]

    def _first(self, query: str, *parameters: object) -> Record | None:
        return next(iter(self._all(f"{query} LIMIT 1", *parameters)), None)

    def ride(self, ride_id: str) -> Record | None:
        """The ride's last event that was not a rejection."""
        return self._first(f"{_RIDES} WHERE rides.ride_id = ? ORDER BY rides.received_at DESC", ride_id)

    def last_received_at(self) -> int:
        """When the newest ride was requested, or 0."""
        query = "SELECT ifnull(max(received_at), 0) FROM rides WHERE status = ?"
        return max(int(self._db.execute(query, [each]).fetchone()[0]) for each in get_args(RideStatus))

    def events(self, ride: Record, after: int, most: int) -> list[Record]:
        query = "SELECT value FROM events WHERE ride_id = ? AND received_at = ? AND sequence > ?"
        return self._all(
            f"{query} ORDER BY sequence LIMIT ?", ride["rideId"], ride["receivedAt"], after, most
        )

    def has_involved(self, ride: Record, driver_id: str) -> bool:
        query = "SELECT value FROM events WHERE ride_id = ? AND received_at = ? AND driver_id = ?"
        return self._first(query, ride["rideId"], ride["receivedAt"], driver_id) is not None

    def has_offered(self, ride: Record, driver_id: str) -> bool:
        """Whether one of the ride's broadcasts went to the driver."""
        query = "SELECT value FROM events WHERE ride_id = ? AND received_at = ? AND type = 'broadcast'"
        broadcasts = self._all(query, ride["rideId"], ride["receivedAt"])
        return any(driver_id in event["broadcastTo"] for event in broadcasts)

    def has_new_stops(self, ride: Record, after: int) -> bool:
        """Whether an event after this sequence has changed the stops that lie ahead."""
        query = "SELECT value FROM events WHERE ride_id = ? AND received_at = ? AND sequence > ?"
        query += " AND type IN ('rerouted', 'stop_reached')"
        return self._first(query, ride["rideId"], ride["receivedAt"], after) is not None

    def verdict(self, ride: Record, action_id: str) -> Record | None:
        query = (
            "SELECT value FROM events WHERE ride_id = ? AND coalesce(received_at, at) >= ? AND action_id = ?"
        )
        return self._first(f"{query} ORDER BY id DESC", ride["rideId"], ride["receivedAt"], action_id)

    def request_with(self, fingerprint: bytes) -> Record | None:
        return self._request("claim", fingerprint)

    def request_of(self, ride_id: str) -> Record | None:
        return self._request("ride_id", ride_id)

    def _request(self, by: Literal["claim", "ride_id"], key: str | bytes) -> Record | None:
        row = self._db.execute(f"SELECT value, at FROM requests WHERE {by} = ? ORDER BY at", [key]).fetchone()
        return {**orjson.loads(row[0]), "receivedAt": row[1]} if row else None

    def rides_of(
        self, role: Literal["rider", "driver"], who: str, before: Position, most: int
    ) -> list[Record]:
        query = f"{_RIDES} WHERE rides.{role}_id = ? AND (rides.received_at, rides.ride_id) < (?, ?)"
        return self._all(
            f"{query} ORDER BY rides.received_at DESC, rides.ride_id DESC LIMIT ?", who, *before, most
        )

    def paid_rides(self, driver_id: str, since: int, before: Position, most: int) -> list[Record]:
        query = f"{_RIDES} WHERE rides.driver_id = ? AND paid_at >= ? AND (paid_at, rides.ride_id) < (?, ?)"
        return self._all(
            f"{query} ORDER BY paid_at DESC, rides.ride_id DESC LIMIT ?", driver_id, since, *before, most
        )

    def totals(self, driver_id: str, since: int, until: int) -> list[Record]:
        query = """
            SELECT json_object(
                'currency', currency, 'rides', count(*), 'fareCents', sum(ifnull(fare_cents, 0)),
                'tipCents', sum(ifnull(tip_cents, 0)), 'tollsCents', sum(ifnull(tolls_cents, 0))
            )
            FROM rides WHERE driver_id = ? AND paid_at >= ? AND paid_at < ?
            GROUP BY currency ORDER BY currency
        """
        return self._all(query, driver_id, since, until)

    def inbox(self, driver_id: str, after: int, most: int) -> list[tuple[int, Record]]:
        query = "SELECT offset, value FROM inbox WHERE driver_id = ? AND offset > ? ORDER BY offset LIMIT ?"
        return [(at, orjson.loads(value)) for at, value in self._db.execute(query, [driver_id, after, most])]

    def last_in_inbox(self, driver_id: str, most: int) -> list[tuple[int, Record]]:
        """Oldest first."""
        query = "SELECT offset, value FROM inbox WHERE driver_id = ? ORDER BY offset DESC LIMIT ?"
        return [(at, orjson.loads(value)) for at, value in self._db.execute(query, [driver_id, most])][::-1]

    def live_events(self) -> list[RideEvent]:
        """The last event of each ride that has not ended and names a driver."""
        events = self._all(f"{_RIDES} WHERE live AND events.driver_id NOT NULL")
        return convert(events, list[RideEvent])

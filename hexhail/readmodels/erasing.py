"""Takes erased riders and drivers out of the API's view of rides.

An id cannot be looked up by its digest, so each erasure starts a sweep through all stored events.
"""

import sqlite3
from collections.abc import Set
from contextlib import suppress

import orjson

from processors.erasures import erasing_changes, is_erased

_EVENTS_AT_ONCE = 500
_MESSAGES_AT_ONCE = 2000
_TABLES = """
    CREATE TABLE IF NOT EXISTS erasing (erasures INT, last_event INT);
    INSERT INTO erasing SELECT 0, 0 WHERE NOT EXISTS (SELECT 1 FROM erasing);
    CREATE TABLE IF NOT EXISTS rides_to_erase (
        ride_id TEXT, received_at INT, PRIMARY KEY (ride_id, received_at)
    );
"""
_THE_RIDE = "ride_id = ? AND received_at IS ?"
_NAMES_THE_RIDE = """? IN (
    SELECT atom FROM json_tree(CAST(inbox.value AS TEXT))
    WHERE fullkey = '$.rideId' OR fullkey GLOB '$.stops[[]*].rideId'
)"""
"""A plan names its rides in its stops."""
_IS_EMPTY_PLAN = """json_extract(CAST(value AS TEXT), '$.type') = 'plan'
    AND json_array_length(CAST(value AS TEXT), '$.stops') = 0"""
_HAS_ENDED = """NOT EXISTS (
    SELECT 1 FROM rides WHERE ride_id = due.ride_id AND received_at = due.received_at
    AND (live OR status = 'scheduled')
)"""


class Eraser:
    def __init__(self, db: sqlite3.Connection, erased: Set[str]) -> None:
        """`erased` holds the digests of the erased people's ids. It only ever grows."""
        self._db, self._erased = db, erased
        self._log_has_old_values = False
        self._inbox_swept = 0, 0
        """For how many erasures, and up to which row."""
        db.executescript(_TABLES)

    def sweep(self) -> bool:
        """Does a small piece of the sweep, and returns whether there is more to do."""
        if not self._erased:
            return False
        with self._db:
            has_more = self._find_rides()
            # A ride that is booked or under way still needs its rider, driver and places.
            query = f"SELECT * FROM rides_to_erase due WHERE {_HAS_ENDED} LIMIT 50"
            for ride in (rides := self._db.execute(query).fetchall()):
                self._erase_in(ride)
            has_more |= self._delete_empty_plans()
        self._log_has_old_values |= bool(rides)
        if self._log_has_old_values and not (has_more or rides):
            self._empty_log()
        return has_more or bool(rides)

    def _find_rides(self) -> bool:
        erasures, last = self._db.execute("SELECT * FROM erasing").fetchone()
        query = "SELECT id, ride_id, received_at, value FROM events WHERE id > ? ORDER BY id LIMIT ?"
        rows = self._db.execute(
            query, [last if erasures == len(self._erased) else 0, _EVENTS_AT_ONCE]
        ).fetchall()
        for _, ride_id, received_at, value in rows:
            if erasing_changes(orjson.loads(value), self._erased):
                self._db.execute("INSERT OR IGNORE INTO rides_to_erase VALUES (?, ?)", [ride_id, received_at])
        if rows:
            self._db.execute(
                "UPDATE erasing SET erasures = ?, last_event = ?", [len(self._erased), rows[-1][0]]
            )
        return len(rows) == _EVENTS_AT_ONCE

    def _delete_empty_plans(self) -> bool:
        """The plan that follows a driver's last stop names no ride, so no ride's erasure finds it."""
        execute, (erasures, last) = self._db.execute, self._inbox_swept
        last = last if erasures == len(self._erased) else 0
        query = "SELECT rowid, driver_id FROM inbox WHERE rowid > ? ORDER BY rowid LIMIT ?"
        rows = execute(query, [last, _MESSAGES_AT_ONCE]).fetchall()
        for number, driver_id in rows:
            if is_erased("driver", driver_id, self._erased):
                deleted = execute(f"DELETE FROM inbox WHERE rowid = ? AND {_IS_EMPTY_PLAN}", [number])
                self._log_has_old_values |= deleted.rowcount > 0
        # SQLite uses the numbers of the newest rows again once those are deleted.
        (newest,) = execute("SELECT ifnull(max(rowid), 0) FROM inbox").fetchone()
        self._inbox_swept = len(self._erased), min(rows[-1][0] if rows else last, newest)
        return len(rows) == _MESSAGES_AT_ONCE

    def _erase_in(self, ride: tuple[str, int | None]) -> None:
        execute = self._db.execute
        rows = execute(f"SELECT id, driver_id, value FROM events WHERE {_THE_RIDE}", ride).fetchall()
        for number, driver_id, value in rows:
            if not (changes := erasing_changes(event := orjson.loads(value), self._erased)):
                continue
            told = {driver_id, *(event.get("broadcastTo") or ())}
            event |= changes
            execute(
                "UPDATE events SET driver_id = ?, action_id = ?, value = ? WHERE id = ?",
                [event.get("driverId"), event.get("actionId"), orjson.dumps(event), number],
            )
            if "riderId" in changes:
                # Nobody can book again for this rider, but a doubtful fare is still the driver's earnings.
                due_at = "CASE status WHEN 'unmatched' THEN NULL ELSE due_at END"
                unset = "rider_id = NULL, rider_phone_ending = NULL, latitude = NULL, longitude = NULL"
                execute(f"UPDATE rides SET {unset}, due_at = {due_at} WHERE {_THE_RIDE}", ride)
            if "driverId" in changes:
                execute(
                    f"UPDATE rides SET driver_id = NULL WHERE {_THE_RIDE} AND driver_id = ?",
                    [*ride, driver_id],
                )
            if changes.keys() & {"riderId", "excludedDriverIds", "hailedDriverId"}:
                execute("DELETE FROM requests WHERE ride_id = ?", ride[:1])
            for each in told:
                if "riderId" in changes or is_erased("driver", each, self._erased):
                    execute(f"DELETE FROM inbox WHERE driver_id = ? AND {_NAMES_THE_RIDE}", [each, ride[0]])
        execute(f"DELETE FROM rides_to_erase WHERE {_THE_RIDE}", ride)

    def _empty_log(self) -> None:
        """Empties SQLite's write-ahead log. If a list is being read, the next sweep tries again."""
        (patience_ms,) = self._db.execute("PRAGMA busy_timeout").fetchone()
        self._db.execute("PRAGMA busy_timeout = 0")
        with suppress(sqlite3.OperationalError):
            self._log_has_old_values = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        self._db.execute(f"PRAGMA busy_timeout = {patience_ms}")

"""Operators' queries over all rides. With a connection and a thread of their own, they hold up no call."""

import asyncio
import sqlite3
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from operator import itemgetter
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import orjson
from msgspec import json

from hexhail.readmodels.phone_numbers import end_alike, ending_of, may_be_same
from hexhail.readmodels.ride_tables import BILLED, SEARCHES_ANEW
from hexhail.readmodels.rides import Position, Record
from processors.schema.fields import LAST_MS

MOST_COUNTED = 1000


class LiveRide(NamedTuple):
    ride_id: str
    latitude: float
    longitude: float
    matched_driver: str | None
    status: str
    city: str
    due_at: int | None


class Wanted(NamedTuple):
    """Rides that were received from `since` on, and have all that is given here."""

    statuses: Sequence[str]
    city: str | None = None
    rider_id: str | None = None
    driver_id: str | None = None
    since: int = 0
    needs_attention: bool | None = None
    """For their fare."""


class Due(NamedTuple):
    """Rides by `ride_tables.due_at`."""

    statuses: Sequence[str]
    since: int
    until: int = LAST_MS
    newest_first: bool = False
    only_riders_last: bool = False
    until_in: Mapping[str, int] = MappingProxyType({})
    """The cities that have their own `until`."""


_INDEXES = {
    "rider_id": "rides_by_rider",
    "driver_id": "rides_by_driver",
    "city": "rides_by_city",
    "status": "rides_by_status",
}
_BY_ATTENTION = {
    None: "",
    True: "AND due_at NOT NULL",
    False: f"AND (due_at IS NULL OR status NOT IN {BILLED})",
}
_decode_live_rides = json.Decoder(list[LiveRide]).decode
_IS_RIDERS_LAST = """NOT EXISTS (
    SELECT 1 FROM rides later WHERE later.rider_id = rides.rider_id AND later.received_at > rides.due_at
)"""


class RideLists:
    def __init__(self, file: Path) -> None:
        """Make it once the read model's file is known to be good."""
        self._db = sqlite3.connect(file, check_same_thread=False)
        self._thread = ThreadPoolExecutor(1)
        self._turn = asyncio.Lock()
        """Else the thread runs ahead of a busy loop, and its answers pile up in memory."""

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._db.close()

    async def _rows(self, query: str, *parameters: object) -> list[Any]:
        """Each row costs a turn at the interpreter's lock, so SQLite packs long answers into one."""
        async with self._turn:
            return await asyncio.wrap_future(
                self._thread.submit(lambda: self._db.execute(query, parameters).fetchall())
            )

    async def _events(self, query: str, *parameters: object) -> list[Record]:
        [[packed]] = await self._rows(f"SELECT group_concat(value) FROM ({query})", *parameters)
        events: list[Record] = orjson.loads(f"[{packed or ''}]")
        return events

    async def page(self, wanted: Wanted, before: Position, most: int) -> list[Record]:
        """Newest first. SQLite merges one walk along an index for each status."""
        columns = {"rider_id": wanted.rider_id, "driver_id": wanted.driver_id, "city": wanted.city}
        equal = {column: value for column, value in columns.items() if value is not None}
        index, statuses = _INDEXES[next(iter(equal), "status")], wanted.statuses
        if wanted.needs_attention:
            # Few rides need attention, so it is quicker to sort those than to walk past all the others.
            index, statuses = "rides_due", [status for status in statuses if status in BILLED]
        if not statuses:
            return []
        of_one = f"""
            SELECT received_at, ride_id, event FROM rides INDEXED BY {index}
            WHERE status = ? {"".join(f"AND {column} = ? " for column in equal)}
            AND received_at >= ? AND (received_at, ride_id) < (?, ?) {_BY_ATTENTION[wanted.needs_attention]}
        """
        merged = f"{' UNION ALL '.join([of_one] * len(statuses))} ORDER BY 1 DESC, 2 DESC LIMIT ?"
        rest = (*equal.values(), wanted.since, *before)
        given = [each for status in statuses for each in (status, *rest)]
        events = await self._events(f"SELECT value FROM ({merged}) JOIN events ON id = event", *given, most)
        return sorted(events, key=lambda event: (event["receivedAt"], event["rideId"]), reverse=True)

    async def due(self, wanted: Due, city: str | None, most: int) -> tuple[int, list[tuple[int, Record]]]:
        """How many there are, up to `MOST_COUNTED`, and the first with their times."""
        in_cities = "CASE city " + "WHEN ? THEN ? " * len(wanted.until_in) + "ELSE ? END"
        found = f"""
            SELECT due_at, event FROM rides INDEXED BY rides_due
            WHERE status IN ({", ".join("?" * len(wanted.statuses))}) AND due_at BETWEEN ? AND ?
            AND due_at <= {in_cities if wanted.until_in else "?"}
            AND city = ifnull(?, city) AND {_IS_RIDERS_LAST if wanted.only_riders_last else 1}
            ORDER BY due_at {"DESC" if wanted.newest_first else ""}
        """
        times = wanted.since, max([wanted.until, *wanted.until_in.values()])
        given = *wanted.statuses, *times, *chain(*wanted.until_in.items()), wanted.until, city
        count, rides = await self._counted(found, given, most)
        return count, sorted(rides, key=itemgetter(0), reverse=wanted.newest_first)

    async def booked(self, until: int, city: str | None, most: int) -> tuple[int, list[tuple[int, Record]]]:
        """As `due`, for the pre-bookings whose riders have yet to be picked up."""
        found = """
            SELECT booked_for, event FROM rides INDEXED BY rides_booked
            WHERE booked_for <= ? AND city = ifnull(?, city) ORDER BY booked_for
        """
        count, rides = await self._counted(found, (until, city), most)
        return count, sorted(rides, key=itemgetter(0))

    async def _counted(
        self, query: str, given: Sequence[object], most: int
    ) -> tuple[int, list[tuple[int, Record]]]:
        rows = await self._rows(
            f"""
            WITH found (listed_at, event) AS MATERIALIZED ({query} LIMIT {MOST_COUNTED})
            SELECT (SELECT count(*) FROM found), listed_at, value
            FROM (SELECT * FROM found LIMIT ?) JOIN events ON id = event
            """,
            *given,
            most,
        )
        return rows[0][0] if rows else 0, [(at, orjson.loads(value)) for _, at, value in rows]

    async def riders_with_number(self, number: str, most: int) -> list[str]:
        """For a search: the riders whose id is this phone number in any spelling, or ends with it."""
        return [each for each in await self._riders_by_ending(number) if end_alike(each, number)][:most]

    async def spellings_of(self, rider_id: str, most: int) -> list[str]:
        """The ids under which the same caller may have booked."""
        return [each for each in await self._riders_by_ending(rider_id) if may_be_same(each, rider_id)][:most]

    async def _riders_by_ending(self, number: str) -> list[str]:
        query = f"SELECT DISTINCT rider_id FROM rides WHERE rider_phone_ending = ? LIMIT {MOST_COUNTED}"
        return [rider_id for (rider_id,) in await self._rows(query, ending_of(number))]

    async def live(self, most: int) -> list[LiveRide]:
        """Those that changed last."""
        [[packed]] = await self._rows(
            """
            SELECT json_group_array(json_array(ride_id, latitude, longitude, driver_id, status, city, due_at))
            FROM (SELECT * FROM rides WHERE live ORDER BY at DESC LIMIT ?)
            """,
            most,
        )
        return _decode_live_rides(packed)

    async def matches_since(self, at: int, most: int) -> list[Record]:
        """Newest first."""
        query = "SELECT value FROM events WHERE at >= ? AND type = 'matched' ORDER BY at DESC LIMIT ?"
        return sorted(await self._events(query, at, most), key=lambda event: -event["at"])

    async def counts_since(self, at: int) -> dict[str, int]:
        return dict(await self._rows("SELECT type, count(*) FROM events WHERE at >= ? GROUP BY type", at))

    async def match_waits_since(self, at: int) -> list[int]:
        """From the request, or from the beginning of a search that came later."""
        [[packed]] = await self._rows(
            f"""
            SELECT json_group_array(
                at - max(received_at, ifnull(json_extract(CAST(value AS TEXT), '$.searchAt'), 0), (
                    SELECT ifnull(max(at), 0) FROM events anew INDEXED BY events_by_ride
                    WHERE ride_id = events.ride_id AND received_at = events.received_at
                    AND sequence BETWEEN 2 AND events.sequence AND {SEARCHES_ANEW}
                ))
            )
            FROM events WHERE at >= ? AND type = 'matched'
            """,
            at,
        )
        waits_ms: list[int] = orjson.loads(packed)
        return waits_ms

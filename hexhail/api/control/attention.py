"""The rides that an operator should look at."""

from hexhail.api.backend import Backend
from hexhail.api.control.drivers import is_silent, with_name
from hexhail.api.control.requests import MOST_READ
from hexhail.api.control.snapshot import MAX_RIDES_SHOWN
from hexhail.api.control.unanswered import unanswered
from hexhail.api.rides import event_to_ride, unopened_ride
from hexhail.readmodels.ride_lists import MOST_COUNTED, Due, LiveRide
from hexhail.readmodels.ride_tables import BILLED
from hexhail.readmodels.rides import Record
from processors.rules import Rules, to_ms
from processors.schema.territories import ELSEWHERE

_LISTED = 20
_LONG_SEARCH_S = 30
"""Or a quarter of the city's `search_timeout_s`, if that is less."""
_LATE_MS = 60_000
_HOUR_MS = 3_600_000
_ON_THE_WAY = ("matched", "enroute")
_OF_A_ROW = (
    *("rideId", "riderId", "driverId", "driverProfile", "latitude", "city", "status", "pickupAt"),
    *("reason", "attention", "fareCents", "currency", "pickupAddress", "dropoffAddress", "note"),
)


async def attention(backend: Backend, city: str | None, now_ms: int) -> Record:
    """By kind: how many, and the most pressing, each with the time `at` that makes it so.

    `pressing` counts each ride once, and no pre-booking that is going well.
    """
    policy, lists = backend.follower.policy(), backend.ride_lists
    long_since = {name: now_ms - _long_search_ms(each.rules) for name, each in policy.localities.items()}
    by_city = {name: since for name, since in long_since.items() if name is not None}
    late_since = now_ms - _LATE_MS
    wanted = {
        "searching": Due(["requested"], 0, long_since[None], until_in=by_city),
        "late": Due(_ON_THE_WAY, 0, late_since),
        "unmatched": Due(["unmatched"], now_ms - _HOUR_MS, newest_first=True, only_riders_last=True),
        # The dispatcher forgets a ride after this window, and then nobody can settle its fare.
        "fares": Due(BILLED, now_ms - to_ms(policy.rules.dedupe_window_s)),
    }
    found = {kind: _section(backend, *await lists.due(due, city, _LISTED)) for kind, due in wanted.items()}
    found["unanswered"] = await _unanswered(backend, city, now_ms)
    silent = await _silent(backend, city, now_ms)
    also_late = [ride for ride in silent if ride.status in _ON_THE_WAY and (ride.due_at or 0) <= late_since]
    return found | {
        "pressing": sum(each["count"] for each in found.values()) + len(silent) - len(also_late),
        "silent": _section(backend, min(len(silent), MOST_COUNTED), await _last_heard(backend, silent)),
        "upcoming": _section(backend, *await lists.booked(now_ms + _HOUR_MS, city, _LISTED)),
    }


def _long_search_ms(rules: Rules) -> int:
    return to_ms(min(_LONG_SEARCH_S, rules.search_timeout_s / 4))


def _section(backend: Backend, count: int, events: list[tuple[int, Record]]) -> Record:
    rides = [_row(at, with_name(backend, event_to_ride(event))) for at, event in events]
    return {"count": count, "hasMore": count >= MOST_COUNTED, "rides": rides}


def _row(at: int, ride: Record) -> Record:
    return {name: ride.get(name) for name in _OF_A_ROW} | {"at": at}


async def _unanswered(backend: Backend, city: str | None, now_ms: int) -> Record:
    # A request that was repeated is one ride.
    firsts = {request["rideId"]: request for request, _ in reversed(await unanswered(backend, now_ms))}
    requests = [each for each in firsts.values() if city in (None, each["city"] or ELSEWHERE)]
    oldest = sorted(requests, key=lambda each: each["receivedAt"])[:_LISTED]
    rides = [_row(each["receivedAt"], unopened_ride(each) | {"city": each["city"]}) for each in oldest]
    return {"count": len(requests), "hasMore": len(requests) >= MOST_READ, "rides": rides}


async def _silent(backend: Backend, city: str | None, now_ms: int) -> list[LiveRide]:
    positions, silent = backend.positions, []
    await positions.catch_up()
    async for rides in backend.pacer.slices(await backend.ride_lists.live(MAX_RIDES_SHOWN)):
        silent += [
            ride
            for ride in rides
            if ride.matched_driver
            and city in (None, ride.city)
            and is_silent(backend, positions.known(ride.matched_driver), ride.city, now_ms)
        ]
    return silent


async def _last_heard(backend: Backend, silent: list[LiveRide]) -> list[tuple[int, Record]]:
    """Of the rides that changed longest ago. 0 is a time unknown."""
    listed = []
    for ride in reversed(silent[-_LISTED:]):
        last = await backend.positions.last_of(ride.matched_driver or "")
        if event := backend.rides.ride(ride.ride_id):
            listed.append(((last and last.timestamp) or 0, event))
    return listed

"""The rides that an operator should look at."""

from hexhail.api.backend import Backend
from hexhail.api.control.drivers import with_name
from hexhail.api.control.snapshot import MAX_RIDES_SHOWN
from hexhail.api.rides import event_to_ride
from hexhail.readmodels.ride_lists import MOST_COUNTED, Due
from hexhail.readmodels.ride_tables import BILLED
from hexhail.readmodels.rides import Record
from processors.rules import to_ms

_LISTED = 20
_LONG_SEARCH_S = 30
"""Or a quarter of `search_timeout_s`, if that is less."""
_LATE_MS = 60_000
_HOUR_MS = 3_600_000
_OF_A_ROW = (
    *("rideId", "riderId", "driverId", "driverProfile", "latitude", "city"),
    *("reason", "attention", "fareCents", "currency"),
)


async def attention(backend: Backend, city: str | None, now_ms: int) -> Record:
    """By kind: how many, and the most pressing, each with the time `at` that makes it so."""
    policy = backend.follower.policy()
    long_ms = to_ms(min(_LONG_SEARCH_S, min(policy.every("search_timeout_s")) / 4))
    wanted = {
        "searching": Due(["requested"], 0, now_ms - long_ms),
        "late": Due(["matched", "enroute"], 0, now_ms - _LATE_MS),
        "unmatched": Due(["unmatched"], now_ms - _HOUR_MS, 2 * now_ms, True, only_riders_last=True),
        # The dispatcher forgets a ride after this window, and then nobody can settle its fare.
        "fares": Due(BILLED, now_ms - to_ms(policy.rules.dedupe_window_s), 2 * now_ms),
        "upcoming": Due(["scheduled"], 0, now_ms + _HOUR_MS),
    }
    found = {kind: await backend.ride_lists.due(due, city, _LISTED) for kind, due in wanted.items()}
    found["silent"] = await _silent(backend, city)
    return {
        kind: {
            "count": count,
            "hasMore": count >= MOST_COUNTED,
            "rides": [_row(backend, *each) for each in rides],
        }
        for kind, (count, rides) in found.items()
    }


def _row(backend: Backend, at: int, event: Record) -> Record:
    ride = with_name(backend, event_to_ride(event))
    return {name: ride.get(name) for name in _OF_A_ROW} | {"at": at}


async def _silent(backend: Backend, city: str | None) -> tuple[int, list[tuple[int, Record]]]:
    """Rides whose drivers have signed off, or whose last ping is older than the TTL. 0 is a time unknown."""
    positions, silent = backend.positions, []
    await positions.catch_up()
    live = await backend.ride_lists.live(MAX_RIDES_SHOWN) if positions.is_current else []
    async for rides in backend.pacer.slices(live):
        silent += [
            (ride.ride_id, ride.matched_driver)
            for ride in rides
            if ride.matched_driver and city in (None, ride.city) and not positions.of(ride.matched_driver)
        ]
    listed = []
    for ride_id, driver_id in reversed(silent[-_LISTED:]):
        last = await positions.last_of(driver_id)
        if event := backend.rides.ride(ride_id):
            listed.append(((last and last.timestamp) or 0, event))
    return min(len(silent), MOST_COUNTED), listed

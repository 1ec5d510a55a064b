"""Where a stream begins, given the last id that its client saw.

An id that this replica does not know has two likely causes. Another replica may be ahead of this one. Or
Kafka was restored to an older state, and will give out that id again. Catching up tells the two apart.
"""

from typing import NamedTuple

from hexhail.api.backend import Backend
from hexhail.api.refusals import unavailable
from hexhail.readmodels.rides import Record
from processors.schema.events import FINAL
from processors.schema.topics import DRIVER_INBOX, RIDE_EVENTS
from topology.clock import now_ms

_RECENT_MESSAGES = 50
"""Among which is the ride in hand, however many next ones were offered since."""


class InboxStart(NamedTuple):
    standing: list[int]
    """The offsets of earlier offers, assignments, reservations and plan that the stream sends first."""
    after: int
    """The stream then sends all that follows this offset."""


async def ride_start(backend: Backend, ride: Record, seen: int | None) -> int:
    """The sequence after which the stream begins. It starts over if the ride has no such event."""
    if not seen:
        return 0
    if not backend.rides.events(ride, seen - 1, 1):
        await _catch_up(backend, RIDE_EVENTS)
    return seen if backend.rides.events(ride, seen - 1, 1) else 0


async def inbox_start(backend: Backend, driver_id: str, seen: int | None) -> InboxStart:
    """A client gets all that still stands, unless it names a message of this inbox."""
    if seen is not None:
        if not backend.rides.inbox(driver_id, seen - 1, 1):
            await _catch_up(backend, DRIVER_INBOX)
        if _is_in_inbox(backend, driver_id, seen):
            return InboxStart([], seen)
    recent = backend.rides.last_in_inbox(driver_id, _RECENT_MESSAGES)
    last = recent[-1][0] if recent else -1
    after = last if seen is None else min(seen, last)
    last_by_ride = {message["rideId"]: (offset, message) for offset, message in recent}
    standing = (offset for offset, message in last_by_ride.values() if _still_stands(backend, message))
    return InboxStart(sorted(offset for offset in standing if offset <= after), after)


async def _catch_up(backend: Backend, name: str) -> None:
    settings = backend.settings
    if not await backend.ride_updater.reaches_end(settings.topic(name), settings.api_timeout_s):
        raise unavailable("this replica is behind the stream's last id: try again")


def _is_in_inbox(backend: Backend, driver_id: str, offset: int) -> bool:
    if (advised := backend.advice.of(driver_id, now_ms())) and advised.offset == offset:
        return True
    return any(found == offset for found, _ in backend.rides.inbox(driver_id, offset - 1, 1))


def _still_stands(backend: Backend, message: Record) -> bool:
    if message["type"] == "offer":
        return bool(message["expiresAt"] > now_ms())
    if message["type"] == "plan":
        return bool(message["stops"])
    ride = backend.rides.ride(message["rideId"])
    return message["type"] in ("assigned", "reserved") and not (ride and ride["status"] in FINAL)

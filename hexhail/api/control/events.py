"""A ride's last events, and what only they say of its drivers."""

from hexhail.api.backend import Backend
from hexhail.readmodels.rides import Record

_MOST_TOLD = 200
_ENDS_A_RESERVATION = ("unreserved", "offered", "matched", "cancelled", "unmatched")


def events_of(backend: Backend, ride: Record) -> list[Record]:
    """A rejection may have come after the ride's last change."""
    return backend.rides.events(ride, max(0, ride["sequence"] - _MOST_TOLD), 2 * _MOST_TOLD)


def former_drivers(ride: Record, events: list[Record]) -> set[str]:
    """The drivers who have declined or left the ride. Its searches pass over them."""
    former: set[str] = set()
    for index, event in enumerate(events):
        if event["type"] == "unreserved" and event["reason"] in ("driver_cancelled", "redispatched"):
            former.update(filter(None, [reserved_driver(events[:index])]))
        elif event["driverId"]:
            (former.discard if event["status"] == "scheduled" else former.add)(event["driverId"])
    return former - {ride["driverId"]}


def reserved_driver(events: list[Record]) -> str | None:
    """Once the lead has begun, the ride's events no longer name the driver whom it still waits for."""
    for event in reversed(events):
        if event["type"] in _ENDS_A_RESERVATION:
            break
        if event["status"] == "scheduled":
            driver_id: str | None = event["driverId"]
            return driver_id
    return None

"""How long a tracking link lasts, and what it shows. Anyone may hold a link, so it shows no ids."""

from hexhail.api.backend import Backend
from hexhail.api.plans import car_of
from hexhail.api.rides import event_to_ride, shown_to
from hexhail.api.tokens import Caller
from hexhail.readmodels.rides import Record
from processors.schema.events import FINAL

_AFTER_THE_END_MS = 3_600_000
_LONGEST_RIDE_MS = 86_400_000
TRACKED_FIELDS = (
    *("status", "pickupAt", "endedAt", "latitude", "longitude", "dropoffLatitude", "dropoffLongitude"),
    *("stops", "stopsReached", "pickupAddress", "dropoffAddress", "driverProfile"),
    *("currency", "quotedFareCents", "quotedFareLines", "fareCents", "fareLines", "tipCents", "tollsCents"),
    *("tripDistanceM", "distanceSource", "tripDurationS"),
)


def link_expires_at(event: Record) -> int:
    """For a ride's last event. Until the ride has ended this is only a limit, and the end moves it."""
    if event["status"] in FINAL:
        return int(event.get("endedAt") or event["at"]) + _AFTER_THE_END_MS
    return int(max(event["receivedAt"], event.get("pickupAt") or 0)) + _LONGEST_RIDE_MS


def has_car(event: Record) -> bool:
    return event["matchedAt"] is not None and event["status"] not in FINAL


def tracked(backend: Backend, event: Record) -> Record:
    """A link's holder reads these fields only as far as the ride's rider may."""
    ride = shown_to(Caller("rider", event["riderId"]), event_to_ride(event))
    shown = {name: ride.get(name) for name in TRACKED_FIELDS}
    return shown | {"car": _car_of(backend, ride) if has_car(ride) else None}


def _car_of(backend: Backend, ride: Record) -> Record | None:
    ping = backend.positions.of(ride["driverId"])
    if ping is None or ping.latitude is None or ping.longitude is None:
        return None
    return car_of(backend, ride["rideId"], ride["status"] == "started", ping)

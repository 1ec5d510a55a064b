"""A driver as an operator sees them."""

from msgspec import to_builtins

from hexhail.api.backend import Backend
from hexhail.readmodels.rides import Record
from processors.schema.fields import LAST_MS
from processors.schema.pings import Ping


async def describe_driver(backend: Backend, driver_id: str) -> Record:
    await backend.positions.catch_up()
    ping = await backend.positions.last_of(driver_id) or Ping(driver_id=driver_id)
    last_word, has_car = backend.drivers.of(driver_id).suspension, ping.latitude is not None
    suspension = last_word if last_word and last_word.is_on else None
    return {
        "driverId": driver_id,
        "latitude": ping.latitude,
        "longitude": ping.longitude,
        "heading": ping.heading,
        "status": ping.timestamp and (ping.status or "AVAILABLE"),
        "timestamp": ping.timestamp,
        "stale": (ping.timestamp or 0) < backend.positions.fresh_since_ms,
        "products": ping.products,
        "seats": ping.seats if has_car else None,
        "attributes": ping.attributes if has_car else None,
        "rideId": _ride_in_hand(backend, driver_id),
        "suspended": suspension is not None if backend.drivers.is_readable else None,
        "suspendedBy": suspension and suspension.operator_id,
        "suspendedAt": suspension and suspension.at,
        "suspensionReason": suspension and suspension.reason,
        "suspendedUntil": suspension and suspension.until,
        "profile": profile_of(backend, driver_id),
    }


def _ride_in_hand(backend: Backend, driver_id: str) -> str | None:
    record = backend.drivers.of(driver_id)
    return (
        record.stops[0].ride_id
        if record.is_pooled and record.stops
        else backend.free_drivers.nearby.ride_of(driver_id)
    )


def profile_of(backend: Backend, driver_id: str) -> Record | None:
    profile = backend.drivers.of(driver_id).profile
    return {"driverId": driver_id, **to_builtins(profile)} if profile else None


async def find_driver(backend: Backend, driver_id: str) -> Record | None:
    """None if this replica has no ping, no ride, no profile and no suspension of the driver."""
    driver = await describe_driver(backend, driver_id)
    record = backend.drivers.of(driver_id)
    is_known = (
        driver["timestamp"] or driver["rideId"] or record.suspension or record.profile or record.reservations
    )
    return driver if is_known or backend.rides.rides_of("driver", driver_id, (LAST_MS, ""), 1) else None

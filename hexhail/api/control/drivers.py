"""Who a driver is, whether they are licensed, and what they are reserved for."""

from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import to_builtins

from hexhail.api.backend import Backend
from hexhail.readmodels.rides import Record
from processors.plans import is_licensed
from processors.policy.policy import Locality
from processors.rules import to_ms
from processors.schema.drivers import Profile, Reservation
from processors.schema.pings import Ping


def named(backend: Backend, driver_id: str) -> Record:
    profile = backend.drivers.of(driver_id).profile
    return {"driverId": driver_id, "driverProfile": profile and to_builtins(profile.public)}


def with_name(backend: Backend, record: Record) -> Record:
    """A ride or an event keeps the profile that it has, since the plate may have changed since."""
    if record.get("driverProfile") or not record["driverId"]:
        return record
    return record | named(backend, record["driverId"])


def licence_trouble(
    profile: Profile | None, locality: Locality, at_ms: int
) -> Literal["lapsed", "missing"] | None:
    """A lapse is shown even where no licence is required."""
    if profile is None or profile.licensed_until is None:
        return "missing" if locality.rules.require_profile else None
    clock = ZoneInfo(locality.timezone) if locality.timezone else UTC
    today = datetime.fromtimestamp(at_ms // 1000, clock).date().isoformat()
    return "lapsed" if profile.licensed_until < today else None


def is_silent(backend: Backend, ping: Ping | None, city: str | None, now_ms: int) -> bool:
    """Whether a driver with this last ping has signed off, or has let the city's TTL pass.

    Nobody is silent for want of data.
    """
    backend.stage_watch.want()
    if not backend.positions.is_current:
        return False
    if ping and ping.status == "OFFLINE":
        return True
    localities, ping_at = backend.follower.policy().localities, (ping and ping.timestamp) or 0
    ttl_ms = to_ms(localities.get(city, localities[None]).rules.driver_ttl_s)
    return ping_at < now_ms - ttl_ms and not backend.stage_watch.ping_outages.explain(ping_at, ttl_ms, now_ms)


def card_of(backend: Backend, driver: Record, now_ms: int) -> Record:
    """Adds to what `describe_driver` gives. The rules are those of the city of the last ping."""
    policy, record = backend.follower.policy(), backend.drivers.of(driver["driverId"])
    point = driver["latitude"], driver["longitude"]
    locality = policy.localities[None] if None in point else policy.city_at(point)
    return driver | {
        "city": locality.city,
        "isSilent": is_silent(backend, backend.positions.known(driver["driverId"]), locality.city, now_ms),
        "licence": licence_trouble(record.profile, locality, now_ms),
        "isUnlicensed": not is_licensed(record.profile, locality, now_ms),
        "isInShadow": locality.rules.mode == "shadow",
        "stops": to_builtins(record.accepted_stops),
        "reservations": [_reservation_row(backend, each) for each in record.reservations],
    }


def _reservation_row(backend: Backend, reservation: Reservation) -> Record:
    ride = backend.rides.ride(reservation.ride_id) or {}
    return {
        "rideId": reservation.ride_id,
        "pickupAt": reservation.slot.pickup_at,
        "riderId": ride.get("riderId"),
        **{name: ride.get(name) for name in ("city", "pickupAddress", "dropoffAddress", "note")},
    }

"""The values of `driver-holds`. Format 1 had a hold and a next hold, and no stops."""

from processors.migration import parts
from processors.migration.parts import Json, picked
from processors.rules import Rules
from processors.schema.drivers import DRIVER, Driver
from processors.schema.wire import OlderFormatError


def read_driver(value: bytes | None, rules: Rules) -> Driver:
    """In either format, for readers that start before the migration. Raises `InvalidRecordError`."""
    try:
        return DRIVER.decode(value)
    except OlderFormatError:
        with parts.reading(value, "a driver") as hold:
            new = upgraded_driver(hold, rules)
    return DRIVER.decode(parts.encoded(new))


def upgraded_driver(hold: Json, rules: Rules) -> Json:
    """Each ride tells its stops, and how far it truly is, as soon as it is migrated too."""
    new = picked(hold, "driverId", "suspension", queues="zones")
    new["revision"] = parts.revision(hold["version"], hold["rideId"] is not None)
    new["lastToken"] = max(hold["version"], hold.get("granted", 0))
    if hold["tripEndedAt"]:
        ride_id, token = hold.get("lastTrip") or ("", 0)
        new["lastTrip"] = {"rideId": ride_id, "token": token, "completedAt": hold["tripEndedAt"]}
    new["bookings"] = [] if hold["rideId"] is None else [_in_hand(hold, rules)]
    if following := hold.get("nextRide"):
        new["bookings"].append(_booking(following, rules))
    return new


def _booking(held: Json, rules: Rules) -> Json:
    watch = parts.watch(held.get("watch"), rules)
    return picked(held, "rideId", token="version") | {"state": "offered", "watch": watch}


def _in_hand(hold: Json, rules: Rules) -> Json:
    booking = _booking(hold, rules) | picked(hold, "tripEnd")
    if hold["phase"] == "trip" or hold.get("tripEnd"):
        booking |= {"state": "aboard", "hasPingedOnTrip": hold["phase"] == "trip"}
    elif hold["phase"] == "handover":
        booking["handover"] = {"endedAt": 0}
    elif hold["version"] == hold.get("granted"):
        # It was a next ride, and may not have heard that the trip before has ended.
        booking["handover"] = {"endedAt": 0, "endedByPing": True, "availableAt": hold["tripEndedAt"]}
    return booking

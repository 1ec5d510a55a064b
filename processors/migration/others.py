"""The state of drivers and zones."""

from processors.migration import parts
from processors.migration.parts import Json, picked
from processors.rules import Rules


def upgraded_driver(hold: Json, rules: Rules) -> Json:
    new = picked(hold, "driverId", "suspension", queues="zones")
    new |= {"revision": 1, "lastToken": max(hold["version"], hold.get("granted", 0)), "bookings": []}
    if hold["tripEndedAt"]:
        ride_id, token = hold.get("lastTrip") or ("", 0)
        new["lastTrip"] = {"rideId": ride_id, "token": token, "completedAt": hold["tripEndedAt"]}
    for booked in filter(None, [hold if hold["rideId"] else None, hold.get("nextRide")]):
        booking = picked(booked, "rideId", "tripEnd", token="version")
        # The ride tells its true state, and its stops, as soon as it is migrated too.
        booking |= {"state": "offered", "watch": parts.watch(booked.get("watch"), rules)}
        booking["hasPingedOnTrip"] = booked.get("phase") == "trip"
        if booked.get("phase") == "handover":
            booking["handover"] = {"endedAt": 0}
        new["bookings"].append(booking)
    return new


def upgraded_zone(key: bytes, old: Json) -> dict[bytes, Json]:
    """The rides in its line are left out: each asks again as soon as it is migrated."""
    records = {}
    for rank, (driver_id, visitor) in enumerate(old["visitors"].items()):
        listed_in = rank if visitor.get("isListed") else None
        records[key + b"\0d" + driver_id.encode()] = visitor | {"listedIn": listed_in, "revision": 0}
    head = picked(old, "name", "graceMs", "revision", "timedOutAt", "lastSince")
    # The first timeout finds who has left, and sets the next.
    return records | {key: head | {"timers": {"expire": old["timedOutAt"] + 1}}}

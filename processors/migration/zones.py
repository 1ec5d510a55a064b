"""The state of zones. Format 1 had a zone's drivers and its waiting rides in one record."""

from processors.migration import parts
from processors.migration.parts import Json, picked
from processors.rules import Rules


def upgraded_zone(key: bytes, old: Json, rules: Rules) -> dict[bytes, Json]:
    """Both were in order: the drivers among those with one `since`, and the rides by age."""
    records = {}
    for rank, (driver_id, visitor) in enumerate(old["visitors"].items()):
        records[key + b"\0d" + driver_id.encode()] = visitor | {
            "listedIn": rank if visitor.get("isListed") else None,
            "revision": parts.revision(visitor.get("version", 0), "heldAt" in visitor),
        }
    for place, (ride_id, call) in enumerate(old["line"].items()):
        records[key + b"\0r" + ride_id.encode()] = {"place": place, "call": parts.call_queue(call, rules)}
    head = picked(old, "name", "graceMs", "revision", "timedOutAt")
    # The first timeout finds who has left, and sets the next.
    return records | {key: head | {"timers": {"expire": old["timedOutAt"] + 1}}}

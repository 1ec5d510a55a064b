"""Reads what the releases cb8aa11 and b0d700b stored, which is format 1, and gives it in format 2.

No other code knows of a former release. This works on plain JSON, so it stays right when the types change.
"""

from typing import Any

import orjson

from processors.migration.commands import upgraded_commands
from processors.migration.others import upgraded_driver, upgraded_zone
from processors.migration.rides import upgraded_ride, upgraded_unknown_ride
from processors.policy.policy import Policy
from processors.schema.commands import COMMAND, RIDER_KEY, ZONE_KEY, Command, Retell
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.topics import DRIVER_HOLDS
from processors.schema.wire import OlderFormatError, format_of

_FORMAT = 2
_HOLDING_A_DRIVER = {"offered", "next", "matched", "enroute", "arrived", "started"}


def is_old(value: bytes) -> bool:
    return format_of(value) == 1


def read_commands(record: Incoming, policy: Policy) -> list[Command]:
    """A record of `dispatch-commands` in either format. Raises `InvalidRecordError`."""
    try:
        return [COMMAND.decode(record.value)]
    except OlderFormatError:
        try:
            commands = upgraded_commands(orjson.loads(record.value or b""), record.time_ms, policy.rules)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InvalidRecordError(f"not a command of format 1: {error!r}") from None
    return [COMMAND.decode(_encoded(each)) for each in commands]


def read_state(topic: str, key: bytes, value: bytes, policy: Policy) -> dict[bytes, bytes]:
    """A changelog's record in either format, as the records of format 2 that take its place."""
    return migrate(topic, key, value, policy)[0] if is_old(value) else {key: value}


def migrate(topic: str, key: bytes, value: bytes, policy: Policy) -> tuple[dict[bytes, bytes], list[Command]]:
    """Takes a record of format 1. Gives its new records, and the commands that must be sent with them."""
    old, commands = orjson.loads(value), list[Command]()
    if topic == DRIVER_HOLDS:
        records = {key: upgraded_driver(old, policy.rules)}
    elif key.startswith(ZONE_KEY):
        records = upgraded_zone(key, old)
    elif key.startswith(RIDER_KEY):
        records = {key: old}
    elif old.get("status") == "unopened":
        records = {key: upgraded_unknown_ride(old)}
    else:
        records = {key: upgraded_ride(old, policy)}
        if records[key]["stage"]["type"] in _HOLDING_A_DRIVER:
            # A hold of format 1 has no stops.
            commands.append(Retell(key.decode()))
    return {name: _encoded(each) for name, each in records.items()}, commands


def _encoded(value: dict[str, Any]) -> bytes:
    return orjson.dumps(value | {"v": _FORMAT})

"""The records of the dispatcher's topics, in whichever format they are."""

from collections.abc import Iterator
from typing import NamedTuple

from processors.migration.commands import upgraded_commands
from processors.migration.drivers import upgraded_driver
from processors.migration.parts import Json, encoded, reading
from processors.migration.rides import news_for_driver, upgraded_ride, upgraded_unknown_ride
from processors.migration.zones import upgraded_zone
from processors.policy.policy import Policy
from processors.schema.commands import COMMAND, RIDER_KEY, ZONE_KEY, Command, command_record
from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import DRIVER_HOLDS
from processors.schema.wire import OlderFormatError, format_of


class Rewrite(NamedTuple):
    """One transaction of the migration."""

    changes: dict[bytes, bytes]
    """For the changelog, by key."""
    commands: list[Outgoing]
    old_records: int
    old_bytes: int


def read_commands(record: Incoming, policy: Policy) -> list[Command]:
    """A record of `dispatch-commands` in either format. Raises `InvalidRecordError`."""
    try:
        return [COMMAND.decode(record.value)]
    except OlderFormatError:
        with reading(record.value, "a command") as old:
            commands = upgraded_commands(old, record.time_ms, policy.rules)
    return _as_commands(commands)


def read_state(topic: str, key: bytes, value: bytes, policy: Policy) -> dict[bytes, bytes]:
    """A changelog's record in either format, as the records of format 2 that take its place."""
    return _upgraded(topic, key, value, policy)[0] if format_of(value) == 1 else {key: value}


def rewrite(topic: str, stored: Iterator[tuple[bytes, bytes]], policy: Policy, most_bytes: float) -> Rewrite:
    """Takes a changelog's keys and values off `stored` until it has met so many bytes of format 1.

    At the end it gives no changes. Raises `InvalidRecordError` for a record that no release wrote.
    """
    changes, commands, old_records, old_bytes = dict[bytes, bytes](), list[Outgoing](), 0, 0
    for key, value in stored:
        if format_of(value) == 1:
            records, news = _upgraded(topic, key, value, policy)
            changes |= records
            commands += map(command_record, news)
            old_records, old_bytes = old_records + 1, old_bytes + len(value)
            if old_bytes >= most_bytes:
                break
    return Rewrite(changes, commands, old_records, old_bytes)


def _upgraded(
    topic: str, key: bytes, value: bytes, policy: Policy
) -> tuple[dict[bytes, bytes], list[Command]]:
    """The new records, and the commands that must be sent with them."""
    records: dict[bytes, Json]
    news: list[Json] = []
    with reading(value, f"the record {key!r} of {topic}") as old:
        if topic == DRIVER_HOLDS:
            records = {key: upgraded_driver(old, policy.rules)}
        elif key.startswith(ZONE_KEY):
            records = upgraded_zone(key, old, policy.rules)
        elif key.startswith(RIDER_KEY):
            records = {key: old}
        elif old["status"] == "unopened":
            records = {key: upgraded_unknown_ride(old)}
        else:
            records, news = {key: upgraded_ride(old, policy)}, news_for_driver(old)
    return {name: encoded(each) for name, each in records.items()}, _as_commands(news)


def _as_commands(upgraded: list[Json]) -> list[Command]:
    return [COMMAND.decode(encoded(each)) for each in upgraded]

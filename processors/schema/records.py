"""The Kafka records that processors take and return, as plain values."""

from collections.abc import Sequence
from typing import NamedTuple

from processors.kernel import Run
from processors.schema.topics import DEAD_LETTERS

BY_KEY = -1
"""Given as a record's partition, this picks the partition by murmur2 of the key."""

HALO_HEADERS = [("halo", b"1")]
"""Mark a ping on `driver-locations` that is a copy for a neighbouring region's partition."""

SHED_HEADER = ("shed", b"1")
"""Marks a request on `enriched-rider-requests` that the gate has shed, so that no matcher searches for it."""

SCHEMA_ID_HEADER = "__value_schema_id"
"""The header in which Confluent's serialisers may name a schema, instead of in a prefix of the value."""
_MOST_SCHEMA_ID_BYTES = 256

MAX_DEAD_LETTER_BYTES = 16 << 20
"""The most that the gate keeps of a user's record. Other stages read only Hexhail's own, and keep less."""
_USUAL_DEAD_LETTER_BYTES = 256 << 10
_MOST_REASON_CHARACTERS = 4000
_HEADER_ROOM_BYTES = 64 << 10
_TRUNCATED_HEADER = ("truncated", b"1")
TOO_OLD = "older than dedupe_window_s"

Headers = Sequence[tuple[str, bytes]]


class Incoming(NamedTuple):
    topic: str
    partition: int
    offset: int
    time_ms: int
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    """A record that librdkafka read may lack these, since they are costly there. Call `Records.headers`."""


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int = BY_KEY
    headers: Headers = ()


class Bulk(NamedTuple):
    """Many records for one partition. They stay in the kernel, to avoid an object for each record."""

    topic: str
    partition: int
    run: Run

    def records(self) -> list[Outgoing]:
        topic, partition, run = self
        return [Outgoing(topic, key, value, partition, headers) for key, value, headers in run.records()]


class InvalidRecordError(ValueError):
    """The record belongs in `dead-letters`; the message is its reason."""


class TooOldError(InvalidRecordError):
    """Its reason begins with `TOO_OLD`."""


def is_halo_copy(headers: Headers) -> bool:
    """Whether a record of `driver-locations` repeats one on the ping's home partition."""
    return HALO_HEADERS[0] in headers


def dead_letter(record: Incoming, reason: str, most_bytes: int = _USUAL_DEAD_LETTER_BYTES) -> Outgoing:
    headers = [
        ("reason", reason[:_MOST_REASON_CHARACTERS].encode(errors="replace")),
        ("topic", record.topic.encode()),
        ("partition", b"%d" % record.partition),
        ("offset", b"%d" % record.offset),
    ]
    if schema_id := dict(record.headers).get(SCHEMA_ID_HEADER):
        headers.append((SCHEMA_ID_HEADER, schema_id[:_MOST_SCHEMA_ID_BYTES]))
    letter = Outgoing(DEAD_LETTERS, record.key, record.value, BY_KEY, headers)
    if len(record.key or b"") + len(record.value or b"") > most_bytes - _HEADER_ROOM_BYTES:
        return truncated(letter, most_bytes // 16)
    return letter


def truncated(letter: Outgoing, most_bytes: int) -> Outgoing:
    """Cuts a dead letter that is too large for Kafka. Its headers still say where the original is."""
    _, key, value, _, headers = letter
    return letter._replace(
        key=key and key[:most_bytes],
        value=value and value[:most_bytes],
        headers=[*dict.fromkeys([*headers, _TRUNCATED_HEADER])],
    )

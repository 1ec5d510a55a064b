"""Carries a value that is too large for one record over a compacted topic.

The parts go first, under keys that no other value's parts have. A list of those keys then takes the value's
place, so a reader sees all of the new value or none of it.
"""

from dataclasses import dataclass
from hashlib import sha256

from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.wire import Codec, Versioned

PART_PREFIX = b"part/"
PART_BYTES = 950_000
"""Kafka accepts records of up to a megabyte."""


@dataclass(slots=True)
class _Contents(Versioned):
    parts: list[str]


_CONTENTS = Codec[_Contents](_Contents)


def in_parts(record: Outgoing) -> tuple[list[Outgoing], Outgoing]:
    """Returns the parts to send first, and the record to send once they are stored.

    A record that is small enough has no parts.
    """
    if len(value := record.value or b"") <= PART_BYTES:
        return [], record
    digest = sha256(value).hexdigest().encode()
    parts = [
        record._replace(key=b"%b%b/%d" % (PART_PREFIX, digest, at), value=value[at : at + PART_BYTES])
        for at in range(0, len(value), PART_BYTES)
    ]
    contents = _Contents([(part.key or b"").decode() for part in parts])
    return parts, record._replace(value=_CONTENTS.encode(contents))


class Parts:
    def __init__(self) -> None:
        self._waiting: dict[bytes, bytes] = {}
        self.used: set[bytes] = set()
        """The keys of the parts that have been joined. Delete those parts once their value is replaced."""

    def take(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            self._waiting.pop(key, None)
            self.used.discard(key)
        else:
            self._waiting[key] = value

    def whole(self, value: bytes | None) -> bytes | None:
        """Joins a value that is a list of parts, and returns any other value unchanged.

        Raises `InvalidRecordError` if a part is missing.
        """
        try:
            keys = [key.encode() for key in _CONTENTS.decode(value).parts]
        except InvalidRecordError:
            return value
        if not self._waiting.keys() >= {*keys}:
            raise InvalidRecordError("some of its parts are missing")
        joined = b"".join(self._waiting.pop(key, b"") for key in keys)
        self.used.update(keys)
        return joined

"""How far one endpoint has come in one partition of the ledger, and what is safe to commit.

The committed offset cannot pass an event that still waits. With that offset alone, one refused ride would
make a restart send up to a day of other rides again. So the commit's metadata says which rides still wait.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from hexhail.webhooks.events import Event

_MOST_NAMED = 300
"""So many offsets fit in the 4,096 bytes of metadata that a broker allows by default."""


class _Metadata(msgspec.Struct):
    """Its offsets count from the committed one, which keeps them short."""

    read: int
    waiting: list[int]


class Checkpoint(NamedTuple):
    read: int
    """Every event from this offset on is still to be sent."""
    waiting: tuple[int, ...] = ()
    """Earlier offsets, in order. Each of these events is still to be sent, with the rest of its ride."""

    @property
    def offset(self) -> int:
        """Where reading must resume."""
        return self.waiting[0] if self.waiting else self.read

    @property
    def metadata(self) -> str:
        relative = _Metadata(self.read - self.offset, [each - self.offset for each in self.waiting])
        return msgspec.json.encode(relative).decode()

    @classmethod
    def of(cls, offset: int, metadata: str | None) -> "Checkpoint":
        """An offset that was set with Kafka's own tools has no metadata, and everything after it is sent."""
        try:
            relative = msgspec.json.decode(metadata or "", type=_Metadata)
        except msgspec.DecodeError:
            return cls(offset)
        return cls(offset + relative.read, tuple(offset + each for each in relative.waiting))


class Progress:
    def __init__(self, start: Checkpoint) -> None:
        self._position = start.offset
        self._resuming = start if start.waiting else None
        """The checkpoint that reading began from, until all that it covers has been read again."""
        self._waiting_rides: set[str] = set()

    def is_owed(self, event: Event) -> bool:
        """Whether the event is still to be sent. Call it for every event that is read, in order."""
        if self._resuming is None or event.offset >= self._resuming.read:
            return True
        if event.offset in self._resuming.waiting:
            self._waiting_rides.add(event.ride_id)
        return event.ride_id in self._waiting_rides

    def read_to(self, position: int) -> None:
        """Takes the next offset to read, which moves past transaction markers and aborted records too."""
        self._position = position
        if self._resuming and position >= self._resuming.read:
            self._resuming = None

    def checkpoint(self, first_waiting: Iterable[int]) -> Checkpoint:
        """Takes the offset of each ride's first waiting event."""
        if self._resuming:
            # A waiting ride may have events that are not read yet, and only the old checkpoint covers them.
            return self._resuming
        waiting = sorted(first_waiting)
        read = waiting[_MOST_NAMED] if len(waiting) > _MOST_NAMED else self._position
        return Checkpoint(read, tuple(waiting[:_MOST_NAMED]))

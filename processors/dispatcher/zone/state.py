"""All that the dispatcher knows of a zone. Each driver and each waiting ride is a record of `ride-state`."""

from dataclasses import dataclass, field

from msgspec import json

from processors.rules import is_ahead
from processors.schema.commands import CallQueue
from processors.schema.fields import Status
from processors.schema.wire import Record, RecordCodec

MAX_VISITORS = 2000
MAX_IN_LINE = 500
MAX_BYTES = 2_000_000
"""Of all a zone's records, since a transaction that touches the zone reads them all."""
_TIMER_STEP_MS = 1000
_REMEMBERED_MS = 900_000
"""A driver who has left is remembered for so long, in case late pings show that they never did."""
_LONGEST_OUTAGE_MS = 86_400_000
"""The last drivers to fall silent in a queue are remembered for so long, in case the pings failed."""
_VISITOR_KEY, _WAITING_KEY = b"\0d", b"\0r"
"""Follow the zone's key, and come before the driver's or the ride's id."""


class Visitor(Record):
    """A driver who is in the zone, or lately was."""

    since: int | None = None
    """The place in the queue: when it was taken. None once it is lost."""
    listed_in: int | None = None
    """The revision of the driver's last event, if that was `entered`. It orders those with one `since`."""
    leaves_at: int = 0
    """Unless a ping comes from inside before."""

    # The newest ping.
    stamp: tuple[int, int] = (0, 0)
    seen_at: int = 0
    is_inside: bool = False
    status: Status | None = None
    position: tuple[float, float] = (0, 0)
    products: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    seats: int = 0

    # As the driver's machine last said.
    revision: int = 0
    held_at: int | None = None
    """None while the driver is free."""
    is_suspended: bool = False
    is_called: bool = False
    """The zone's claim is on its way."""

    @property
    def is_listed(self) -> bool:
        return self.listed_in is not None


class Waiting(Record):
    """A ride that found nobody in the queue."""

    place: int
    call: CallQueue


class Head(Record):
    """The zone's own record."""

    name: str
    """As in `ToZone`."""
    grace_ms: int = 0
    revision: int = 0
    timed_out_at: int = 0
    """When its timer last fired. A timer fires once, so the zone's time never goes back before that."""
    last_since: int = 0
    """The latest place that was given. No place is given before one that a fast clock has dated ahead."""
    timers: dict[str, int] | None = None


HEAD, VISITOR, WAITING = RecordCodec[Head](Head), RecordCodec[Visitor](Visitor), RecordCodec[Waiting](Waiting)


@dataclass(slots=True)
class Zone:
    head: Head
    visitors: dict[str, Visitor] = field(default_factory=dict)
    line: dict[str, Waiting] = field(default_factory=dict)
    """By ride, oldest first."""
    free_bytes: int = MAX_BYTES

    @classmethod
    def of(cls, key: bytes, records: dict[bytes, bytes]) -> "Zone":
        zone, line = cls(HEAD.decode(records[key])), []
        for name, value in records.items():
            zone.free_bytes -= len(value)
            if name.startswith(_VISITOR_KEY, len(key)):
                zone.visitors[name[len(key) + len(_VISITOR_KEY) :].decode()] = VISITOR.decode(value)
            elif name != key:
                line.append(WAITING.decode(value))
        zone.line = {each.call.wanted.ride_id: each for each in sorted(line, key=lambda each: each.place)}
        return zone

    def records(self, key: bytes) -> dict[bytes, bytes]:
        self.head.timers = {"expire": due_at} if (due_at := self._due_at()) else None
        visitors = {
            key + _VISITOR_KEY + who.encode(): VISITOR.encode(each) for who, each in self.visitors.items()
        }
        line = {key + _WAITING_KEY + ride.encode(): WAITING.encode(each) for ride, each in self.line.items()}
        return {key: HEAD.encode(self.head)} | visitors | line

    @property
    def has_queue(self) -> bool:
        return "#" not in self.head.name

    @property
    def heard_at(self) -> int:
        """Of the newest ping of any visitor."""
        return max((visitor.seen_at for visitor in self.visitors.values()), default=0)

    def due_at_of(self, visitor: Visitor, heard_at: int) -> int | None:
        """When the driver has left; after that, is forgotten. One who is held may yet get the place back."""
        if visitor.is_listed:
            return visitor.leaves_at
        if visitor.held_at or visitor.is_called:
            return None
        may_be_there = self.has_queue and visitor.is_inside and visitor.leaves_at > heard_at
        return visitor.leaves_at + (_LONGEST_OUTAGE_MS if may_be_there else _REMEMBERED_MS)

    def drop_times_ahead(self, now_ms: int) -> None:
        """Times from a clock that was fast would make new pings look old. Places in the queue stay."""
        if is_ahead(self.head.timed_out_at, now_ms):
            self.head.timed_out_at = 0
        for visitor in self.visitors.values():
            if is_ahead(visitor.seen_at, now_ms):
                visitor.stamp, visitor.seen_at = (0, 0), now_ms
                visitor.leaves_at = now_ms + self.head.grace_ms

    def try_reserve(self, new: object, former: object = None, keep_free_bytes: int = 0) -> bool:
        """Whether `new` fits in the place of `former`. If it does, it counts from now on."""
        wanted_bytes = len(json.encode(new)) - len(json.encode(former))
        if fits := wanted_bytes <= max(0, self.free_bytes - keep_free_bytes):
            self.free_bytes -= wanted_bytes
        return fits

    def release(self, former: object) -> None:
        self.try_reserve(None, former)

    def _due_at(self) -> int | None:
        heard_at = self.heard_at
        times = (self.due_at_of(each, heard_at) for each in self.visitors.values())
        first = min(filter(None, times), default=None)
        # Rounded up, so that the timers of many zones share a transaction.
        step_ms = max(1, min(_TIMER_STEP_MS, self.head.grace_ms // 20))
        return first and -(-max(first, self.head.timed_out_at + 1) // step_ms) * step_ms

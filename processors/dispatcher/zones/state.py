"""All that the dispatcher knows of a zone, which is also a value of `ride-state`."""

from msgspec import field, json

from processors.rules import is_ahead
from processors.schema.commands import CallQueue
from processors.schema.fields import Status
from processors.schema.wire import Part, Record, RecordCodec

MAX_VISITORS = 2000
MAX_IN_LINE = 500
MAX_BYTES = 980_000
"""A zone is one record, and Kafka takes a megabyte."""
MAX_LINE_BYTES = 180_000
VISITOR_BYTES = 352
"""The most that a visitor's fields can take, beside the id, the products and the attributes."""
_TIMER_STEP_MS = 1000
REMEMBERED_MS = 900_000
"""A driver who has left is remembered for so long, in case late pings show that they never did."""
_LONGEST_OUTAGE_MS = 86_400_000
"""The last drivers to fall silent in a queue are remembered for so long, in case the pings failed."""


class Visitor(Part, omit_defaults=True):
    """A driver who is in the zone, or lately was."""

    since: int | None = None
    """The place in the queue: when it was taken. None once it is lost."""
    is_listed: bool = False
    """The last event was `entered`."""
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
    version: int = 0
    held_at: int | None = None
    """None while the driver is free."""
    is_suspended: bool = False
    is_called: bool = False
    """The zone's claim is on its way."""


class ZoneState(Record):
    name: str
    """As in `ToZone`."""
    grace_ms: int = 0
    revision: int = 0
    timed_out_at: int = 0
    """When its timer last fired. A timer fires once, so the zone's time never goes back before that."""
    last_since: int = 0
    """The latest place that was given. No place is given before one that a fast clock has dated ahead."""
    visitors: dict[str, Visitor] = field(default_factory=dict)
    """By driver. Of two with one `since`, the first is ahead."""
    line: dict[str, CallQueue] = field(default_factory=dict)
    """The rides that found nobody, by id, oldest first."""

    @property
    def has_queue(self) -> bool:
        return "#" not in self.name

    @property
    def due_at(self) -> int | None:
        heard_at = self.heard_at
        first = min(
            filter(None, (self.due_at_of(each, heard_at) for each in self.visitors.values())), default=None
        )
        # Rounded up, so that the timers of many zones share a transaction.
        step_ms = max(1, min(_TIMER_STEP_MS, self.grace_ms // 20))
        return first and -(-max(first, self.timed_out_at + 1) // step_ms) * step_ms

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
        return visitor.leaves_at + (_LONGEST_OUTAGE_MS if may_be_there else REMEMBERED_MS)

    def drop_times_ahead(self, now_ms: int) -> None:
        """Times from a clock that was fast would make new pings look old. Places in the queue stay."""
        if is_ahead(self.timed_out_at, now_ms):
            self.timed_out_at = 0
        for visitor in self.visitors.values():
            if is_ahead(visitor.seen_at, now_ms):
                visitor.stamp, visitor.seen_at, visitor.leaves_at = (0, 0), now_ms, now_ms + self.grace_ms

    def queue(self) -> list[tuple[str, Visitor]]:
        listed = (each for each in self.visitors.items() if each[1].is_listed)
        return sorted(listed, key=lambda each: each[1].since or 0)


class Room:
    """By how much a zone's state may grow in this transaction, with all visitors' fields at their longest."""

    def __init__(self, zone: ZoneState) -> None:
        self._line_bytes = size_of(zone.line)
        cars = [(driver_id, each.products, each.attributes) for driver_id, each in zone.visitors.items()]
        self._left_bytes = MAX_BYTES - self._line_bytes - size_of(*cars) - VISITOR_BYTES * len(cars)

    def take(self, wanted_bytes: int) -> bool:
        """A negative number gives room back."""
        if has_room := wanted_bytes <= max(0, self._left_bytes):
            self._left_bytes -= wanted_bytes
        return has_room

    def take_for_line(self, wanted_bytes: int) -> bool:
        if has_room := wanted_bytes <= max(0, MAX_LINE_BYTES - self._line_bytes) and self.take(wanted_bytes):
            self._line_bytes += wanted_bytes
        return has_room


def size_of(*values: object) -> int:
    return len(json.encode(values))


def room_for(driver_id: str, visitor: Visitor) -> int:
    return VISITOR_BYTES + size_of(driver_id, visitor.products, visitor.attributes)


ZONE = RecordCodec[ZoneState](ZoneState)

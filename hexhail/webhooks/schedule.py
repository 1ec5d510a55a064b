"""Which event to send to one endpoint, and when. It knows nothing of Kafka, HTTP or the clock.

Each ride has a queue, and only the first event of a queue is ever tried. So a ride's events arrive in order,
and an event that fails holds up only its own ride.
"""

import heapq
from collections import defaultdict, deque
from dataclasses import dataclass, field

from hexhail.webhooks.events import Event

MOST_IN_FLIGHT = 64
ROOM_BYTES = 32 << 20
_OVERHEAD_BYTES = 1000
"""Roughly what Python needs for an event and its queue, beyond the record itself."""

_QUICK_GAPS_MS = (1000, 2000, 4000, 8000, 16_000, 25_000)
"""From the start of one try to the start of the next. The last gap repeats."""
_QUICK_FOR_MS = 600_000
_SLOW_GAP_MS = 300_000
_RETRY_FOR_MS = 86_400_000

_RideKey = tuple[int, str]
"""A partition and a ride's id."""


@dataclass(slots=True)
class _Queue:
    events: deque[Event] = field(default_factory=deque)
    tried_at: int = 0
    """When the latest try began."""
    failures: int = 0
    """Since the ride's last success."""
    failing_since: int = 0


class Schedule:
    def __init__(self) -> None:
        self._queues: dict[_RideKey, _Queue] = {}
        self._due: list[tuple[int, int, _RideKey]] = []
        """A heap of the rides that have no try in flight, by time and then by offset."""
        self._bytes = 0
        self.waiting = 0
        """How many events are neither delivered nor given up."""

    @property
    def has_room(self) -> bool:
        """If it has none, further events must wait in the ledger."""
        return self._bytes < ROOM_BYTES

    def add(self, event: Event, now_ms: int) -> None:
        """Takes each partition's events in the ledger's order."""
        queue = self._queues.setdefault(_key_of(event), _Queue())
        queue.events.append(event)
        self._bytes += _size_of(event)
        self.waiting += 1
        if len(queue.events) == 1:
            self._try_at(now_ms, event)

    def take_due(self, now_ms: int) -> list[Event]:
        """The events to send now. The caller must report each as `delivered` or `failed`, or `finish` it."""
        taken = []
        while self._due and self._due[0][0] <= now_ms and len(self._queues) - len(self._due) < MOST_IN_FLIGHT:
            queue = self._queues[heapq.heappop(self._due)[2]]
            queue.tried_at = now_ms
            taken.append(queue.events[0])
        return taken

    def delivered(self, event: Event, now_ms: int) -> None:
        self._queues[_key_of(event)].failures = 0
        self.finish(event, now_ms)

    def failed(self, event: Event, now_ms: int) -> bool:
        """Plans the next try, or else returns True: the event is given up."""
        queue = self._queues[_key_of(event)]
        if queue.failures == 0:
            queue.failing_since = queue.tried_at
        queue.failures += 1
        # The quick tries come first, so that even an event that waited out a long stop survives a hiccup.
        if queue.tried_at - queue.failing_since < _QUICK_FOR_MS:
            gap_ms = _QUICK_GAPS_MS[min(queue.failures, len(_QUICK_GAPS_MS)) - 1]
        elif queue.tried_at - event.at < _RETRY_FOR_MS:
            gap_ms = _SLOW_GAP_MS
        else:
            self.finish(event, now_ms)
            return True
        self._try_at(max(queue.tried_at + gap_ms, now_ms), event)
        return False

    def first_waiting(self) -> dict[int, list[int]]:
        """By partition, the offset of each ride's first waiting event."""
        offsets = defaultdict(list)
        for (partition, _), queue in self._queues.items():
            offsets[partition].append(queue.events[0].offset)
        return offsets

    def oldest_at(self) -> int | None:
        """The time of the oldest waiting event."""
        return min((queue.events[0].at for queue in self._queues.values()), default=None)

    def finish(self, event: Event, now_ms: int) -> None:
        """Drops an event that was taken, and makes its ride's next event due."""
        events = self._queues[_key_of(event)].events
        events.popleft()
        self._bytes -= _size_of(event)
        self.waiting -= 1
        if events:
            self._try_at(now_ms, events[0])
        else:
            del self._queues[_key_of(event)]

    def _try_at(self, time_ms: int, event: Event) -> None:
        heapq.heappush(self._due, (time_ms, event.offset, _key_of(event)))


def _key_of(event: Event) -> _RideKey:
    return event.partition, event.ride_id


def _size_of(event: Event) -> int:
    return len(event.value) + _OVERHEAD_BYTES

"""Takes a zone's commands."""

from processors.dispatcher.machine import Machine, Scope, Store, StoredRecords
from processors.dispatcher.zone.presence import Presence
from processors.dispatcher.zone.queue import Queue
from processors.dispatcher.zone.state import Head, Zone
from processors.schema.commands import (
    CallQueue,
    Dismiss,
    DriverChanged,
    LeaveLine,
    Sightings,
    ZoneCommand,
    ZoneTimeout,
)


class ZoneMachine(Machine[Queue, ZoneCommand]):
    """Its state is several records, so that a ping rewrites only its own driver's."""

    def step(self, state: Queue | None, command: ZoneCommand, scope: Scope) -> Queue | None:
        queue = state or Queue(Zone(Head(command.zone)))
        zone, head = queue.zone, queue.zone.head
        if isinstance(command, Sightings):
            zone.drop_times_ahead(scope.now_ms)
        elif isinstance(command, ZoneTimeout):
            head.timed_out_at = max(head.timed_out_at, command.due_at)
        now_ms = max(scope.written_at, head.timed_out_at)
        if isinstance(command, LeaveLine):
            zone.line.pop(command.ride_id, None)
        elif isinstance(command, CallQueue):
            queue.answer(command, now_ms, scope)
        else:
            presence = Presence(zone, now_ms, scope)
            _follow_drivers(presence, command)
            queue.serve_line(presence.touched, now_ms, scope)
        return queue if zone.visitors or zone.line else None

    def due_at(self, state: Queue) -> int | None:
        return min(timers.values()) if (timers := state.zone.head.timers) else None

    def read(self, store: Store, partition: int, key: bytes) -> StoredRecords:
        head = super().read(store, partition, key)
        return head and head | store.scan(partition, key + b"\0")

    def decode(self, key: bytes, records: StoredRecords) -> Queue:
        return Queue(Zone.of(key, records))

    def encode(self, key: bytes, state: Queue) -> StoredRecords:
        return state.zone.records(key)


def _follow_drivers(presence: Presence, command: Sightings | DriverChanged | Dismiss | ZoneTimeout) -> None:
    match command:
        case Sightings():
            presence.zone.head.grace_ms = command.grace_ms
            presence.excuse_gap(command.gap_until)
            for sighting in command.seen:
                presence.see(sighting)
        case DriverChanged():
            presence.take_news(command)
        case Dismiss():
            presence.dismiss(command.driver_id)
        case ZoneTimeout():
            presence.expire()

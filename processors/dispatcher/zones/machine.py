"""Takes a zone's commands, and claims for each ride the driver whose turn it is."""

from collections.abc import Iterable, Mapping

from processors.dispatcher.context import Effects
from processors.dispatcher.zones.presence import Presence
from processors.dispatcher.zones.state import MAX_IN_LINE, Room, Visitor, ZoneState, size_of
from processors.schema.commands import (
    Called,
    CallQueue,
    Claim,
    Dismiss,
    HoldChanged,
    LeaveLine,
    QueueEmpty,
    Sightings,
    ZoneCommand,
    ZoneTimeout,
)
from processors.schema.events import MAX_PASSED_OVER, PassedOver, QueueTurn

_Car = tuple[frozenset[str], frozenset[str], int]
"""Products, attributes and seats."""


class ZoneMachine:
    """One zone during one transaction.

    No ride in the line has a fit driver, or it would have been served. So a command compares the line only
    with the drivers that it changed, and a call walks the whole queue only if some kind of car in it fits.
    """

    def __init__(self, zone: ZoneState, effects: Effects) -> None:
        self.zone = zone
        self._effects = effects
        self._room = Room(zone)
        self._queue: list[tuple[str, Visitor]] | None = None
        self._cars: set[_Car] = set()
        """The kinds in `_queue`."""

    def step(self, command: ZoneCommand, written_at: int) -> None:
        zone = self.zone
        if isinstance(command, ZoneTimeout):
            zone.timed_out_at = max(zone.timed_out_at, command.due_at)
        now_ms = max(written_at, zone.timed_out_at)
        if isinstance(command, LeaveLine):
            zone.line.pop(command.ride_id, None)
        elif isinstance(command, CallQueue):
            if (turn := self._call(command, now_ms)).since is None:
                self._effects.commands.append(QueueEmpty(command.ride_id, command.claim_number, turn))
                self._wait_in_line(command)
        else:
            self._serve_line(self._follow_drivers(command, now_ms), now_ms)

    def _follow_drivers(
        self, command: Sightings | HoldChanged | Dismiss | ZoneTimeout, now_ms: int
    ) -> dict[str, Visitor]:
        """Gives those who may have become fit for a waiting ride."""
        presence, self._queue = Presence(self.zone, now_ms, self._effects, self._room), None
        match command:
            case Sightings():
                self.zone.grace_ms = command.grace_ms
                if command.after_gap:
                    presence.excuse_gap(command.gap_until or now_ms)
                for sighting in command.seen:
                    presence.see(sighting)
            case HoldChanged():
                presence.take_hold(command)
            case Dismiss():
                presence.dismiss(command.driver_id)
            case ZoneTimeout():
                presence.expire()
                self.zone.line = {ride: call for ride, call in self.zone.line.items() if call.until > now_ms}
        return {driver_id: each for driver_id, each in presence.touched.items() if each.is_listed}

    def _serve_line(self, changed: Mapping[str, Visitor], now_ms: int) -> None:
        if not (changed and self.zone.line):
            return
        cars = _cars_of(changed.values())
        for call in [*self.zone.line.values()]:
            if call.until <= now_ms:
                del self.zone.line[call.ride_id]
            elif _any_fits(cars, call) and any(
                _hindrance(driver_id, visitor, call, now_ms) is None for driver_id, visitor in changed.items()
            ):
                self._call(call, now_ms)

    def _wait_in_line(self, call: CallQueue) -> None:
        """A ride that gets no room asks again with its next search."""
        line = self.zone.line
        former = line.get(call.ride_id)
        wanted_bytes = size_of(call) - size_of(former) if former else size_of(call.ride_id, call)
        if (former or len(line) < MAX_IN_LINE) and self._room.take_for_line(wanted_bytes):
            line[call.ride_id] = call
        elif former:
            del line[call.ride_id]

    def _call(self, call: CallQueue, now_ms: int) -> QueueTurn:
        zone = self.zone
        if self._queue is None:
            self._queue = zone.queue()
            self._cars = _cars_of(visitor for _, visitor in self._queue)
        turn = QueueTurn(zone.revision, None, {})
        for driver_id, visitor in (
            self._queue if _any_fits(self._cars, call) else self._queue[:MAX_PASSED_OVER]
        ):
            if (why := _hindrance(driver_id, visitor, call, now_ms)) is None:
                turn.since, visitor.is_called = visitor.since, True
                called = Called(zone.name, *visitor.position, visitor.stamp[0], turn)
                self._effects.commands.append(
                    Claim(driver_id, call.ride_id, call.claim_number, call.watch, called)
                )
                self._effects.counts["queue_calls"] += 1
                zone.line.pop(call.ride_id, None)
                break
            if len(turn.passed_over) < MAX_PASSED_OVER:
                turn.passed_over[driver_id] = why
        return turn


def _cars_of(visitors: Iterable[Visitor]) -> set[_Car]:
    """Of those who have no ride."""
    kinds = {(each.products, each.attributes, each.seats) for each in visitors if not each.held_at}
    return {(frozenset(products), frozenset(attributes), seats) for products, attributes, seats in kinds}


def _any_fits(cars: Iterable[_Car], call: CallQueue) -> bool:
    return any(
        call.product in products and call.min_seats <= seats and attributes.issuperset(call.requires)
        for products, attributes, seats in cars
    )


def _hindrance(driver_id: str, visitor: Visitor, call: CallQueue, now_ms: int) -> PassedOver | None:
    if visitor.held_at or visitor.is_called:
        return "busy"
    if visitor.status == "OFFLINE" or now_ms - visitor.seen_at > call.ttl_ms:
        return "silent"
    if not (
        call.product in visitor.products
        and call.min_seats <= visitor.seats
        and all(each in visitor.attributes for each in call.requires)
    ):
        return "unfit"
    return "excluded" if driver_id in call.excluded else None

"""Claims for each ride the driver whose turn it is, and keeps the rides that found nobody in a line."""

from collections.abc import Container, Iterable, Mapping

from processors.dispatcher.machine import Scope
from processors.dispatcher.zone.state import MAX_BYTES, MAX_IN_LINE, Visitor, Waiting, Zone
from processors.schema.commands import Called, CallQueue, Claim, QueueEmpty
from processors.schema.events import MAX_PASSED_OVER, PassedOver, QueueTurn

_Car = tuple[frozenset[str], frozenset[str], int]
"""Products, attributes and seats."""


class Queue:
    """A zone's queue during one transaction.

    No ride in the line has a fit driver, or it would have been served. So a change compares the line only
    with the drivers that changed, and a call walks the whole queue only if some kind of car in it fits.
    """

    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        self._order: list[tuple[str, Visitor]] | None = None
        self._cars: set[_Car] = set()
        """The kinds in `_order`."""

    def answer(self, call: CallQueue, now_ms: int, scope: Scope) -> None:
        if (turn := self._call(call, now_ms, scope)).since is None:
            scope.commands.append(QueueEmpty(call.wanted.ride_id, call.wanted.claim_number, turn))
            self._wait_in_line(call)

    def serve_line(self, touched: Mapping[str, Visitor], now_ms: int, scope: Scope) -> None:
        """Call after any change of the visitors, with those who may have become fit for a ride."""
        self._order, line = None, self.zone.line
        changed = {driver_id: each for driver_id, each in touched.items() if each.is_listed}
        cars = _cars_of(changed.values()) if line else set()
        for call in [each.call for each in line.values()] if cars else ():
            if call.until <= now_ms:
                del line[call.wanted.ride_id]
            elif _any_fits(cars, call) and any(
                _hindrance(*each, call, now_ms) is None for each in changed.items()
            ):
                self._call(call, now_ms, scope)

    def _wait_in_line(self, call: CallQueue) -> None:
        """Half the room is kept for drivers. A ride that gets none asks again with its next search."""
        line, ride_id = self.zone.line, call.wanted.ride_id
        former, last = line.get(ride_id), next(reversed(line.values()), None)
        waiting = Waiting(former.place if former else last.place + 1 if last else 0, call)
        if (former or len(line) < MAX_IN_LINE) and self.zone.try_reserve(waiting, former, MAX_BYTES // 2):
            line[ride_id] = waiting
        elif former:
            del line[ride_id]

    def _call(self, call: CallQueue, now_ms: int, scope: Scope) -> QueueTurn:
        zone = self.zone
        if self._order is None:
            listed = (each for each in zone.visitors.items() if each[1].is_listed)
            self._order = sorted(listed, key=lambda each: (each[1].since, each[1].listed_in))
            self._cars = _cars_of(visitor for _, visitor in self._order)
        turn = QueueTurn(zone.head.revision, None, {})
        for driver_id, visitor in (
            self._order if _any_fits(self._cars, call) else self._order[:MAX_PASSED_OVER]
        ):
            if (why := _hindrance(driver_id, visitor, call, now_ms)) is None:
                turn.since, visitor.is_called = visitor.since, True
                called = Called(zone.head.name, *visitor.position, visitor.stamp[0], turn)
                scope.commands.append(Claim(driver_id, call.wanted, called=called))
                scope.counts["queue_calls"] += 1
                zone.line.pop(call.wanted.ride_id, None)
                break
            if len(turn.passed_over) < MAX_PASSED_OVER:
                turn.passed_over[driver_id] = why
        return turn


def _cars_of(visitors: Iterable[Visitor]) -> set[_Car]:
    """Of those who have no ride."""
    kinds = {(each.products, each.attributes, each.seats) for each in visitors if not each.held_at}
    return {(frozenset(products), frozenset(attributes), seats) for products, attributes, seats in kinds}


def _any_fits(cars: Iterable[_Car], call: CallQueue) -> bool:
    return any(_fits(*car, call) for car in cars)


def _fits(products: Container[str], attributes: Container[str], seats: int, call: CallQueue) -> bool:
    if call.product not in products or seats < call.min_seats:
        return False
    return all(each in attributes for each in call.requires)


def _hindrance(driver_id: str, visitor: Visitor, call: CallQueue, now_ms: int) -> PassedOver | None:
    if visitor.held_at or visitor.is_called:
        return "busy"
    if visitor.status == "OFFLINE" or now_ms - visitor.seen_at > call.ttl_ms:
        return "silent"
    if not _fits(visitor.products, visitor.attributes, visitor.seats, call):
        return "unfit"
    return "excluded" if driver_id in call.excluded else None

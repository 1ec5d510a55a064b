"""Tells a ride when its car is about to reach the pickup."""

import heapq
from dataclasses import dataclass, field

from processors import plans
from processors.kernel import DriverIndex
from processors.published import Published
from processors.rules import to_ms
from processors.schema.commands import DriverNear, command_record
from processors.schema.drivers import Booking, Driver, Stop
from processors.schema.records import Outgoing

_SHORTEST_WAIT_MS = 1000
_FASTEST = 6
"""A car may come so many times sooner than its estimate, so it is looked at again in time for that."""
_FIRST_REPEAT_MS = 4000
"""A report may be lost, so it is repeated. Each pause is twice the one before."""


@dataclass(slots=True)
class _Coming:
    driver: Driver
    look_at: int
    repeat_ms: dict[int, int] = field(default_factory=dict)
    """By token, the next pause of a ride that has been told."""


class Approaches:
    def __init__(self, published: Published, index: DriverIndex) -> None:
        self._published, self._index = published, index
        self._coming: dict[str, _Coming] = {}
        self._looks: list[tuple[int, str]] = []

    def __bool__(self) -> bool:
        return bool(self._coming)

    def take(self, driver: Driver, now_ms: int) -> None:
        if driver.bookings and _watched(driver):
            self._coming[driver.driver_id] = _Coming(driver, now_ms)
            heapq.heappush(self._looks, (now_ms, driver.driver_id))
        else:
            self._coming.pop(driver.driver_id, None)

    def report(self, now_ms: int) -> list[Outgoing]:
        """Call often."""
        reports: list[Outgoing] = []
        while self._looks and self._looks[0][0] <= now_ms:
            at, driver_id = heapq.heappop(self._looks)
            if (coming := self._coming.get(driver_id)) and coming.look_at == at:
                waits_ms = [self._look(coming, each, now_ms, reports) for each in _watched(coming.driver)]
                coming.look_at = now_ms + max(min(waits_ms), _SHORTEST_WAIT_MS)
                heapq.heappush(self._looks, (coming.look_at, driver_id))
        return reports

    def _look(self, coming: _Coming, booking: Booking, now_ms: int, reports: list[Outgoing]) -> int:
        """Adds a report if the car is near. Returns how long the next look can wait."""
        if (eta_ms := self._eta_ms(coming.driver, booking, now_ms)) is None:
            return 0
        if (too_far_ms := eta_ms - (booking.watch.approaching_ms or 0)) > 0:
            return too_far_ms // _FASTEST
        reports.append(command_record(DriverNear(booking.ride_id, coming.driver.driver_id, booking.token)))
        wait_ms = coming.repeat_ms.get(booking.token, _FIRST_REPEAT_MS)
        coming.repeat_ms[booking.token] = 2 * wait_ms
        return wait_ms

    def _eta_ms(self, driver: Driver, booking: Booking, now_ms: int) -> int | None:
        """By way of the stops before the pickup. None unless this matcher has a fresh ping of the car."""
        stops = driver.accepted_stops
        if (pickup := next((each for each in stops if _is_pickup(each, booking)), None)) is None:
            return None
        rules = self._published.policy.city_at(pickup.point).rules
        car = self._index.way_of(driver.driver_id, None, pickup.point)
        if car is None or car.ping_at < now_ms - to_ms(rules.driver_ttl_s):
            return None
        way = plans.timed(stops[: stops.index(pickup) + 1], (car.latitude, car.longitude), lambda _: rules)
        return to_ms(way[-1].eta_s or 0)


def _watched(driver: Driver) -> list[Booking]:
    return [each for each in driver.bookings if each.watch.approaching_ms and each.state == "committed"]


def _is_pickup(stop: Stop, booking: Booking) -> bool:
    return (stop.ride_id, stop.kind) == (booking.ride_id, "pickup")

"""Tells a driver's app of the plan, while that has shared rides, or a ride with stops or a new route."""

from partitioners.cells import Point
from processors import plans, sharing
from processors.dispatcher.machine import Scope
from processors.schema.drivers import Driver, Stop
from processors.schema.events import INBOX_MESSAGE, PlanMessage, PlannedStop
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_INBOX


def told_stops(driver: Driver) -> list[Stop] | None:
    """None for a plain plan, which the app knows from its `assigned` messages."""
    return (
        driver.accepted_stops if any(each.route_sequence or each.share for each in driver.bookings) else None
    )


def tell_plan(driver: Driver, before: list[Stop] | None, car_at: Point | None, scope: Scope) -> None:
    """`before` is what `told_stops` gave before the change."""
    if (now := told_stops(driver)) != before and (now or before):
        stops = _timed(driver, car_at, scope)
        message = PlanMessage("plan", driver.driver_id, scope.now_ms, driver.revision, stops)
        scope.records.append(Outgoing(DRIVER_INBOX, driver.driver_id.encode(), INBOX_MESSAGE.encode(message)))


def _timed(driver: Driver, car_at: Point | None, scope: Scope) -> list[PlannedStop]:
    if driver.set_out is None:
        return plans.timed(driver.accepted_stops, car_at, lambda stop: scope.policy.city_at(stop.point).rules)
    return [
        PlannedStop(stop.ride_id, stop.kind, *stop.point, max(0, round((at - scope.now_ms) / 1000)))
        for stop, at in sharing.accepted_times(driver, scope.policy.city_at(driver.set_out.place).rules)
    ]

"""Tells a driver's app of the plan, while that has a ride with stops or a new route."""

from partitioners.cells import Point
from processors import plans
from processors.dispatcher.machine import Scope
from processors.schema.drivers import Driver, Stop
from processors.schema.events import INBOX_MESSAGE, PlanMessage
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_INBOX


def told_stops(driver: Driver) -> list[Stop] | None:
    """None for a plain plan, which the app knows from its `assigned` messages."""
    return driver.accepted_stops if any(each.route_sequence for each in driver.bookings) else None


def tell_plan(driver: Driver, before: list[Stop] | None, car_at: Point | None, scope: Scope) -> None:
    """`before` is what `told_stops` gave before the change."""
    if told_stops(driver) != before:
        stops = plans.timed(
            driver.accepted_stops, car_at, lambda stop: scope.policy.city_at(stop.point).rules
        )
        message = PlanMessage("plan", driver.driver_id, scope.now_ms, driver.revision, stops)
        scope.records.append(Outgoing(DRIVER_INBOX, driver.driver_id.encode(), INBOX_MESSAGE.encode(message)))

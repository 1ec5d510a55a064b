"""Takes operators' changes to a driver's suspension and profile."""

from processors.dispatcher.driver import queues
from processors.dispatcher.machine import Scope
from processors.rules import is_ahead
from processors.schema.commands import BookingLost, SetAlarm
from processors.schema.drivers import Driver, Registration, Suspension


def suspend_or_reinstate(driver: Driver, suspension: Suspension, scope: Scope) -> None:
    if not _is_news(suspension, driver.suspension, scope.now_ms):
        return
    driver.revision += 1
    driver.suspension = suspension
    if suspension.until is not None:
        suspension.is_on = suspension.until > scope.now_ms
        if suspension.is_on:
            scope.commands.append(SetAlarm(driver.driver_id, suspension.until))
    queues.tell(driver, driver.queues, scope)
    if suspension.is_on:
        for waiting in driver.bookings[len(driver.in_service) :]:
            scope.commands.append(BookingLost(waiting.ride_id, driver.driver_id, waiting.token))


def end_suspension(driver: Driver, due_at: int, scope: Scope) -> None:
    suspension = driver.suspension
    if suspension and suspension.is_on and suspension.until is not None and suspension.until <= due_at:
        driver.revision += 1
        suspension.is_on = False
        queues.tell(driver, driver.queues, scope)


def register(driver: Driver, registration: Registration, scope: Scope) -> None:
    if _is_news(registration, driver.registration, scope.now_ms):
        driver.revision += 1
        driver.registration = registration


def _is_news(change: Suspension | Registration, last: Suspension | Registration | None, now_ms: int) -> bool:
    """A gate that reads its input again repeats older changes, which must not hold even for a moment."""
    if last is None:
        return True
    is_older = change.at < last.at and not is_ahead(last.at, max(now_ms, change.at))
    return not is_older and change.action_id != last.action_id

"""Takes operators' words on a driver: the suspension and the profile."""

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
        scope.commands += [SetAlarm(driver.driver_id, suspension.until)] if suspension.is_on else []
    queues.tell(driver, driver.queues, scope)
    for waiting in driver.bookings[len(driver.in_service) :] if suspension.is_on else ():
        scope.commands.append(BookingLost(waiting.ride_id, driver.driver_id, waiting.token))


def end_suspension(driver: Driver, due_at: int, scope: Scope) -> None:
    if (suspension := driver.suspension) and suspension.is_on and (suspension.until or due_at + 1) <= due_at:
        driver.revision += 1
        suspension.is_on = False
        queues.tell(driver, driver.queues, scope)


def register(driver: Driver, registration: Registration, scope: Scope) -> None:
    if _is_news(registration, driver.registration, scope.now_ms):
        driver.revision += 1
        driver.registration = registration


def _is_news(word: Suspension | Registration, last: Suspension | Registration | None, now_ms: int) -> bool:
    """A gate that reads its input again repeats older words, which must not hold even for a moment."""
    if last is None:
        return True
    is_older = word.at < last.at and not is_ahead(last.at, max(now_ms, word.at))
    return not is_older and word.action_id != last.action_id

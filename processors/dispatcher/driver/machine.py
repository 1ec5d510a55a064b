"""Takes a driver's commands: it changes the plan, and tells the rides and the queues."""

from processors.dispatcher.driver import pings, queues
from processors.dispatcher.machine import Machine, Scope
from processors.rules import is_ahead
from processors.schema.commands import (
    BookingLost,
    Claim,
    Discharge,
    DriverCommand,
    Enlist,
    Grant,
    LateStatuses,
    LiveStatus,
    NowInHand,
    Progress,
    Refusal,
    Release,
    Retell,
    SetSuspension,
)
from processors.schema.drivers import DRIVER, Booking, CompletedTrip, Driver, Handover, Suspension, is_before
from processors.schema.topics import DRIVER_HOLDS


class DriverMachine(Machine[Driver, DriverCommand]):
    """A driver's record is never deleted, so tokens never repeat."""

    changelog = DRIVER_HOLDS
    codec = DRIVER

    def step(self, state: Driver | None, command: DriverCommand, scope: Scope) -> Driver | None:
        driver = state or Driver(command.driver_id)
        _forget_times_ahead(driver, scope.now_ms)
        match command:
            case Claim():
                _claim(driver, command, scope)
            case Progress() if booking := driver.booking_with(command.token):
                _advance(driver, booking, command)
                if booking.handover and booking.state != "aboard":
                    _hand_over(driver, booking, booking.handover, scope)
            case Release() if booking := driver.booking_with(command.token):
                _release(driver, booking, command, scope)
            case LiveStatus():
                pings.pass_on_live(driver, command, scope)
            case LateStatuses():
                pings.pass_on_late(driver, command, scope)
            case Enlist():
                queues.enlist(driver, command.zone, scope)
                queues.tell(driver, [command.zone], scope)
            case Discharge():
                driver.queues = [each for each in driver.queues if each != command.zone]
            case SetSuspension():
                _suspend_or_reinstate(driver, command.suspension, scope)
        return driver if state or driver.revision or driver.queues else None


def _forget_times_ahead(driver: Driver, now_ms: int) -> None:
    """A fast clock gave these times, and the driver's later pings would look older than them."""
    if driver.last_trip and is_ahead(driver.last_trip.completed_at, now_ms):
        driver.last_trip.completed_at = now_ms
    for booking in driver.bookings:
        if is_ahead(booking.found_at, now_ms):
            booking.found_at = 0


def _claim(driver: Driver, claim: Claim, scope: Scope) -> None:
    """A queue hears before the ride does, so that it does not call the same driver again."""
    wanted, calling = claim.wanted, [claim.called.zone] if claim.called else []
    names = wanted.ride_id, driver.driver_id, wanted.claim_number
    for zone in calling:
        queues.enlist(driver, zone, scope)
    before = driver.bookings[-1].ride_id if driver.bookings else None
    if before == wanted.ride_id or not driver.can_take(claim.seen_revision):
        queues.tell(driver, calling, scope)
        scope.commands.append(Refusal(*names, driver.is_suspended))
        return
    driver.revision += 1
    driver.last_token = token = driver.last_token + 1
    driver.bookings.append(Booking(wanted.ride_id, token, wanted.state, wanted.watch, claim.found_at))
    driver.stops += wanted.stops
    queues.tell(driver, driver.queues, scope)
    scope.commands.append(Grant(*names, token, claim.called, before))
    if not wanted.stops:
        scope.commands.append(Retell(wanted.ride_id))


def _advance(driver: Driver, booking: Booking, progress: Progress) -> None:
    if is_before(progress.state, booking.state):
        # In a rebalance a later one can overtake it.
        return
    order = [each.ride_id for each in driver.bookings]
    others = [each for each in driver.stops if each.ride_id != booking.ride_id]
    stops = sorted([*others, *progress.stops], key=lambda stop: order.index(stop.ride_id))
    if (progress.state, stops) != (booking.state, driver.stops):
        driver.revision += 1
    booking.state, booking.trip_end, driver.stops = progress.state, progress.trip_end, stops
    booking.has_pinged_on_trip |= progress.has_pinged_on_trip
    booking.awaits_track |= progress.awaits_track


def _release(driver: Driver, booking: Booking, release: Release, scope: Scope) -> None:
    """The next booking is in hand in the same step, so no claim can come between."""
    was_in_hand = booking is driver.in_hand
    driver.revision += 1
    driver.bookings.remove(booking)
    driver.stops = [each for each in driver.stops if each.ride_id != booking.ride_id]
    if not was_in_hand:
        return
    if release.completed_at > (driver.last_trip.completed_at if driver.last_trip else 0):
        driver.last_trip = CompletedTrip(booking.ride_id, booking.token, release.completed_at)
    queues.tell(driver, driver.queues, scope, release)
    if following := driver.in_hand:
        at, by_ping = release.completed_at, release.completed_by_ping
        following.handover = Handover(release.meter_stopped_at, not at, by_ping, at if by_ping else None)
        _hand_over(driver, following, following.handover, scope)


def _hand_over(driver: Driver, booking: Booking, handover: Handover, scope: Scope) -> None:
    """Tells the first ride in the plan that the trip before it has ended."""
    names = booking.ride_id, driver.driver_id, booking.token
    if driver.is_suspended:
        scope.commands.append(BookingLost(*names))
    else:
        scope.commands.append(NowInHand(*names, handover.ended_at, handover.was_cancelled))


def _suspend_or_reinstate(driver: Driver, suspension: Suspension, scope: Scope) -> None:
    """A gate that reads its input again repeats older words, which must not free the driver for a moment."""
    if last := driver.suspension:
        is_older = suspension.at < last.at and not is_ahead(last.at, max(scope.now_ms, suspension.at))
        if is_older or suspension.action_id == last.action_id:
            return
    driver.revision += 1
    driver.suspension = suspension
    queues.tell(driver, driver.queues, scope)
    for waiting in driver.bookings[1:] if suspension.is_on else ():
        scope.commands.append(BookingLost(waiting.ride_id, driver.driver_id, waiting.token))

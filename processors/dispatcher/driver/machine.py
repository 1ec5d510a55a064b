"""Takes a driver's commands: it changes the plan, and tells the rides and the queues."""

from partitioners.cells import Point
from processors.dispatcher.driver import claims, eligibility, inbox, pings, pooling, queues
from processors.dispatcher.machine import Machine, Scope
from processors.rules import is_ahead
from processors.schema.commands import (
    BookingLost,
    Claim,
    Discharge,
    DriverCommand,
    EndSuspension,
    Enlist,
    LateStatuses,
    LiveStatus,
    NowInHand,
    Progress,
    Release,
    SetProfile,
    SetSuspension,
    TripAheadChanged,
    Unreserve,
)
from processors.schema.drivers import DRIVER, Booking, CompletedTrip, Driver, Handover, is_before
from processors.schema.topics import DRIVER_HOLDS


class DriverMachine(Machine[Driver, DriverCommand]):
    """A driver's record is never deleted, so tokens never repeat."""

    changelog = DRIVER_HOLDS
    codec = DRIVER

    def step(self, state: Driver | None, command: DriverCommand, scope: Scope) -> Driver | None:
        driver = state or Driver(command.driver_id)
        _forget_times_ahead(driver, scope.now_ms)
        told, car_at = inbox.told_stops(driver) if driver.bookings else None, None
        match command:
            case Claim():
                claims.answer(driver, command, scope)
            case Progress() if booking := driver.booking_with(command.token):
                _advance(driver, booking, command, scope)
                car_at = command.route.car_at if command.route and booking is driver.in_hand else None
                if booking.handover and booking.state != "aboard":
                    _hand_over(driver, booking, booking.handover, scope)
            case Release() if booking := driver.booking_with(command.token):
                car_at = _end_of(driver, booking) if command.completed_at else None
                _release(driver, booking, command, scope)
            case Unreserve():
                _unreserve(driver, command)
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
                eligibility.suspend_or_reinstate(driver, command.suspension, scope)
            case EndSuspension():
                eligibility.end_suspension(driver, command.due_at, scope)
            case SetProfile():
                eligibility.register(driver, command.registration, scope)
        if told is not None or driver.is_pooled or isinstance(command, Progress):
            inbox.tell_plan(driver, told, car_at, scope)
        return driver if state or driver.revision or driver.queues else None


def _forget_times_ahead(driver: Driver, now_ms: int) -> None:
    """A fast clock gave these times, and the driver's later pings would look older than them."""
    if driver.last_trip and is_ahead(driver.last_trip.completed_at, now_ms):
        driver.last_trip.completed_at = now_ms
    for booking in driver.bookings:
        if is_ahead(booking.found_at, now_ms):
            booking.found_at = 0


def _advance(driver: Driver, booking: Booking, progress: Progress, scope: Scope) -> None:
    route = progress.route
    if is_before(progress.state, booking.state) or (route.sequence if route else 0) < booking.route_sequence:
        # A rebalance can deliver an older `Progress` after a newer one.
        return
    if booking.share:
        pooling.advance(driver, booking, progress, scope)
        return
    order = [each.ride_id for each in driver.bookings]
    others = [each for each in driver.stops if each.ride_id != booking.ride_id]
    stops = sorted([*others, *progress.stops], key=lambda stop: order.index(stop.ride_id))
    if (progress.state, stops) != (booking.state, driver.stops):
        driver.revision += 1
    booking.state, booking.trip_end, driver.stops = progress.state, progress.trip_end, stops
    booking.has_pinged_on_trip |= progress.has_pinged_on_trip
    booking.awaits_track |= progress.awaits_track
    booking.route_sequence = route.sequence if route else 0
    if booking is driver.in_hand and route and route.left_s is not None and (end := _end_of(driver, booking)):
        for waiting in driver.bookings[1:]:
            names = waiting.ride_id, driver.driver_id, waiting.token
            scope.commands.append(TripAheadChanged(*names, route.left_s, end))


def _end_of(driver: Driver, booking: Booking) -> Point | None:
    ends = (each for each in driver.stops if (each.ride_id, each.kind) == (booking.ride_id, "dropoff"))
    return next((each.point for each in ends), None)


def _unreserve(driver: Driver, end: Unreserve) -> None:
    """The ride's earlier claims go too. A later claim stands, even if it has overtaken this."""
    kept = [
        each
        for each in driver.reservations
        if each.ride_id != end.ride_id or each.claim_number > end.claim_number
    ]
    if kept != driver.reservations:
        driver.revision += 1
        driver.reservations = kept


def _release(driver: Driver, booking: Booking, release: Release, scope: Scope) -> None:
    """The next booking is in hand in the same step, so no claim can come between."""
    was_in_service = booking in driver.in_service
    driver.revision += 1
    driver.bookings.remove(booking)
    if booking.share:
        pooling.keep_stops(driver, booking, (), release.completed_at > 0, scope)
    else:
        driver.stops = [each for each in driver.stops if each.ride_id != booking.ride_id]
    if not was_in_service:
        return
    if release.completed_at > (driver.last_trip.completed_at if driver.last_trip else 0):
        driver.last_trip = CompletedTrip(booking.ride_id, booking.token, release.completed_at)
    queues.tell(driver, driver.queues, scope, release)
    if (following := driver.in_hand) and not following.share:
        following.handover = Handover(
            ended_at=release.meter_stopped_at,
            was_cancelled=not release.completed_at,
            ended_by_ping=release.completed_by_ping,
            available_at=release.completed_at if release.completed_by_ping else None,
        )
        _hand_over(driver, following, following.handover, scope)


def _hand_over(driver: Driver, booking: Booking, handover: Handover, scope: Scope) -> None:
    """Tells the first ride in the plan that the trip before it has ended."""
    names = booking.ride_id, driver.driver_id, booking.token
    if driver.is_suspended:
        scope.commands.append(BookingLost(*names))
    else:
        scope.commands.append(NowInHand(*names, handover.ended_at, handover.was_cancelled))

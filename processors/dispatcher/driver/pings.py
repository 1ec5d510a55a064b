"""Gives each fix and each status in a driver's pings to the ride that the driver had at its time."""

from processors.dispatcher.machine import Scope
from processors.schema.commands import LateStatuses, LiveStatus, StatusReport, TrackReport
from processors.schema.drivers import Booking, CompletedTrip, Driver, Handover
from processors.schema.marks import StatusMark


def pass_on_live(driver: Driver, live: LiveStatus, scope: Scope) -> None:
    """The matcher may not have heard yet that the booking which it knows has ended."""
    trip = driver.last_trip
    _pass_on_track(driver, trip if trip and trip.token == live.token else None, live.track, scope)
    in_service = driver.in_service
    if any(each.token == live.token for each in in_service):
        for booking in in_service:
            _pass_on(driver, booking, live.mark, False, scope)
    if trip and trip.token == live.token:
        _pass_on(driver, trip, live.mark, False, scope)


def pass_on_late(driver: Driver, late: LateStatuses, scope: Scope) -> None:
    booking, trip = driver.in_hand, driver.last_trip
    _pass_on_track(driver, trip if trip and late.oldest_at <= trip.completed_at else None, late.track, scope)
    for mark in late.marks:
        if late.after_token is None and trip and mark.ping_at <= trip.completed_at:
            _pass_on(driver, trip, mark, True, scope)
        elif booking and booking.token > (late.after_token or 0):
            _pass_on(driver, booking, mark, True, scope)


def _pass_on_track(driver: Driver, trip: CompletedTrip | None, track: bytes, scope: Scope) -> None:
    """Each ride reads only the part that is of its own time."""
    if not track:
        return
    receivers: list[Booking | CompletedTrip | None] = [trip, *driver.bookings]
    for each in filter(None, receivers):
        scope.commands.append(TrackReport(each.ride_id, driver.driver_id, each.token, track))


def _pass_on(
    driver: Driver, receiver: Booking | CompletedTrip, mark: StatusMark, is_late: bool, scope: Scope
) -> None:
    if isinstance(receiver, Booking) and receiver.handover and _may_be_of_previous_trip(receiver, mark):
        if mark.status == "AVAILABLE" and mark.ping_at > receiver.found_at:
            _note_available(receiver.handover, mark, is_late)
        return
    scope.commands.append(StatusReport(receiver.ride_id, driver.driver_id, receiver.token, mark, is_late))


def _may_be_of_previous_trip(booking: Booking, mark: StatusMark) -> bool:
    if booking.handover and booking.handover.available_at is not None:
        return mark.ping_at <= booking.handover.available_at
    return booking.state != "aboard" and mark.status != "OFFLINE"


def _note_available(handover: Handover, mark: StatusMark, is_late: bool) -> None:
    """An `AVAILABLE` ends the handover. A buffered one does so only if it follows the previous trip's end."""
    if is_late:
        # A trip that pings ended hands back only the pings from its end on.
        ends_handover = handover.ended_by_ping or 0 < handover.ended_at <= mark.sent_at
    else:
        ends_handover = handover.available_at is None
    if ends_handover:
        handover.available_at = mark.ping_at

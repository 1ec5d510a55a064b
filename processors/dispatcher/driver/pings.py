"""Gives each fix and each status in a driver's pings to the ride that the driver had at its time."""

from processors.dispatcher.machine import Scope
from processors.schema.commands import LateStatuses, LiveStatus, StatusReport, TrackReport
from processors.schema.drivers import Booking, CompletedTrip, Driver
from processors.schema.marks import StatusMark


def pass_on_live(driver: Driver, live: LiveStatus, scope: Scope) -> None:
    """The matcher may not have heard yet that the booking which it knows has ended."""
    trip = driver.last_trip
    _pass_on_track(driver, trip if trip and trip.token == live.token else None, live.track, scope)
    in_service = driver.in_service
    for booking in in_service if live.token in [each.token for each in in_service] else ():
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
    receivers: list[Booking | CompletedTrip | None] = [trip, *driver.bookings]
    for each in filter(None, receivers) if track else ():
        scope.commands.append(TrackReport(each.ride_id, driver.driver_id, each.token, track))


def _pass_on(
    driver: Driver, receiver: Booking | CompletedTrip, mark: StatusMark, is_late: bool, scope: Scope
) -> None:
    if isinstance(receiver, Booking) and _take_for_handover(receiver, mark, is_late):
        return
    scope.commands.append(StatusReport(receiver.ride_id, driver.driver_id, receiver.token, mark, is_late))


def _take_for_handover(booking: Booking, mark: StatusMark, is_late: bool) -> bool:
    """Whether the ping may be of the trip before. An `AVAILABLE` after that trip ends the handover."""
    if (handover := booking.handover) is None:
        return False
    if handover.available_at is None:
        may_be_earlier = booking.state != "aboard" and mark.status != "OFFLINE"
    else:
        may_be_earlier = mark.ping_at <= handover.available_at
    if may_be_earlier and mark.status == "AVAILABLE" and mark.ping_at > booking.found_at:
        # A trip that pings ended hands back only those from its end on. Other buffers may be from before it.
        is_after_trip = handover.ended_by_ping or 0 < handover.ended_at <= mark.sent_at
        if is_after_trip if is_late else handover.available_at is None:
            handover.available_at = mark.ping_at
    return may_be_earlier

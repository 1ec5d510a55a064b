"""The steps for a trip that pings carry."""

from processors.dispatcher import pricing
from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import State
from processors.pricing.meter import Reading, StatusMark, read_meter, with_mark
from processors.rules import is_ahead
from processors.schema.commands import DriverStatusChanged, LateStatuses, MarkOnTrip


def concerns(context: RideContext, ping: DriverStatusChanged) -> bool:
    """Whether it is of this ride's hold on the driver, and newer than the ping that was matched."""
    driver = context.ride.driver
    return (
        context.rules.pings_carry_trips
        and driver is not None
        and (ping.driver_id, ping.version) == (driver.driver_id, context.ride.driver_version)
        # For a driver whom an operator named, the time is the dispatcher's.
        and _is_after(ping.mark.sent_at if driver.latitude is None else ping.ping_at, driver.ping_at, context)
    )


def start_or_lose_driver(context: RideContext, ping: DriverStatusChanged) -> None:
    if not _precedes_match(context, ping):
        context.start(ping.mark.sent_at)
        context.ride.boarded_by_ping = True
        follow(context, ping)
    elif not ping.is_late:
        context.search_anew("driver_on_other_trip")


def lose_driver(context: RideContext, ping: DriverStatusChanged) -> None:
    if ping.is_late:
        note(context, ping)
    else:
        context.search_anew("driver_offline")


def note(context: RideContext, ping: DriverStatusChanged) -> None:
    """It may end a trip whose start is yet to be heard of."""
    _read_with(context, ping)


def follow(context: RideContext, ping: DriverStatusChanged) -> None:
    """Once a ping has said `ON_TRIP`, a later `AVAILABLE` completes the trip."""
    ride = context.ride
    boarded, _, freed = _read_with(context, ping)
    if boarded and ride.on_trip_ping_at is None:
        ride.on_trip_ping_at = boarded.ping_at
        context.tell(MarkOnTrip(ping.driver_id, ping.version))
    if freed:
        pricing.stop_meter(ride, freed.sent_at)
        context.end(State.UNSETTLED, "completed", trip_ended_at=freed.ping_at)


def correct(context: RideContext, ping: DriverStatusChanged) -> None:
    """A buffer that comes after the ping that completed the trip may show when it really began or ended.

    What it has from then on may be of a next ride.
    """
    ride, billed_s = context.ride, pricing.duration_s(context.ride, context.rules)
    if ride.status == "completed" and ride.marks and (freed := _read_with(context, ping).freed):
        pricing.stop_meter(ride, freed.sent_at)
        if pricing.duration_s(ride, context.rules) != billed_s:
            context.emit("adjusted")
        if context.rules.chain_within_s and ping.is_late and ping.mark.by_phone >= freed.by_phone:
            context.tell(LateStatuses(ping.driver_id, [ping.mark], after_version=ping.version))


def _read_with(context: RideContext, ping: DriverStatusChanged) -> Reading:
    ride = context.ride
    if not ride.marks and ride.on_trip_ping_at is not None:
        # The first release keeps no marks.
        ride.marks = [StatusMark(ride.on_trip_ping_at, 0, "ON_TRIP")]
    if not _precedes_match(context, ping):
        ride.marks = with_mark(ride.marks, ping.mark, ping.is_late)
    return read_meter(ride.marks)


def _precedes_match(context: RideContext, ping: DriverStatusChanged) -> bool:
    return not _is_after(ping.mark.sent_at, (context.ride.matched_at or 0) - 1, context)


def _is_after(ping_at: int, stored_at: int, context: RideContext) -> bool:
    """A stored time that lies ahead was taken before a fast clock was put right, and the ping after."""
    return ping_at > stored_at or (
        is_ahead(stored_at, context.now_ms) and not is_ahead(ping_at, context.now_ms)
    )

"""The steps that start a trip, and those of a trip that pings carry."""

from processors.dispatcher.ride import asking, billing, bookings, endings
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import (
    Assignment,
    Meter,
    PickingUp,
    Stage,
    Started,
    Unsettled,
    meter_of,
)
from processors.dispatcher.ride.state import Timer
from processors.pricing.meter import Reading, read_meter, with_mark
from processors.rules import is_ahead
from processors.schema.commands import Action, LateStatuses, StatusReport


def is_news(context: Context, assignment: Assignment, report: StatusReport) -> bool:
    """Whether the ping is newer than the one that was matched, in a ride whose trip pings carry."""
    driver, mark, meter = assignment.driver, report.mark, meter_of(context.ride.stage)
    if assignment.chain and meter and not meter.boarded_by_ping and mark.sent_at < (meter.boarded_at or 0):
        # It was sent before the driver's `start`, so it may be of the trip before.
        return False
    # For a driver whom an operator named, the time is the dispatcher's.
    ping_at = mark.sent_at if driver.latitude is None else mark.ping_at
    return context.rules.pings_carry_trips and _is_after(context, ping_at, driver.ping_at)


def start(context: Context, stage: PickingUp, action: Action) -> Started:
    return _start(context, stage, endings.occurred_at(stage.assignment, action))


def start_by_ping(context: Context, stage: PickingUp, report: StatusReport) -> Stage | None:
    """A ping from a buffer takes no driver off a ride. It may end a trip whose start is yet to come."""
    status = report.mark.status
    if status == "OFFLINE" and not report.is_late:
        return asking.search_anew(context, stage, "driver_offline")
    reading = _read_with(context, stage.assignment, stage.meter, report)
    if status != "ON_TRIP":
        return None
    if _follows_match(context, stage.assignment, report):
        stage.meter.boarded_by_ping = True
        started = _start(context, stage, report.mark.sent_at)
        return _complete_if_freed(context, started, reading) or started
    return None if report.is_late else asking.search_anew(context, stage, "driver_on_other_trip")


def follow(context: Context, stage: Started, report: StatusReport) -> Unsettled | None:
    """Once a ping has said `ON_TRIP`, a later `AVAILABLE` completes the trip."""
    had_boarded = read_meter(stage.meter.marks).boarded
    reading = _read_with(context, stage.assignment, stage.meter, report)
    if reading.boarded and not had_boarded:
        bookings.tell_progress(context, stage)
    return _complete_if_freed(context, stage, reading)


def correct(context: Context, stage: Unsettled, report: StatusReport) -> None:
    """A buffer that comes after the ping that completed the trip may show when it really began or ended."""
    price, rules, assignment = context.ride.price, context.rules, stage.assignment
    if not (assignment and stage.outcome == "completed" and stage.meter.marks):
        return
    billed_s = billing.duration_s(price, stage, rules)
    if freed := _read_with(context, assignment, stage.meter, report).freed:
        billing.stop_meter(stage.meter, assignment.matched_at, freed.sent_at)
        if billing.duration_s(price, stage, rules) != billed_s:
            context.emit(stage, "adjusted")
        if rules.chain_within_s and report.is_late and report.mark.by_phone >= freed.by_phone:
            # From the trip's end on, the buffer may be of a next ride.
            context.tell(LateStatuses(report.driver_id, [report.mark], after_token=report.token))


def _start(context: Context, stage: PickingUp, boarded_at: int) -> Started:
    started = Started(stage.assignment, stage.meter)
    started.meter.started_at, started.meter.boarded_at = context.now_ms, boarded_at
    context.set_timer(Timer.TRIP_TIMEOUT, context.rules.trip_timeout_s)
    bookings.tell_progress(context, started)
    context.emit(started, "started")
    return started


def _complete_if_freed(context: Context, stage: Started, reading: Reading) -> Unsettled | None:
    if not reading.freed:
        return None
    billing.stop_meter(stage.meter, stage.assignment.matched_at, reading.freed.sent_at)
    unsettled = endings.ending(context, stage, Unsettled, "completed")
    return endings.end(context, stage, unsettled, None, reading.freed.ping_at)


def _read_with(context: Context, assignment: Assignment, meter: Meter, report: StatusReport) -> Reading:
    if _follows_match(context, assignment, report):
        meter.marks = with_mark(meter.marks, report.mark, report.is_late)
    return read_meter(meter.marks)


def _follows_match(context: Context, assignment: Assignment, report: StatusReport) -> bool:
    return _is_after(context, report.mark.sent_at, (assignment.matched_at or 0) - 1)


def _is_after(context: Context, ping_at: int, stored_at: int) -> bool:
    """A stored time that lies ahead was taken before a fast clock was put right, and the ping after."""
    return ping_at > stored_at or (
        is_ahead(stored_at, context.now_ms) and not is_ahead(ping_at, context.now_ms)
    )

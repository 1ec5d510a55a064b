"""The steps that start a trip, and those of a trip that pings carry."""

from partitioners.cells import distance_m
from processors.dispatcher.ride import asking, bookings, metering, settling
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import (
    Assignment,
    Metering,
    PickingUp,
    Stage,
    Started,
    Unsettled,
    meter_of,
)
from processors.dispatcher.ride.state import Timer
from processors.pricing.meter import Instant, Meter
from processors.pricing.statuses import FLICKER_MS, Statuses, may_be_flicker, read_statuses, with_mark
from processors.rules import is_ahead
from processors.schema.commands import Action, LateStatuses, StatusReport, Timeout
from processors.schema.marks import AWAY_M, StatusMark

_IN_TRANSIT_MS = 1000
"""How long a ping may take to get here."""
_DRIVEN_OFF_M = 1000
"""A car that says `ON_TRIP` and gets so much farther from the pickup is not on its way there."""


def is_news(context: Context, assignment: Assignment, report: StatusReport) -> bool:
    """Whether the ping is newer than the one that was matched, in a ride whose trip pings carry."""
    driver, mark, meter = assignment.driver, report.mark, meter_of(context.ride.stage)
    if assignment.chain and meter and not meter.boarded_by_ping and mark.sent_at < (meter.boarded_at or 0):
        # It was sent before the driver's `start`, so it may be of the trip before.
        return False
    if assignment.pooled and mark.status != "OFFLINE":
        # A ping cannot say who has got in or out.
        return False
    # For a driver whom an operator named, the time is the dispatcher's.
    ping_at = mark.sent_at if driver.latitude is None else mark.ping_at
    return context.rules.pings_carry_trips and _is_after(context, ping_at, driver.ping_at)


def start(context: Context, stage: PickingUp, action: Action) -> Started:
    boarded = metering.instant_of(stage.assignment, action)
    stage.meter.stated_start = boarded.stated
    return begin_trip(context, stage, boarded.at)


def start_by_ping(context: Context, stage: PickingUp, report: StatusReport) -> Stage | None:
    """A ping from a buffer takes no driver off a ride. It may end a trip whose start is yet to come."""
    mark, meter = report.mark, stage.meter
    if mark.status == "OFFLINE" and not report.is_late:
        return asking.search_anew(context, stage, "driver_offline")
    if mark.status == "ON_TRIP" and not _follows_match(context, stage.assignment, report):
        return None if report.is_late else asking.search_anew(context, stage, "driver_on_other_trip")
    statuses = _read_with(context, stage.assignment, meter, report)
    if statuses.freed and _is_away(context, stage, statuses.freed.sent_at):
        if not report.is_late and mark.status == "AVAILABLE":
            return asking.search_anew(context, stage, "driver_on_other_trip")
        if report.is_late or mark.by_phone <= statuses.freed.by_phone:
            return None
        # The other trip is over, and this one is new.
        meter.marks = meter.marks[meter.marks.index(statuses.freed) + 1 :]
        statuses = read_statuses(meter.marks, context.ride.request.dropoff)
    if not statuses.boarded:
        return None
    if not statuses.freed and report.is_late and _is_far(context, stage, mark):
        # The matcher will report an `ON_TRIP` too, with the track that tells whether the car ever came.
        return None
    if not statuses.freed and _is_away(context, stage, meter.marks[-1].sent_at):
        has_left = not report.is_late and _has_driven_off(context, statuses, report)
        return asking.search_anew(context, stage, "driver_on_other_trip") if has_left else None
    meter.boarded_by_ping = True
    started = begin_trip(context, stage, statuses.boarded.sent_at)
    return _complete_if_freed(context, started, statuses) or started


def follow(context: Context, stage: Started, report: StatusReport) -> Stage | None:
    """Once a ping has said `ON_TRIP`, a later `AVAILABLE` completes the trip."""
    had_boarded = read_statuses(stage.meter.marks).boarded
    statuses = _read_with(context, stage.assignment, stage.meter, report)
    if statuses.boarded and not had_boarded:
        bookings.tell_progress(context, stage)
    return _complete_if_freed(context, stage, statuses)


def believe_available(context: Context, stage: Started, _: Timeout) -> Stage | None:
    freed = read_statuses(stage.meter.marks, context.ride.request.dropoff).freed
    return settling.complete_by_ping(context, stage, freed) if freed else None


def note_status(context: Context, stage: Metering, report: StatusReport) -> None:
    if (freed := _read_with(context, stage.assignment, stage.meter, report).freed) and not stage.action:
        stage.meter.end, stage.freed_at = Instant(freed.sent_at), freed.ping_at


def correct(context: Context, stage: Unsettled, report: StatusReport) -> None:
    """A buffer that comes after the ping that completed the trip may show when it really began or ended."""
    if not (stage.assignment and stage.outcome == "completed" and stage.meter.marks):
        return
    if not (freed := _read_with(context, stage.assignment, stage.meter, report).freed):
        return
    stage.meter.end = Instant(freed.sent_at)
    settling.measure_again(context, stage)
    if context.rules.chain_within_s and report.is_late and report.mark.by_phone >= freed.by_phone:
        # From the trip's end on, the buffer may be of a next ride.
        context.tell(LateStatuses(report.driver_id, [report.mark], after_token=report.token))


def begin_trip(context: Context, stage: PickingUp, boarded_at: int) -> Started:
    started = Started(stage.assignment, stage.meter)
    started.meter.started_at, started.meter.boarded_at = context.now_ms, boarded_at
    metering.forget_approach(stage.assignment, stage.meter)
    context.set_timer(Timer.TRIP_TIMEOUT, context.rules.trip_timeout_s)
    context.emit(started, "started")
    bookings.tell_progress(context, started)
    return started


def _complete_if_freed(context: Context, stage: Started, statuses: Statuses) -> Stage | None:
    if (freed := statuses.freed) is None:
        context.ride.timers.pop(Timer.FLICKER, None)
        return None
    is_lasting = stage.meter.marks[-1].by_phone - freed.by_phone > FLICKER_MS
    if is_lasting or not may_be_flicker(freed, context.ride.request.dropoff):
        return settling.complete_by_ping(context, stage, freed)
    sure_at = min(max(freed.sent_at + FLICKER_MS, context.now_ms), context.now_ms + FLICKER_MS)
    context.ride.timers[Timer.FLICKER] = sure_at + _IN_TRANSIT_MS
    return None


def _is_away(context: Context, stage: PickingUp, until: int) -> bool:
    """An `ON_TRIP` is then no start: the driver is still on the way, or has a street hail."""
    return not stage.meter.arrived_at and metering.journey_of(context, stage.assignment).stayed_away(until)


def _is_far(context: Context, stage: PickingUp, mark: StatusMark) -> bool:
    return bool(
        mark.place
        and not stage.meter.arrived_at
        and distance_m(mark.place, context.ride.request.pickup) > AWAY_M
    )


def _has_driven_off(context: Context, statuses: Statuses, report: StatusReport) -> bool:
    first, pickup = statuses.boarded and statuses.boarded.place, context.ride.request.pickup
    if not (first and report.mark.place):
        return False
    return distance_m(report.mark.place, pickup) > distance_m(first, pickup) + _DRIVEN_OFF_M


def _read_with(context: Context, assignment: Assignment, meter: Meter, report: StatusReport) -> Statuses:
    dropoff = context.ride.request.dropoff
    if _follows_match(context, assignment, report):
        meter.marks = with_mark(meter.marks, report.mark, report.is_late, dropoff)
    return read_statuses(meter.marks, dropoff)


def _follows_match(context: Context, assignment: Assignment, report: StatusReport) -> bool:
    return _is_after(context, report.mark.sent_at, (assignment.matched_at or 0) - 1)


def _is_after(context: Context, ping_at: int, stored_at: int) -> bool:
    """A stored time that lies ahead was taken before a fast clock was put right, and the ping after."""
    return ping_at > stored_at or (
        is_ahead(stored_at, context.now_ms) and not is_ahead(ping_at, context.now_ms)
    )

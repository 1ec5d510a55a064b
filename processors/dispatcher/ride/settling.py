"""The steps that complete a trip once its meter is read, and those that correct its figures afterwards."""

from msgspec.structs import asdict, replace

from partitioners.cells import distance_m
from processors.dispatcher.ride import billing, bookings, metering, pricing
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end, ending
from processors.dispatcher.ride.stages import (
    Closed,
    Ended,
    Held,
    Metering,
    PickingUp,
    Settled,
    Stage,
    Started,
    Unsettled,
    status_of,
)
from processors.dispatcher.ride.state import MAX_WAITING_ACTIONS, Timer
from processors.kernel import merge_tracks
from processors.pricing.meter import SHORTEST_UNSAID_TRIP_MS, Instant, Meter, boarding_unsaid
from processors.schema.commands import Action, TrackReport
from processors.schema.events import METER_WAIT_S
from processors.schema.marks import AWAY_M, StatusMark

_NOTABLE_M = 25
"""Late pings that change the distance by less cause no correction."""


def complete(context: Context, stage: Stage, action: Action) -> Stage:
    # An operator can complete a ride that no matcher has priced.
    pricing.lock(context.ride, context.rules)
    if isinstance(stage, (PickingUp, Started)) and _needs_track(context, stage, action):
        return _await_track(context, Metering(stage.assignment, stage.meter, status_of(stage), action))
    return _settle(context, stage, action)


def complete_by_ping(context: Context, stage: Started, freed: StatusMark) -> Stage:
    """Its matcher has sent the track with the ping. Another matcher, or the phone, may have more of it."""
    stage.meter.end = Instant(freed.sent_at)
    if metering.measure(context, stage.assignment, stage.meter) or not freed.place:
        return _end_by_ping(context, stage, freed.ping_at)
    return _await_track(context, Metering(stage.assignment, stage.meter, "started", freed_at=freed.ping_at))


def take_track(context: Context, stage: Metering, report: TrackReport) -> Ended | None:
    metering.keep_track(context, stage, report)
    return finish(context, stage) if report.is_last else None


def keep_action(context: Context, stage: Metering, action: Action) -> Ended | None:
    """It is judged once the ride is completed."""
    stage.early_actions.append(action)
    return finish(context, stage) if len(stage.early_actions) == MAX_WAITING_ACTIONS else None


def finish(context: Context, stage: Metering, *_: object) -> Ended:
    context.cause = stage.action
    return (
        _settle(context, stage, stage.action)
        if stage.action
        else _end_by_ping(context, stage, stage.freed_at)
    )


def adjust(context: Context, stage: Ended, action: Action) -> Settled:
    settled, meter = Settled(**asdict(stage)), stage.meter
    if settled.assignment and (meter.trip_ms is None or action.occurred_at):
        meter.end, settled.fare = metering.instant_of(settled.assignment, action), None
        metering.measure(context, settled.assignment, meter)
    _take_correction(context, settled, action, stage)
    return settled


def adjust_fee(context: Context, stage: Closed, action: Action) -> None:
    if stage.fee_cents is None:
        context.reject_out_of_turn()
    else:
        _take_correction(context, stage, action, stage)


def tip(context: Context, stage: Ended, action: Action) -> None:
    if stage.outcome != "completed":
        context.reject_out_of_turn()
        return
    stage.receipt, stage.has_riders_tip = replace(stage.receipt, tip_cents=action.receipt.tip_cents), True
    billing.check_tip(context.ride.price, stage, context.rules)
    context.emit(stage, "adjusted")


def take_late_track(context: Context, stage: Ended, report: TrackReport) -> None:
    """A ride keeps its track only if pings were missing from it. If all were missing, it had none to keep."""
    if stage.assignment and (stage.assignment.track or _had_no_fix(stage.meter)):
        stage.assignment.track = merge_tracks(stage.assignment.track, report.track)
        measure_again(context, stage)


def measure_again(context: Context, stage: Ended) -> None:
    assert stage.assignment is not None
    meter, billed = stage.meter, replace(stage.meter)
    metering.measure(context, stage.assignment, meter)
    if _differs_notably(meter, billed, stage.receipt.trip_distance_m is not None):
        stage.fare = None
        billing.check_meter(context.ride.price, stage, context.rules)
        context.emit(stage, "adjusted")
    else:
        meter.distance = billed.distance


def _had_no_fix(meter: Meter) -> bool:
    measured = meter.distance
    return meter.trip_ms is not None and (measured is None or (measured.is_cut_short and not measured.metres))


def _differs_notably(meter: Meter, billed: Meter, has_stated_distance: bool) -> bool:
    if round((meter.trip_ms or 0) / 1000) != round((billed.trip_ms or 0) / 1000):
        return True
    if meter.distance is None or billed.distance is None:
        return not has_stated_distance and meter.distance != billed.distance
    if billed.distance.is_cut_short and not meter.distance.is_cut_short:
        return True
    return not has_stated_distance and abs(meter.distance.metres - billed.distance.metres) >= _NOTABLE_M


def _needs_track(context: Context, stage: PickingUp | Started, action: Action) -> bool:
    told, found = action.receipt, stage.assignment.driver
    if told.fare_cents is not None and told.trip_distance_m is not None:
        return context.rules.keep_routes and isinstance(stage, Started)
    if isinstance(stage, Started) or action.role != "driver":
        return isinstance(stage, Started)
    # With no start, the track may show a trip all the same, or that the car never came.
    was_near = found.distance_m is not None and found.distance_m <= AWAY_M
    may_have_driven = action.received_at - stage.assignment.in_hand_since >= SHORTEST_UNSAID_TRIP_MS
    return may_have_driven or not (was_near or stage.meter.arrived_at or told.fare_cents is not None)


def _await_track(context: Context, stage: Metering) -> Metering:
    """The driver stays held, so that no next match is told before this ride's end."""
    context.set_timer(Timer.METER_TIMEOUT, METER_WAIT_S)
    bookings.tell_progress(context, stage)
    return stage


def _settle(context: Context, stage: Stage, action: Action) -> Settled:
    settled = ending(context, stage, Settled, "completed")
    meter, assignment = settled.meter, settled.assignment
    meter.end = metering.instant_of(assignment, action)
    if assignment and assignment.track and meter.boarded_at is None and action.role == "driver":
        journey, place = metering.journey_of(context, assignment), assignment.driver.place
        meter.boarded_at = boarding_unsaid(meter, journey, meter.end.at)
        was_near = place and not assignment.chain and distance_m(place, journey.pickup) <= AWAY_M
        is_bare = not (was_near or meter.arrived_at) and action.receipt.fare_cents is None
        if is_bare and journey.stayed_away(meter.end.at):
            settled.attention = "never_at_pickup"
    is_whole = not assignment or metering.measure(context, assignment, meter)
    billing.take_figures(context.ride.price, settled, action)
    _close_meter(context, settled, is_whole)
    reason = "operator_completed" if action.role == "operator" else None
    return end(context, stage, settled, reason, action.received_at)


def _end_by_ping(context: Context, stage: Held, ping_at: int) -> Unsettled:
    unsettled = ending(context, stage, Unsettled, "completed")
    _close_meter(context, unsettled, metering.measure(context, stage.assignment, unsettled.meter))
    return end(context, stage, unsettled, None, ping_at)


def _close_meter(context: Context, ended: Ended, is_whole: bool) -> None:
    """The track is kept for late pings, and for an operator who may move the end of a doubtful trip."""
    price, counts = context.ride.price, context.scope.counts
    billing.check_meter(price, ended, context.rules)
    is_doubtful = billing.attention_of(ended) is not None
    if ended.assignment and (ended.meter.boarded_at is None or (is_whole and not is_doubtful)):
        ended.assignment.track = b""
    counts["doubtful_fares"] += is_doubtful
    if ended.meter.boarded_at is not None:
        is_measured = ended.meter.distance and ended.meter.distance.source == "pings"
        counts["measured_trips" if is_measured else "unmeasured_trips"] += 1


def _take_correction(context: Context, ended: Ended, action: Action, former: Ended) -> None:
    price, told = context.ride.price, action.receipt
    if action.role == "operator" and told.fare_cents is not None and not told.fare_lines:
        lines = billing.corrected(billing.fare_of(price, former, context.rules), told.fare_cents)
        action = replace(action, receipt=replace(told, fare_lines=lines))
    if action.role == "operator" and told.trip_distance_m is not None:
        ended.attention = None
    if told.fare_cents is not None or told.trip_distance_m is not None or ended.outcome != "completed":
        ended.fare = None
    billing.take_figures(price, ended, action)
    if action.role == "driver":
        billing.check_meter(price, ended, context.rules)
    context.scope.counts["doubtful_fares"] += bool(ended.attention and not former.attention)
    context.emit(ended, "adjusted")

"""The steps from a match to the start: setting off, arriving, a rider who does not come, a silent driver."""

from processors.dispatcher.ride import asking, bookings, pricing, promises
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end, ending
from processors.dispatcher.ride.metering import instant_of
from processors.dispatcher.ride.outputs import match_record
from processors.dispatcher.ride.stages import (
    Arrived,
    Assignment,
    Closed,
    Enroute,
    Held,
    Matched,
    Next,
    PickingUp,
    Searching,
    Stage,
)
from processors.dispatcher.ride.state import Timer
from processors.pricing.meter import Meter
from processors.rules import Rules, to_ms
from processors.schema.commands import Action, DriverHeard, DriverNear, Timeout
from processors.schema.searches import RollCall

_LEAST_SLACK_MS, _MOST_SLACK_MS = 1000, 30_000


def slack_ms(rules: Rules) -> int:
    """How late a trip may be before its next ride looks for a sooner driver, and how often that looks."""
    return min(max(to_ms(rules.chain_within_s / 4), _LEAST_SLACK_MS), _MOST_SLACK_MS)


def publish_match(context: Context, assignment: Assignment) -> None:
    ride = context.ride
    pricing.lock(ride, context.rules)
    promises.confirm(context, assignment.driver)
    ride.matches, assignment.matched_at = ride.matches + 1, context.now_ms
    context.scope.records.append(match_record(ride, assignment))


def match_in_shadow(context: Context, stage: Stage, assignment: Assignment) -> Closed:
    """The choice is told, and that is all. The driver's machine has made no booking."""
    publish_match(context, assignment)
    context.emit(Matched(assignment, Meter()), "matched")
    context.cause = None
    return end(context, stage, Closed("cancelled", context.now_ms, assignment, Meter()), "shadow")


def match(context: Context, assignment: Assignment, was_offered: bool = False) -> Held:
    ride = context.ride
    publish_match(context, assignment)
    context.tell_driver(assignment, "assigned")
    context.set_timer(Timer.PICKUP_TIMEOUT, context.until_pickup_s + context.rules.pickup_timeout_s)
    stage: Held
    if assignment.chain and not assignment.is_in_hand:
        stage = Next(assignment)
        ride.timers[Timer.OVERRUN] = assignment.chain.expected_free_at + slack_ms(context.rules)
    else:
        stage = begin_pickup(context, assignment)
    context.emit(stage, "matched")
    if was_offered or ride.request.stops or ride.is_rerouted:
        bookings.tell_progress(context, stage)
    return stage


def begin_pickup(context: Context, assignment: Assignment) -> Matched:
    matched = Matched(assignment, Meter())
    if is_watched_at_once(assignment, context.rules):
        _hear(context, matched, context.now_ms)
    else:
        context.ride.timers.pop(Timer.ROLL_CALL, None)
    return matched


def is_watched_at_once(assignment: Assignment, rules: Rules) -> bool:
    """A driver whom an operator named may work by radio. By default only a first ping begins that watch."""
    return bool(rules.silence_limit_s and (rules.driver_silence_s or assignment.driver.latitude is not None))


def set_off(context: Context, stage: Matched, _: Action) -> Enroute:
    """A navigation app may now take the screen, and stop the pings. A named driver has no ETA."""
    eta_s = stage.assignment.driver.eta_s
    until = context.ride.timers[Timer.PICKUP_TIMEOUT] if eta_s is None else context.now_ms + to_ms(eta_s)
    enroute = Enroute(stage.assignment, stage.meter, excused_until=until)
    _hear(context, enroute, context.now_ms)
    context.emit(enroute, "enroute")
    return enroute


def approach(context: Context, stage: Held, _: DriverNear) -> None:
    if not stage.assignment.has_approached:
        stage.assignment.has_approached = True
        context.emit(stage, "approaching")


def arrive(context: Context, stage: PickingUp, action: Action) -> Arrived:
    ride, arrived = context.ride, Arrived(stage.assignment, stage.meter)
    stage.meter.arrived_at = action.received_at
    stage.meter.waiting_since = max(instant_of(stage.assignment, action).at, ride.request.pickup_at or 0)
    # A late arrival still leaves the time to wait, and as long again to say that nobody came.
    soonest_timeout = _no_show_at(context, arrived) + to_ms(context.rules.no_show_wait_s)
    ride.timers[Timer.PICKUP_TIMEOUT] = max(ride.timers[Timer.PICKUP_TIMEOUT], soonest_timeout)
    context.emit(arrived, "arrived")
    if stage.assignment.pooled:
        bookings.tell_progress(context, arrived)
    return arrived


def report_no_show(context: Context, stage: PickingUp, action: Action) -> Closed | None:
    if not isinstance(stage, Arrived) or action.received_at < _no_show_at(context, stage):
        context.reject("too_early")
        return None
    closed = ending(context, stage, Closed, "cancelled")
    closed.fee_cents = pricing.cancellation_fee_cents(context.ride.price)
    return end(context, stage, closed, "no_show")


def call_roll(context: Context, stage: PickingUp, _: Timeout) -> None:
    """Silence counts only once a matcher confirms it, or an outage would take every driver off their ride."""
    context.ride.timers[Timer.ROLL_CALL] = context.now_ms + asking.ANSWER_WAIT_MS
    context.ask(RollCall(context.ride.request, stage.assignment.driver_id, stage.assignment.token))


def hear_driver(context: Context, stage: PickingUp, heard: DriverHeard) -> Searching | None:
    if heard.at > stage.heard_at:
        _hear(context, stage, heard.at)
    if heard.is_answer and context.rules.silence_limit_s and context.now_ms >= _silent_at(context, stage):
        return asking.search_anew(context, stage, "driver_silent")
    return None


def _hear(context: Context, stage: PickingUp, at: int) -> None:
    if context.rules.silence_limit_s:
        stage.heard_at = min(at, context.now_ms)
        context.ride.timers[Timer.ROLL_CALL] = _silent_at(context, stage)


def _silent_at(context: Context, stage: PickingUp) -> int:
    return max(stage.heard_at + to_ms(context.rules.silence_limit_s), stage.excused_until)


def _no_show_at(context: Context, stage: Arrived) -> int:
    """The wait counts from when the rider was told, and not before the time that they booked."""
    since = max(stage.meter.arrived_at or 0, context.ride.request.pickup_at or 0)
    return since + to_ms(context.rules.no_show_wait_s)

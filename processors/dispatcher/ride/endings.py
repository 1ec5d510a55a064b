"""What every end of a ride does, and the steps that end one without a trip."""

from typing import TypeVar

from processors.dispatcher.ride import asking, bookings, pricing
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import (
    Assignment,
    Broadcast,
    Closed,
    Ended,
    Held,
    Offered,
    PickingUp,
    Purged,
    Stage,
    Unsettled,
    assignment_of,
    meter_of,
)
from processors.dispatcher.ride.state import Timer
from processors.pricing.meter import Meter
from processors.pricing.statuses import read_statuses
from processors.rules import to_ms
from processors.schema.commands import Action, LateStatuses, RemoveRide, Timeout
from processors.schema.events import Outcome

_Ended = TypeVar("_Ended", bound=Ended)
_REFUSALS = "no_pickup_zone", "invalid_quote", "rider_busy"
"""A request that ends for one of these was never going to take a car."""


def ending(context: Context, stage: Stage, kind: type[_Ended], outcome: Outcome) -> _Ended:
    """The stage that `end` takes. A driver who had only an offer is no part of it."""
    assignment = None if isinstance(stage, Offered) else assignment_of(stage)
    if assignment and outcome != "completed":
        assignment.track = b""
    said = context.cause.cancel_reason if context.cause else None
    return kind(outcome, context.now_ms, assignment, meter_of(stage) or Meter(), cancel_reason=said)


def end(context: Context, stage: Stage, ended: _Ended, reason: str | None, completed_at: int = 0) -> _Ended:
    """Frees the driver, and tells everyone."""
    ride, request = context.ride, context.ride.request
    if reason != "overloaded":
        is_given_up = ended.outcome == "cancelled" and reason != "shadow"
        asking.stop_looking(context, stage, is_no_demand=is_given_up or reason in _REFUSALS)
    bookings.end_reservation(context, reason)
    if isinstance(stage, Offered):
        bookings.part_with_driver(context, stage, reason)
    elif isinstance(stage, Held):
        _free_driver(context, stage.assignment, ended, reason, completed_at)
    elif isinstance(stage, Broadcast):
        bookings.withdraw_broadcast(context, stage, reason)
    if ride.is_counted and request.rider_id:
        context.tell(RemoveRide(request.rider_id, request.ride_id))
    context.scope.counts[f"outcome/{request.city or ''}/{ended.outcome}/{reason or ''}"] += 1
    # By a clock that is behind Kafka's, the request must still be too old once its ride is purged.
    ride.timers[Timer.PURGE] = max(context.now_ms, request.received_at) + to_ms(context.rules.dedupe_window_s)
    context.emit(ended, ended.outcome, reason)
    return ended


def end_unmatched(context: Context, stage: Stage, reason: str) -> Closed:
    return end(context, stage, ending(context, stage, Closed, "unmatched"), reason)


def cancel(context: Context, stage: Stage, action: Action) -> Closed:
    closed, price = ending(context, stage, Closed, "cancelled"), context.ride.price
    if action.role == "rider" and isinstance(stage, PickingUp) and (tariff := price.quote.tariff):
        is_late = action.received_at - stage.assignment.in_hand_since >= to_ms(tariff.free_cancel_s)
        closed.fee_cents = pricing.cancellation_fee_cents(price) if is_late else None
    return end(context, stage, closed, f"{action.role}_cancelled")


def time_out(context: Context, stage: Held, reason: str) -> Unsettled:
    return end(context, stage, ending(context, stage, Unsettled, "cancelled"), reason)


def purge(context: Context, stage: Ended, _: Timeout) -> Purged:
    unanswered = [context.ride.reroute, *(each.action for each in context.ride.claims.values())]
    for action in filter(None, unanswered):
        context.cause = action
        context.reject_out_of_turn()
    return Purged(stage.late_actions)


def _free_driver(
    context: Context, assignment: Assignment, ended: Ended, reason: str | None, completed_at: int
) -> None:
    if reason is not None:
        # A trip that the driver completed has no reason, and needs no message.
        # Every other end is sent as `cancelled`, even an operator's `complete`.
        context.tell_driver(assignment, "cancelled", reason)
    meter = ended.meter
    has_driven = ended.outcome == "completed" or meter.started_at is not None
    release = bookings.release_of(context.ride, assignment, reason, has_driven)
    release.completed_at = completed_at
    freed = read_statuses(meter.marks, context.ride.request.dropoff).freed if completed_at else None
    release.completed_by_ping = freed is not None
    if meter.boarded_at is not None:
        is_running = meter.trip_ms is None
        release.meter_stopped_at = context.now_ms if is_running else meter.boarded_at + (meter.trip_ms or 0)
    context.tell(release)
    if freed and context.rules.chain_within_s and (later := meter.marks[meter.marks.index(freed) + 1 :]):
        # From the trip's end on, the pings may be of a next ride.
        context.tell(LateStatuses(assignment.driver_id, later, after_token=assignment.token))

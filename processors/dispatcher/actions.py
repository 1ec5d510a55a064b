"""The steps for users' actions, but for those about a booked time, an offer, a pickup or an `assign`."""

from msgspec.structs import asdict, replace

from processors.dispatcher import pricing
from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import Ride, State
from processors.schema.commands import Action, Receipt


def start(context: RideContext, action: Action) -> None:
    context.start(occurred_at(context.ride, action))


def complete(context: RideContext, action: Action) -> None:
    # An operator can complete a ride that no matcher has priced.
    pricing.lock(context.ride, context.rules)
    _record_receipt(context.ride, action)
    _stop_meter(context.ride, action)
    reason = "operator_completed" if action.role == "operator" else None
    context.end(State.SETTLED, "completed", reason, trip_ended_at=action.received_at)


def adjust(context: RideContext, action: Action) -> None:
    _record_receipt(context.ride, action)
    if context.ride.trip_ms is None or action.occurred_at:
        _stop_meter(context.ride, action)
    context.ride.state = State.SETTLED
    context.emit("adjusted")


def adjust_fee(context: RideContext, action: Action) -> None:
    if context.ride.fee_cents is None:
        context.reject_out_of_turn()
    else:
        _record_receipt(context.ride, action)
        context.emit("adjusted")


def cancel(context: RideContext, action: Action) -> None:
    context.ride.cancel_reason = action.cancel_reason
    if action.role == "rider" and pricing.is_late_to_cancel(context.ride, action.received_at):
        pricing.charge_fee(context.ride)
    context.end(State.CLOSED, "cancelled", f"{action.role}_cancelled")


def leave(context: RideContext, _: Action) -> None:
    context.search_anew("driver_cancelled")


def redispatch(context: RideContext, _: Action) -> None:
    context.search_anew("redispatched")


def occurred_at(ride: Ride, action: Action) -> int:
    if action.occurred_at is None:
        return action.received_at
    return min(max(action.occurred_at, ride.has_driver_since), action.received_at)


def _stop_meter(ride: Ride, action: Action) -> None:
    pricing.stop_meter(ride, occurred_at(ride, action), is_stated=action.occurred_at is not None)


def _record_receipt(ride: Ride, action: Action) -> None:
    given = {name: value for name, value in asdict(action.receipt).items() if value is not None}
    ride.receipt = replace(ride.receipt or Receipt(), **given)
    if "fare_cents" in given:
        ride.fare_given_by = action.role

"""The steps between a match and a start: arriving, a rider who does not come, a driver who falls silent."""

from processors.dispatcher import actions, pricing
from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import State
from processors.rules import to_ms
from processors.schema.commands import Action, DriverHeard, Timeout


def set_off(context: RideContext, _: Action) -> None:
    # The pickup's deadline counts from the match, so it stays.
    ride = context.ride
    ride.state, ride.status = State.ENROUTE, "enroute"
    # A navigation app may now take the screen, and stop the pings. A driver named by an operator has no ETA.
    eta_s = ride.driver.eta_s if ride.driver else None
    ride.excused_until = ride.deadline_at if eta_s is None else context.now_ms + to_ms(eta_s)
    context.hear_driver(context.now_ms)
    context.emit("enroute")


def arrive(context: RideContext, action: Action) -> None:
    ride = context.ride
    ride.state, ride.status, ride.arrived_at = State.ARRIVED, "arrived", action.received_at
    ride.waiting_since = max(actions.occurred_at(ride, action), ride.request.pickup_at or 0)
    # A late arrival still leaves the time to wait, and as long again to say that nobody came.
    ride.deadline_at = max(ride.deadline_at, _no_show_at(context) + to_ms(context.rules.no_show_wait_s))
    ride.retry_at = None
    context.emit("arrived")


def report_no_show(context: RideContext, action: Action) -> None:
    if context.ride.arrived_at is None or action.received_at < _no_show_at(context):
        context.reject("too_early")
    else:
        pricing.charge_fee(context.ride)
        context.ride.cancel_reason = action.cancel_reason
        context.end(State.CLOSED, "cancelled", "no_show")


def hear_driver(context: RideContext, heard: DriverHeard) -> None:
    ride, silence_ms = context.ride, context.watch.silence_ms
    if (heard.driver_id, heard.version) != (ride.driver_id, ride.driver_version) or silence_ms is None:
        return
    if heard.at > ride.heard_at:
        context.hear_driver(heard.at)
    if heard.is_answer and context.now_ms >= max(ride.heard_at + silence_ms, ride.excused_until):
        context.search_anew("driver_silent")


def call_roll_or_time_out(context: RideContext, _: Timeout) -> None:
    """Silence counts only once a matcher confirms it, or an outage would take every driver off their ride."""
    if context.now_ms >= context.ride.deadline_at:
        context.end(State.UNSETTLED, "cancelled", "pickup_timeout")
    elif context.ride.state is State.ARRIVED:
        context.ride.retry_at = None
    else:
        context.call_roll()


def _no_show_at(context: RideContext) -> int:
    """The wait counts from when the rider was told, and not before the time that they booked."""
    ride = context.ride
    return max(ride.arrived_at or 0, ride.request.pickup_at or 0) + to_ms(context.rules.no_show_wait_s)

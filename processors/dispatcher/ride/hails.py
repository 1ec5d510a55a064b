"""The steps of a street hail, which opens with its rider in the car."""

from msgspec.structs import replace

from processors.dispatcher.ride import bookings, pricing, trips
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end_unmatched
from processors.dispatcher.ride.stages import Assignment, Closed, Hailing, Matched, Stage, Started
from processors.dispatcher.ride.state import Purpose, Timer
from processors.pricing.meter import Meter
from processors.schema.commands import Action, Candidate
from processors.schema.fields import MAX_STOPS

MAX_EARLY_ACTIONS = MAX_STOPS + 3
"""After a backlog, a whole trip's actions can come before the driver's machine has answered."""


def begin(context: Context) -> Hailing:
    """Its time limit counts from now. A hail that waited in a backlog has still been driven."""
    ride = context.ride
    if ride.price.is_locked:
        ride.price = pricing.locked(ride.price, replace(ride.price.quote, surge=1.0))
    pricing.lock(ride, context.rules)
    context.set_timer(Timer.SEARCH_TIMEOUT, context.rules.search_timeout_s)
    claim(context)
    return Hailing()


def claim(context: Context, *_: object) -> None:
    request = context.ride.request
    assert request.hailed_driver_id is not None
    bookings.claim(context, Purpose.HAIL, Candidate(request.hailed_driver_id, request.received_at))


def keep_action(context: Context, stage: Hailing, action: Action) -> None:
    """It is judged once the driver's machine has answered."""
    if len(stage.early_actions) < MAX_EARLY_ACTIONS:
        stage.early_actions.append(action)
        return
    tell_request(context, stage)
    context.cause = action
    context.reject_out_of_turn()


def start(context: Context, assignment: Assignment) -> Started:
    """The match and the trip date from when the rider got in, even if the phone could say so only later."""
    ride, meter = context.ride, Meter()
    boarded_at = min(ride.request.received_at, context.now_ms)
    if (stated := ride.request.hailed_at) is not None:
        boarded_at, meter.stated_start = min(stated, boarded_at), (stated, ride.request.received_at)
    ride.matches, assignment.matched_at = 1, boarded_at
    context.tell_driver(assignment, "assigned")
    return trips.begin_trip(context, Matched(assignment, meter), boarded_at)


def fail(context: Context, stage: Stage, reason: str) -> Closed:
    tell_request(context, stage)
    return end_unmatched(context, stage, reason)


def tell_request(context: Context, stage: Stage) -> None:
    """A hail that starts needs no such event."""
    if not context.ride.sequence:
        context.emit(stage, "requested")

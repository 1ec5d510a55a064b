"""The steps of a ride in a zone with a queue, which claims a driver on the ride's behalf."""

from partitioners.cells import distance_m
from processors.dispatcher import searching
from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import Ride, State
from processors.schema.commands import Candidate, Grant, QueueEmpty, Refusal


def awaits(ride: Ride, answer: Grant | Refusal | QueueEmpty) -> bool:
    """A ride that is in line takes a driver who was claimed for an earlier call too."""
    if isinstance(answer, Grant):
        is_open = ride.state in (State.SEARCHING, State.CALLING) and ride.is_in_line and not ride.assigning
        is_own_queue = answer.called is not None and answer.called.zone == ride.request.zone
        return is_open and is_own_queue and answer.driver_id not in ride.excluded
    return ride.state is State.CALLING and answer.claim_number == ride.claim_number


def take_driver(context: RideContext, grant: Grant) -> None:
    ride, called = context.ride, grant.called
    assert called is not None
    metres = distance_m(place := (called.latitude, called.longitude), ride.request.pickup)
    eta_s = round(metres * context.rules.seconds_per_m)
    ride.claiming = Candidate(grant.driver_id, *place, round(metres, 1), eta_s, called.ping_at)
    ride.queue_turn = called.turn
    searching.take_grant(context, grant)


def call_again(context: RideContext, _: Refusal) -> None:
    context.effects.counts["refused_claims"] += 1
    context.call_queue()


def fall_back_on_nearest(context: RideContext, answer: QueueEmpty) -> None:
    context.ride.state, context.ride.awaits, context.ride.queue_turn = State.SEARCHING, None, answer.turn
    searching.claim_nearest(context)

"""The steps of an offer: a held driver's time to say yes."""

from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import State, remember_driver
from processors.rules import to_ms
from processors.schema.commands import Action, Timeout
from processors.schema.events import EventType


def offer(context: RideContext) -> None:
    context.ride.state = State.OFFERED
    context.ride.offer_expires_at = context.now_ms + to_ms(context.rules.offer_timeout_s)
    context.tell_driver("offer")
    context.emit("offered")


def accept(context: RideContext, _: Action) -> None:
    context.match()
    if context.ride.chain and context.ride.chain.doubt:
        context.ask_for_sooner_driver()


def decline(context: RideContext, _: Action) -> None:
    _move_on(context, "declined")


def lapse(context: RideContext, _: Timeout | Action) -> None:
    assert context.ride.driver_id is not None
    remember_driver(context.ride.lapsed, context.ride.driver_id)
    _move_on(context, "offer_expired")


def _move_on(context: RideContext, kind: EventType) -> None:
    context.emit(kind)
    context.part_with_driver(kind)
    context.ride.state = State.SEARCHING
    if context.now_ms >= context.ride.deadline_at:
        # The decline has had its verdict.
        context.cause = None
        context.end_unmatched("not_accepted")
    else:
        context.ride.not_accepted = True
        # The other candidates have moved since, so the next best takes a new search.
        context.ask_matcher()

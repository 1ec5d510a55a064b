"""The steps of an offer: a held driver's time to say yes."""

from processors.dispatcher.ride import asking, bookings, pickups
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end_unmatched
from processors.dispatcher.ride.stages import Assignment, Held, Offered, Searching, Stage
from processors.dispatcher.ride.state import MAX_DRIVERS_TRIED, Timer, remember
from processors.schema.events import EventType


def offer(context: Context, assignment: Assignment) -> Offered:
    """An offer runs its whole time, even past the search's."""
    context.set_timer(Timer.OFFER_TIMEOUT, context.rules.offer_timeout_s)
    timers = context.ride.timers
    offered = Offered(assignment, timers[Timer.OFFER_TIMEOUT], timers[Timer.SEARCH_TIMEOUT])
    context.tell_driver(assignment, "offer")
    context.emit(offered, "offered")
    return offered


def accept(context: Context, stage: Offered, *_: object) -> Held:
    matched, chain = pickups.match(context, stage.assignment), stage.assignment.chain
    bookings.tell_progress(context, matched)
    if chain and chain.delay:
        asking.ask_for_sooner_driver(context, stage.assignment)
    return matched


def move_on(context: Context, stage: Offered, kind: EventType) -> Stage:
    if kind == "offer_expired":
        remember(context.ride.lapsed, stage.assignment.driver_id, MAX_DRIVERS_TRIED)
    context.emit(stage, kind)
    bookings.part_with_driver(context, stage, kind)
    context.ride.timers[Timer.SEARCH_TIMEOUT] = stage.search_ends_at
    searching = Searching(was_turned_down=True)
    if context.is_search_over:
        # The decline has had its verdict.
        context.cause = None
        return end_unmatched(context, searching, "not_accepted")
    # The other candidates have moved since, so the next best takes a new search.
    asking.ask_matcher(context, searching)
    return searching

"""The steps of an offer: a held driver's time to say yes."""

from processors.dispatcher.ride import asking, bookings, pickups
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end_unmatched
from processors.dispatcher.ride.stages import Assignment, Held, Offered, Searching, Stage
from processors.dispatcher.ride.state import Timer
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
    matched, chain = pickups.match(context, stage.assignment, was_offered=True), stage.assignment.chain
    if chain and chain.delay:
        asking.ask_for_sooner_driver(context, stage.assignment)
    return matched


def move_on(context: Context, stage: Offered, kind: EventType) -> Stage:
    context.emit(stage, kind)
    bookings.part_with_driver(context, stage, kind)
    return search_on(context, stage.search_ends_at)


def search_on(context: Context, ends_at: int) -> Stage:
    """After offers that nobody took."""
    context.ride.timers[Timer.SEARCH_TIMEOUT] = ends_at
    searching = Searching(was_turned_down=True)
    if context.is_search_over:
        # The decline has had its verdict.
        context.cause = None
        return end_unmatched(context, searching, "not_accepted")
    # The other candidates have moved since, so the next best takes a new search.
    asking.ask_matcher(context, searching)
    return searching

"""What a ride asks of matchers and of its zone's queue, and when it asks again."""

from processors.dispatcher.ride import bookings
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import Assignment, Held, Looking, Searching, Stage
from processors.dispatcher.ride.state import Purpose, Timer
from processors.rules import to_ms
from processors.schema.commands import CallQueue, LeaveLine
from processors.schema.searches import LONGEST_RENEWAL_MS, Search, SoonerSearch, Withdrawal

ANSWER_WAIT_MS = 2000
"""How long a search may go unanswered before the ride asks again."""
_LONGEST_ANSWER_WAIT_MS = 15_000
_FIRST_BACKOFF_MS = 100
_LONGEST_BACKOFF_MS = 2000
_SHORTEST_BATCH_BACKOFF_MS = 250
_SHORTEST_RENEWAL_MS = 5000
_LAST_RENEWAL_MS = 2 * ANSWER_WAIT_MS
"""Before the search's end: time enough to ask twice, and so to tell that no matcher answers."""


def ask_matcher(context: Context, stage: Looking, *_: object) -> None:
    ride = context.ride
    # Silence may mean overload, which asking at a fixed rate would keep up.
    await_answer(context, min(ANSWER_WAIT_MS * (1 + stage.unanswered), _LONGEST_ANSWER_WAIT_MS))
    stage.asks += 1
    stage.unanswered += 1
    context.ask(
        Search(
            ride.request,
            ride.partition,
            context.barred,
            is_priced=ride.price.is_locked,
            terms=ride.terms,
            broadcast_size=context.broadcast_size,
            searching_since=ride.searching_since,
        )
    )


def ask_for_sooner_driver(context: Context, assignment: Assignment) -> None:
    ride = context.ride
    search = ride.request, ride.partition, ride.tried
    context.ask(
        SoonerSearch(*search, is_priced=True, terms=ride.terms, current_driver_id=assignment.driver_id)
    )


def await_answer(context: Context, wait_ms: int) -> None:
    context.ride.timers[Timer.ASK_AGAIN] = context.now_ms + context.rules.batch_window_ms + wait_ms


def await_driver(context: Context, stage: Looking) -> None:
    """Leaves a standing search alone until its renewal. The last is timed to confirm the reason."""
    timers, now_ms, stage.asks = context.ride.timers, context.now_ms, 0
    # No matcher wakes a shared ride when a car with other riders comes to have room for it.
    waited_ms = 0 if context.ride.request.shared else now_ms - context.ride.request.received_at
    wait_ms = min(max(waited_ms, _SHORTEST_RENEWAL_MS), LONGEST_RENEWAL_MS)
    ends_at = timers[Timer.SEARCH_TIMEOUT]
    last_at = ends_at - min(_LAST_RENEWAL_MS, to_ms(context.rules.search_timeout_s / 2))
    turning_points = (at for at in (last_at, context.widens_at, context.broadcasts_at) if at > now_ms)
    timers[Timer.ASK_AGAIN] = int(
        min(now_ms + wait_ms if now_ms < last_at else ends_at, ends_at, *turning_points)
    )


def back_off(context: Context, stage: Looking) -> None:
    """After a proposal whose drivers have all gone to other rides."""
    ride, backoff_ms = context.ride, min(_FIRST_BACKOFF_MS << min(stage.asks, 8), _LONGEST_BACKOFF_MS)
    if ride.request.shared and ride.last_search and not ride.last_search.candidates:
        # The cars in range were too slow by road, which takes time to change and is dear to find out.
        backoff_ms = _SHORTEST_RENEWAL_MS
    if window_ms := context.rules.batch_window_ms:
        # In time for the next batch, or those who have waited longest would take part least.
        backoff_ms = min(backoff_ms, max(window_ms // 2, _SHORTEST_BATCH_BACKOFF_MS))
    ride.timers[Timer.ASK_AGAIN] = context.now_ms + backoff_ms


def call_queue(context: Context, stage: Searching, zone: str) -> None:
    """A ride has one claim while it is in the line, so a driver called for it earlier still counts."""
    ride, request = context.ride, context.ride.request
    (ride.claims.get(Purpose.QUEUE) or bookings.add_claim(ride, Purpose.QUEUE)).is_standing = False
    ride.timers.pop(Timer.ASK_AGAIN, None)
    context.tell(
        CallQueue(
            zone,
            bookings.wanted(context, Purpose.QUEUE),
            request.product,
            requires=request.requires or [],
            min_seats=request.seats_needed,
            excluded=[*ride.tried, *stage.unfit, *(request.excluded_driver_ids or ())],
            ttl_ms=to_ms(context.rules.driver_ttl_s),
            until=ride.timers[Timer.SEARCH_TIMEOUT],
        )
    )


def leave_line(context: Context) -> None:
    request = context.ride.request
    if context.ride.claims.pop(Purpose.QUEUE, None) and request.zone:
        context.tell(LeaveLine(request.zone, request.ride_id))


def stop_looking(context: Context, stage: Stage, is_no_demand: bool = False) -> None:
    """A search that a matcher still has would take a car from another ride."""
    is_with_matcher = isinstance(stage, Looking) and (
        stage.is_standing or stage.has_earmark or stage.unanswered or not context.ride.searches
    )
    if is_no_demand or is_with_matcher:
        context.ask(Withdrawal(context.ride.request, is_no_demand))
    leave_line(context)


def reopen_search(context: Context, reason: str) -> Searching:
    """After a driver is lost the search gets its whole time again."""
    context.ride.last_search, context.ride.searching_since = None, context.now_ms
    context.set_timer(Timer.SEARCH_TIMEOUT, max(context.until_pickup_s, context.rules.search_timeout_s))
    context.emit(searching := Searching(), "requested", reason)
    return searching


def search_anew(context: Context, stage: Held, reason: str) -> Searching:
    bookings.part_with_driver(context, stage, reason)
    ask_matcher(context, searching := reopen_search(context, reason))
    return searching

"""The steps from a matcher's proposal to a claim on a driver."""

from msgspec.structs import replace

from processors.dispatcher.ride import asking, bookings, broadcasts, pricing, reservations, widening
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end_unmatched
from processors.dispatcher.ride.stages import Admitting, Closed, Looking, Round, Searching, Stage
from processors.dispatcher.ride.state import MAX_DRIVERS_TRIED, Purpose, Ride, Timer
from processors.rules import to_ms
from processors.schema.commands import Proposal, QueueEmpty, Refusal, WideFind
from processors.schema.requests import Request
from processors.schema.searches import Withdrawal


def take_proposal(context: Context, stage: Looking, proposal: Proposal) -> Stage | None:
    ride, asked, own = context.ride, proposal.request, context.ride.request
    if ride.claims and not ride.claims.keys().isdisjoint(
        (Purpose.SEARCH, Purpose.OPERATOR, Purpose.RESERVED)
    ):
        # While a claim is out the candidates are ignored, or the ride would compete with itself.
        stage.is_standing |= proposal.standing
    elif _sought(asked) != _sought(own):
        # A repeat may name another pickup or product, and the drivers found for it are not this ride's.
        pass
    elif proposal.unsearched is None:
        _note_candidates(context, stage, proposal)
        if context.broadcast_size and not proposal.is_for_broadcast:
            asking.ask_matcher(context, stage)
        elif isinstance(stage, Searching) and not _awaits_answer(ride, stage):
            return use_candidates(context, stage)
    elif proposal.unsearched == "handed_back":
        stage.is_standing = False
        asking.ask_matcher(context, stage)
    elif not (ride.searches or ride.matches):
        # Only a new ride is shed. For one that has been served at all, this is a repeat of its request.
        return end_unmatched(context, stage, "overloaded")
    return None


def withdraw_standing_search(context: Context, _: Stage, proposal: Proposal) -> None:
    if proposal.standing:
        context.ask(Withdrawal(context.ride.request))


def use_candidates(context: Context, stage: Searching) -> Stage:
    """A reserved driver goes first, then a zone's queue, and then the nearest."""
    queue = _queue_of(context, stage)
    if context.is_search_over:
        return give_up(context, stage)
    if len(context.ride.tried) >= MAX_DRIVERS_TRIED:
        return end_unmatched(context, stage, "not_accepted")
    if context.ride.reserved:
        widening.begin_round(context, stage)
    elif queue:
        asking.call_queue(context, stage, queue)
    else:
        return _use_nearest(context, stage)
    return stage


def fall_back_on_nearest(context: Context, stage: Searching, answer: QueueEmpty) -> Stage | None:
    claim = context.ride.claims.get(Purpose.QUEUE)
    if not claim or claim.number != answer.claim_number or claim.is_standing:
        return None
    claim.is_standing, stage.queue_turn = True, answer.turn
    return _use_nearest(context, stage)


def call_queue_again(context: Context, stage: Searching, refusal: Refusal) -> Stage | None:
    """The queue knows nothing of licences and reservations, so it is told whom not to call again."""
    ride = context.ride
    if refusal.reason in ("driver_unlicensed", "driver_reserved") and not _note_unfit(ride, stage, refusal):
        asking.leave_line(context)
        return _use_nearest(context, stage)
    if ride.request.zone and not ride.claims[Purpose.QUEUE].is_standing:
        context.scope.counts["refused_claims"] += 1
        asking.call_queue(context, stage, ride.request.zone)
    return None


def pass_over(context: Context, stage: Searching, refusal: Refusal) -> None:
    """A matcher judges a reservation by the straight line, so it would propose the same driver again."""
    context.scope.counts["refused_claims"] += 1
    if refusal.reason == "driver_reserved":
        _note_unfit(context.ride, stage, refusal)
    claim_next(context, stage)


def _note_unfit(ride: Ride, stage: Searching, refusal: Refusal) -> bool:
    """Gives False if the ride has no room to remember another driver."""
    if len(ride.tried) + len(stage.unfit) >= MAX_DRIVERS_TRIED:
        return False
    stage.unfit.append(refusal.driver_id)
    return True


def take_wide_find(context: Context, stage: Searching, find: WideFind) -> Stage | None:
    ride = context.ride
    if find.driver_id != (ride.reserved.driver_id if ride.reserved else None):
        # It answers a question that the ride no longer has.
        return None
    is_waiting = not (ride.reserved or Purpose.OPERATOR in ride.claims or _awaits_answer(ride, stage))
    if stage.round:
        widening.note(context, stage.round, find)
    elif find.candidates and is_waiting and not _has_yet_to_call_queue(context, stage):
        widening.begin_round(context, stage, find)
    is_located = ride.reserved and (find.candidates or find.is_on_trip)
    if stage.round and (is_located or not stage.round.awaited):
        return _end_round(context, stage, stage.round, "driver_busy" if find.is_on_trip else "driver_silent")
    return None


def time_round_out(context: Context, stage: Searching, *_: object) -> Stage | None:
    """A wide search does without the matchers that are down. A reserved driver is given a TTL to be found."""
    if (round_ := stage.round) is None:
        return None
    if context.ride.reserved and context.now_ms < round_.began_at + to_ms(context.rules.driver_ttl_s):
        widening.ask_the_rest(context, round_)
        return None
    return _end_round(context, stage, round_, "driver_silent")


def search_without_reserved(context: Context, stage: Looking, reason: str) -> None:
    """The reserved driver has cancelled, or an operator has ended the reservation, as the lead begins."""
    is_waiting = isinstance(stage, Searching) and context.ride.reserved
    reservations.cancel(context, stage, reason)
    if is_waiting:
        asking.ask_matcher(context, stage)


def _end_round(context: Context, stage: Searching, round_: Round, why_not_reserved: str) -> Stage:
    ride, stage.round = context.ride, None
    ride.timers.pop(Timer.ROUND_TIMEOUT, None)
    if ride.reserved and round_.candidates:
        ride.timers.pop(Timer.ASK_AGAIN, None)
        bookings.claim(context, Purpose.RESERVED, round_.candidates[0])
        return stage
    if ride.reserved:
        reservations.unreserve(context, stage, why_not_reserved)
        return use_candidates(context, stage)
    stage.candidates = widening.best(context, [*stage.candidates, *round_.candidates])
    if ride.last_search:
        ride.last_search = replace(ride.last_search, candidates=len(stage.candidates))
    context.scope.counts["wide_finds"] += bool(round_.candidates)
    return _take_candidates(context, stage)


def _use_nearest(context: Context, stage: Searching) -> Stage:
    """Looks farther if the search has found nobody, or only drivers who have ignored the ride."""
    ride = context.ride
    if context.now_ms >= context.widens_at:
        if stage.is_standing and ride.last_search and not ride.last_search.candidates:
            widening.look_out(context)
        elif stage.candidates and all(each.driver_id in ride.lapsed for each in stage.candidates):
            widening.begin_round(context, stage)
            return stage
    return _take_candidates(context, stage)


def _take_candidates(context: Context, stage: Searching) -> Stage:
    if context.broadcast_size:
        # A search from before the broadcast's time may have found drivers who have other riders.
        stage.candidates = [each for each in stage.candidates if each.is_free]
    if stage.candidates and context.broadcast_size:
        return broadcasts.begin(context, stage)
    if stage.is_standing and not stage.candidates:
        asking.await_driver(context, stage)
    else:
        claim_next(context, stage)
    return stage


def claim_next(context: Context, stage: Searching) -> None:
    stage.has_earmark = False
    if stage.candidates:
        context.ride.timers.pop(Timer.ASK_AGAIN, None)
        bookings.claim(context, Purpose.SEARCH, stage.candidates.pop(0))
    else:
        asking.back_off(context, stage)


def give_up(context: Context, stage: Looking, *_: object) -> Closed:
    last_search = context.ride.last_search
    if isinstance(stage, Admitting) or stage.candidates or _awaits_answer(context.ride, stage):
        # There was a driver still to try, so what ran out was the time.
        reason = "expired"
    elif stage.was_turned_down:
        reason = "not_accepted"
    elif last_search is None or stage.unanswered > 1:
        # It has had to ask twice, so what the last answer said is out of date.
        reason = "not_searched"
    else:
        reason = "drivers_taken" if last_search.candidates else "no_driver"
    return end_unmatched(context, stage, reason)


def _sought(request: Request) -> tuple[object, ...]:
    """All that decides which drivers a search finds."""
    sharing = (request.dropoff, request.party, request.pickup_at) if request.shared else None
    return request.pickup, request.product, request.needs, sharing


def _awaits_answer(ride: Ride, stage: Looking) -> bool:
    if Purpose.SEARCH in ride.claims or Purpose.RESERVED in ride.claims:
        return True
    call = ride.claims.get(Purpose.QUEUE)
    return (call is not None and not call.is_standing) or (
        isinstance(stage, Searching) and stage.round is not None
    )


def _has_yet_to_call_queue(context: Context, stage: Searching) -> bool:
    """A find may be left from an earlier search of the ride, and must not get ahead of the queue."""
    return _queue_of(context, stage) is not None and stage.queue_turn is None


def _queue_of(context: Context, stage: Searching) -> str | None:
    """The zone whose queue serves the pickup now. The one that the ride opened in may have been renamed."""
    ride, locality = context.ride, context.scope.policy.at(context.ride.request.pickup)
    queue = locality.zone if locality.zone_policy == "fifo" else None
    if queue != ride.request.zone:
        asking.leave_line(context)
        stage.queue_turn = None
        if queue:
            ride.request = replace(ride.request, zone=queue)
    return queue


def _note_candidates(context: Context, stage: Looking, proposal: Proposal) -> None:
    ride, counts = context.ride, proposal.counts
    asked, own = proposal.request, ride.request
    by_road = proposal.trip if (asked.dropoff, asked.stops) == (own.dropoff, own.stops) else None
    pricing.lock(ride, context.rules, proposal.surge, by_road)
    # Ping times are not judged again here: under lag, every proposal would be too old by now.
    excluded = context.barred + (ride.request.excluded_driver_ids or [])
    stage.candidates = [each for each in proposal.candidates if each.driver_id not in excluded]
    stage.is_standing, stage.has_earmark = (
        proposal.standing,
        bool(stage.candidates) and not proposal.is_for_broadcast,
    )
    stage.unanswered, stage.was_turned_down = 0, False
    if left_out := len(proposal.candidates) - len(stage.candidates):
        counts = replace(counts, candidates=counts.candidates - left_out, excluded=counts.excluded + left_out)
    ride.searches, ride.last_search = ride.searches + 1, counts

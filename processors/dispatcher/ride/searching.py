"""The steps from a matcher's proposal to a claim on a driver."""

from msgspec.structs import replace

from processors.dispatcher.ride import asking, bookings, pricing
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end_unmatched
from processors.dispatcher.ride.stages import Admitting, Closed, Looking, Searching, Stage
from processors.dispatcher.ride.state import MAX_DRIVERS_TRIED, Purpose, Ride, Timer
from processors.schema.commands import Proposal, QueueEmpty
from processors.schema.searches import Withdrawal


def take_proposal(context: Context, stage: Looking, proposal: Proposal) -> Stage | None:
    ride, asked, own = context.ride, proposal.request, context.ride.request
    if Purpose.SEARCH in ride.claims or Purpose.OPERATOR in ride.claims:
        # While a claim is out the candidates are ignored, or the ride would compete with itself.
        stage.is_standing |= proposal.standing
    elif (asked.pickup, asked.product, asked.needs) != (own.pickup, own.product, own.needs):
        # A repeat may name another pickup or product, and the drivers found for it are not this ride's.
        pass
    elif proposal.unsearched is None:
        _note_candidates(context, stage, proposal)
        if isinstance(stage, Searching) and not _awaits_answer(ride):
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
    """A zone's queue goes before the nearest."""
    queue = _queue_of(context, stage)
    if context.is_search_over:
        return give_up(context, stage)
    if len(context.ride.excluded) >= MAX_DRIVERS_TRIED:
        return end_unmatched(context, stage, "not_accepted")
    if queue:
        asking.call_queue(context, queue)
    else:
        claim_nearest(context, stage)
    return stage


def fall_back_on_nearest(context: Context, stage: Searching, answer: QueueEmpty) -> None:
    claim = context.ride.claims.get(Purpose.QUEUE)
    if claim and claim.number == answer.claim_number and not claim.is_standing:
        claim.is_standing, stage.queue_turn = True, answer.turn
        claim_nearest(context, stage)


def claim_nearest(context: Context, stage: Searching) -> None:
    if stage.is_standing and not stage.candidates:
        asking.await_driver(context, stage)
    else:
        claim_next(context, stage)


def claim_next(context: Context, stage: Searching) -> None:
    stage.has_earmark = False
    if stage.candidates:
        context.ride.timers.pop(Timer.ASK_AGAIN, None)
        bookings.claim(context, Purpose.SEARCH, stage.candidates.pop(0))
    else:
        asking.back_off(context, stage)


def give_up(context: Context, stage: Looking, *_: object) -> Closed:
    last_search = context.ride.last_search
    if isinstance(stage, Admitting) or stage.candidates or _awaits_answer(context.ride):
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


def _awaits_answer(ride: Ride) -> bool:
    call = ride.claims.get(Purpose.QUEUE)
    return Purpose.SEARCH in ride.claims or (call is not None and not call.is_standing)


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
    by_road = proposal.trip if proposal.request.dropoff == ride.request.dropoff else None
    pricing.lock(ride, context.rules, proposal.surge, by_road)
    # Ping times are not judged again here: under lag, every proposal would be too old by now.
    excluded = ride.excluded + (ride.request.excluded_driver_ids or [])
    stage.candidates = [each for each in proposal.candidates if each.driver_id not in excluded]
    stage.is_standing, stage.has_earmark = proposal.standing, bool(stage.candidates)
    stage.unanswered, stage.was_turned_down = 0, False
    if left_out := len(proposal.candidates) - len(stage.candidates):
        counts = replace(counts, candidates=counts.candidates - left_out, excluded=counts.excluded + left_out)
    ride.searches, ride.last_search = ride.searches + 1, counts

"""The steps from a search to a driver."""

from msgspec.structs import replace

from processors.dispatcher import offers, pricing
from processors.dispatcher.context import RideContext
from processors.dispatcher.ride import MAX_DRIVERS_TRIED, Chain, Ride, State
from processors.schema.commands import Grant, Proposal, Refusal, Release, Request


def take_proposal(context: RideContext, proposal: Proposal) -> None:
    ride, asked, own = context.ride, proposal.request, context.ride.request
    if ride.assigning:
        note_standing_search(context, proposal)
    elif _wanted_by(asked) != _wanted_by(own):
        # A repeat may name another pickup or product, and the drivers found for it are not this ride's.
        pass
    elif proposal.unsearched is None:
        _take_candidates(context, proposal)
    elif proposal.unsearched == "handed_back":
        ride.standing = False
        context.ask_matcher()
    elif not (ride.searches or ride.match_number):
        # Only a new ride is shed. For one that has been served at all, this is a repeat of its request.
        context.end_unmatched("overloaded")


def note_standing_search(context: RideContext, proposal: Proposal) -> None:
    """While a claim is out the candidates are ignored, or the ride would compete with itself."""
    context.ride.standing |= proposal.standing


def withdraw_standing_search(context: RideContext, proposal: Proposal) -> None:
    if proposal.standing:
        context.withdraw_search()


def awaits(ride: Ride, answer: Grant | Refusal) -> bool:
    return (
        ride.claiming is not None
        and ride.claiming.driver_id == answer.driver_id
        and ride.claim_number == answer.claim_number
    )


def take_grant(context: RideContext, grant: Grant) -> None:
    """The driver is the one whom the ride is `claiming`."""
    ride = context.ride
    if context.now_ms >= ride.deadline_at:
        give_up(context)
        context.tell(Release(grant.driver_id, grant.version))
        return
    ride.driver, ride.driver_version = ride.claiming, grant.version
    if grant.after_ride_id is not None:
        prior = ride.prior_trips.get(grant.driver_id)
        ride.chain = Chain(grant.after_ride_id, context.now_ms + (1000 * prior.left_s if prior else 0))
    context.stop_searching()
    if context.rules.mode == "offer":
        offers.offer(context)
    else:
        context.match()


def release_stray_grant(context: RideContext, grant: Grant) -> None:
    """Unless it is the ride's own, read again after a reset of the group's offsets."""
    if (context.ride.driver_id, context.ride.driver_version) != (grant.driver_id, grant.version):
        context.tell(Release(grant.driver_id, grant.version))


def claim_another(context: RideContext, _: Refusal) -> None:
    context.effects.counts["refused_claims"] += 1
    context.claim_next()


def give_up(context: RideContext) -> None:
    ride, counts = context.ride, context.ride.last_search
    if ride.claiming is not None or ride.candidates or ride.awaits:
        # There was a driver still to try, so what ran out was the time.
        context.end_unmatched("expired")
    elif ride.not_accepted:
        context.end_unmatched("not_accepted")
    elif counts is None or ride.unanswered > 1:
        # It has had to ask twice, so what the last answer said is out of date.
        context.end_unmatched("not_searched")
    else:
        context.end_unmatched("drivers_taken" if counts.candidates else "no_driver")


def use_candidates(context: RideContext) -> None:
    context.follow_policy()
    if context.now_ms >= context.ride.deadline_at:
        give_up(context)
    elif len(context.ride.excluded) >= MAX_DRIVERS_TRIED:
        context.end_unmatched("not_accepted")
    elif context.ride.has_queue:
        context.call_queue()
    else:
        claim_nearest(context)


def claim_nearest(context: RideContext) -> None:
    if context.ride.standing and not context.ride.candidates:
        context.await_driver()
    else:
        context.claim_next()


def _take_candidates(context: RideContext, proposal: Proposal) -> None:
    ride = context.ride
    by_road = proposal.trip if proposal.request.dropoff == ride.request.dropoff else None
    pricing.lock(ride, context.rules, proposal.surge, by_road)
    # Ping times are not judged again here: under lag, every proposal would be too old by now.
    excluded = ride.excluded + (ride.request.excluded_driver_ids or [])
    ride.candidates = [each for each in proposal.candidates if each.driver_id not in excluded]
    ride.prior_trips = proposal.prior_trips
    counts, left_out = proposal.counts, len(proposal.candidates) - len(ride.candidates)
    ride.searches, ride.unanswered, ride.not_accepted = ride.searches + 1, 0, False
    ride.last_search = replace(
        counts, candidates=counts.candidates - left_out, excluded=counts.excluded + left_out
    )
    ride.standing = proposal.standing
    if ride.state is State.SEARCHING:
        use_candidates(context)


def _wanted_by(request: Request) -> object:
    return request.pickup, request.product, request.needs

"""The steps when a driver's machine answers a claim, whatever its purpose, and an operator's `assign`."""

from partitioners.cells import distance_m
from processors.dispatcher.ride import (
    asking,
    bookings,
    broadcasts,
    hails,
    offers,
    pickups,
    promises,
    reservations,
    searching,
)
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.endings import end_unmatched
from processors.dispatcher.ride.stages import (
    Assignment,
    Broadcast,
    Chain,
    Hailing,
    Held,
    Looking,
    Offered,
    Searching,
    Stage,
    status_of,
)
from processors.dispatcher.ride.state import Purpose, Ride
from processors.schema.commands import Action, Candidate, Grant, Refusal, undoing


def purpose_of(ride: Ride, answer: Grant | Refusal) -> Purpose | None:
    """None for a stray: the ride no longer has that claim."""
    for purpose, claim in ride.claims.items():
        if claim.number == answer.claim_number:
            is_for_driver = claim.candidate is None or claim.candidate.driver_id == answer.driver_id
            return purpose if is_for_driver else None
    return None


def release_stray(context: Context, _: Stage, grant: Grant) -> None:
    """Unless it is the ride's own, read again after a reset of the group's offsets."""
    ride, reserved = context.ride, context.ride.reserved
    if grant.token == 0 and reserved and reserved.driver_id == grant.driver_id:
        # It has taken the place of the ride's own reservation in the driver's record.
        reserved.claim_number = max(reserved.claim_number, grant.claim_number)
    elif not ride.holds(grant.driver_id, grant.token):
        context.tell(undoing(grant))


def take_grant(context: Context, stage: Stage, grant: Grant) -> Stage | None:
    """The ride keeps any driver that it has until here, and then changes over in one step."""
    ride = context.ride
    purpose = purpose_of(ride, grant)
    assert purpose is not None
    if purpose is Purpose.RESERVATION:
        reject_late_answer(context, stage, grant)
        return None
    if isinstance(stage, Looking) and purpose is not Purpose.OPERATOR and context.is_search_over:
        release_stray(context, stage, grant)
        return end_unmatched(context, stage, "expired")
    assignment = _assignment(context, stage, purpose, grant)
    if ride.request.shared:
        promises.take_grant(context, assignment, grant)
    if isinstance(stage, Hailing):
        if context.rules.mode != "shadow":
            return hails.start(context, assignment)
        hails.tell_request(context, stage)
    asking.stop_looking(context, stage)
    if purpose is Purpose.OPERATOR:
        context.cause = ride.claims.pop(purpose).action
    if ride.reserved:
        bookings.end_reservation(
            context, None if ride.reserved.driver_id == grant.driver_id else "reassigned"
        )
    if isinstance(stage, Held):
        _leave_driver(context, stage, purpose)
    elif isinstance(stage, Broadcast):
        context.cause = context.cause or stage.early_actions.pop(0)
        bookings.withdraw_broadcast(context, stage, "taken", but=grant.driver_id)
    if context.rules.mode == "shadow":
        return pickups.match_in_shadow(context, stage, assignment)
    if bookings.first_state(context.rules, purpose) == "offered":
        return offers.offer(context, assignment)
    return pickups.match(context, assignment)


def take_refusal(context: Context, stage: Stage, refusal: Refusal) -> Stage | None:
    ride = context.ride
    purpose = purpose_of(ride, refusal)
    assert purpose is not None
    if purpose is Purpose.RESERVATION:
        reject_late_answer(context, stage, refusal)
        return None
    if purpose is Purpose.QUEUE and isinstance(stage, Searching):
        return searching.call_queue_again(context, stage, refusal)
    context.cause = ride.claims.pop(purpose).action
    match purpose, stage:
        case Purpose.SEARCH, Searching() as looking:
            searching.pass_over(context, looking, refusal)
        case Purpose.RESERVED, Searching() as looking:
            reservations.unreserve(context, looking, refusal.reason)
            asking.ask_matcher(context, looking)
        case Purpose.BROADCAST, Broadcast() as broadcast:
            return broadcasts.take_refusal(context, broadcast, refusal)
        case Purpose.HAIL, _:
            return hails.fail(context, stage, refusal.reason)
        case Purpose.OPERATOR, _ if refusal.driver_id == ride.driver_id:
            # The ride's own search got there first.
            return _keep_driver(context, stage)
        case Purpose.OPERATOR, _:
            context.reject(refusal.reason, conflict_ride_id=refusal.conflict_ride_id)
    return None


def reject_late_answer(context: Context, stage: Stage, answer: Grant | Refusal) -> None:
    """An operator's claim outlasts the stages in which it is of use, since its action needs a verdict."""
    purpose = purpose_of(context.ride, answer)
    assert purpose is not None
    context.cause = context.ride.claims.pop(purpose).action
    if isinstance(answer, Grant):
        release_stray(context, stage, answer)
    if context.cause and purpose is Purpose.RESERVATION and status_of(stage) == "requested":
        context.reject("not_scheduled")
    elif context.cause:
        context.reject_out_of_turn()


def assign(context: Context, stage: Stage, action: Action) -> Stage | None:
    ride = context.ride
    assert action.driver_id is not None
    if Purpose.OPERATOR in ride.claims:
        context.reject("assign_pending")
    elif action.driver_id in (ride.request.excluded_driver_ids or ()):
        context.reject("driver_excluded")
    elif action.driver_id == ride.driver_id:
        return _keep_driver(context, stage)
    else:
        bookings.claim(context, Purpose.OPERATOR, Candidate(action.driver_id, context.now_ms), action)
    return None


def _keep_driver(context: Context, stage: Stage) -> Stage | None:
    """Naming the driver who has the offer accepts it."""
    if isinstance(stage, Offered):
        return offers.accept(context, stage)
    context.reject_out_of_turn()
    return None


def _assignment(context: Context, stage: Stage, purpose: Purpose, grant: Grant) -> Assignment:
    if called := grant.called:
        metres = distance_m(place := (called.latitude, called.longitude), context.ride.request.pickup)
        eta_s = round(metres * context.rules.seconds_per_m)
        driver = Candidate(grant.driver_id, called.ping_at, *place, round(metres, 1), eta_s)
        return Assignment(driver, grant.token, called.turn, profile=grant.profile)
    # Pings count for a driver whom an operator has named only from now on.
    named = context.ride.claims[purpose].candidate if purpose is not Purpose.OPERATOR else None
    assignment = Assignment(
        named or Candidate(grant.driver_id, context.now_ms), grant.token, profile=grant.profile
    )
    if purpose in (Purpose.SEARCH, Purpose.BROADCAST) and isinstance(stage, (Looking, Broadcast)):
        assignment.queue_turn = stage.queue_turn
    if grant.after_ride_id is not None:
        ahead = assignment.driver.trip_ahead
        assignment.chain = Chain(grant.after_ride_id, context.now_ms + (1000 * ahead.left_s if ahead else 0))
    return assignment


def _leave_driver(context: Context, stage: Held, purpose: Purpose) -> None:
    chain = stage.assignment.chain
    if purpose is Purpose.SOONER and chain and chain.delay:
        bookings.part_with_driver(context, stage, chain.delay)
        asking.reopen_search(context, chain.delay)
    else:
        bookings.part_with_driver(context, stage, "reassigned")
        if not isinstance(stage, Offered):
            context.emit(Searching(), "requested", "reassigned")

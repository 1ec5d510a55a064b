"""What a ride tells its driver's machine: the booking that it wants, its progress, and its release."""

from typing import get_args

from partitioners.cells import Point, distance_m
from processors import sharing
from processors.dispatcher.ride.context import Context, watch_of
from processors.dispatcher.ride.stages import (
    Arrived,
    Assignment,
    Broadcast,
    Delay,
    Held,
    Metering,
    Offered,
    Started,
    status_of,
)
from processors.dispatcher.ride.state import PendingClaim, Purpose, Ride
from processors.plans import stops_of
from processors.pricing.meter import SLOWEST_S_PER_M
from processors.pricing.statuses import read_statuses
from processors.rules import Rules
from processors.schema.commands import (
    Action,
    Candidate,
    Claim,
    Forfeit,
    Progress,
    Promise,
    Release,
    RouteNews,
    Unreserve,
    Wanted,
)
from processors.schema.drivers import BookingState, Slot, Stop, TripEnd

LEFT_FOR_A_SOONER_DRIVER = get_args(Delay)
"""A driver who loses a ride for one of these may be asked again, and be the best if the other declines."""
_BLAMELESS = {"rider_cancelled", "operator_cancelled", "reassigned", "redispatched", "no_show"}
_PACES_S_PER_M = 0.03, SLOWEST_S_PER_M
"""From 120 km/h down. A trip that ends near its start says little of its pace."""
_ROUND_TRIP_M = 50
"""A drop-off this near the pickup does not say when the car will be back."""


def stops_ahead(ride: Ride, promise: Promise | None, is_aboard: bool = False) -> list[Stop]:
    stops = sharing.promised_stops(ride.request, promise) if promise else stops_of(ride.request)
    return stops[1 + len(ride.stop_times) if is_aboard else 0 :]


def first_state(rules: Rules, purpose: Purpose) -> BookingState:
    """Only a driver whom Hexhail has picked, and who has not said yes already, gets an offer."""
    if purpose is Purpose.HAIL:
        return "aboard"
    is_picked = purpose in (Purpose.SEARCH, Purpose.QUEUE, Purpose.SOONER)
    return "offered" if is_picked and rules.mode == "offer" else "committed"


def wanted(context: Context, purpose: Purpose) -> Wanted:
    ride, rules = context.ride, context.rules
    request, pending = ride.request, ride.claims[purpose]
    promise = pending.candidate.promise if pending.candidate and pending.candidate.placement else None
    return Wanted(
        request.ride_id,
        pending.number,
        first_state(rules, purpose),
        stops_ahead(ride, promise),
        watch_of(rules),
        pickup_at=request.pickup_at or 0,
        slot=pending.slot,
        is_shadow=rules.mode == "shadow",
        is_test=request.product in rules.test_products,
        party=request.party,
    )


def add_claim(ride: Ride, purpose: Purpose, candidate: Candidate | None = None) -> PendingClaim:
    """It replaces any other with that purpose, whose grant is then a stray."""
    ride.claims_made += 1
    ride.claims[purpose] = claim = PendingClaim(ride.claims_made, candidate)
    return claim


def claim(
    context: Context,
    purpose: Purpose,
    candidate: Candidate,
    action: Action | None = None,
    slot: Slot | None = None,
) -> None:
    pending = add_claim(context.ride, purpose, candidate)
    pending.action, pending.slot = action, slot
    seen_plan = candidate.trip_ahead or candidate.placement
    context.tell(
        Claim(
            candidate.driver_id,
            wanted(context, purpose),
            found_at=candidate.ping_at,
            seen_revision=seen_plan.revision if seen_plan else None,
            eta_s=candidate.eta_s or 0,
            placement=candidate.placement,
        )
    )


def tell_progress(
    context: Context, stage: Held, *_: object, car_at: Point | None = None, left_s: int | None = None
) -> None:
    """The driver's machine answers a chained ride with `NowInHand` if it is so, in case that was missed."""
    ride, own, is_aboard = context.ride, stage.assignment, status_of(stage) == "started"
    state: BookingState = "aboard" if is_aboard else "offered" if isinstance(stage, Offered) else "committed"
    progress = Progress(
        own.driver_id,
        own.token,
        state,
        stops_ahead(ride, own.driver.promise if own.pooled else None, is_aboard),
    )
    if (ride.request.stops or ride.is_rerouted) and state != "offered":
        progress.route = RouteNews(ride.sequence, car_at or _last_place(ride, own, is_aboard), left_s)
    progress.awaits_track = isinstance(stage, Metering)
    progress.has_arrived = own.pooled is not None and isinstance(stage, Arrived)
    if is_aboard and isinstance(stage, (Started, Metering)):
        progress.has_pinged_on_trip = read_statuses(stage.meter.marks).boarded is not None
        progress.trip_end = _trip_end(ride, own, context.rules)
    context.tell(progress)


def release_of(ride: Ride, assignment: Assignment, reason: str | None, has_driven: bool = False) -> Release:
    """A driver who loses a ride before its start, and is not to blame, keeps any place in a queue."""
    is_blameless = reason in _BLAMELESS or reason in LEFT_FOR_A_SOONER_DRIVER
    forfeit: Forfeit | None = "trip" if has_driven else None if is_blameless else "declined"
    return Release(assignment.driver_id, assignment.token, forfeit, ride.request.zone)


def part_with_driver(context: Context, stage: Held, reason: str | None) -> None:
    ride = context.ride
    if reason not in LEFT_FOR_A_SOONER_DRIVER:
        ride.note_tried(stage.assignment.driver_id, has_lapsed=reason == "offer_expired")
    ride.claims.pop(Purpose.SOONER, None)
    context.tell_driver(stage.assignment, "withdrawn" if isinstance(stage, Offered) else "cancelled", reason)
    context.tell(release_of(ride, stage.assignment, reason))


def withdraw_broadcast(
    context: Context, stage: Broadcast, reason: str | None, but: str | None = None
) -> None:
    for offer in stage.offers:
        if offer.driver_id != but:
            context.tell_driver(offer, "withdrawn", reason)


def end_reservation(context: Context, reason: str | None) -> None:
    """With no reason, the driver has got the ride and needs no other word."""
    ride = context.ride
    if (reserved := ride.reserved) is None:
        return
    ride.reserved = None
    ride.claims.pop(Purpose.RESERVED, None)
    if (moving := ride.claims.get(Purpose.RESERVATION)) and not moving.action:
        del ride.claims[Purpose.RESERVATION]
    context.tell(Unreserve(reserved.driver_id, ride.request.ride_id, reserved.claim_number))
    if reason:
        context.tell_driver(Candidate(reserved.driver_id, 0), "cancelled", reason)


def _last_place(ride: Ride, assignment: Assignment, is_aboard: bool) -> Point | None:
    return stops_of(ride.request)[len(ride.stop_times)].point if is_aboard else assignment.driver.place


def _trip_end(ride: Ride, assignment: Assignment, rules: Rules) -> TripEnd | None:
    """None unless the driver may be given a next ride."""
    if not rules.chain_within_s or (dropoff := ride.request.dropoff) is None:
        return None
    has_stops_ahead = len(ride.stop_times) < len(ride.request.stops or ())
    if has_stops_ahead or (trip_m := distance_m(ride.request.pickup, dropoff)) < _ROUND_TRIP_M:
        return None
    pace = rules.seconds_per_m
    is_direct = not (ride.request.stops or ride.is_rerouted)
    if is_direct and (trip := ride.price.quote.trip) and assignment.driver.eta_source == "road":
        fastest, slowest = _PACES_S_PER_M
        pace = min(max(trip[1] / trip_m, fastest), slowest)
    return TripEnd(dropoff, rules.chain_within_s / pace, pace)

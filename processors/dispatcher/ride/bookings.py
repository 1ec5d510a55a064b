"""What a ride tells its driver's machine: the booking that it wants, its progress, and its release."""

from typing import get_args

from partitioners.cells import distance_m
from processors.dispatcher.ride.context import Context, watch_of
from processors.dispatcher.ride.stages import Assignment, Delay, Held, Metering, Offered, Started, status_of
from processors.dispatcher.ride.state import MAX_DRIVERS_TRIED, PendingClaim, Purpose, Ride, remember
from processors.pricing.meter import SLOWEST_S_PER_M
from processors.pricing.statuses import read_statuses
from processors.rules import Rules
from processors.schema.commands import Action, Candidate, Claim, Forfeit, Progress, Release, Wanted
from processors.schema.drivers import BookingState, Stop, TripEnd
from processors.schema.requests import Request

LEFT_FOR_A_SOONER_DRIVER = get_args(Delay)
"""A driver who loses a ride for one of these may be asked again, and be the best if the other declines."""
_BLAMELESS = {"rider_cancelled", "operator_cancelled", "reassigned", "redispatched", "no_show"}
_PACES_S_PER_M = 0.03, SLOWEST_S_PER_M
"""From 120 km/h down. A trip that ends near its start says little of its pace."""
_ROUND_TRIP_M = 50
"""A drop-off this near the pickup does not say when the car will be back."""


def stops_ahead(request: Request, is_aboard: bool = False) -> list[Stop]:
    stops = [] if is_aboard else [Stop(request.ride_id, "pickup", *request.pickup)]
    return [*stops, Stop(request.ride_id, "dropoff", *request.dropoff)] if request.dropoff else stops


def first_state(rules: Rules, purpose: Purpose) -> BookingState:
    """An operator's `assign` makes no offer."""
    return "offered" if rules.mode == "offer" and purpose is not Purpose.OPERATOR else "committed"


def wanted(context: Context, purpose: Purpose) -> Wanted:
    ride, rules = context.ride, context.rules
    number, stops = ride.claims[purpose].number, stops_ahead(ride.request)
    return Wanted(ride.request.ride_id, number, first_state(rules, purpose), stops, watch_of(rules))


def add_claim(ride: Ride, purpose: Purpose, candidate: Candidate | None = None) -> PendingClaim:
    """It replaces any other with that purpose, whose grant is then a stray."""
    ride.claims_made += 1
    ride.claims[purpose] = claim = PendingClaim(ride.claims_made, candidate)
    return claim


def claim(context: Context, purpose: Purpose, candidate: Candidate, action: Action | None = None) -> None:
    add_claim(context.ride, purpose, candidate).action = action
    seen_revision = candidate.trip_ahead.revision if candidate.trip_ahead else None
    context.tell(Claim(candidate.driver_id, wanted(context, purpose), candidate.ping_at, seen_revision))


def tell_progress(context: Context, stage: Held, *_: object) -> None:
    """The driver's machine answers a chained ride with `NowInHand` if it is so, in case that was missed."""
    own, is_aboard = stage.assignment, status_of(stage) == "started"
    state: BookingState = "aboard" if is_aboard else "offered" if isinstance(stage, Offered) else "committed"
    progress = Progress(own.driver_id, own.token, state, stops_ahead(context.ride.request, is_aboard))
    progress.awaits_track = isinstance(stage, Metering)
    if is_aboard and isinstance(stage, (Started, Metering)):
        progress.has_pinged_on_trip = read_statuses(stage.meter.marks).boarded is not None
        progress.trip_end = _trip_end(context.ride, stage.assignment, context.rules)
    context.tell(progress)


def release_of(ride: Ride, assignment: Assignment, reason: str | None, has_driven: bool = False) -> Release:
    """A driver who loses a ride before its start, and is not to blame, keeps any place in a queue."""
    is_blameless = reason in _BLAMELESS or reason in LEFT_FOR_A_SOONER_DRIVER
    forfeit: Forfeit | None = "trip" if has_driven else None if is_blameless else "declined"
    return Release(assignment.driver_id, assignment.token, forfeit, ride.request.zone)


def part_with_driver(context: Context, stage: Held, reason: str | None) -> None:
    ride = context.ride
    if reason not in LEFT_FOR_A_SOONER_DRIVER:
        remember(ride.excluded, stage.assignment.driver_id, MAX_DRIVERS_TRIED)
    ride.claims.pop(Purpose.SOONER, None)
    context.tell_driver(stage.assignment, "withdrawn" if isinstance(stage, Offered) else "cancelled", reason)
    context.tell(release_of(ride, stage.assignment, reason))


def _trip_end(ride: Ride, assignment: Assignment, rules: Rules) -> TripEnd | None:
    """None unless the driver may be given a next ride."""
    if not rules.chain_within_s or (dropoff := ride.request.dropoff) is None:
        return None
    if (trip_m := distance_m(ride.request.pickup, dropoff)) < _ROUND_TRIP_M:
        return None
    pace = rules.seconds_per_m
    if (trip := ride.price.quote.trip) and assignment.driver.eta_source == "road":
        fastest, slowest = _PACES_S_PER_M
        pace = min(max(trip[1] / trip_m, fastest), slowest)
    return TripEnd(dropoff, rules.chain_within_s / pace, pace)

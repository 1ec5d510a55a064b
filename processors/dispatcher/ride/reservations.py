"""The steps that promise a driver to a pre-booking, and those that end the promise."""

from processors import plans
from processors.dispatcher.ride import bookings
from processors.dispatcher.ride.context import Context
from processors.dispatcher.ride.stages import Scheduled, Searching, Stage
from processors.dispatcher.ride.state import Purpose, Reserved
from processors.pricing.tariffs import straight_trip
from processors.schema.commands import Action, Candidate, Grant, Refusal
from processors.schema.drivers import Slot


def reserve(context: Context, _: Scheduled, action: Action) -> None:
    """The ride keeps any driver that it has until the new one is secured."""
    ride, pending = context.ride, context.ride.claims.get(Purpose.RESERVATION)
    assert action.driver_id is not None
    if pending and pending.action:
        context.reject("assign_pending")
    elif action.driver_id in (ride.request.excluded_driver_ids or ()):
        context.reject("driver_excluded")
    elif ride.reserved and ride.reserved.driver_id == action.driver_id:
        context.reject("already_reserved")
    else:
        _claim(context, action.driver_id, action)


def keep_up(context: Context, *_: object) -> None:
    """Claims the reserved driver again if the ride's time or route is no longer what was granted."""
    reserved = context.ride.reserved
    if reserved and Purpose.RESERVATION not in context.ride.claims and reserved.slot != _slot(context):
        _claim(context, reserved.driver_id, None)


def take_grant(context: Context, stage: Scheduled, grant: Grant) -> None:
    ride = context.ride
    granted = ride.claims.pop(Purpose.RESERVATION)
    if ride.reserved and ride.reserved.driver_id != grant.driver_id:
        bookings.end_reservation(context, "reassigned")
    ride.reserved, context.cause = Reserved(grant.driver_id, grant.claim_number, granted.slot), granted.action
    # An operator's word outweighs the driver's earlier no.
    ride.excluded = [each for each in ride.excluded if each != grant.driver_id]
    reason = None if granted.action else "moved"
    context.tell_driver(Candidate(grant.driver_id, 0), "reserved", reason)
    context.emit(stage, "reserved", reason)
    keep_up(context)


def take_refusal(context: Context, stage: Scheduled, refusal: Refusal) -> None:
    context.cause = context.ride.claims.pop(Purpose.RESERVATION).action
    if context.cause:
        context.reject(refusal.reason, conflict_ride_id=refusal.conflict_ride_id)
        keep_up(context)
    else:
        unreserve(context, stage, refusal.reason, conflict_ride_id=refusal.conflict_ride_id)


def cancel(context: Context, stage: Stage, reason: str) -> None:
    if (reserved := context.ride.reserved) is None:
        context.reject_out_of_turn()
        return
    context.ride.note_tried(reserved.driver_id)
    unreserve(context, stage, reason)


def unreserve(context: Context, stage: Stage, reason: str, **details: object) -> None:
    if context.ride.reserved:
        bookings.end_reservation(context, reason)
        context.emit(stage, "unreserved", reason, **details)
    if isinstance(stage, Searching):
        stage.round = None


def _claim(context: Context, driver_id: str, action: Action | None) -> None:
    bookings.claim(context, Purpose.RESERVATION, Candidate(driver_id, context.now_ms), action, _slot(context))


def _slot(context: Context) -> Slot:
    ride, request = context.ride, context.ride.request
    speed_kmh = context.rules.pickup_speed_kmh
    trip = ride.price.quote.trip or straight_trip(request.pickup, request.dropoff, speed_kmh, request.via)
    return plans.slot_of(request, ride.search_at or 0, trip[1] if trip else None, context.rules)

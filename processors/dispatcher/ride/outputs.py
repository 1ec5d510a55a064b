"""A ride, as users read it."""

from collections.abc import Mapping
from typing import TypeVar

from processors.dispatcher.ride.billing import attention_of, distance_of, duration_s, fare_of
from processors.dispatcher.ride.stages import (
    Assignment,
    Broadcast,
    Ended,
    Offered,
    Scheduled,
    Stage,
    assignment_of,
    meter_of,
    status_of,
)
from processors.dispatcher.ride.state import Ride
from processors.rules import Rules
from processors.schema.commands import Action, Candidate
from processors.schema.events import (
    INBOX_MESSAGE,
    MATCH,
    RIDE_EVENT,
    EventType,
    InboxMessage,
    InboxType,
    Match,
    RideEvent,
    UnknownRideEvent,
    total_cents,
)
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_INBOX, MATCHED_RIDES, RIDE_EVENTS

_Output = TypeVar("_Output", bound=Match)


def _output(
    kind: type[_Output], ride: Ride, assignment: Assignment | Candidate | None, *own: object
) -> _Output:
    """With the fields that all outputs share, after its `own`. Drivers read these."""
    request, price = ride.request, ride.price
    output = kind(
        *own,
        ride_id=request.ride_id,
        rider_id=request.rider_id,
        request_id=request.request_id,
        product=request.product,
        latitude=request.latitude,
        longitude=request.longitude,
        h3_cell=request.h3_cell,
        h3_key=request.h3_key,
        dropoff_latitude=request.dropoff_latitude,
        dropoff_longitude=request.dropoff_longitude,
        requested_at=request.requested_at,
        received_at=request.received_at,
        metadata=request.metadata,
        match_number=ride.matches,
    )
    output.city, output.zone, output.pickup_at = request.city, request.zone, request.pickup_at
    output.requires, output.min_seats = request.requires, request.min_seats
    output.stops, output.hailed_driver_id = request.stops, request.hailed_driver_id
    output.shared, output.passengers = request.shared, request.passengers
    output.pickup_address, output.dropoff_address = request.pickup_address, request.dropoff_address
    output.note = request.note
    if price.is_locked:
        output.surge, output.quoted_fare_lines = price.quote.surge, price.quoted_lines
        output.quoted_fare_cents = None if price.quoted_lines is None else total_cents(price.quoted_lines)
        output.currency = price.currency if price.quote.tariff else None
    if assignment:
        driver = assignment.driver if isinstance(assignment, Assignment) else assignment
        output.driver_id = driver.driver_id
        output.driver_latitude, output.driver_longitude = driver.latitude, driver.longitude
        output.distance_m, output.eta_s = driver.distance_m, driver.eta_s
        output.eta_source = None if driver.eta_s is None else driver.eta_source
    if isinstance(assignment, Assignment):
        output.driver_version, output.matched_at = assignment.token, assignment.matched_at
        output.driver_profile = assignment.profile
        if promise := driver.promise:
            output.promised_pickup_at, output.promised_dropoff_at = promise.pickup_by, promise.dropoff_by
            output.dropoff_eta_s = driver.dropoff_eta_s
            output.shared_seats = assignment.pooled.seats if assignment.pooled else None
        output.after_ride_id = assignment.chain.after_ride_id if assignment.chain else None
    return output


def match_record(ride: Ride, assignment: Assignment) -> Outgoing:
    value = MATCH.encode(_output(Match, ride, assignment))
    return Outgoing(MATCHED_RIDES, ride.request.h3_key.encode(), value, ride.partition)


def inbox_record(
    ride: Ride,
    driver: Assignment | Candidate,
    kind: InboxType,
    at: int,
    reason: str | None,
    expires_at: int | None,
) -> Outgoing:
    is_broadcast = kind in ("offer", "withdrawn") and isinstance(driver, Candidate)
    message = _output(InboxMessage, ride, driver, kind, at, reason, expires_at, is_broadcast)
    return Outgoing(DRIVER_INBOX, driver.driver_id.encode(), INBOX_MESSAGE.encode(message))


def unknown_ride_record(action: Action, at: int) -> Outgoing:
    cause = action.action_id, action.verb, action.role, action.actor_id
    event = UnknownRideEvent("rejected", at, "unknown_ride", action.ride_id, None, *cause)
    return Outgoing(RIDE_EVENTS, action.ride_id.encode(), RIDE_EVENT.encode(event))


def event_record(
    ride: Ride,
    stage: Stage,
    rules: Rules,
    kind: EventType,
    at: int,
    reason: str | None,
    cause: Action | None,
    details: Mapping[str, object],
) -> Outgoing:
    request, assignment = ride.request, assignment_of(stage)
    event = _output(RideEvent, ride, assignment, kind, ride.sequence, at, status_of(stage), reason)
    event.excluded_driver_ids, event.quote_id = request.excluded_driver_ids, request.quote_id
    event.booked_by, event.search_at = request.booked_by, ride.search_at
    event.searches, event.last_search = ride.searches, ride.last_search
    event.lead_s, event.stops_reached = request.lead_s, len(ride.stop_times)
    event.hailed_at = request.hailed_at
    if ride.price.is_locked and (trip := ride.price.quote.trip):
        event.quoted_distance_m, event.quoted_duration_s = trip
    if cause:
        event.action_id, event.action, event.cancel_reason = cause.action_id, cause.verb, cause.cancel_reason
        event.actor_role, event.actor_id = cause.role, cause.actor_id
    if assignment and kind in ("offered", "matched"):
        event.queue_turn = assignment.queue_turn
        event.stop_order = assignment.pooled.stop_order if assignment.pooled else None
    if meter := meter_of(stage):
        event.arrived_at, event.started_at = meter.arrived_at, meter.started_at
    if isinstance(stage, Offered):
        event.offer_expires_at = stage.expires_at
    elif isinstance(stage, Ended):
        _add_bill(event, ride, stage, rules)
    elif isinstance(stage, Broadcast):
        event.offer_expires_at, event.broadcast_to = (
            stage.expires_at,
            [each.driver_id for each in stage.offers],
        )
    elif isinstance(stage, Scheduled) and ride.reserved:
        event.driver_id = ride.reserved.driver_id
    for name, value in details.items():
        setattr(event, name, value)
    return Outgoing(RIDE_EVENTS, request.ride_id.encode(), RIDE_EVENT.encode(event))


def _add_bill(event: RideEvent, ride: Ride, ended: Ended, rules: Rules) -> None:
    receipt = ended.receipt
    event.ended_at, event.fee_cents = ended.ended_at, ended.fee_cents
    event.cancel_reason = ended.cancel_reason or event.cancel_reason
    if fare := fare_of(ride.price, ended, rules):
        event.fare_cents, event.fare_lines, event.fare_source = (
            total_cents(fare.lines),
            fare.lines,
            fare.source,
        )
    event.trip_duration_s = duration_s(ride.price, ended, fare)
    event.trip_distance_m, event.distance_source = distance_of(ride.price, ended)
    event.attention, event.route = attention_of(ended), ended.meter.route
    event.tip_cents, event.tolls_cents = receipt.tip_cents, receipt.tolls_cents
    event.payment_type = receipt.payment_type
    if receipt.passengers is not None:
        event.passengers = receipt.passengers
    if (event.fare_cents, event.tip_cents, event.tolls_cents) != (None, None, None):
        event.currency = ride.price.currency

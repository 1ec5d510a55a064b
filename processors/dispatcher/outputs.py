"""A ride, as users read it."""

from msgspec.structs import asdict

from processors.dispatcher.pricing import duration_s, fare_of
from processors.dispatcher.ride import Ride
from processors.rules import Rules
from processors.schema.commands import Action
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
)
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_INBOX, MATCHED_RIDES, RIDE_EVENTS

_NO_DRIVER = (None,) * 7


def _to_match(ride: Ride) -> Match:
    request = ride.request
    driver_id, latitude, longitude, distance_m, eta_s, _, eta_source = ride.driver or _NO_DRIVER
    asked = asdict(request)
    # Drivers read matches.
    del asked["excluded_driver_ids"], asked["quote_id"], asked["booked_by"]
    return Match(
        **asked,
        driver_id=driver_id,
        driver_version=ride.driver_version,
        match_number=ride.match_number,
        driver_latitude=latitude,
        driver_longitude=longitude,
        distance_m=distance_m,
        eta_s=eta_s,
        eta_source=None if eta_s is None else eta_source,
        surge=ride.surge,
        quoted_fare_cents=ride.quoted_fare_cents,
        currency=ride.tariff.currency if ride.tariff and ride.priced else None,
        matched_at=ride.matched_at,
        after_ride_id=ride.chain.after_ride_id if ride.chain else None,
    )


def match_record(ride: Ride) -> Outgoing:
    return Outgoing(
        MATCHED_RIDES, ride.request.h3_key.encode(), MATCH.encode(_to_match(ride)), ride.partition
    )


def inbox_record(ride: Ride, kind: InboxType, at: int, reason: str | None) -> Outgoing:
    assert ride.driver_id is not None
    expires_at = ride.offer_expires_at if kind == "offer" else None
    message = InboxMessage(kind, at, reason, expires_at, **asdict(_to_match(ride)))
    return Outgoing(DRIVER_INBOX, ride.driver_id.encode(), INBOX_MESSAGE.encode(message))


def unknown_ride_record(action: Action, at: int) -> Outgoing:
    cause = action.action_id, action.verb, action.role, action.actor_id
    event = UnknownRideEvent("rejected", at, "unknown_ride", action.ride_id, None, *cause)
    return Outgoing(RIDE_EVENTS, action.ride_id.encode(), RIDE_EVENT.encode(event))


def event_record(
    ride: Ride, rules: Rules, kind: EventType, at: int, reason: str | None, cause: Action | None
) -> Outgoing:
    event = RideEvent(kind, ride.sequence, at, ride.status, reason, **asdict(_to_match(ride)))
    if cause is not None:
        event.action_id, event.action = cause.action_id, cause.verb
        event.actor_role, event.actor_id = cause.role, cause.actor_id
        event.cancel_reason = cause.cancel_reason
    event.cancel_reason = ride.cancel_reason or event.cancel_reason
    event.excluded_driver_ids, event.quote_id = ride.request.excluded_driver_ids, ride.request.quote_id
    event.booked_by = ride.request.booked_by
    event.search_at, event.arrived_at, event.fee_cents = ride.search_at, ride.arrived_at, ride.fee_cents
    if kind in ("offered", "matched"):
        event.queue_turn = ride.queue_turn
    event.offer_expires_at, event.started_at, event.ended_at = (
        ride.offer_expires_at,
        ride.started_at,
        ride.ended_at,
    )
    event.searches, event.last_search = ride.searches, ride.last_search
    event.fare_cents, event.fare_source = fare_of(ride, rules)
    event.trip_duration_s = duration_s(ride, rules)
    if receipt := ride.receipt:
        if (receipt.fare_cents, receipt.tip_cents, receipt.tolls_cents) != (None, None, None):
            event.currency = event.currency or ride.untariffed_currency
        event.tip_cents, event.tolls_cents = receipt.tip_cents, receipt.tolls_cents
        event.trip_distance_m, event.passengers = receipt.trip_distance_m, receipt.passengers
        event.payment_type = receipt.payment_type
    return Outgoing(RIDE_EVENTS, ride.request.ride_id.encode(), RIDE_EVENT.encode(event))

"""A ride, as users read it."""

from typing import Any

import orjson

from processors.dispatcher.pricing import fare_of
from processors.dispatcher.ride import Ride
from processors.messages import Action, Receipt
from processors.records import DRIVER_INBOX, MATCHED_RIDES, RIDE_EVENTS, Outgoing

_NO_DRIVER = (None,) * 7
_NO_RECEIPT = Receipt()


def _shared_fields(ride: Ride) -> dict[str, Any]:
    request = ride.request
    driver_id, latitude, longitude, distance_m, eta_s, _, eta_source = ride.driver or _NO_DRIVER
    return {
        "rideId": request.ride_id,
        "riderId": request.rider_id,
        "requestId": request.request_id,
        "driverId": driver_id,
        "driverVersion": ride.driver_version,
        "matchNumber": ride.match_number,
        "product": request.product,
        "latitude": request.latitude,
        "longitude": request.longitude,
        "h3Cell": request.h3_cell,
        "h3Key": request.h3_key,
        "dropoffLatitude": request.dropoff_latitude,
        "dropoffLongitude": request.dropoff_longitude,
        "driverLatitude": latitude,
        "driverLongitude": longitude,
        "distanceM": distance_m,
        "etaS": eta_s,
        "etaSource": None if eta_s is None else eta_source,
        "surge": ride.surge,
        "quotedFareCents": ride.quoted_fare_cents,
        "currency": ride.tariff and ride.tariff.currency,
        "requestedAt": request.requested_at,
        "receivedAt": request.received_at,
        "matchedAt": ride.matched_at,
        "metadata": request.metadata,
    }


def match_record(ride: Ride) -> Outgoing:
    return Outgoing(
        MATCHED_RIDES, ride.request.h3_key.encode(), orjson.dumps(_shared_fields(ride)), ride.partition
    )


def inbox_record(ride: Ride, kind: str, at: int, reason: str | None) -> Outgoing:
    assert ride.driver_id is not None
    expires_at = ride.offer_expires_at if kind == "offer" else None
    message = {"type": kind, "at": at, "reason": reason, "expiresAt": expires_at, **_shared_fields(ride)}
    return Outgoing(DRIVER_INBOX, ride.driver_id.encode(), orjson.dumps(message))


def _cause_fields(cause: Action | None) -> dict[str, str | None]:
    if cause is None:
        return {"actionId": None, "action": None, "actorRole": None, "actorId": None}
    return {
        "actionId": cause.action_id,
        "action": cause.verb,
        "actorRole": cause.role,
        "actorId": cause.actor_id,
    }


def unknown_ride_record(action: Action, at: int) -> Outgoing:
    event = {"type": "rejected", "at": at, "reason": "unknown_ride", "rideId": action.ride_id, "status": None}
    return Outgoing(RIDE_EVENTS, action.ride_id.encode(), orjson.dumps(event | _cause_fields(action)))


def event_record(ride: Ride, kind: str, at: int, reason: str | None, cause: Action | None) -> Outgoing:
    counts, receipt = ride.last_search, ride.receipt or _NO_RECEIPT
    fare_cents, fare_source = fare_of(ride)
    event = {
        "type": kind,
        "sequence": ride.sequence,
        "at": at,
        "reason": reason,
        **_cause_fields(cause),
        "status": ride.status,
        **_shared_fields(ride),
        "offerExpiresAt": ride.offer_expires_at,
        "startedAt": ride.started_at,
        "endedAt": ride.ended_at,
        "fareCents": fare_cents,
        "fareSource": fare_source,
        "tipCents": receipt.tip_cents,
        "tollsCents": receipt.tolls_cents,
        "tripDistanceM": receipt.trip_distance_m,
        "passengers": receipt.passengers,
        "paymentType": receipt.payment_type,
        "searches": ride.searches,
        "lastSearch": counts
        and {
            "candidates": counts.candidates,
            "busy": counts.busy,
            "stale": counts.stale,
            "otherProduct": counts.other_product,
            "excluded": counts.excluded,
        },
    }
    return Outgoing(RIDE_EVENTS, ride.request.ride_id.encode(), orjson.dumps(event))

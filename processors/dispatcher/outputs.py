"""A ride, as users read it."""

from typing import Any

import orjson

from processors.dispatcher.ride import Ride
from processors.records import MATCHED_RIDES, RIDE_EVENTS, Outgoing

_NO_DRIVER = (None,) * 6


def _shared_fields(ride: Ride) -> dict[str, Any]:
    request = ride.request
    driver_id, latitude, longitude, distance_m, eta_s, _ = ride.driver or _NO_DRIVER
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
        "surge": ride.surge,
        "requestedAt": request.requested_at,
        "receivedAt": request.received_at,
        "matchedAt": ride.matched_at,
        "metadata": request.metadata,
    }


def match_record(ride: Ride) -> Outgoing:
    return Outgoing(
        MATCHED_RIDES, ride.request.h3_key.encode(), orjson.dumps(_shared_fields(ride)), ride.partition
    )


def event_record(ride: Ride, kind: str, at: int, reason: str | None) -> Outgoing:
    counts = ride.last_search
    event = {
        "type": kind,
        "sequence": ride.sequence,
        "at": at,
        "reason": reason,
        "actionId": None,
        "status": ride.status,
        **_shared_fields(ride),
        "startedAt": ride.started_at,
        "endedAt": ride.ended_at,
        "quotedFareCents": None,
        "fareCents": None,
        "currency": None,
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

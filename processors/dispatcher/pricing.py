"""A ride's surge, quote and fare."""

from partitioners.cells import distance_m
from processors.dispatcher.ride import Ride
from processors.fares import Leg, fare_cents
from processors.messages import Request
from processors.rules import Rules

_DETOUR = 1.3
"""A trip by road over its straight line."""


def lock(ride: Ride, rules: Rules, surge: float = 1.0, by_road: Leg | None = None) -> None:
    """Only the first call counts. The ride keeps its tariff, so a change of prices does not reach it."""
    if ride.priced:
        return
    ride.priced, ride.surge, ride.tariff = True, surge, rules.tariff_of(ride.request.product)
    ride.trip = by_road or _straight_trip(ride.request, rules)
    if ride.tariff and ride.trip:
        ride.quoted_fare_cents = fare_cents(ride.tariff, ride.trip, surge)


def _straight_trip(request: Request, rules: Rules) -> Leg | None:
    if request.dropoff is None:
        return None
    metres = _DETOUR * distance_m((request.latitude, request.longitude), request.dropoff)
    return round(metres), round(metres * 3.6 / rules.pickup_speed_kmh)


def fare_of(ride: Ride) -> tuple[int | None, str | None]:
    """The fare and its source. The tariff takes the trip as it went, or else as estimated."""
    receipt = ride.receipt
    if receipt and receipt.fare_cents is not None:
        return receipt.fare_cents, ride.fare_given_by
    if ride.status != "completed" or ride.tariff is None:
        return None, None
    metres, seconds = ride.trip or (0, 0)
    if receipt and receipt.trip_distance_m is not None:
        metres = round(receipt.trip_distance_m)
    if ride.trip_ms is not None:
        seconds = round(ride.trip_ms / 1000)
    return fare_cents(ride.tariff, (metres, seconds), ride.surge), "tariff"

"""A ride's surge, quote and fare."""

from processors.dispatcher.ride import Ride
from processors.fares import Leg, fare_cents, straight_trip
from processors.rules import Rules


def lock(ride: Ride, rules: Rules, surge: float = 1.0, by_road: Leg | None = None) -> None:
    """Only the first call counts. The ride keeps its tariff, so a change of prices does not reach it."""
    if ride.priced:
        return
    ride.priced, ride.surge, ride.tariff = True, surge, rules.tariff_of(ride.request.product)
    pickup = ride.request.latitude, ride.request.longitude
    ride.trip = by_road or straight_trip(pickup, ride.request.dropoff, rules.pickup_speed_kmh)
    if ride.tariff and ride.trip:
        ride.quoted_fare_cents = fare_cents(ride.tariff, ride.trip, surge)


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

"""Gives a ride its tariff and its quote."""

from msgspec.structs import replace

from processors.dispatcher.ride.state import Price, Ride
from processors.policy.policy import Locality
from processors.pricing.fares import Quote, prices_at
from processors.pricing.tariffs import straight_trip
from processors.rules import Rules
from processors.schema.tariffs import Leg


def opening_price(locality: Locality, product: str) -> Price:
    """The ride keeps this tariff, so a change of prices does not reach it."""
    quote = prices_at(locality, product)
    return Price(quote, quote.tariff.currency if quote.tariff else locality.rules.only_currency)


def locked(price: Price, quote: Quote) -> Price:
    return Price(quote, quote.tariff.currency if quote.tariff else price.currency, True, quote.lines)


def lock(ride: Ride, rules: Rules, surge: float = 1.0, by_road: Leg | None = None) -> None:
    """Gives the ride its surge and its quoted fare, once."""
    if not ride.price.is_locked:
        trip = by_road or straight_trip(ride.request.pickup, ride.request.dropoff, rules.pickup_speed_kmh)
        ride.price = locked(ride.price, replace(ride.price.quote, surge=surge, trip=trip))


def cancellation_fee_cents(price: Price) -> int | None:
    return (price.quote.tariff.cancellation_fee_cents or None) if price.quote.tariff else None

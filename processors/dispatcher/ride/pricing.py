"""Gives a ride its tariff and its quote."""

from msgspec.structs import replace

from processors.dispatcher.ride.state import Price, Ride
from processors.policy.policy import Locality
from processors.pricing.fares import Quote, prices_at
from processors.pricing.tariffs import straight_trip
from processors.rules import Rules
from processors.schema.requests import Request
from processors.schema.tariffs import Leg


def opening_price(locality: Locality, request: Request) -> Price:
    """The ride keeps this tariff, so a change of prices does not reach it."""
    pickup_at = max(request.pickup_at, request.received_at) if request.pickup_at else request.received_at
    quote = prices_at(locality, request.product, request.pickup, request.dropoff, pickup_at, request.via)
    quote.is_shared = bool(request.shared)
    return Price(quote, quote.tariff.currency if quote.tariff else locality.rules.only_currency)


def locked(price: Price, quote: Quote) -> Price:
    return Price(quote, quote.tariff.currency if quote.tariff else price.currency, True, quote.lines)


def lock(ride: Ride, rules: Rules, surge: float = 1.0, by_road: Leg | None = None) -> None:
    """Gives the ride its surge and its quoted fare, once."""
    if not ride.price.is_locked:
        request = ride.request
        trip = by_road or straight_trip(request.pickup, request.dropoff, rules.pickup_speed_kmh, request.via)
        ride.price = locked(ride.price, replace(ride.price.quote, surge=surge, trip=trip))


def moved_to(price: Price, pickup_at: int) -> Price:
    """A booking that is moved keeps its tariff, and is quoted what that tariff asks at the new time."""
    quote = price.quote.moved_to(pickup_at)
    is_requoted = price.is_locked and quote.lines != price.quote.lines
    return replace(price, quote=quote, quoted_lines=quote.lines if is_requoted else price.quoted_lines)


def rerouted(price: Price, locality: Locality, request: Request, trip: Leg) -> Price:
    """The ride keeps its tariff and its surge."""
    quote = price.quote.routed(locality, request.dropoff, request.via)
    if not price.is_locked:
        return replace(price, quote=quote)
    quote = replace(quote, trip=trip)
    return replace(price, quote=quote, quoted_lines=quote.lines)


def cancellation_fee_cents(price: Price) -> int | None:
    return (price.quote.tariff.cancellation_fee_cents or None) if price.quote.tariff else None

"""Applies `processors.pricing` to a ride."""

from processors.dispatcher.ride import Ride, State
from processors.policy.policy import Locality
from processors.pricing.fares import Quote, metered_fare_cents, prices_at
from processors.pricing.meter import read_meter
from processors.pricing.tariffs import NO_EXTRAS, Extras, Leg, Tariff, straight_trip
from processors.rules import Rules, to_ms
from processors.schema.events import FareSource


def set_prices(ride: Ride, tariff: Tariff | None, extras: Extras) -> None:
    """It keeps them, so a change of prices does not reach it."""
    ride.tariff, ride.extras = tariff, None if extras == NO_EXTRAS else extras


def lock(ride: Ride, rules: Rules, surge: float = 1.0, by_road: Leg | None = None) -> None:
    """Gives the ride its quote, once."""
    if ride.priced:
        return
    request = ride.request
    if ride.terms is None:
        # The first release gave a ride its tariff only now.
        set_prices(ride, *prices_at(Locality(None, rules, {}), request.product))
    trip = by_road or straight_trip(request.pickup, request.dropoff, rules.pickup_speed_kmh)
    bind(ride, Quote(surge, ride.tariff, ride.extras or NO_EXTRAS, trip))


def bind(ride: Ride, quote: Quote) -> None:
    set_prices(ride, quote.tariff, quote.extras)
    ride.priced, ride.surge, ride.trip, ride.quoted_fare_cents = (
        True,
        quote.surge,
        quote.trip,
        quote.fare_cents,
    )


def unbind(ride: Ride) -> None:
    """The ride's next search prices it anew, by the tariff that it has."""
    ride.priced = ride.is_quoted_for_later = False
    ride.surge, ride.trip, ride.quoted_fare_cents = 1.0, None, None


def is_late_to_cancel(ride: Ride, at: int) -> bool:
    if ride.matched_at is None or ride.awaits_turn:
        return False
    return at - ride.has_driver_since >= to_ms((ride.extras or NO_EXTRAS).free_cancel_s)


def charge_fee(ride: Ride) -> None:
    ride.fee_cents = (ride.extras or NO_EXTRAS).cancellation_fee_cents or None


def stop_meter(ride: Ride, ended_at: int, is_stated: bool = False) -> None:
    """Sets the trip's time. Unless the end is stated, the meter stops where the pings say that it did."""
    if ride.boarded_at is None:
        return
    boarded, stopped, _ = read_meter(ride.marks)
    boarded = boarded if ride.boarded_by_ping else None
    stopped = stopped if stopped and stopped.sent_at <= ended_at and not is_stated else None
    ended_at = stopped.sent_at if stopped else ended_at
    if boarded and stopped:
        # The phone's own times, which hold for a batch too. Its clock may have been set ahead meanwhile.
        trip_ms = min(stopped.by_phone - boarded.by_phone, ended_at - (ride.matched_at or 0))
    else:
        trip_ms = ended_at - (boarded.sent_at if boarded else ride.boarded_at)
    ride.trip_ms = max(0, trip_ms)


def duration_s(ride: Ride, rules: Rules) -> int | None:
    """As metered, or else as the fare assumes."""
    if ride.trip_ms is not None:
        return round(ride.trip_ms / 1000)
    return ride.trip[1] if ride.trip and fare_of(ride, rules)[1] in ("tariff", "quote") else None


def fare_of(ride: Ride, rules: Rules) -> tuple[int | None, FareSource | None]:
    """An operator's comes first, then an upfront quote, then the driver's, then a fee or the tariff's."""
    receipt = ride.receipt
    given = receipt.fare_cents if receipt else None
    is_upfront = rules.fare_policy == "upfront" and ride.quoted_fare_cents is not None
    if given is not None and (ride.fare_given_by == "operator" or not is_upfront):
        return given, ride.fare_given_by
    if is_upfront and (ride.status == "completed" or ride.state is State.SETTLED):
        return ride.quoted_fare_cents, "quote"
    if ride.fee_cents is not None:
        return ride.fee_cents, "fee"
    if ride.status != "completed" or ride.tariff is None:
        return None, None
    quoted = Quote(ride.surge, ride.tariff, ride.extras or NO_EXTRAS, ride.trip)
    waited_ms = ride.boarded_at - ride.waiting_since if ride.boarded_at and ride.waiting_since else 0
    distance_m = receipt.trip_distance_m if receipt else None
    return metered_fare_cents(quoted, distance_m, ride.trip_ms, waited_ms), "tariff"

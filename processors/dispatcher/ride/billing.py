"""What an ended ride costs."""

from processors.dispatcher.ride.stages import Ended, Meter, Settled
from processors.dispatcher.ride.state import Price
from processors.pricing.fares import Driven, metered_lines
from processors.pricing.meter import read_meter
from processors.rules import Rules
from processors.schema.events import FareLine, FareSource


def stop_meter(meter: Meter, matched_at: int | None, ended_at: int, is_stated: bool = False) -> None:
    """Sets the trip's time. Unless the end is stated, the meter stops where the pings say that it did."""
    if meter.boarded_at is None:
        return
    boarded, stopped, _ = read_meter(meter.marks)
    boarded = boarded if meter.boarded_by_ping else None
    stopped = stopped if stopped and stopped.sent_at <= ended_at and not is_stated else None
    ended_at = stopped.sent_at if stopped else ended_at
    if boarded and stopped:
        # The phone's own times, which hold for a batch too. Its clock may have been set ahead meanwhile.
        trip_ms = min(stopped.by_phone - boarded.by_phone, ended_at - (matched_at or 0))
    else:
        trip_ms = ended_at - (boarded.sent_at if boarded else meter.boarded_at)
    meter.trip_ms = max(0, trip_ms)


def duration_s(price: Price, ended: Ended, rules: Rules) -> int | None:
    """As metered, or else as the fare assumes."""
    if ended.meter.trip_ms is not None:
        return round(ended.meter.trip_ms / 1000)
    trip = price.quote.trip
    return trip[1] if trip and fare_of(price, ended, rules)[1] in ("tariff", "quote") else None


def fare_of(price: Price, ended: Ended, rules: Rules) -> tuple[list[FareLine] | None, FareSource | None]:
    """An operator's comes first, then an upfront quote, then the driver's, then a fee or the tariff's."""
    meter, given = ended.meter, ended.receipt.fare_cents
    is_upfront = rules.fare_policy == "upfront" and price.quoted_lines is not None
    if given is not None and (ended.fare_given_by == "operator" or not is_upfront):
        return [FareLine("fare", given)], ended.fare_given_by
    if is_upfront and (ended.outcome == "completed" or isinstance(ended, Settled)):
        return price.quoted_lines, "quote"
    if ended.fee_cents is not None:
        return [FareLine("cancellation_fee", ended.fee_cents)], "fee"
    if ended.outcome != "completed" or price.quote.tariff is None:
        return None, None
    waited_ms = meter.boarded_at - meter.waiting_since if meter.boarded_at and meter.waiting_since else 0
    metres, seconds = price.quote.trip or (0, 0)
    metres = metres if ended.receipt.trip_distance_m is None else round(ended.receipt.trip_distance_m)
    seconds = seconds if meter.trip_ms is None else round(meter.trip_ms / 1000)
    return metered_lines(price.quote, Driven(metres, seconds, waited_ms)), "tariff"

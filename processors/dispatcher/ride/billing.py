"""What an ended ride costs, and whether an operator should check that."""

from msgspec.structs import asdict, replace

from processors.dispatcher.ride.stages import Ended, Fare, Settled
from processors.dispatcher.ride.state import Price
from processors.pricing.fares import Driven, metered_lines
from processors.rules import Rules
from processors.schema.commands import Action
from processors.schema.events import Attention, DistanceSource, FareLine, lines_of, total_cents

_TIMES_THE_FARE = 3
_TIMES_THE_FARE_WITH_ALL = 10
"""A driver's fare is unusual past the first. With the tip and the tolls, it is past the second."""
_BRISK_MPS = 15
"""Where a trip's distance is unknown, a driver's figures are compared with a trip at this speed."""


def fare_of(price: Price, ended: Ended, rules: Rules) -> Fare | None:
    """An operator's comes first, then an upfront quote, then the driver's, then a fee or the tariff's."""
    if ended.fare:
        return ended.fare
    given = lines_of(ended.receipt.fare_cents, ended.receipt.fare_lines)
    quoted = price.quoted_lines if rules.fare_policy == "upfront" else None
    is_undriven = ended.attention == "never_at_pickup"
    if given and (ended.fare_given_by == "operator" or quoted is None):
        return Fare(given, ended.fare_given_by)
    if (
        quoted is not None
        and not is_undriven
        and (ended.outcome == "completed" or isinstance(ended, Settled))
    ):
        return Fare(quoted, "quote")
    if ended.fee_cents is not None:
        return Fare([FareLine("cancellation_fee", ended.fee_cents)], "fee")
    if ended.outcome != "completed" or is_undriven or price.quote.tariff is None:
        return None
    return Fare(metered_lines(price.quote, _driven(price, ended, ended.receipt.trip_distance_m)), "tariff")


def duration_s(price: Price, ended: Ended, fare: Fare | None) -> int | None:
    """As metered, or else as the fare assumes."""
    if ended.meter.trip_ms is not None:
        return round(ended.meter.trip_ms / 1000)
    return price.quote.trip[1] if price.quote.trip and fare and fare.source in ("tariff", "quote") else None


def distance_of(price: Price, ended: Ended) -> tuple[float | None, DistanceSource | None]:
    if ended.receipt.trip_distance_m is not None:
        return ended.receipt.trip_distance_m, "driver"
    if measured := ended.meter.distance:
        return measured.metres, measured.source
    was_metered = ended.outcome == "completed" and ended.meter.end and ended.attention != "never_at_pickup"
    return (price.quote.trip[0], "estimate") if price.quote.trip and was_metered else (None, None)


def take_figures(price: Price, ended: Ended, action: Action) -> None:
    """Those of a `complete`. A driver's tip does not replace the one that the rider gave."""
    given = {name: value for name, value in asdict(action.receipt).items() if value is not None}
    if action.role == "driver" and ended.has_riders_tip:
        given.pop("tip_cents", None)
    if "fare_cents" in given:
        ended.fare_given_by, given["fare_lines"] = action.role, action.receipt.fare_lines
    ended.receipt = replace(ended.receipt, **given)
    if action.role == "operator":
        ended.is_checked = True
    elif _is_unusual(price, ended, action):
        ended.attention = ended.attention or "unusual_fare"


def attention_of(ended: Ended) -> Attention | None:
    if ended.is_checked:
        return None
    if ended.attention:
        return ended.attention
    is_told = ended.receipt.fare_cents is not None or ended.receipt.trip_distance_m is not None
    is_cut_short = ended.meter.distance and ended.meter.distance.is_cut_short
    return "pings_stopped" if is_cut_short and not is_told else None


def check_meter(price: Price, ended: Ended, rules: Rules) -> None:
    """A driver may forget to end a trip, and drive on."""
    fare = fare_of(price, ended, rules) if price.quoted_lines and ended.meter.trip_ms else None
    if (
        fare
        and fare.source == "tariff"
        and total_cents(fare.lines) > _TIMES_THE_FARE * total_cents(price.quoted_lines or ())
    ):
        ended.attention = ended.attention or "unusual_fare"


def check_tip(price: Price, ended: Ended, rules: Rules) -> None:
    fare = fare_of(price, ended, rules)
    if fare and (ended.receipt.tip_cents or 0) > _TIMES_THE_FARE_WITH_ALL * total_cents(fare.lines) > 0:
        ended.attention, ended.is_checked = ended.attention or "unusual_fare", False


def corrected(former: Fare | None, cents: int) -> list[FareLine] | None:
    """The lines of a fare that an operator has changed. Its taxes stay, unless it is waived."""
    if not (former and cents) or [line.name for line in former.lines] == ["fare"]:
        return None
    lines = [line for line in former.lines if line.name != "correction"]
    difference = cents - total_cents(lines)
    return [*lines, FareLine("correction", difference)] if difference else lines


def _driven(price: Price, ended: Ended, given_m: float | None) -> Driven:
    """The quote's estimate stands in for what was not measured."""
    meter, (metres, seconds) = ended.meter, price.quote.trip or (0, 0)
    seconds = seconds if meter.trip_ms is None else round(meter.trip_ms / 1000)
    waited_ms = meter.boarded_at - meter.waiting_since if meter.boarded_at and meter.waiting_since else 0
    driven = Driven(metres, seconds, waited_ms, meter.boarded_at)
    if measured := meter.distance:
        driven = driven._replace(
            metres=measured.metres, dropoff_areas=measured.dropoff_areas, crawl=measured.crawl
        )
    return driven if given_m is None else driven._replace(metres=round(given_m))


def _is_unusual(price: Price, ended: Ended, action: Action) -> bool:
    told = action.receipt
    if price.quote.tariff is None or not (
        told.fare_cents or told.trip_distance_m or told.tip_cents or told.tolls_cents
    ):
        return False
    usual = _driven(price, ended, None)
    if not price.quote.trip and not (ended.meter.distance and ended.meter.distance.source == "pings"):
        since = (
            ended.meter.boarded_at or (ended.assignment and ended.assignment.in_hand_since) or ended.ended_at
        )
        seconds = max(usual.seconds, (action.received_at - since) // 1000)
        usual = usual._replace(metres=_BRISK_MPS * seconds, seconds=seconds, crawl=None)
    usual_cents = max(total_cents(metered_lines(price.quote, usual)), total_cents(price.quoted_lines or ()))
    cents = told.fare_cents
    if cents is None:
        cents = total_cents(metered_lines(price.quote, _driven(price, ended, told.trip_distance_m)))
    with_all = cents + (told.tip_cents or 0) + (told.tolls_cents or 0)
    return cents > _TIMES_THE_FARE * usual_cents or with_all > _TIMES_THE_FARE_WITH_ALL * usual_cents

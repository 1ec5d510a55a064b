"""What a tariff's rates give for a distance and a time. Money is in the currency's minor unit."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from itertools import pairwise, starmap
from math import floor, hypot

from partitioners.cells import Point, distance_m
from processors.schema.events import FareLine
from processors.schema.tariffs import Leg, Tariff, Taximeter

Crawl = tuple[float, float]
"""The metres and seconds of the part of a trip in which a taximeter counted time."""

DETOUR = 1.3
"""A trip by road is taken to be this many times as long as its straight line."""
_PARTS = 3000
"""Of a cent. In these, a metre's price and a second's are both whole."""
_HALF = _PARTS // 2
_FLOAT_ERROR = 1e-9


def straight_trip(
    pickup: Point, dropoff: Point | None, speed_kmh: float, via: Sequence[Point] = ()
) -> Leg | None:
    if dropoff is None:
        return None
    metres = DETOUR * sum(starmap(distance_m, pairwise((pickup, *via, dropoff))))
    return round(metres), round(metres * 3.6 / speed_kmh)


def rate_lines(rates: Tariff, metres: int, seconds: int, crawl: Crawl | None, surge: float) -> list[FareLine]:
    """The surge multiplies the minimum too.

    Each line is what its step adds to the rounded running total. So the lines add up to a fare that is
    rounded only once, with a half going up.
    """
    cents = rates.base_cents
    lines = [FareLine("base", cents)] if cents else []
    if meter := rates.meter:
        if metered := meter.unit_cents * _units(meter, metres, seconds, crawl):
            lines.append(FareLine("meter", metered))
        cents += metered
        exact = cents * _PARTS
    else:
        by_distance = _by_bands(rates, metres) if rates.per_km_bands else rates.per_km_cents * metres * 3
        by_both = by_distance + rates.per_minute_cents * seconds * 50
        distance, both = (by_distance + _HALF) // _PARTS, (by_both + _HALF) // _PARTS
        if distance:
            lines.append(FareLine("distance", distance))
        if both > distance:
            lines.append(FareLine("time", both - distance))
        exact = cents * _PARTS + by_both
        cents += both
    if cents < rates.minimum_cents:
        lines.append(FareLine("minimum", rates.minimum_cents - cents))
        cents = rates.minimum_cents
    if surge != 1:
        surged = _rounded(max(exact, rates.minimum_cents * _PARTS) * Decimal(repr(surge)) / _PARTS)
        if surged != cents:
            lines.append(FareLine("surge", surged - cents))
    return lines


def percent_of(cents: int, percent: float) -> int:
    return _rounded(cents * Decimal(repr(percent)) / 100)


def usual_crawl(meter: Taximeter, metres: int, seconds: int) -> Crawl | None:
    """For a trip that nobody has driven yet. At any mean speed, a car stands for some of its time.

    The hypotenuse of the units by distance alone and by time alone fits real receipts: see docs/prices.md.
    """
    if not meter.unit_s:
        return None
    by_distance, by_time = metres / meter.unit_m, seconds / meter.unit_s
    return 0, (hypot(by_distance, by_time) - by_distance) * meter.unit_s


def _units(meter: Taximeter, metres: int, seconds: int, crawl: Crawl | None) -> int:
    """The completed ones. Without `crawl` they are the fewest that the taximeter could have counted."""
    units = metres / meter.unit_m
    if meter.unit_s:
        slow_m, slow_s = crawl or (0, 0)
        counted = max(0, metres - slow_m) / meter.unit_m + min(slow_s, seconds) / meter.unit_s
        units = max(counted, units, seconds / meter.unit_s)
    return floor(units + _FLOAT_ERROR)


def _by_bands(rates: Tariff, metres: int) -> int:
    parts = priced_m = 0
    for up_to_km, per_km_cents in rates.per_km_bands:
        up_to_m = min(metres, round(up_to_km * 1000))
        parts += per_km_cents * (up_to_m - priced_m) * 3
        priced_m = up_to_m
    return parts + rates.per_km_cents * (metres - priced_m) * 3


def _rounded(cents: Decimal) -> int:
    return int(cents.to_integral_value(ROUND_HALF_UP))

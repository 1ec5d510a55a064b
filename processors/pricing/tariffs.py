"""The fare that a tariff gives for a trip. Money is whole cents."""

from decimal import ROUND_HALF_UP, Decimal

from partitioners.cells import Point, distance_m
from processors.schema.tariffs import Leg, Tariff

_DETOUR = 1.3
"""A trip by road is taken to be this many times as long as its straight line."""


def straight_trip(pickup: Point, dropoff: Point | None, speed_kmh: float) -> Leg | None:
    if dropoff is None:
        return None
    metres = _DETOUR * distance_m(pickup, dropoff)
    return round(metres), round(metres * 3.6 / speed_kmh)


def fare_cents(tariff: Tariff, leg: Leg, surge: float) -> int:
    """The surge multiplies the minimum too. Rounded once, with a half going up."""
    metres, seconds = leg
    # In 3000ths of a cent, where a metre's price and a second's are both whole.
    metered = (
        tariff.base_cents * 3000 + tariff.per_km_cents * metres * 3 + tariff.per_minute_cents * seconds * 50
    )
    surged = max(metered, tariff.minimum_cents * 3000) * Decimal(repr(surge)) / 3000
    return int(surged.to_integral_value(ROUND_HALF_UP))

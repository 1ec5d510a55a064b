"""Tariffs, and the fare that one gives. Money is whole cents."""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

from partitioners.cells import Point, distance_m

_DETOUR = 1.3
"""A trip by road over its straight line."""
Cents = Annotated[int, Field(ge=0, le=10**8)]
_Seconds = Annotated[float, Field(ge=0, le=86_400)]


@dataclass(frozen=True, slots=True)
class Tariff:
    """One of the setting `tariffs`. No surge applies to its fees."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    currency: Annotated[
        str, StringConstraints(strip_whitespace=True, to_upper=True, pattern=r"^[A-Za-z]{3}$")
    ]
    base_cents: Cents = 0
    per_km_cents: Cents = 0
    per_minute_cents: Cents = 0
    minimum_cents: Cents = 0
    cancellation_fee_cents: Cents = 0
    free_cancel_s: _Seconds = 0
    waiting_per_minute_cents: Cents = 0
    free_waiting_s: _Seconds = 0


Leg = tuple[int, int]
"""Metres and seconds."""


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

"""A tariff as the settings give it, and the trip that it prices. Money is whole cents."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

Cents = Annotated[int, Field(ge=0, le=10**8)]
_Seconds = Annotated[float, Field(ge=0, le=86_400)]


@dataclass(frozen=True, slots=True)
class Tariff:
    """One entry of the setting `tariffs`. Surge does not apply to its cancellation and waiting fees."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    currency: Annotated[
        str, StringConstraints(strip_whitespace=True, to_upper=True, pattern=r"^[A-Za-z]{3}$")
    ]
    base_cents: Cents = 0
    per_km_cents: Cents = 0
    per_minute_cents: Cents = 0
    minimum_cents: Cents = 0
    cancellation_fee_cents: Cents = 0
    free_cancel_s: _Seconds = 0.0
    waiting_per_minute_cents: Cents = 0
    free_waiting_s: _Seconds = 0.0


Leg = tuple[int, int]
"""Metres and seconds."""

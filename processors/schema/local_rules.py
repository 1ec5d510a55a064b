"""The settings that each city may set for itself."""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from processors.schema.fields import ANY_CASE, LONGEST_LEAD_S, Product
from processors.schema.tariffs import Tariff

YEAR_S = 366 * 86_400
MAX_BROADCAST = 50
_USUAL_SILENCE_S = 120
_USUAL_PICKUP_M, _USUAL_WIDE_M = 2000, 8000
_Multiplier = Annotated[float, Field(ge=1, le=100)]
_SurgeSteps = tuple[tuple[Annotated[float, Field(gt=0)], _Multiplier], ...]
Terms = dict[str, str | bool | int | float | None]
"""The `RideRules` of a ride that differ from the defaults."""


class RideRules(BaseModel):
    """A ride keeps the values that it opened with. It stores no defaults, so no default may change."""

    # Most processes use only the settings, which inherit all fields. Building each model slows the start.
    model_config = ConfigDict(defer_build=True)

    mode: Annotated[Literal["assign", "offer", "shadow"], ANY_CASE] = "assign"
    max_pickup_m: float = Field(default=_USUAL_PICKUP_M, gt=0, le=20_000)
    widen_to_m: float | None = Field(default=None, ge=0, le=50_000)
    widen_after_s: float = Field(default=20, ge=0, le=YEAR_S)
    driver_ttl_s: float = Field(default=15, gt=0, le=3600)
    max_candidates: int = Field(default=20, ge=1, le=200)
    pickup_speed_kmh: float = Field(default=25, gt=0, le=300)
    trips_follow_pings: bool = True
    offer_timeout_s: float = Field(default=15, gt=0, le=3600)
    broadcast_after_s: float | None = Field(default=None, ge=0, le=YEAR_S)
    broadcast_size: int = Field(default=10, ge=1, le=MAX_BROADCAST)
    search_timeout_s: float = Field(default=120, gt=0, le=YEAR_S)
    pickup_timeout_s: float = Field(default=1800, gt=0, le=YEAR_S)
    trip_timeout_s: float = Field(default=21_600, gt=0, le=YEAR_S)
    schedule_lead_s: float = Field(default=600, ge=0, le=LONGEST_LEAD_S)
    reserve_before_s: float = Field(default=1800, ge=0, le=86_400)
    no_show_wait_s: float = Field(default=300, ge=0, le=86_400)
    approaching_s: float | None = Field(default=None, ge=1, le=3600)
    keep_routes: bool = False
    driver_silence_s: float | None = Field(default=None, ge=0, le=86_400)
    max_active_rides_per_rider: int | None = Field(default=None, ge=1, le=1000)
    fare_policy: Annotated[Literal["metered", "upfront"], ANY_CASE] = "metered"
    batch_window_ms: int = Field(default=0, ge=0, le=30_000)
    chain_within_s: float = Field(default=0, ge=0, le=1800)
    share_max_wait_s: float = Field(default=420, gt=0, le=86_400)
    share_detour_s: float = Field(default=120, ge=0, le=86_400)
    share_detour_percent: float = Field(default=40, ge=0, le=1000)

    @property
    def pings_carry_trips(self) -> bool:
        return self.mode == "assign" and self.trips_follow_pings

    @property
    def widest_m(self) -> float:
        """How far a wide search looks. A radius that the user has chosen stays a hard limit."""
        if self.widen_to_m is None:
            return _USUAL_WIDE_M if self.max_pickup_m == _USUAL_PICKUP_M else self.max_pickup_m
        return max(self.widen_to_m, self.max_pickup_m)

    @property
    def silence_limit_s(self) -> float:
        """How long a matched driver may be silent. 0 is no limit."""
        if self.driver_silence_s is None:
            return max(_USUAL_SILENCE_S, self.driver_ttl_s)
        return self.driver_silence_s

    @property
    def seconds_per_m(self) -> float:
        """The pace of a drive to a pickup, by straight line."""
        return 3.6 / self.pickup_speed_kmh


class LocalRules(RideRules):
    roads: str | None = None
    roads_timeout_ms: int = Field(default=1000, ge=10, le=1500)
    max_batch: int = Field(default=200, ge=2, le=1000)
    batch_priority: float = Field(default=1, ge=0, le=100)
    share_lateness_cost_s: float = Field(default=3000, ge=0, le=86_400)
    reposition: bool = False
    require_profile: bool = False
    surge_steps: _SurgeSteps = Field(default=((1, 1.0), (2, 1.5), (4, 2.0)), min_length=1, max_length=100)
    surge_cap: _Multiplier = 3.0
    surge_min_demand: int = Field(default=5, ge=0, le=100_000)
    surge_window_s: float = Field(default=120, gt=0, le=3600)
    quote_ttl_s: float = Field(default=120, gt=0, le=86_400)
    tariffs: dict[Product, Tariff] = {"default": Tariff("USD", 250, 150, 35, 700)}

    @field_validator("surge_steps")
    @classmethod
    def _rising(cls, steps: _SurgeSteps) -> _SurgeSteps:
        if steps[0][1] != 1 or any(a[0] >= b[0] or a[1] > b[1] for a, b in pairwise(steps)):
            raise ValueError("must be rising pairs of a ratio and a multiplier, the first multiplier 1.0")
        return steps

    def tariff_of(self, product: str) -> Tariff | None:
        return self.tariffs.get(product) or self.tariffs.get("default")

    @property
    def only_currency(self) -> str | None:
        """The tariffs' currency, or None if they have several."""
        currencies = {prices.currency for prices in self.tariffs.values()}
        return currencies.pop() if len(currencies) == 1 else None

"""A tariff as the settings give it, and the trip that it prices. Money is in the currency's minor unit."""

import re
from collections import Counter
from datetime import date, datetime, time
from itertools import pairwise
from typing import Annotated, Literal, get_args

from msgspec import json
from msgspec.structs import replace
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from processors.schema.fields import ANY_CASE
from processors.schema.settings_struct import SettingsStruct

MAX_TARIFF_BYTES = 8000
"""Of a tariff's JSON, with the areas of a trip's two ends. A `quoteId` carries all three in a request."""
MAX_BANDS = MAX_PERIODS = MAX_EXTRAS = 16
MAX_FLAT_FARES = 64
OWN_LINES = (
    *("base", "distance", "time", "meter", "minimum", "surge", "waiting", "surcharge", "rounding"),
    *("fare", "cancellation_fee", "correction", "tip", "tolls", "shared_discount"),
)
"""The names that Hexhail gives to a receipt's lines. An extra or a flat fare needs another."""

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_DAYS = get_args(Day)
_LEAP_YEAR = 2000


def _to_time_of_day(given: object) -> str:
    """As HH:MM, which sorts as the times do."""
    text = given.isoformat() if isinstance(given, time) else str(given).strip()
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])(:00)?", text)):
        raise ValueError('must be a time of day from "00:00" to "24:00"')
    return f"{found[1]:0>2}:{found[2]}"


def _to_date(given: object) -> str:
    text = str(given).strip()
    whole = f"{_LEAP_YEAR}-{text}" if len(text) == len("12-25") else text
    try:
        if date.fromisoformat(whole).isoformat() == whole:
            return text
    except ValueError:
        pass
    raise ValueError('must be a date such as "2026-12-25", or "12-25" for every year')


def _not_hexhails(name: str) -> str:
    if name.lower() in OWN_LINES:
        raise ValueError("is the name of one of Hexhail's own lines: choose another")
    return name


def _rising(bands: tuple[tuple[float, int], ...]) -> tuple[tuple[float, int], ...]:
    if any(nearer[0] >= further[0] for nearer, further in pairwise(bands)):
        raise ValueError("must be pairs of a distance in km and its price, with the distances rising")
    return bands


Cents = Annotated[int, Field(ge=0, le=10**8)]
ShortName = Annotated[str, Field(pattern=r"^\w[\w -]{0,31}$")]
_LineName = Annotated[ShortName, AfterValidator(_not_hexhails)]
_Seconds = Annotated[float, Field(ge=0, le=86_400)]
_TimeOfDay = Annotated[str, BeforeValidator(_to_time_of_day)]
_Dates = Annotated[tuple[Annotated[str, BeforeValidator(_to_date)], ...], Field(min_length=1)]
_Bands = Annotated[
    tuple[tuple[Annotated[float, Field(ge=0.001, le=10_000)], Cents], ...],
    Field(max_length=MAX_BANDS),
    AfterValidator(_rising),
]


class Taximeter(SettingsStruct, frozen=True):
    """It counts distance while the car is faster than `unit_m` in `unit_s`, and time while it is slower."""

    unit_cents: Cents
    unit_m: Annotated[float, Field(ge=1, le=100_000)]
    unit_s: Annotated[float, Field(ge=1, le=86_400)] | None = None
    """Without it, the taximeter counts only distance."""


class Timed(SettingsStruct, frozen=True, kw_only=True):
    """When something holds, by the city's clock and date at the pickup."""

    hours: tuple[_TimeOfDay, _TimeOfDay] | None = None
    days: Annotated[tuple[Annotated[Day, ANY_CASE], ...], Field(min_length=1)] = ()
    dates: _Dates = ()
    except_dates: _Dates = ()

    @property
    def needs_clock(self) -> bool:
        return bool(self.hours or self.days or self.dates or self.except_dates)

    def holds_at(self, local: datetime | None) -> bool:
        """`local` may be None only if it needs no clock."""
        if not self.needs_clock:
            return True
        assert local is not None
        day, _, time_of_day = local.isoformat(" ", "minutes").partition(" ")
        today = {day, day[len("2026-") :]}
        if not today.isdisjoint(self.except_dates):
            return False
        is_listed = _DAYS[local.weekday()] in self.days or not today.isdisjoint(self.dates)
        if (self.days or self.dates) and not is_listed:
            return False
        begin, end = self.hours or ("00:00", "24:00")
        return begin <= time_of_day < end if begin < end else not end <= time_of_day < begin

    def check(self) -> None:
        if self.hours and (self.hours[0] == self.hours[1] or self.hours[0] == "24:00"):
            raise ValueError("hours must begin before 24:00, and end at another time")
        if both := sorted({*self.dates} & {*self.except_dates}):
            raise ValueError(f"{both[0]} is in both dates and except_dates")


class Period(Timed, frozen=True):
    """Other rates for some times. A rate that is None stays as the tariff has it."""

    name: ShortName | None = None
    """Only for whoever reads the settings."""
    base_cents: Cents | None = None
    per_km_cents: Cents | None = None
    per_km_bands: _Bands | None = None
    per_minute_cents: Cents | None = None
    meter: Taximeter | None = None
    minimum_cents: Cents | None = None
    waiting_per_minute_cents: Cents | None = None

    @property
    def rates(self) -> dict[str, object]:
        return {name: rate for name in _RATES if (rate := getattr(self, name)) is not None}

    def check(self) -> None:
        super().check()
        if not self.needs_clock:
            raise ValueError("a period needs hours, days, dates or except_dates")
        if not self.rates:
            raise ValueError(f"a period needs a rate of its own: {', '.join(_RATES)}")


_RATES = [name for name in Period.__struct_fields__ if name not in ("name", *Timed.__struct_fields__)]


class Extra(Timed, frozen=True):
    name: _LineName
    cents: Cents | None = None
    percent: Annotated[float, Field(ge=0, le=1000)] | None = None
    """Of the fare before all extras."""
    area: ShortName | None = None
    applies: Annotated[Literal["pickup", "dropoff", "either"], ANY_CASE] | None = None
    """Which end of the trip must be in the area. None is either."""
    on_flat_fares: bool = True

    def check(self) -> None:
        super().check()
        if (self.cents is None) == (self.percent is None):
            raise ValueError(f"the extra {self.name} needs cents or percent, and not both")
        if self.applies and not self.area:
            raise ValueError(f"the extra {self.name} has applies, so it needs an area")


class FlatFare(SettingsStruct, frozen=True):
    name: _LineName
    between: tuple[ShortName, ShortName]
    cents: Cents


class Tariff(SettingsStruct, frozen=True):
    """One entry of the setting `tariffs`. A ride stores no defaults, so no default may change."""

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
    meter: Taximeter | None = None
    per_km_bands: _Bands = ()
    periods: Annotated[tuple[Period, ...], Field(max_length=MAX_PERIODS)] = ()
    extras: Annotated[tuple[Extra, ...], Field(max_length=MAX_EXTRAS)] = ()
    flat_fares: Annotated[tuple[FlatFare, ...], Field(max_length=MAX_FLAT_FARES)] = ()
    round_to_cents: Annotated[int, Field(ge=1, le=10**6)] = 1
    shared_discount_percent: Annotated[float, Field(ge=0, le=100)] = 0.0

    @property
    def needs_clock(self) -> bool:
        return bool(self.periods) or any(extra.needs_clock for extra in self.extras)

    @property
    def areas(self) -> list[str]:
        """The fare areas that it names."""
        of_extras = {extra.area for extra in self.extras if extra.area}
        return sorted(of_extras.union(*(flat.between for flat in self.flat_fares)))

    def rates_at(self, local: datetime | None) -> "Tariff":
        """With the rates of the first period that holds."""
        for period in self.periods:
            if period.holds_at(local):
                return replace(self, **period.rates)
        return self

    def check(self) -> None:
        self._check_rates("")
        for number, period in enumerate(self.periods):
            replace(self, **period.rates)._check_rates(f"in periods.{number}, ")
        names = Counter([*(extra.name for extra in self.extras), *{flat.name for flat in self.flat_fares}])
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"two lines are named {repeated[0]}: each extra needs a name of its own")
        pairs = Counter(" and ".join(sorted(flat.between)) for flat in self.flat_fares)
        if repeated := [pair for pair, count in pairs.items() if count > 1]:
            raise ValueError(f"two flat_fares are between {repeated[0]}, and each holds in both directions")
        if (size := len(json.encode([self, self.areas, self.areas]))) > MAX_TARIFF_BYTES:
            raise ValueError(
                f"the tariff takes {size:,} bytes, over the limit of {MAX_TARIFF_BYTES:,}: "
                "give it fewer dates, periods, extras or flat_fares"
            )

    def _check_rates(self, where: str) -> None:
        if self.meter and (self.per_km_cents or self.per_km_bands or self.per_minute_cents):
            raise ValueError(
                f"{where}meter charges for distance and time, "
                "so it cannot go with per_km_cents, per_km_bands or per_minute_cents"
            )
        if self.per_km_bands and not self.per_km_cents:
            raise ValueError(f"{where}per_km_bands needs per_km_cents, the price beyond the last band")


Leg = tuple[int, int]
"""Metres and seconds."""

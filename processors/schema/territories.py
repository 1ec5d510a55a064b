"""Cities, zones and fare areas, as the settings give them. Their boundaries are GeoJSON files."""

import json
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

from processors.schema.fields import ANY_CASE
from processors.schema.local_rules import LocalRules
from processors.schema.tariffs import Cents, ShortName, Tariff
from processors.schema.topics import TOPIC_NAME

ELSEWHERE = "other"
"""In the warehouse, the city of a point that is in none."""
MAX_CITIES = 500
MAX_ZONES = 5000
MAX_FARE_AREAS = 500

# City names become folder names in an export, so they must be safe in a path.
_Name = Annotated[str, Field(pattern=r"^\w[\w -]{0,63}$")]
_Point = tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]]
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


def known_time_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("is not a time zone, such as Europe/Oslo") from None


TimeZoneName = Annotated[str, AfterValidator(known_time_zone)]


def _plain_values(where: object) -> object:
    for name, wanted in where.items() if isinstance(where, dict) else ():
        values = wanted if isinstance(wanted, list) else [wanted]
        if not values or not all(isinstance(value, str | int | float) for value in values):
            raise ValueError(f"{name} needs a text, a number, true or false, or a list of them")
    return where


Where = Annotated[dict[str, Any], Field(min_length=1), BeforeValidator(_plain_values)]
"""The properties that a feature must have. Each has one value, or a list of which any will do."""


class Outline(NamedTuple):
    """The features of a GeoJSON file that make one shape."""

    file: str
    where: Where | None = None

    @property
    def key(self) -> str:
        """Of its shape in a policy."""
        if self.where is None:
            return self.file
        return f"{self.file} where {json.dumps(self.where, sort_keys=True, ensure_ascii=False)}"


class City(LocalRules):
    """A city overrides only the rules that its settings name."""

    model_config = _STRICT

    timezone: TimeZoneName
    centre: _Point | None = None
    radius_km: float = Field(default=100, gt=0)
    boundary: str | None = None
    where: Where | None = None
    orders_topic: str | None = Field(default=None, pattern=TOPIC_NAME)
    orders_timezone: TimeZoneName | None = None
    distance_unit: Annotated[Literal["km", "mile"] | None, ANY_CASE] = None

    @property
    def outline(self) -> str | None:
        """The key of its shape, if it has a boundary."""
        return Outline(self.boundary, self.where).key if self.boundary else None

    @property
    def overrides(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in LocalRules.model_fields if name in self.model_fields_set
        }

    @property
    def orders_zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.orders_timezone) if self.orders_timezone else None

    @model_validator(mode="after")
    def _has_one_outline(self) -> Self:
        if self.boundary and (self.centre or "radius_km" in self.model_fields_set):
            raise ValueError("give a boundary, or a centre with radius_km, and not both")
        if self.where and not self.boundary:
            raise ValueError("where needs a boundary")
        if self.overrides and not (self.boundary or self.centre):
            raise ValueError("rules of its own need a centre or a boundary")
        return self


class _Bounded(BaseModel):
    model_config = _STRICT

    boundary: str
    where: Where | None = None

    @property
    def outline(self) -> str:
        """The key of its shape."""
        return Outline(self.boundary, self.where).key


class FareArea(_Bounded):
    """A place that extras and flat fares can name."""


class Zone(_Bounded):
    holding_area: str | None = None
    holding_area_where: Where | None = None
    policy: Annotated[Literal["nearest", "fifo", "no_pickup"], ANY_CASE] = "nearest"
    leave_grace_s: float = Field(default=60, ge=0.1, le=3600)
    surcharge_cents: Cents = 0

    @property
    def holding_outline(self) -> str:
        """The key of the shape in which drivers queue."""
        return Outline(self.holding_area, self.holding_area_where).key if self.holding_area else self.outline

    @model_validator(mode="after")
    def _has_a_file_to_filter(self) -> Self:
        if self.holding_area_where and not self.holding_area:
            raise ValueError("holding_area_where needs a holding_area")
        return self


def _one_topic_each(cities: dict[str, City]) -> dict[str, City]:
    topics = [city.orders_topic for city in cities.values() if city.orders_topic]
    if len(set(topics)) < len(topics) or ELSEWHERE in cities:
        raise ValueError(f"each city needs an orders_topic of its own, and none can be named {ELSEWHERE}")
    return cities


def _as_given(named: dict[str, BaseModel]) -> dict[str, Any]:
    return {name: each.model_dump(exclude_unset=True) for name, each in named.items()}


Cities = Annotated[
    dict[_Name, City],
    Field(max_length=MAX_CITIES),
    AfterValidator(_one_topic_each),
    PlainSerializer(_as_given),
]
Zones = Annotated[dict[_Name, Zone], Field(max_length=MAX_ZONES), PlainSerializer(_as_given)]
FareAreas = Annotated[dict[ShortName, FareArea], Field(max_length=MAX_FARE_AREAS), PlainSerializer(_as_given)]


def tariffs_by_setting(top_level: dict[str, Tariff], cities: Cities) -> dict[str, Tariff]:
    """Every tariff, by the name of the setting that gives it."""
    return {f"tariffs.{product}": tariff for product, tariff in top_level.items()} | {
        f"cities.{name}.tariffs.{product}": tariff
        for name, city in cities.items()
        if "tariffs" in city.model_fields_set
        for product, tariff in city.tariffs.items()
    }


def check_tariffs(top_level: dict[str, Tariff], cities: Cities, fare_areas: FareAreas) -> None:
    """Raises `ValueError` if a tariff needs a clock or a fare area that it does not have."""
    for product, tariff in top_level.items():
        if tariff.needs_clock:
            raise ValueError(
                f"setting tariffs.{product} has hours, days or dates, but only a city has a clock: "
                f"move it to cities.NAME.tariffs.{product}"
            )
    for setting, tariff in tariffs_by_setting(top_level, cities).items():
        if unknown := [name for name in tariff.areas if name not in fare_areas]:
            raise ValueError(
                f"setting {setting} names the area {unknown[0]}, but there is no fare_areas.{unknown[0]}"
            )

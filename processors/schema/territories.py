"""Cities and zones, as the settings give them. A `boundary` or a `holding_area` names a GeoJSON file."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

from processors.schema.fields import ANY_CASE
from processors.schema.local_rules import LocalRules
from processors.schema.tariffs import Cents
from processors.schema.topics import TOPIC_NAME

ELSEWHERE = "other"
"""In the warehouse, the city of a point that is in none."""
MAX_CITIES = 500
MAX_ZONES = 5000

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


class City(LocalRules):
    """A city overrides only the rules that its settings name."""

    model_config = _STRICT

    timezone: TimeZoneName
    centre: _Point | None = None
    radius_km: float = Field(default=100, gt=0)
    boundary: str | None = None
    orders_topic: str | None = Field(default=None, pattern=TOPIC_NAME)
    orders_timezone: TimeZoneName | None = None
    distance_unit: Annotated[Literal["km", "mile"] | None, ANY_CASE] = None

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
        if self.overrides and not (self.boundary or self.centre):
            raise ValueError("rules of its own need a centre or a boundary")
        return self


class Zone(BaseModel):
    model_config = _STRICT

    boundary: str
    holding_area: str | None = None
    policy: Annotated[Literal["nearest", "fifo", "no_pickup"], ANY_CASE] = "nearest"
    leave_grace_s: float = Field(default=60, ge=0.1, le=3600)
    surcharge_cents: Cents = 0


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

"""The warehouse's settings."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, SecretStr, field_validator
from pydantic_settings import SettingsConfigDict

from processors.schema.territories import City
from processors.schema.topics import TOPIC_NAME
from topology.settings import Settings

_Hours = tuple[Annotated[int, Field(ge=0, le=23)], Annotated[int, Field(ge=0, le=23)]]
_Steps = tuple[tuple[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=1, le=100)]], ...]
_PaymentCode = Annotated[str, Field(pattern=r"^[\w -]{1,32}$")]
Payment = Literal["card", "cash", "no_charge", "dispute", "unknown"]
"""In the order of the codes that the derived tables give them, from 1."""


class Thresholds(BaseModel):
    """A change to one of these makes the next refresh a rebuild."""

    morning_peak_hours: _Hours = (7, 9)
    evening_peak_hours: _Hours = (17, 19)
    night_hours: _Hours = (22, 5)
    medium_miles: float = Field(2, ge=0)
    long_haul_miles: float = Field(5, ge=0)
    silver_trips: int = Field(3, ge=1)
    gold_trips: int = Field(5, ge=1)
    peak_surge_factors: _Steps = ((10, 1.5), (15, 1.8))
    night_surge_factors: _Steps = ((10, 1.3),)
    payment_codes: dict[_PaymentCode, Payment] = Field({}, max_length=100)


class WarehouseSettings(Settings, Thresholds):
    """Has the stages' settings too, to find their topics."""

    # Its validator takes 7 MB, which a stage that only imports it need not spend.
    model_config = SettingsConfigDict(defer_build=True)

    trips_topic: str = Field("nyc_trip_events", pattern=TOPIC_NAME)
    ingest_interval_s: float = Field(5, ge=0.05, le=3600)
    track_interval_s: float = Field(60, ge=0.001, le=86_400)
    track_retention_days: int = Field(30, ge=0, le=36_500)
    warehouse_retention_days: int | None = Field(None, ge=1, le=36_500)
    warehouse_memory_mb: int = Field(1000, ge=200)
    max_reject_share: float = Field(0.05, ge=0, le=1)
    max_staleness_s: float = Field(3600, gt=0)
    quality_webhook: SecretStr | None = None

    @field_validator("quality_webhook")
    @classmethod
    def _is_url(cls, given: SecretStr | None) -> SecretStr | None:
        if given and not given.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("must begin with http:// or https://")
        return given

    @property
    def warehouse_cities(self) -> dict[str, City]:
        return cities_or_new_york(self)


def cities_or_new_york(settings: Settings) -> dict[str, City]:
    """With none set there is still one, since a trip file's times need a city."""
    return settings.cities or {"new-york": City(timezone="America/New_York", centre=(40.75, -73.98))}

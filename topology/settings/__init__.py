"""The settings of the stages and the API: one model for each concern, under one flat set of names."""

import os
from typing import Any, Self

import orjson
from pydantic import SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from processors.rules import Rules
from topology.listening import address_of
from topology.settings.api import ApiSettings
from topology.settings.environment import ENV_PREFIX, Environment
from topology.settings.kafka import KafkaSettings
from topology.settings.process import ProcessSettings, to_roads
from topology.settings.webhooks import WebhookSettings

_MOST_VARIABLE_BYTES = 100_000


class Settings(BaseSettings, Rules, KafkaSettings, ProcessSettings, ApiSettings, WebhookSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], *_: Any, **usual: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return usual["init_settings"], Environment(settings_cls)

    _roads = field_validator("roads")(to_roads)

    @model_validator(mode="after")
    def _check_cities(self) -> Self:
        for name, city in self.cities.items():
            if city.overrides.get("driver_ttl_s", 0) > self.driver_ttl_s:
                raise ValueError(
                    f"city {name} has a longer driver_ttl_s than the top level, for which pings are kept"
                )
            if city.roads is not None:
                try:
                    city.roads = to_roads(city.roads) or ""
                except ValueError as error:
                    raise ValueError(f"the roads of city {name} {error}") from None
        return self

    @property
    def api_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{address_of(host, self.api_port)}/"

    def to_environment(self) -> dict[str, str]:
        """An environment that gives a child process exactly these settings."""
        inherited = {
            name: value for name, value in os.environ.items() if not name.upper().startswith(ENV_PREFIX)
        }
        # A radius that is given is a hard limit, even at its default.
        unset = {"max_pickup_m"} - self.model_fields_set
        values = self.model_dump(exclude=unset, exclude_none=True)
        given = {name: _to_text(value) for name, value in values.items()}
        # Linux limits a variable's size. One that large came from the file, which the child reads too.
        return inherited | {
            ENV_PREFIX + name.upper(): text
            for name, text in given.items()
            if not (self.config and len(text) > _MOST_VARIABLE_BYTES)
            and not (name in ("cities", "zones", "fare_areas", "webhooks") and text == "{}")
        }


def _to_text(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, bool | tuple | dict):
        return orjson.dumps(value, default=SecretStr.get_secret_value).decode()
    return str(value)

"""The HTTP API's settings, and the map's."""

import re
from typing import Annotated

import orjson
from pydantic import BaseModel, Field, SecretStr, field_validator
from pydantic_settings import NoDecode

from topology.settings.kafka import WEB_URL

_TILES = r"^(none|https?://[A-Za-z0-9.:-]+/\S*)$"
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?")


def _to_origin(given: str) -> str:
    """As a browser sends it."""
    origin = given.strip().lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise ValueError(
            "each must be *, or a scheme and a host with no path, such as https://app.example.com"
        )
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(origin.partition(":")[0], ""))


class ApiSettings(BaseModel):
    api_port: int = Field(8000, ge=1, le=65_535)
    api_metrics_port: int | None = Field(None, ge=1, le=65_535)
    api_key: SecretStr | None = Field(None, min_length=32)
    api_jwks_url: str | None = Field(None, pattern=WEB_URL)
    api_audience: str | None = None
    api_issuer: str | None = None
    api_role_claim: str = Field("role", min_length=1)
    api_cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    quote_key: SecretStr | None = Field(None, min_length=32)
    api_timeout_s: float = Field(3, ge=0.1, le=60)
    api_max_streams: int = Field(2000, ge=1, le=1_000_000)
    api_rate_limit: int = Field(50, ge=1, le=1_000_000)
    map_tiles: str | None = Field(None, pattern=_TILES)
    """If it is not set, the control room offers OpenStreetMap's."""
    map_attribution: str = "© OpenStreetMap contributors"

    @field_validator("api_cors_origins", mode="before")
    @classmethod
    def _to_list(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        return orjson.loads(given) if given.lstrip().startswith("[") else given.replace(",", " ").split()

    @field_validator("api_cors_origins")
    @classmethod
    def _to_origins(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_to_origin, given))

    @property
    def has_login(self) -> bool:
        """Whether calls need a token."""
        return bool(self.api_key or self.api_jwks_url)

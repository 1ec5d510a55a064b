"""Settings: flags first, then the environment, then a TOML file."""

import os
import re
import tomllib
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal

import orjson
import platformdirs
from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from processors.records import DRIVER_EVENTS, RIDE_ACTIONS, RIDER_REQUESTS
from processors.rules import Rules
from topology.errors import HexhailError
from topology.warehouse_settings import TOPIC_NAME, WarehouseSettings

ENV_PREFIX = "HEXHAIL_"
_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?")
_SERVER_URL = re.compile(rf"(?i:https?)://{_ADDRESS.pattern}(/[\w./~-]*)?")
_TILES = r"^(none|https?://[A-Za-z0-9.:-]+/\S*)$"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Security(BaseModel):
    """How to reach Kafka. Whether these fit together is checked on connecting: a local Kafka ignores them."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    ssl_ca_file: Path | None = None
    ssl_certificate_file: Path | None = None
    ssl_key_file: Path | None = None
    ssl_key_password: SecretStr | None = None

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _upper(cls, given: object) -> object:
        return given.upper() if isinstance(given, str) else given

    @field_validator("ssl_ca_file", "ssl_certificate_file", "ssl_key_file")
    @classmethod
    def _absolute_file(cls, given: Path | None) -> Path | None:
        return given and given.expanduser().absolute()

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")


class Settings(BaseSettings, Rules, Security, WarehouseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    bootstrap: str = "127.0.0.1:9092"
    topic_prefix: str = Field("", pattern=r"^([A-Za-z0-9_][A-Za-z0-9._-]{0,199})?$")
    driver_events_topic: str | None = Field(None, pattern=TOPIC_NAME)
    rider_requests_topic: str | None = Field(None, pattern=TOPIC_NAME)
    ride_actions_topic: str | None = Field(None, pattern=TOPIC_NAME)
    replication_factor: int | None = Field(None, ge=1, le=9)
    ping_retention_s: int = Field(3600, ge=60)
    ledger_retention_s: int = Field(90 * 86_400, ge=60)
    stream_retention_s: int = Field(7 * 86_400, ge=60)
    state_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("hexhail"))
    roads: str | None = None
    roads_workers: int = Field(1, ge=1, le=64)
    session_timeout_s: float = Field(6, ge=0.5, le=300)
    transaction_timeout_s: float = Field(5, ge=1, le=300)
    log_level: Literal["debug", "info"] = "info"
    log_format: Literal["text", "json"] = "text"
    stall_timeout_s: float = Field(30, ge=0.5, le=3600)
    host: str = "127.0.0.1"
    metrics_port: int | None = Field(None, ge=1, le=65_533)
    api_port: int = Field(8000, ge=1, le=65_535)
    api_key: SecretStr | None = Field(None, min_length=32)
    api_timeout_s: float = Field(3, ge=0.1, le=60)
    api_max_streams: int = Field(2000, ge=1, le=1_000_000)
    api_rate_limit: int = Field(50, ge=1, le=1_000_000)
    map_tiles: str = Field("https://tile.openstreetmap.org/{z}/{x}/{y}.png", pattern=_TILES)
    map_attribution: str = "© OpenStreetMap contributors"

    @field_validator("bootstrap")
    @classmethod
    def _addresses(cls, given: str) -> str:
        addresses = []
        for address in given.split(","):
            parts = _ADDRESS.fullmatch(address.strip())
            if parts is None or not 0 < int(parts[2] or 9092) < 65_536:
                raise ValueError("must be host:port, or several with commas between")
            addresses.append(f"{parts[1]}:{parts[2] or 9092}")
        return ",".join(addresses)

    @field_validator("state_dir")
    @classmethod
    def _absolute(cls, given: Path) -> Path:
        return given.expanduser().absolute()

    @field_validator("roads")
    @classmethod
    def _folder_or_url(cls, given: str | None) -> str | None:
        if not given:
            return None
        if "://" not in given:
            return str(Path(given).expanduser().absolute())
        if not _SERVER_URL.fullmatch(given):
            raise ValueError("must be a folder, or http(s)://host:port/path with no login and no query")
        return given

    @property
    def api_url(self) -> str:
        host = "127.0.0.1" if self.host == "0.0.0.0" else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.api_port}/"

    def topic(self, name: str) -> str:
        """The name on the broker. A user's own input topic gets no prefix."""
        own = {
            DRIVER_EVENTS: self.driver_events_topic,
            RIDER_REQUESTS: self.rider_requests_topic,
            RIDE_ACTIONS: self.ride_actions_topic,
        }
        return own.get(name) or self.topic_prefix + name

    def group(self, name: str) -> str:
        return f"{self.topic_prefix}hexhail-{name}"

    def to_environment(self) -> dict[str, str]:
        """An environment that gives a child process exactly these settings."""
        inherited = {
            name: value for name, value in os.environ.items() if not name.upper().startswith(ENV_PREFIX)
        }
        return inherited | {
            ENV_PREFIX + name.upper(): _to_text(value)
            for name, value in self.model_dump(exclude_none=True).items()
        }


def _to_text(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return orjson.dumps(value).decode() if isinstance(value, bool | tuple | dict) else str(value)


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    try:
        given = _read_file(file) | EnvSettingsSource(Settings)()
        return Settings(**given | {name: value for name, value in flags.items() if value is not None})
    except SettingsError as error:
        raise HexhailError(f"{error}: a list or table in the environment must be JSON") from None
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            raise HexhailError(f"{file}: there is no setting named {name}") from None
        cause = problem["msg"].removeprefix("Value error, ")
        shown = repr(problem["input"])
        # An address with an @ may hold a password.
        if str(name).endswith(("password", "api_key", "webhook")) or "@" in shown:
            shown = "not valid"
        raise HexhailError(f"setting {name} is {shown}: {cause}") from None


def _read_file(file: Path | None) -> dict[str, Any]:
    if file is None:
        return {}
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise HexhailError(f"cannot read the settings file {file}: {error.strerror}") from None
    except ValueError as error:
        raise HexhailError(f"{file} is not TOML in UTF-8: {error}") from None

"""What a process keeps on disk, runs beside itself, logs and listens on."""

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import BaseModel, Field, field_validator

from processors.schema.fields import ANY_CASE
from topology.settings.kafka import ADDRESS

_SERVER_URL = re.compile(rf"(?i:https?)://{ADDRESS.pattern}(/[\w./~-]*)?")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def to_roads(given: str | None) -> str | None:
    if not given:
        return None
    if "://" not in given:
        return str(Path(given).expanduser().absolute())
    if not _SERVER_URL.fullmatch(given):
        raise ValueError("must be a folder, or http(s)://host:port/path with no login and no query")
    return given


class ProcessSettings(BaseModel):
    state_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("hexhail"))
    config: Path | None = None
    """The file that the settings came from."""
    roads_workers: int = Field(1, ge=1, le=64)
    log_level: Annotated[Literal["debug", "info"], ANY_CASE] = "info"
    log_format: Annotated[Literal["text", "json"], ANY_CASE] = "text"
    stall_timeout_s: float = Field(30, ge=0.5, le=3600)
    host: str = "127.0.0.1"
    metrics_port: int | None = Field(None, ge=1, le=65_533)

    @field_validator("host")
    @classmethod
    def _without_brackets(cls, given: str) -> str:
        """An IPv6 address may be written as in a URL."""
        return given.removeprefix("[").removesuffix("]")

    @field_validator("state_dir")
    @classmethod
    def _absolute(cls, given: Path) -> Path:
        return given.expanduser().absolute()

"""The endpoints that are sent the ledger's events. No message here may quote a URL or a secret."""

import base64
import re
from contextlib import suppress
from typing import Annotated, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from processors.schema.events import EventType
from topology.settings.environment import nearest_name

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""A webhook's name becomes part of a consumer group's name."""
_FEWEST_SECRET_BYTES = 24
"""As the Standard Webhooks specification has it."""


class Webhook(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    url: SecretStr
    """Its login, path or query may be a credential."""
    secret: SecretStr
    types: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """None stands for every type, including those that a later release adds."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, given: SecretStr) -> SecretStr:
        text = given.get_secret_value()
        with suppress(ValueError):
            parts = urlsplit(text)
            has_host = parts.hostname and parts.hostname.encode("idna") and parts.port != 0
            if parts.scheme in ("http", "https") and has_host and text.isprintable() and " " not in text:
                return given
        raise ValueError("must be an http or https URL with no spaces, such as https://example.com/hooks")

    @field_validator("secret")
    @classmethod
    def _check_secret(cls, given: SecretStr) -> SecretStr:
        encoded = given.get_secret_value().removeprefix("whsec_").rstrip("=")
        with suppress(ValueError):
            if (
                len(base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True))
                >= _FEWEST_SECRET_BYTES
            ):
                return given
        raise ValueError(
            f"must be whsec_ and then at least {_FEWEST_SECRET_BYTES} random bytes in base64. "
            'Make one with: echo "whsec_$(openssl rand -base64 32)"'
        )

    @field_validator("types")
    @classmethod
    def _check_types(cls, given: tuple[str, ...] | None) -> tuple[str, ...] | None:
        known = get_args(EventType)
        for kind in given or ():
            if kind not in known:
                raise ValueError(f"{kind!r} is no type of event: the nearest is {nearest_name(kind, known)}")
        return given


class WebhookSettings(BaseModel):
    webhooks: dict[str, Webhook] = {}

    @field_validator("webhooks", mode="before")
    @classmethod
    def _check_names(cls, given: object) -> object:
        if isinstance(given, dict) and not all(map(_NAME.fullmatch, given)):
            raise ValueError("a webhook's name must be up to 64 letters, digits, - and _")
        return given

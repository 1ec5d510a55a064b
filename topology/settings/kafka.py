"""How to reach Kafka, and what the topics are called and how long they are kept."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, SecretStr, field_validator

from processors.schema.fields import ANY_CASE
from processors.schema.topics import DRIVER_EVENTS, RIDE_ACTIONS, RIDER_REQUESTS, TOPIC_NAME

ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?")
WEB_URL = r"^https?://[^\s/@]+(/\S*)?$"
"""With no login in it, so that a message may show it."""
# As RFC 7628 has them.
_ExtensionName = Annotated[str, Field(pattern=r"^[A-Za-z]+$")]
_ExtensionValue = Annotated[str, Field(pattern=r"^[ -~]+$")]


class Security(BaseModel):
    """How to reach Kafka. Whether these fit together is checked on connecting: a local Kafka ignores them."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_oauth_token_url: str | None = Field(default=None, pattern=WEB_URL)
    sasl_oauth_scope: str | None = None
    sasl_oauth_audience: str | None = None
    sasl_oauth_extensions: dict[_ExtensionName, _ExtensionValue] = {}
    sasl_aws_region: str | None = Field(default=None, pattern=r"^[a-z0-9-]+$")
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

    @property
    def uses_oauth(self) -> bool:
        return self.uses_sasl and self.sasl_mechanism == "OAUTHBEARER"


class KafkaSettings(Security):
    bootstrap: str = "127.0.0.1:9092"
    topic_prefix: str = Field("", pattern=r"^([A-Za-z0-9_][A-Za-z0-9._-]{0,199})?$")
    driver_events_topic: str | None = Field(None, pattern=TOPIC_NAME)
    rider_requests_topic: str | None = Field(None, pattern=TOPIC_NAME)
    ride_actions_topic: str | None = Field(None, pattern=TOPIC_NAME)
    schema_registry_url: str | None = Field(None, pattern=WEB_URL)
    schema_registry_username: str | None = None
    schema_registry_password: SecretStr | None = None
    replication_factor: int | None = Field(None, ge=1, le=9)
    compression: Annotated[Literal["none", "gzip", "snappy", "lz4", "zstd"], ANY_CASE] = "none"
    ping_retention_s: int = Field(3600, ge=60)
    stream_retention_s: int = Field(7 * 86_400, ge=60)
    session_timeout_s: float = Field(6, ge=0.5, le=300)
    transaction_timeout_s: float = Field(5, ge=1, le=300)

    @field_validator("bootstrap")
    @classmethod
    def _addresses(cls, given: str) -> str:
        addresses = []
        for address in given.split(","):
            parts = ADDRESS.fullmatch(address.strip())
            if parts is None or not 0 < int(parts[2] or 9092) < 65_536:
                raise ValueError("must be host:port, or several with commas between")
            addresses.append(f"{parts[1]}:{parts[2] or 9092}")
        return ",".join(addresses)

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

"""Tokens for SASL OAUTHBEARER: from an identity provider, or from Amazon MSK's signer."""

import asyncio
import logging
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from urllib.parse import quote_plus

from aiokafka.abc import AbstractTokenProvider

from topology.clock import Every
from topology.errors import HexhailError
from topology.settings.kafka import Security

log = logging.getLogger("hexhail.kafka")

_TIMEOUT_S = 4
"""librdkafka fails to create a client that gets no token within 10 s."""
_RETRY_S = 2
_UNSTATED_LIFE_S = 300


class Token(NamedTuple):
    value: str
    expires_at: float


@dataclass(frozen=True)
class _ClientCredentials:
    """OAuth 2's grant for a service with an id and a secret."""

    url: str
    login: bytes
    scope: str | None
    audience: str | None

    def __call__(self) -> Token:
        import urllib3  # Slow to import, and most deployments have no tokens.

        form = {"grant_type": "client_credentials", "scope": self.scope, "audience": self.audience}
        asked_at = time.time()
        try:
            answer = urllib3.PoolManager(
                timeout=urllib3.Timeout(_TIMEOUT_S), retries=False
            ).request_encode_body(
                "POST",
                self.url,
                {name: value for name, value in form.items() if value},
                {"Authorization": f"Basic {b64encode(self.login).decode()}", "Accept": "application/json"},
                encode_multipart=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise HexhailError(f"cannot get a token for Kafka from {self.url}: {error}") from None
        try:
            granted = answer.json()
            if "error" in granted:
                raise HexhailError(
                    f"{self.url} gives no token for Kafka ({granted['error']!a:.100}): "
                    "check sasl_username, sasl_password, sasl_oauth_scope and sasl_oauth_audience"
                )
            return Token(
                granted["access_token"], asked_at + float(granted.get("expires_in", _UNSTATED_LIFE_S))
            )
        except (ValueError, LookupError, TypeError):
            raise HexhailError(
                f"{self.url} answers {answer.status} with no token for Kafka: check sasl_oauth_token_url"
            ) from None


@dataclass(frozen=True)
class _AwsIam:
    region: str

    def __call__(self) -> Token:
        try:
            from topology.kafka.aws_iam import sign_token
        except ImportError:
            raise HexhailError('sasl_aws_region needs the extra msk: pip install "hexhail[msk]"') from None
        value, expires_at_ms = sign_token(self.region)
        return Token(value, expires_at_ms / 1000)


class Tokens:
    """One token for all of a process's clients, since providers limit or bill what they issue."""

    def __init__(self, fetch: Callable[[], Token], extensions: tuple[tuple[str, str], ...]) -> None:
        """Raises `HexhailError` unless it gets a first token."""
        self.extensions = dict(extensions)
        self._fetch = fetch
        self._lock = threading.Lock()
        self._warning_due = Every(30)
        self._renew_at = 0.0
        self._renew()

    def current(self) -> Token:
        """The token, renewed once half its life has passed. Any thread may call this.

        If the renewal fails, the old token is returned.
        """
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._renew()
                except HexhailError as error:
                    self._renew_at = time.time() + _RETRY_S
                    if self._warning_due():
                        log.error("%s", error)
            return self._token

    def for_librdkafka(self, _: str) -> tuple[str, float, str, dict[str, str]]:
        value, expires_at = self.current()
        # librdkafka cannot create a client with an expired token, so report a later expiry. The broker then
        # refuses the token, and the client soon asks for another.
        return value, max(expires_at, time.time() + _RETRY_S), "hexhail", self.extensions

    def _renew(self) -> None:
        self._token = self._fetch()
        self._renew_at = (time.time() + self._token.expires_at) / 2


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Gives aiokafka a token at each login."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def token(self) -> str:
        return (await asyncio.to_thread(self._tokens.current)).value

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions


_shared_tokens = cache(Tokens)


def tokens_of(security: Security) -> Tokens:
    """Raises `HexhailError` unless the process has a token, or gets one."""
    extensions = tuple(security.sasl_oauth_extensions.items())
    if security.sasl_aws_region:
        return _shared_tokens(_AwsIam(security.sasl_aws_region), extensions)
    assert security.sasl_oauth_token_url and security.sasl_username and security.sasl_password  # noqa: PT018
    login = f"{quote_plus(security.sasl_username)}:{quote_plus(security.sasl_password.get_secret_value())}"
    asked = security.sasl_oauth_scope, security.sasl_oauth_audience
    return _shared_tokens(
        _ClientCredentials(security.sasl_oauth_token_url, login.encode(), *asked), extensions
    )

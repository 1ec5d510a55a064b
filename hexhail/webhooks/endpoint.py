"""Posts events to one endpoint."""

import asyncio
import os
import ssl
from collections.abc import Set
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version

import aiohttp
from standardwebhooks import Webhook as Signer

from hexhail.webhooks.events import Event
from hexhail.webhooks.messages import body_of, headers_of
from hexhail.webhooks.schedule import MOST_IN_FLIGHT
from topology.kafka import carrier
from topology.settings.webhooks import Webhook

_ANSWER_WAIT_S = 15.0
_BODY_WAIT_S = 0.5
_MOST_BODY_BYTES = 64 << 10

Failure = str | None
"""Why a try failed, or None if the event was delivered."""


class Endpoint:
    def __init__(self, webhook: Webhook, erased: Set[str], answer_wait_s: float = _ANSWER_WAIT_S) -> None:
        """`erased` may grow meanwhile. Each try leaves out the people who are in it by then."""
        self._url = webhook.url
        self._signer = Signer(webhook.secret.get_secret_value())
        self._erased = erased
        self._answer_wait_s = answer_wait_s
        self._session = carrier.start(_new_session()).result()

    def post(self, event: Event) -> Future[Failure]:
        """Makes one try, in the background."""
        return carrier.start(self._post(event, body_of(event, self._erased)))

    def close(self) -> None:
        carrier.start(self._session.close()).result()

    async def _post(self, event: Event, body: bytes) -> Failure:
        headers = headers_of(event, body, self._signer, datetime.now(UTC))
        try:
            async with asyncio.timeout(self._answer_wait_s):
                response = await self._session.post(
                    self._url.get_secret_value(), data=body, headers=headers, allow_redirects=False
                )
        except TimeoutError:
            return f"no answer in {self._answer_wait_s:g} s"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return _in_own_words(error)
        async with response:
            await _discard_body(response)
        if 300 <= response.status < 400:
            return f"status {response.status}, and redirects are not followed"
        return None if 200 <= response.status < 300 else f"status {response.status}"


async def _new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=MOST_IN_FLIGHT),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        headers={"user-agent": f"hexhail/{version('hexhail')}"},
    )


async def _discard_body(response: aiohttp.ClientResponse) -> None:
    """Only the status counts. A short body is read all the same, so that the connection can be used again."""
    with suppress(aiohttp.ClientError, OSError, asyncio.IncompleteReadError):
        async with asyncio.timeout(_BODY_WAIT_S):
            await response.content.readexactly(_MOST_BODY_BYTES)


def _in_own_words(error: Exception) -> str:
    """aiohttp's own messages quote the URL, or what the endpoint sent."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its TLS certificate is not trusted, has expired or is for another host"
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name is not found"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, ValueError):
        return "its URL cannot be used"
    return f"no valid answer ({type(error).__name__})"

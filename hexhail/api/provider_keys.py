"""The public keys of an identity provider, kept up to date from its JWKS."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import lru_cache

import jwt
import orjson
import urllib3

from topology.clock import Every

log = logging.getLogger("hexhail.api")

_REFRESH_S = 60
_LEAST_APART_S = 1
"""Anyone can send a token that names an unknown key, and the provider must not feel it."""
_TIMEOUT_S = 3
_MOST_BYTES = 1 << 20

Keys = dict[str | None, jwt.PyJWK]


class ProviderKeys:
    def __init__(self, url: str) -> None:
        self._url = url
        self._wanted, self._next_answer = asyncio.Event(), asyncio.Event()
        self._warning_due = Every(30)
        self._fetched_at = time.monotonic()
        self.keys: Keys = {}
        """By id. Those that were fetched last, however long the provider has been away since."""
        self.trouble: str | None = "the identity provider has not given its keys yet"

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._fetched_at

    async def refresh(self) -> None:
        """Returns when a fetch that began after this call has ended, well or badly."""
        self._wanted.set()
        await self._next_answer.wait()

    async def run(self) -> None:
        while True:
            self._wanted.clear()
            answer, self._next_answer = self._next_answer, asyncio.Event()
            try:
                self.keys = await asyncio.wait_for(asyncio.to_thread(self._fetch), 2 * _TIMEOUT_S)
                self.trouble, self._fetched_at = None, time.monotonic()
            except (urllib3.exceptions.HTTPError, ValueError, TimeoutError) as error:
                self.trouble = "the identity provider does not give its keys"
                if self._warning_due():
                    log.error("cannot get keys from api_jwks_url %s: %.200r", self._url, error)
            answer.set()
            await asyncio.sleep(_LEAST_APART_S)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _LEAST_APART_S if self.trouble else _REFRESH_S)

    def _fetch(self) -> Keys:
        with urllib3.request(
            "GET", self._url, timeout=_TIMEOUT_S, retries=False, preload_content=False
        ) as answer:
            if answer.status != 200:
                raise ValueError(f"it answers {answer.status}")
            return _to_keys(answer.read(_MOST_BYTES).decode("utf-8-sig"))


@lru_cache(maxsize=1)
def _to_keys(text: str) -> Keys:
    """The same object while the provider's answer is the same, so that verified tokens stay verified."""
    try:
        published = orjson.loads(text)["keys"]
    except (LookupError, TypeError):
        published = None
    if not isinstance(published, list):
        raise ValueError("its answer is not a JWKS")
    keys = {}
    for entry in published:
        # One that cannot be read must not keep the others from being taken up, or withdrawn.
        with suppress(jwt.PyJWTError, ValueError, LookupError, TypeError, AttributeError):
            # With a shared secret that is published, anyone could sign.
            if (key := jwt.PyJWK(entry)).key_type != "oct" and key.public_key_use in (None, "sig"):
                keys[key.key_id] = key
    return keys

"""The public keys of an identity provider, kept up to date from its JWKS."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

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
_BY_KEY_TYPE = {"RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"), "OKP": ("EdDSA",)}

Keys = dict[str | None, dict[str, jwt.PyJWK]]
"""By their id, and then by each algorithm that they may be used with."""


class ProviderKeys:
    def __init__(self, url: str) -> None:
        self._url = url
        self._wanted, self._next_answer = asyncio.Event(), asyncio.Event()
        self._warning_due = Every(30)
        self._fetched_at = time.monotonic()
        self.keys: Keys = {}
        """Those that were fetched last, however long the provider has been away since."""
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
    keys: Keys = {}
    for entry in published:
        # One that cannot be read must not keep the others from being taken up, or withdrawn.
        with suppress(jwt.PyJWTError, ValueError, LookupError, TypeError, AttributeError):
            # With a shared secret that is published, anyone could sign.
            if entry["kty"] != "oct" and entry.get("use") in (None, "sig"):
                for key in [jwt.PyJWK(entry, algorithm) for algorithm in _algorithms_of(entry)]:
                    keys.setdefault(key.key_id, {})[key.algorithm_name] = key
    return keys


def _algorithms_of(entry: dict[str, Any]) -> tuple[str | None, ...]:
    """A key need not name its algorithm. None leaves it to PyJWT, which tells it from the curve."""
    if named := entry.get("alg"):
        return (named,)
    return _BY_KEY_TYPE.get(entry["kty"], (None,))

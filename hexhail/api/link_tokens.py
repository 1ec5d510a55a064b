"""The token in a tracking link. It names one ride, and is no JWT, so no other route takes it."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple

import orjson

from hexhail.api.tokens import unauthenticated

_PURPOSE = b"hexhail tracking link 1"
_SIGNATURE_BYTES = 18


class LinkedRide(NamedTuple):
    ride_id: str
    received_at: int
    """Tells the ride from a later one that has the same id."""


def sign_link(ride: LinkedRide, secret: bytes) -> str:
    named = _to_text(orjson.dumps(tuple(ride)))
    return f"{named}.{_signature(named, secret)}"


def read_link(token: str, secret: bytes) -> LinkedRide:
    named, _, signature = token.partition(".")
    if not hmac.compare_digest(signature.encode(), _signature(named, secret).encode()):
        raise unauthenticated("send the token of a tracking link, as Authorization: Bearer TOKEN")
    return LinkedRide(*orjson.loads(urlsafe_b64decode(named + "==")))


def _signature(named: str, secret: bytes) -> str:
    # The secret also signs quotes and logins, so links get a key of their own.
    key = hmac.digest(secret, _PURPOSE, "sha256")
    return _to_text(hmac.digest(key, named.encode(), "sha256")[:_SIGNATURE_BYTES])


def _to_text(value: bytes) -> str:
    return urlsafe_b64encode(value).decode().rstrip("=")

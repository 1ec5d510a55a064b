"""A ping as an object. msgspec reads and writes these, in a third of pydantic's time."""

from typing import Annotated, Any

from msgspec import DecodeError, Meta, Struct, convert, field, json

from processors.fields import FIRST_MS, LAST_MS, MAX_ID_CHARACTERS, Status
from processors.inbound import MAX_VALUE_BYTES, read_ping

_MAX_KNOWN_PRODUCT_LISTS = 1000


class Ping(Struct, kw_only=True, rename="camel", omit_defaults=True, gc=False):
    """A value of `driver-locations`, once the gate has filled it in."""

    driver_id: str
    latitude: float | None = None
    longitude: float | None = None
    status: Status | None = None
    timestamp: int | None = None
    heading: float | None = None
    products: tuple[str, ...] | None = None
    h3_cell: int | None = None
    h3_key: str | None = None


class _CanonicalPing(Ping, kw_only=True):
    driver_id: Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARACTERS)]
    latitude: Annotated[float, Meta(ge=-90, le=90)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]
    timestamp: Annotated[int, Meta(ge=FIRST_MS, lt=LAST_MS)] | None = None
    heading: Annotated[float, Meta(ge=0, le=360)] | None = None
    # The other spellings of optional fields, which must not pass for unknown ones.
    ts: None = None
    timestamp_ms: None = None
    timestamp_snake: None = field(default=None, name="timestamp_ms")
    product: None = None


encode_ping = json.Encoder().encode
decode_ping = json.Decoder(Ping).decode
_decode_canonical = json.Decoder(_CanonicalPing).decode
_canonical_products: set[tuple[str, ...] | None] = {None}
"""Lists that `read_ping` has returned, and would return unchanged."""


def to_ping(value: Any) -> Ping:
    """A user's record. What is not plainly canonical is left to `read_ping`, which may refuse it."""
    try:
        if len(value) <= MAX_VALUE_BYTES:
            plain = _decode_canonical(value)
            if plain.products in _canonical_products and not plain.driver_id.isspace():
                return plain
    except (DecodeError, TypeError, UnicodeError, RecursionError):
        pass
    ping = convert(read_ping(value), Ping)
    if len(_canonical_products) < _MAX_KNOWN_PRODUCT_LISTS and all(map(str.isascii, ping.products or ())):
        _canonical_products.add(ping.products)
    return ping

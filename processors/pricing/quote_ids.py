"""A `quoteId` is the quote itself, signed. So any process can honour it, and none has to remember it."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from itertools import chain, product
from typing import NamedTuple

from msgspec import convert, msgpack

from partitioners.cells import Point
from processors.migration.quotes import read_quote_terms
from processors.pricing.fares import Quote

_SIGNATURE_BYTES = 16


class Subject(NamedTuple):
    """What a quote is for."""

    pickup: Point
    dropoff: Point | None
    product: str
    rider_id: str | None
    """None if any rider may use it."""
    pickup_at: int | None = None
    """None for a quote at current prices, which serves a request for any time that has those prices."""
    via: Sequence[Point] = ()
    is_shared: bool = False


class Redeemed(NamedTuple):
    quote: Quote
    subject: Subject
    """The subject that the quote was signed for."""


class _Terms(NamedTuple):
    format: int
    expires_at: int
    quote: Quote


def sign(key: bytes, subject: Subject, quote: Quote, expires_at: int) -> str:
    return _signed(key, subject, msgpack.encode(_Terms(2, expires_at, quote)))


def redeem(key: bytes, subject: Subject, quote_id: str, at_ms: int) -> Redeemed | None:
    """Returns None if the quote is forged, is for another subject or time of day, or has expired."""
    try:
        payload = urlsafe_b64decode(quote_id + "==")[_SIGNATURE_BYTES:]
    except ValueError:
        return None
    for rider_id, pickup_at in product((subject.rider_id, None), (subject.pickup_at, None)):
        signed_for = subject._replace(rider_id=rider_id, pickup_at=pickup_at)
        if hmac.compare_digest(_signed(key, signed_for, payload), quote_id):
            terms = convert(read_quote_terms(msgpack.decode(payload)), _Terms)
            if (quote := terms.quote).is_shared != subject.is_shared:
                return None
            if subject.pickup_at is not None and pickup_at is None:
                # Or a quote that was asked for by day would book a ride by night at the day's price.
                quote = quote.moved_to(max(subject.pickup_at, at_ms))
            is_good = at_ms <= terms.expires_at and (quote is terms.quote or quote.lines == terms.quote.lines)
            return Redeemed(quote, signed_for) if is_good else None
    return None


def _signed(key: bytes, subject: Subject, payload: bytes) -> str:
    # Coordinates are rounded to a tenth of a metre, so that a client in another language can parse and print
    # them without breaking the signature.
    ends = [round(degrees * 1e6) for degrees in chain(subject.pickup, *subject.via, subject.dropoff or ())]
    booked_time = [] if subject.pickup_at is None else [subject.pickup_at]
    message = msgpack.encode([ends, subject.product, subject.rider_id, payload, *booked_time])
    return (
        urlsafe_b64encode(hmac.digest(key, message, "sha256")[:_SIGNATURE_BYTES] + payload)
        .decode()
        .rstrip("=")
    )

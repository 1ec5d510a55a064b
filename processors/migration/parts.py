"""The values that format 1 stored by position, or in several kinds of record."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import json

from processors.rules import Rules
from processors.schema.records import InvalidRecordError

Json = dict[str, Any]

QUEUE_CLAIM = -1
"""The number of every claim through a queue. In format 1 a ride did not keep that of its call."""
_TARIFF = "currency", "base_cents", "per_km_cents", "per_minute_cents", "minimum_cents"
_EXTRAS = "cancellation_fee_cents", "free_cancel_s", "waiting_per_minute_cents", "free_waiting_s"


@contextmanager
def reading(value: bytes | None, what: str) -> Iterator[Json]:
    """Gives a value of format 1. If the block finds it malformed, this raises `InvalidRecordError`."""
    try:
        yield json.decode(value or b"")
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InvalidRecordError(f"cannot read {what} as format 1: {error!r}") from None


def encoded(new: Json) -> bytes:
    return json.encode(new | {"v": 2})


def picked(old: Json, *names: str, **renamed: str) -> Json:
    """The fields that it has of these. `renamed` gives the old name for each new one."""
    pairs = {name: name for name in names} | renamed
    return {new: old[former] for new, former in pairs.items() if old.get(former) is not None}


def revision(version: int, is_held: bool) -> int:
    """In format 1 a hold and its release had one version. Revisions keep the order of both."""
    return 2 * version - is_held


def quote(surge: float, tariff: list[Any] | None, extras: list[Any] | None, trip: list[int] | None) -> Json:
    *fees, surcharge_cents = extras or [0]
    prices = tariff and dict(zip((*_TARIFF, *_EXTRAS), [*tariff, *fees], strict=False))
    return {"surge": surge, "tariff": prices, "surchargeCents": surcharge_cents, "trip": trip}


def candidate(old: list[Any], prior_trips: Json | None = None) -> Json:
    names = "driverId", "latitude", "longitude", "distanceM", "etaS", "pingAt", "etaSource"
    new = dict(zip(names, old, strict=False))
    if prior := (prior_trips or {}).get(new["driverId"]):
        new["tripAhead"] = {"revision": revision(prior["version"], True), "leftS": prior["leftS"]}
    return new


def mark(old: list[Any]) -> Json:
    return dict(zip(("pingAt", "sequence", "status", "clockOffsetMs"), old, strict=False))


def watch(old: list[Any] | None, rules: Rules) -> Json:
    """cb8aa11 stored none, and went by the settings."""
    return dict(zip(("statuses", "silenceMs"), old or [rules.pings_carry_trips], strict=False))


def wanted(claim: Json, number: int, rules: Rules) -> Json:
    """Format 1 had no stops. The driver's machine asks the ride for them, and for the booking's state."""
    booking = {"rideId": claim["rideId"], "claimNumber": number, "state": "offered", "stops": []}
    return booking | {"watch": watch(claim.get("watch"), rules)}


def call_queue(old: Json, rules: Rules) -> Json:
    asked = picked(old, "type", "zone", "product", "requires", "minSeats", "excluded", "ttlMs", "until")
    return asked | {"wanted": wanted(old, QUEUE_CLAIM, rules)}


def action(old: Json) -> Json:
    """For one that a ride has stored."""
    return old | {"v": 2}

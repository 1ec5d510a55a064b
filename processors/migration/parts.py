"""The values that format 1 stored by position, or in two places."""

import re
from typing import Any

from processors.rules import Rules

Json = dict[str, Any]

_TARIFF = "currency", "base_cents", "per_km_cents", "per_minute_cents", "minimum_cents"
_EXTRAS = "cancellation_fee_cents", "free_cancel_s", "waiting_per_minute_cents", "free_waiting_s"
_FROM_AN_OFFSET = re.compile(r"[\w.-]+:\d+:\d+")


def picked(old: Json, *names: str, **renamed: str) -> Json:
    """The fields that it has of these. `renamed` gives the old name for each new one."""
    pairs = {name: name for name in names} | renamed
    return {new: old[former] for new, former in pairs.items() if old.get(former) is not None}


def quote(surge: float, tariff: list[Any] | None, extras: list[Any] | None, trip: list[int] | None) -> Json:
    *fees, surcharge_cents = extras or [0]
    prices = tariff and dict(zip((*_TARIFF, *_EXTRAS), [*tariff, *fees], strict=False))
    return {"surge": surge, "tariff": prices, "surchargeCents": surcharge_cents, "trip": trip}


def candidate(old: list[Any], prior_trips: Json | None = None) -> Json:
    """Format 1 had no revisions. So a driver still on the trip refuses the claim, and is found anew."""
    names = "driverId", "latitude", "longitude", "distanceM", "etaS", "pingAt", "etaSource"
    new = dict(zip(names, old, strict=False))
    if prior := (prior_trips or {}).get(new["driverId"]):
        new["tripAhead"] = {"revision": -1, "leftS": prior["leftS"]}
    return new


def mark(old: list[Any]) -> Json:
    return dict(zip(("pingAt", "sequence", "status", "clockOffsetMs"), old, strict=False))


def watch(old: list[Any] | None, rules: Rules) -> Json:
    """In cb8aa11 the settings said."""
    return dict(zip(("statuses", "silenceMs"), old or [rules.pings_carry_trips], strict=False))


def action(old: Json) -> Json:
    """The gate of cb8aa11 gave no record's time with an id that it made from the offset."""
    has_no_time = "recordTime" not in old and _FROM_AN_OFFSET.fullmatch(old["actionId"])
    return old | {"v": 2} | ({"recordTime": old["receivedAt"]} if has_no_time else {})

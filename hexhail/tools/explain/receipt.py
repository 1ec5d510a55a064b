"""A ride's quote and fare, line by line."""

from collections.abc import Iterator
from typing import Any

from msgspec import convert

from processors.pricing.currencies import format_amount
from processors.schema.events import FareLine, lines_of, total_cents

_FARE_SOURCES = {
    "driver": "as the driver gave it",
    "operator": "as an operator set it",
    "tariff": "by the tariff",
    "quote": "as quoted",
    "fee": "for the tariff's fee",
}
_DISTANCE_SOURCES = {"driver": "as stated", "pings": "measured from the pings", "estimate": "estimated"}
_ATTENTION = {
    "never_at_pickup": "the driver completed the ride, but the car never came near the pickup",
    "unusual_fare": "the amount is several times what was expected",
    "pings_stopped": "the pings stopped long before the end, so part of the way is not billed",
}


def receipt(ride: dict[str, Any]) -> Iterator[str]:
    """`ride` is the ride's last event."""
    currency = ride.get("currency")
    if quoted := _lines(ride, "quotedFare"):
        yield "Quote:"
        yield from _table([*quoted, FareLine("= quote", total_cents(quoted))], currency)
    fare = _lines(ride, "fare")
    beside = [FareLine(name, cents) for name in ("tolls", "tip") if (cents := ride.get(f"{name}Cents"))]
    if fare or beside:
        source = _FARE_SOURCES.get(ride.get("fareSource") or "")
        yield f"Receipt, {source}:" if source else "Receipt:"
        rows = [*fare, FareLine("= fare", total_cents(fare))] if fare else []
        if beside:
            rows += [*beside, FareLine("= total", total_cents(fare + beside))]
        yield from _table(rows, currency)
    if (metres := ride.get("tripDistanceM")) is not None:
        yield f"Distance: {metres:,.0f} m, {_DISTANCE_SOURCES[ride.get('distanceSource') or 'driver']}."
    if why := ride.get("attention"):
        yield f"An operator should check the fare: {_ATTENTION.get(why, why)}."


def _lines(ride: dict[str, Any], of: str) -> list[FareLine]:
    return lines_of(ride.get(f"{of}Cents"), convert(ride.get(f"{of}Lines") or [], list[FareLine])) or []


def _table(rows: list[FareLine], currency: str | None) -> Iterator[str]:
    """Amounts come first, so that they line up whatever the width of a name's characters."""
    amounts = [format_amount(row.cents, currency) for row in rows]
    width = max(map(len, amounts))
    for amount, row in zip(amounts, rows, strict=True):
        yield f"  {amount:>{width}}  {row.name}"

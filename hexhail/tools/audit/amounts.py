"""Checks the amounts of one record against each other."""

from collections.abc import Iterator
from typing import Any

from processors.pricing.currencies import format_amount


def wrong_amounts(record: dict[str, Any]) -> Iterator[str]:
    """For an event or a match. A record that an earlier release wrote has no field for lines."""
    ride = f"ride {record['rideId']}"

    def shown(cents: int | None) -> str:
        return "nothing" if cents is None else format_amount(cents, record.get("currency"))

    for name, field in (("quote", "quotedFare"), ("fare", "fare")):
        if f"{field}Lines" in record:
            lines, stated = record[f"{field}Lines"], record[f"{field}Cents"]
            total = None if lines is None else sum(line["cents"] for line in lines)
            if total != stated:
                yield f"the {name} of {ride} is {shown(stated)}, but its lines add up to {shown(total)}"
    if record.get("fareSource") == "quote" and record["fareCents"] != record["quotedFareCents"]:
        yield f"{ride} was quoted {shown(record['quotedFareCents'])} and charged {shown(record['fareCents'])}"

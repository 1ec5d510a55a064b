"""Judges the seats of shared cars, and counts the promises of time that shared rides have missed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from hexhail.tools.audit.bookings import Booking

_MINUTE_MS = 60_000
_PROMISED = {"started": ("pickup", "promisedPickupAt"), "completed": ("dropoff", "promisedDropoffAt")}


def overfilled(driver_id: str, bookings: Iterable[Booking]) -> Iterator[str]:
    """By the order of stops with which each ride was granted. A driver may then serve them in another."""
    own = sorted(bookings, key=lambda each: each.version)
    parties: dict[str, int] = {}
    for booking in own:
        parties[booking.ride_id] = booking.passengers
        if not (
            booking.judged
            and booking.seats is not None
            and (order := booking.stop_order)
            and booking.ride_id in order
        ):
            continue
        # A ride's last stop is its drop-off.
        changes = [
            parties.get(each, 1) * (1 if each in order[at + 1 :] else -1) for at, each in enumerate(order)
        ]
        aboard = [*accumulate(changes, initial=-sum(changes))][1:]
        first, last = order.index(booking.ride_id), len(order) - 1 - order[::-1].index(booking.ride_id)
        if (most := max(aboard[first:last], default=0)) > booking.seats:
            yield (
                f"driver {driver_id} was to carry {most} with ride {booking.ride_id}, "
                f"and has {booking.seats} seats"
            )


def count_promise(event: dict[str, Any], counts: Counter[str]) -> None:
    """A missed promise is no breach, since traffic and drivers decide it."""
    stop, field = _PROMISED.get(event["type"], ("", ""))
    if stop and (promised_at := event.get(field)) is not None:
        counts[stop] += 1
        counts[f"late {stop}"] += event["at"] > promised_at
        counts[f"very late {stop}"] += event["at"] > promised_at + _MINUTE_MS

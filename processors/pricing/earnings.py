"""What a ride has earned, for the API's earnings and the warehouse's revenue."""

from typing import NamedTuple

from processors.schema.events import RideEvent


class Earning(NamedTuple):
    paid_at: int | None
    currency: str | None
    fare_cents: int
    tip_cents: int
    tolls_cents: int

    @property
    def total_cents(self) -> int:
        return self.fare_cents + self.tip_cents + self.tolls_cents


def earning_of(event: RideEvent) -> Earning | None:
    """None unless the ride was completed, or was cancelled and has an amount, such as a fee."""
    is_paid = (event.fare_cents, event.tip_cents, event.tolls_cents) != (None, None, None)
    if not (event.status == "completed" or (event.status == "cancelled" and is_paid)):
        return None
    return Earning(
        event.ended_at, event.currency, event.fare_cents or 0, event.tip_cents or 0, event.tolls_cents or 0
    )

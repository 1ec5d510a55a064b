"""Judges Exclusive: a driver's rides overlap only if all are shared, and a next ride waits its turn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(slots=True)
class Booking:
    """One ride's hold on a driver, from the offer or the match."""

    ride_id: str
    version: int
    began_at: int
    judged: bool
    after_ride_id: str | None = None
    ended_at: int | None = None
    only_offered: bool = False
    """Whether the ride is still only an offer. If so, an operator can end it by choosing another driver."""
    served_at: int | None = None
    """When the driver first reported a step of this ride: setting off, arriving, starting or completing."""
    has_rider_aboard: bool = False
    seats: int | None = None
    """The car's. None unless both the rider and the driver have agreed to share."""
    passengers: int = 1
    stop_order: list[str] | None = None

    def outlasts(self, at: int) -> bool:
        return self.ended_at is None or self.ended_at > at


def double_bookings(driver_id: str, bookings: Iterable[Booking], clock_skew_ms: int) -> Iterator[str]:
    held: list[Booking] = []
    for new in sorted(bookings, key=lambda each: (each.version, each.began_at)):
        held = [
            old for old in held if old.version == new.version or old.outlasts(new.began_at + clock_skew_ms)
        ]
        for old in [*held]:
            if old.seats is not None and new.seats is not None and old.version < new.version:
                if new.stop_order is None or old.ride_id in new.stop_order:
                    continue
                fault = f"got ride {new.ride_id} with no regard to ride {old.ride_id}"
            elif not (
                old.ride_id == new.after_ride_id and old.has_rider_aboard and old.version < new.version
            ):
                fault = f"was in rides {old.ride_id} and {new.ride_id} at once"
            elif new.served_at is not None and old.outlasts(new.served_at + clock_skew_ms):
                fault = f"began ride {new.ride_id} before ride {old.ride_id} had ended"
            else:
                continue
            held.remove(old)
            if new.judged:
                yield f"driver {driver_id} {fault}"
        held.append(new)

"""What a ride is quoted, and what it costs in the end."""

from msgspec.structs import replace

from partitioners.cells import Point
from processors.policy.policy import Locality
from processors.pricing.tariffs import fare_cents, straight_trip
from processors.schema.tariffs import Leg, Tariff
from processors.schema.wire import Part


class Quote(Part, omit_defaults=True):
    tariff: Tariff | None
    surcharge_cents: int = 0
    """The zone's. No surge applies to it."""
    surge: float = 1.0
    trip: Leg | None = None
    """As estimated. None without a drop-off."""

    @property
    def fare_cents(self) -> int | None:
        if not (self.tariff and self.trip):
            return None
        return fare_cents(self.tariff, self.trip, self.surge) + self.surcharge_cents


def prices_at(locality: Locality, product: str) -> Quote:
    """With no surge and no trip yet."""
    return Quote(locality.rules.tariff_of(product), locality.surcharge_cents)


def quote(
    locality: Locality, product: str, pickup: Point, dropoff: Point | None, surge: float, by_road: Leg | None
) -> Quote:
    trip = by_road or straight_trip(pickup, dropoff, locality.rules.pickup_speed_kmh)
    return replace(prices_at(locality, product), surge=surge, trip=trip)


def metered_fare_cents(
    quoted: Quote, distance_m: float | None, duration_ms: int | None, waited_ms: int
) -> int:
    """For the trip as it went. The estimate stands in for what was not measured."""
    assert quoted.tariff is not None
    (metres, seconds), tariff = quoted.trip or (0, 0), quoted.tariff
    if distance_m is not None:
        metres = round(distance_m)
    if duration_ms is not None:
        seconds = round(duration_ms / 1000)
    charged_s = max(0, round(waited_ms / 1000 - tariff.free_waiting_s))
    waiting_cents = (tariff.waiting_per_minute_cents * charged_s + 30) // 60
    return fare_cents(tariff, (metres, seconds), quoted.surge) + waiting_cents + quoted.surcharge_cents

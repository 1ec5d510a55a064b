"""What a ride is quoted, and what it costs in the end."""

from typing import NamedTuple

from msgspec.structs import replace

from partitioners.cells import Point
from processors.policy.policy import Locality
from processors.pricing.tariffs import fare_cents, straight_trip
from processors.schema.events import FareLine, total_cents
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
    def lines(self) -> list[FareLine] | None:
        return metered_lines(self, Driven(*self.trip)) if self.tariff and self.trip else None

    @property
    def fare_cents(self) -> int | None:
        return None if (lines := self.lines) is None else total_cents(lines)


class Driven(NamedTuple):
    """A trip as it went. Where a field is None, the quote's assumption stands."""

    metres: int
    seconds: int
    waited_ms: int = 0
    """From the driver's arrival to the start."""
    picked_up_at: int | None = None
    dropoff_areas: tuple[str, ...] | None = None
    """The fare areas in which the trip ended."""
    crawl: tuple[float, float] | None = None
    """The metres and seconds of the part that was slower than `crawl_mps`."""


def crawl_mps(quoted: Quote, picked_up_at: int) -> float:
    """The speed under which the tariff's taximeter counts time. 0 if it has none."""
    return 0


def prices_at(locality: Locality, product: str) -> Quote:
    """With no surge and no trip yet."""
    return Quote(locality.rules.tariff_of(product), locality.surcharge_cents)


def quote(
    locality: Locality, product: str, pickup: Point, dropoff: Point | None, surge: float, by_road: Leg | None
) -> Quote:
    trip = by_road or straight_trip(pickup, dropoff, locality.rules.pickup_speed_kmh)
    return replace(prices_at(locality, product), surge=surge, trip=trip)


def metered_lines(quoted: Quote, driven: Driven) -> list[FareLine]:
    tariff = quoted.tariff
    assert tariff is not None
    charged_s = max(0, round(driven.waited_ms / 1000 - tariff.free_waiting_s))
    return [
        FareLine("fare", fare_cents(tariff, (driven.metres, driven.seconds), quoted.surge)),
        FareLine("waiting", (tariff.waiting_per_minute_cents * charged_s + 30) // 60),
        FareLine("surcharge", quoted.surcharge_cents),
    ]

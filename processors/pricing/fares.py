"""What a ride is quoted, and what it costs in the end."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from partitioners.cells import Point
from processors.policy.policy import Locality
from processors.pricing.tariffs import Crawl, percent_of, rate_lines, straight_trip, usual_crawl
from processors.schema.events import FareLine, total_cents
from processors.schema.tariffs import Extra, FlatFare, Leg, Tariff
from processors.schema.wire import Part


class Quote(Part, omit_defaults=True):
    tariff: Tariff | None
    surcharge_cents: int = 0
    """The zone's. No surge applies to it."""
    surge: float = 1.0
    trip: Leg | None = None
    """As estimated. None without a drop-off."""
    clock: str | None = None
    """The city's time zone. This and `pickup_at` are kept only if the tariff needs a clock."""
    pickup_at: int = 0
    """As booked, or else when the ride or the quote was asked for."""
    pickup_areas: tuple[str, ...] = ()
    dropoff_areas: tuple[str, ...] = ()
    """Of the fare areas that the tariff names, those that hold each end as it was requested."""
    has_stops: bool = False
    """A flat fare is only for a trip without any."""
    is_shared: bool = False

    @property
    def lines(self) -> list[FareLine] | None:
        if not (self.tariff and self.trip):
            return None
        rates, local, (metres, seconds) = self.tariff, None, self.trip
        if self.clock:
            rates = rates.rates_at(local := self.local_time(self.pickup_at))
        crawl = usual_crawl(rates.meter, metres, seconds) if rates.meter else None
        by_rates = rate_lines(rates, metres, seconds, crawl, self.surge)
        return _completed(by_rates, self, rates, local, self.dropoff_areas, 0)

    @property
    def fare_cents(self) -> int | None:
        return None if (lines := self.lines) is None else total_cents(lines)

    def local_time(self, at: int) -> datetime | None:
        return datetime.fromtimestamp(at // 1000, ZoneInfo(self.clock)) if self.clock else None

    def routed(self, locality: Locality, dropoff: Point | None, via: Sequence[Point]) -> "Quote":
        """With what the tariff must know of that route. The trip's estimate is left as it is."""
        if not (self.tariff and (named := self.tariff.areas)):
            return self
        dropoff_areas = locality.fare_areas.holding(dropoff, named) if dropoff else ()
        return replace(self, dropoff_areas=dropoff_areas, has_stops=bool(via))

    def moved_to(self, pickup_at: int) -> "Quote":
        return replace(self, pickup_at=pickup_at) if self.clock else self


class Driven(NamedTuple):
    """A trip as it went. Where its time or its end is None, the quote's stands."""

    metres: int
    seconds: int
    waited_ms: int = 0
    """From the driver's arrival to the start."""
    picked_up_at: int | None = None
    dropoff_areas: tuple[str, ...] | None = None
    """The fare areas in which the trip ended."""
    crawl: Crawl | None = None
    """The part that was slower than `crawl_mps`. If it is unknown, the rider pays only what is sure."""


def crawl_mps(quoted: Quote, picked_up_at: int) -> float:
    """The speed under which the tariff's taximeter counts time. 0 if it has none."""
    meter = quoted.tariff.rates_at(quoted.local_time(picked_up_at)).meter if quoted.tariff else None
    return meter.unit_m / meter.unit_s if meter and meter.unit_s else 0


def prices_at(
    locality: Locality,
    product: str,
    pickup: Point,
    dropoff: Point | None,
    pickup_at: int,
    via: Sequence[Point] = (),
) -> Quote:
    """With no surge and no trip yet."""
    quoted = Quote(tariff := locality.rules.tariff_of(product), locality.surcharge_cents)
    if tariff is None or not (tariff.periods or tariff.extras or tariff.flat_fares):
        return quoted
    if tariff.needs_clock:
        quoted.clock, quoted.pickup_at = locality.timezone, pickup_at
    quoted.pickup_areas = locality.fare_areas.holding(pickup, tariff.areas)
    return quoted.routed(locality, dropoff, via)


def quote(
    locality: Locality,
    product: str,
    pickup: Point,
    dropoff: Point | None,
    surge: float,
    by_road: Leg | None,
    pickup_at: int,
    via: Sequence[Point] = (),
) -> Quote:
    trip = by_road or straight_trip(pickup, dropoff, locality.rules.pickup_speed_kmh, via)
    return replace(prices_at(locality, product, pickup, dropoff, pickup_at, via), surge=surge, trip=trip)


def metered_lines(quoted: Quote, driven: Driven) -> list[FareLine]:
    assert quoted.tariff is not None
    local = quoted.local_time(quoted.pickup_at if driven.picked_up_at is None else driven.picked_up_at)
    rates = quoted.tariff.rates_at(local)
    ended_in = quoted.dropoff_areas if driven.dropoff_areas is None else driven.dropoff_areas
    by_rates = rate_lines(rates, driven.metres, driven.seconds, driven.crawl, quoted.surge)
    return _completed(by_rates, quoted, rates, local, ended_in, driven.waited_ms)


def _completed(
    by_rates: list[FareLine],
    quoted: Quote,
    rates: Tariff,
    local: datetime | None,
    ended_in: tuple[str, ...],
    waited_ms: int,
) -> list[FareLine]:
    """The whole receipt. Lines of 0 are left out, but a receipt is never empty."""
    began_in = quoted.pickup_areas
    flat = _flat_fare(rates, began_in, ended_in) if began_in and not quoted.has_stops else None
    lines = [FareLine(flat.name, flat.cents)] if flat else by_rates
    if quoted.is_shared and (discount := percent_of(total_cents(lines), rates.shared_discount_percent)):
        lines.append(FareLine("shared_discount", -discount))
    if waited_ms:
        charged_s = max(0, round(waited_ms / 1000 - rates.free_waiting_s))
        if cents := (rates.waiting_per_minute_cents * charged_s + 30) // 60:
            lines.append(FareLine("waiting", cents))
    if quoted.surcharge_cents:
        lines.append(FareLine("surcharge", quoted.surcharge_cents))
    if rates.extras:
        before_extras = total_cents(lines)
        for extra in _extras_due(rates, local, began_in, ended_in, flat is not None):
            if cents := extra.cents or percent_of(before_extras, extra.percent or 0):
                lines.append(FareLine(extra.name, cents))
    if (step := rates.round_to_cents) > 1 and (over := total_cents(lines) % step):
        lines.append(FareLine("rounding", step - over if 2 * over >= step else -over))
    return lines or [FareLine("base", 0)]


def _flat_fare(tariff: Tariff, began_in: tuple[str, ...], ended_in: tuple[str, ...]) -> FlatFare | None:
    for flat in tariff.flat_fares:
        one, other = flat.between
        if (one in began_in and other in ended_in) or (other in began_in and one in ended_in):
            return flat
    return None


def _extras_due(
    tariff: Tariff,
    local: datetime | None,
    began_in: tuple[str, ...],
    ended_in: tuple[str, ...],
    is_flat: bool,
) -> Iterator[Extra]:
    areas = {"pickup": began_in, "dropoff": ended_in, "either": (*began_in, *ended_in)}
    for extra in tariff.extras:
        is_there = extra.area is None or extra.area in areas[extra.applies or "either"]
        if is_there and (extra.on_flat_fares or not is_flat) and extra.holds_at(local):
            yield extra

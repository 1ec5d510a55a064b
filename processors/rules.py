"""The settings that decide outcomes. The rest, about Kafka and processes, are in `topology.settings`."""

from typing import Self

from pydantic import Field, model_validator

from partitioners.regions import Partitioner, Pieces
from processors.schema.fields import Product
from processors.schema.local_rules import YEAR_S, LocalRules
from processors.schema.records import TOO_OLD, TooOldError
from processors.schema.territories import Cities, FareAreas, Zones, check_tariffs

STALE_SEARCH_MS = 10_000
"""A matcher drops a search this old: its ride has asked again, or has ended."""
CLOCKS_APART_MS = 2000
"""Hosts' clocks that are kept within a second of the true time differ by no more than this."""


class Rules(LocalRules):
    """Adds those that are the same in every city."""

    partitions: int = Field(12, ge=1, le=4096)
    region_resolution: int = Field(4, ge=0, le=9)
    max_accuracy_m: float = Field(200, gt=0)
    dedupe_window_s: float = Field(86_400, gt=0, le=YEAR_S)
    ledger_retention_s: int = Field(90 * 86_400, ge=60)
    test_products: tuple[Product, ...] = ("verify", "simulated")
    cities: Cities = Field(default_factory=dict)
    zones: Zones = Field(default_factory=dict)
    fare_areas: FareAreas = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_tariffs(self) -> Self:
        check_tariffs(self.tariffs, self.cities, self.fare_areas)
        return self

    def check_age(self, received_at: int, now_ms: int) -> None:
        """Raises `TooOldError` for a request or action whose ride may have answered it and been purged."""
        if now_ms - received_at >= to_ms(self.dedupe_window_s):
            raise TooOldError(f"{TOO_OLD}: its record is {(now_ms - received_at) // 1000:,} s old")

    def partitioner(self, pieces: Pieces | None = None) -> Partitioner:
        """With one radius everywhere."""
        return Partitioner(self.partitions, self.region_resolution, self.max_pickup_m, pieces)


def is_ahead(at_ms: int, now_ms: int) -> bool:
    """Whether a time that should lie in the past was taken from a clock that was fast."""
    return at_ms > now_ms + CLOCKS_APART_MS


def to_ms(seconds: float) -> int:
    return round(seconds * 1000)

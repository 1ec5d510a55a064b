"""The settings that decide outcomes. The rest, about Kafka and processes, are in `topology.settings`."""

from typing import Literal

from pydantic import BaseModel, Field

from partitioners.regions import Pieces, Router

_YEAR_S = 366 * 86_400


class Rules(BaseModel):
    mode: Literal["assign", "offer"] = "assign"
    partitions: int = Field(12, ge=1, le=4096)
    region_resolution: int = Field(4, ge=0, le=9)
    max_pickup_m: float = Field(2000, gt=0, le=20_000)
    driver_ttl_s: float = Field(15, gt=0, le=3600)
    max_candidates: int = Field(20, ge=1, le=200)
    pickup_speed_kmh: float = Field(25, gt=0, le=300)
    trips_follow_pings: bool = True
    offer_timeout_s: float = Field(15, gt=0, le=3600)
    search_timeout_s: float = Field(120, gt=0, le=_YEAR_S)
    pickup_timeout_s: float = Field(1800, gt=0, le=_YEAR_S)
    trip_timeout_s: float = Field(21_600, gt=0, le=_YEAR_S)
    dedupe_window_s: float = Field(86_400, gt=0, le=_YEAR_S)

    @property
    def pings_carry_trips(self) -> bool:
        return self.mode == "assign" and self.trips_follow_pings

    def router(self, pieces: Pieces | None = None, also: Router | None = None) -> Router:
        return Router(self.partitions, self.region_resolution, self.max_pickup_m, pieces, also)


def to_ms(seconds: float) -> int:
    return round(seconds * 1000)

"""One car's movement and pings."""

from dataclasses import dataclass, field
from typing import Any, Literal

from hexhail.client import input_record
from hexhail.simulator.pool import Pool
from hexhail.simulator.streets import Way
from partitioners.cells import Point, distance_m
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_EVENTS

PRODUCT = "simulated"
USUAL_SEATS = 4
VAN_SEATS, VAN_ATTRIBUTE = 6, "wheelchair"

Doing = Literal["cruising", "fetching", "waiting", "carrying", "gone"]


@dataclass(slots=True)
class Car:
    driver_id: str
    origin: Point
    target: Point
    left_at: int = 0
    arrives_at: int = 0
    doing: Doing = "cruising"
    ride: dict[str, Any] | None = None
    next_ride: dict[str, Any] | None = None
    stops_reached: int = 0
    next_ping_at: int = 0
    last_ping_at: int = 0
    wake_at: int = 0
    silent_until: int = 0
    way: Way | None = None
    products: tuple[str, ...] = (PRODUCT,)
    is_van: bool = False
    shares: bool = False
    pool: Pool = field(default_factory=Pool)
    stand: Point | None = None
    """Where it waits when free, instead of cruising."""
    parked_heading: float = -1
    _before: tuple[float, float] = (0, 0)
    """As `driven_m`, before the present drive."""
    _drive: tuple[float, float] = (0, 0)
    """The same for the whole of the present drive."""

    def locate(self, now_ms: int) -> tuple[Point, float]:
        """The car's position and heading. The heading is -1 when the car is not on a road."""
        if now_ms >= self.arrives_at:
            return self.way.at(1) if self.way else (self.target, self.parked_heading)
        share = self._share_driven(now_ms)
        if self.way:
            return self.way.at(share)
        (latitude, longitude), (to_latitude, to_longitude) = self.origin, self.target
        return (
            latitude + (to_latitude - latitude) * share,
            longitude + (to_longitude - longitude) * share,
        ), -1

    def drive(self, target: Point, lasts_ms: int, now_ms: int, way: Way | None = None) -> None:
        self._before = self.driven_m(now_ms)
        self.origin, self.target, self.way = self.locate(now_ms)[0], target, way
        self.left_at, self.arrives_at, self.parked_heading = now_ms, now_ms + lasts_ms, -1
        length_m = way.marks_m[-1] if way else distance_m(self.origin, target)
        self._drive = length_m, 0 if self.doing == "carrying" or self.pool.aboard else length_m

    def park(self, now_ms: int) -> None:
        place, heading = self.locate(now_ms)
        self.drive(place, 0, now_ms)
        self.parked_heading = heading

    def driven_m(self, now_ms: int) -> tuple[float, float]:
        """How far it has driven in all, and how far without a rider."""
        share = self._share_driven(now_ms)
        return self._before[0] + share * self._drive[0], self._before[1] + share * self._drive[1]

    def _share_driven(self, now_ms: int) -> float:
        return 1 if now_ms >= self.arrives_at else (now_ms - self.left_at) / (self.arrives_at - self.left_at)

    def ping(self, now_ms: int) -> Outgoing:
        (latitude, longitude), heading = self.locate(now_ms)
        ping = {
            "driverId": self.driver_id,
            "latitude": round(latitude, 6),
            "longitude": round(longitude, 6),
            "status": {"carrying": "ON_TRIP", "gone": "OFFLINE"}.get(self.doing, "AVAILABLE"),
            "timestamp": now_ms,
            "products": self.products,
        }
        if self.is_van:
            ping |= {"seats": VAN_SEATS, "attributes": [VAN_ATTRIBUTE]}
        if self.shares:
            ping["attributes"] = [VAN_ATTRIBUTE, "sharing"] if self.is_van else ["sharing"]
        if heading >= 0:
            ping["heading"] = round(heading)
        return input_record(DRIVER_EVENTS, self.driver_id, ping)

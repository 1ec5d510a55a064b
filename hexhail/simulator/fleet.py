"""Cars that cruise, ping, fetch riders and drop them off. No Kafka, no clock."""

import heapq
import random
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from hexhail.client import input_record
from partitioners.cells import Point, distance_m
from processors.records import DRIVER_EVENTS, Outgoing

PRODUCT = "simulated"
PING_INTERVAL_MS = 4000
_PICKUP_M_PER_S = 7.0
_CRUISE_M_PER_S = 3.0
_SHORTEST_TRIP_MS = 500

Doing = Literal["cruising", "fetching", "carrying", "gone"]


@dataclass(slots=True)
class Car:
    driver_id: str
    origin: Point
    target: Point
    left_at: int = 0
    arrives_at: int = 0
    doing: Doing = "cruising"
    ride: dict[str, Any] | None = None
    next_ping_at: int = 0
    last_ping_at: int = 0
    wake_at: int = 0

    def position(self, now_ms: int) -> Point:
        if now_ms >= self.arrives_at:
            return self.target
        share = (now_ms - self.left_at) / (self.arrives_at - self.left_at)
        (latitude, longitude), (to_latitude, to_longitude) = self.origin, self.target
        return latitude + (to_latitude - latitude) * share, longitude + (to_longitude - longitude) * share


class Fleet:
    def __init__(
        self,
        prefix: str,
        starts: Sequence[Point],
        speed: float,
        seed: int,
        trip_s: Callable[[str], float],
        now_ms: int,
    ) -> None:
        """`speed` is simulated seconds per real one; `trip_s` gives a ride's simulated length."""
        self._speed = speed
        self._trip_s = trip_s
        self._random = random.Random(seed)
        self._hurrying = False
        self.busy_places: deque[Point] = deque(starts[:1000], maxlen=1000)
        """Recent pickups, toward which free cars drift."""
        self._cars = {f"{prefix}d{n}": Car(f"{prefix}d{n}", start, start) for n, start in enumerate(starts)}
        self._wakes: list[tuple[int, str]] = []
        for car in self._cars.values():
            self._cruise(car, now_ms)
            self._schedule(car, now_ms)

    def on_match(self, match: dict[str, Any], now_ms: int) -> None:
        if (car := self._cars.get(match["driverId"])) and car.doing != "gone":
            pickup = match["latitude"], match["longitude"]
            car.ride, car.doing = match, "fetching"
            self._drive(car, pickup, distance_m(car.position(now_ms), pickup) / _PICKUP_M_PER_S, now_ms)
            self._schedule(car, now_ms)

    def on_cancel(self, event: dict[str, Any], now_ms: int) -> None:
        car = self._cars.get(event["driverId"])
        if car and car.ride and car.ride["rideId"] == event["rideId"]:
            self._cruise(car, now_ms)
            self._schedule(car, now_ms)

    def tick(self, now_ms: int) -> list[Outgoing]:
        records = []
        while self._wakes and self._wakes[0][0] <= now_ms:
            at, driver_id = heapq.heappop(self._wakes)
            car = self._cars[driver_id]
            if at == car.wake_at and car.doing != "gone":
                if now_ms >= car.arrives_at:
                    self._arrive(car, now_ms)
                records.append(self._ping(car, now_ms))
                self._schedule(car, now_ms + 1)
        return records

    def hurry(self, now_ms: int) -> None:
        """Cuts every trip short, so that a run can end with no driver held."""
        self._hurrying = True
        for car in self._cars.values():
            if car.ride:
                car.arrives_at = min(car.arrives_at, now_ms + _SHORTEST_TRIP_MS)
                self._schedule(car, now_ms)

    def sign_off(self, now_ms: int) -> list[Outgoing]:
        for car in self._cars.values():
            car.doing = "gone"
        return [self._ping(car, now_ms) for car in self._cars.values()]

    def _arrive(self, car: Car, now_ms: int) -> None:
        if car.doing == "fetching" and (ride := car.ride):
            car.doing = "carrying"
            dropoff = ride["dropoffLatitude"], ride["dropoffLongitude"]
            self._drive(car, dropoff, self._trip_s(ride["rideId"]), now_ms)
        else:
            self._cruise(car, now_ms)

    def _cruise(self, car: Car, now_ms: int) -> None:
        car.ride, car.doing = None, "cruising"
        target = self._random.choice(self.busy_places)
        self._drive(car, target, distance_m(car.position(now_ms), target) / _CRUISE_M_PER_S, now_ms)

    def _drive(self, car: Car, target: Point, simulated_s: float, now_ms: int) -> None:
        lasts_ms = 0 if self._hurrying and car.ride else round(simulated_s * 1000 / self._speed)
        shortest_ms = _SHORTEST_TRIP_MS if car.ride else PING_INTERVAL_MS
        car.origin, car.target = car.position(now_ms), target
        car.left_at, car.arrives_at = now_ms, now_ms + max(lasts_ms, shortest_ms)

    def _schedule(self, car: Car, earliest_ms: int) -> None:
        # A change of status is pinged at once; a free car turns at its next ping.
        at = min(car.next_ping_at, car.arrives_at) if car.ride else car.next_ping_at
        car.wake_at = max(at, earliest_ms)
        heapq.heappush(self._wakes, (car.wake_at, car.driver_id))

    def _ping(self, car: Car, now_ms: int) -> Outgoing:
        # All appear at once; the second ping then spreads them over the interval.
        interval_ms = PING_INTERVAL_MS if car.last_ping_at else self._random.randint(1, PING_INTERVAL_MS)
        car.last_ping_at, car.next_ping_at = now_ms, now_ms + interval_ms
        latitude, longitude = car.position(now_ms)
        ping = {
            "driverId": car.driver_id,
            "latitude": round(latitude, 6),
            "longitude": round(longitude, 6),
            "status": {"carrying": "ON_TRIP", "gone": "OFFLINE"}.get(car.doing, "AVAILABLE"),
            "timestamp": now_ms,
            "products": [PRODUCT],
        }
        return input_record(DRIVER_EVENTS, car.driver_id, ping)

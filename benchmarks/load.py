"""Open-loop traffic, cheap enough to share two cores with the system that it loads."""

import math
import random
import time
from array import array
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice

import msgspec
import orjson

from processors.schema.topics import DRIVER_EVENTS, MATCHED_RIDES, RIDE_ACTIONS, RIDER_REQUESTS
from topology.kafka.admin import connect
from topology.kafka.clients import ON_DEMAND, new_consumer, new_producer
from topology.kafka.messages import take
from topology.kafka.offsets import end_offsets, to_partitions
from topology.kafka.topics import partitions_of
from topology.settings import Settings

DRIVERS_PER_CITY = 10_000
CITY_RADIUS_M = 8000
"""50 cars to the square kilometre."""
_DEGREES_PER_M = 1 / 111_195
_STEP_M = 35
"""How far a car moves between two pings: 4 s at 31 km/h."""
_TURN_S = 0.01
_FEW_PER_S = 100
"""Up to this rate each request goes when it is due, not at the next turn."""
_SHORT_PING = b'{"driverId": "%b", "lat": %.6f, "lon": %.6f}'
"""A ping in the short spelling that the README uses."""
_PING = (
    b'{"driverId":"%b","latitude":%.6f,"longitude":%.6f,"status":"AVAILABLE",'
    b'"timestamp":%d,"heading":%d,"products":["standard"]}'
)


class _Match(msgspec.Struct, rename="camel"):
    ride_id: str
    driver_id: str


_decode_match = msgspec.json.Decoder(_Match).decode


class World:
    """Cities of equal size and density. A car drives straight, and turns round at the edge of its block."""

    def __init__(
        self,
        drivers: int,
        seed: int = 1,
        cities: int | None = None,
        radius_m: float = 0,
        block_m: float = 1400,
        short_pings: bool = False,
    ) -> None:
        self._short_pings = short_pings
        self.drivers = drivers
        self._block_m = block_m
        self._random = random.Random(seed)
        cities = cities or math.ceil(drivers / DRIVERS_PER_CITY)
        self._radius_m = radius_m or CITY_RADIUS_M * math.sqrt(drivers / cities / DRIVERS_PER_CITY)
        self.centres = [
            (self._random.uniform(-50, 60), self._random.uniform(-170, 170)) for _ in range(cities)
        ]
        self._homes = array("d", (part for n in range(drivers) for part in self.place(n)))
        self._pings = self._drive()

    def place(self, number: int) -> tuple[float, float]:
        latitude, longitude = self.centres[number % len(self.centres)]
        out = self._radius_m * math.sqrt(self._random.random()) * _DEGREES_PER_M
        angle = self._random.uniform(0, math.tau)
        return latitude + out * math.sin(angle), longitude + out * math.cos(angle) / math.cos(
            math.radians(latitude)
        )

    def pings(self, most: int) -> Iterator[tuple[bytes, bytes]]:
        """The next keys and values, car after car."""
        return islice(self._pings, most)

    def _drive(self) -> Iterator[tuple[bytes, bytes]]:
        homes = self._homes
        for turn in count():
            out = abs(turn * _STEP_M % (2 * self._block_m) - self._block_m) * _DEGREES_PER_M
            ways = [
                (out * math.cos(math.radians(way)), out * math.sin(math.radians(way))) for way in range(360)
            ]
            now = 0
            for number in range(self.drivers):
                if not number % 100:
                    now = time.time_ns() // 1_000_000
                key, heading = b"driver-%d" % number, number * 7 % 360
                north, east = ways[heading]
                north, east = homes[2 * number] + north, homes[2 * number + 1] + east
                if self._short_pings:
                    yield key, _SHORT_PING % (key, north, east)
                else:
                    yield key, _PING % (key, north, east, now, heading)


@dataclass
class Outcome:
    asked_at: dict[int, float] = field(default_factory=dict)
    """When each request was due. Counting from then, a generator that falls behind hides no delay."""
    matched_at: dict[int, float] = field(default_factory=dict)
    pings: int = 0

    def latencies_ms(self, since: float = 0) -> list[float]:
        """Infinite for a request with no match."""
        asked = ((number, at) for number, at in self.asked_at.items() if at >= since)
        return [(self.matched_at.get(number, math.inf) - at) * 1000 for number, at in asked]


class Load:
    def __init__(self, settings: Settings, world: World, completes: bool = True) -> None:
        """With `completes`, each match is completed at once by its driver."""
        self._completes = completes
        self._world = world
        self._topics = [settings.topic(name) for name in (DRIVER_EVENTS, RIDER_REQUESTS, RIDE_ACTIONS)]
        self._producer = new_producer(settings, {"linger.ms": 0, "batch.size": 1 << 18})
        self._bulk_producer = new_producer(
            settings, {"linger.ms": 100, "batch.size": 1 << 18, "compression.type": "lz4"}
        )
        admin = connect(settings)
        self._consumer = new_consumer(settings, "load", ON_DEMAND | {"fetch.queue.backoff.ms": 10})
        self._consumer.assign(
            to_partitions(end_offsets(admin, partitions_of(admin, [settings.topic(MATCHED_RIDES)])))
        )
        self.outcome = Outcome()
        self.open_matches: deque[_Match] = deque()
        """Those that it has not completed at once."""

    def flush(self) -> None:
        self._producer.flush(30)
        self._bulk_producer.flush(30)

    def close(self) -> None:
        self.flush()
        self._consumer.close()

    def ping(self, pings: int) -> None:
        produce, topic = self._bulk_producer.produce, self._topics[0]
        for key, value in self._world.pings(pings):
            while True:
                try:
                    produce(topic, value, key)
                    break
                except BufferError:
                    self._bulk_producer.poll(0.01)
        self._bulk_producer.poll(0)
        self.outcome.pings += pings

    def run(
        self, seconds: float, requests_per_s: float, pings_per_s: float, until: Callable[[], bool] = bool
    ) -> None:
        began = time.monotonic()
        pinged = asked = 0
        while (passed := time.monotonic() - began) < seconds and not until():
            while asked < passed * requests_per_s:
                self.request(began + asked / requests_per_s)
                asked += 1
            due = min(int(passed * pings_per_s) - pinged, 2000)
            self.ping(due)
            pinged += due
            self._producer.poll(0)
            turn_ends_at = began + passed + _TURN_S
            if requests_per_s <= _FEW_PER_S:
                next_due_at = began + asked / requests_per_s if requests_per_s else math.inf
                self._hear(max(0, min(turn_ends_at, next_due_at) - time.monotonic()))
            else:
                self._hear(0)
                time.sleep(max(0, turn_ends_at - time.monotonic()))

    def _hear(self, wait_s: float) -> None:
        for message in take(self._consumer, 5000, wait_s):
            match = _decode_match(message.value() or b"")
            self.outcome.matched_at.setdefault(int(match.ride_id), time.monotonic())
            if self._completes:
                self.act(match, "complete")
            else:
                self.open_matches.append(match)

    def act(self, match: _Match, verb: str) -> None:
        action = {"rideId": match.ride_id, "action": verb, "driverId": match.driver_id}
        self._bulk_producer.produce(self._topics[2], orjson.dumps(action), match.ride_id)

    def drain(self, pings_per_s: float, patience_s: float = 30) -> None:
        """Until every request is matched."""
        self.run(
            patience_s, 0, pings_per_s, lambda: len(self.outcome.matched_at) == len(self.outcome.asked_at)
        )

    def request(self, due_at: float = 0) -> None:
        number = len(self.outcome.asked_at)
        self.outcome.asked_at[number] = due_at
        latitude, longitude = self._world.place(number)
        request = {
            "rideId": str(number),
            "riderId": f"rider-{number}",
            "latitude": latitude,
            "longitude": longitude,
        }
        self._producer.produce(self._topics[1], orjson.dumps(request))

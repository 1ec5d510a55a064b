"""What real phones do to the pings and actions of their drivers' apps. No Kafka, no clock."""

import random
from collections import Counter
from dataclasses import dataclass, field
from math import atan2, degrees, exp, hypot, log, sqrt
from typing import Any

import orjson

from partitioners.cells import point_at
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_EVENTS

CLOCK_OFFSETS_MS = (0, 0, -8000, -2000, 2000, 60_000)
_MOST_DRIFT = 0.002
_TUNNEL_MS = (3000, 20_000)
_CHANCES = {"tunnel": 0.1, "resent batch": 0.15, "coarse fix": 0.05, "wild fix": 0.02, "app restart": 0.03}
"""At each ping."""
_COARSE_M = 5000
_WILD_M = (100, 3000)
_JITTER_M, _WANDER_M, _WANDER_MS = 3, 4, 30_000
"""A fix's error on each axis has two parts: one that is new each time, and one that changes slowly."""


@dataclass(slots=True)
class Phone:
    offset_ms: int
    drift: float
    set_at: int
    in_tunnel_until: int = 0
    buffer: list[Outgoing] = field(default_factory=list)
    wander_m: tuple[float, float] = (0, 0)
    wandered_at: int = 0

    def clock(self, now_ms: int) -> int:
        return now_ms + self.offset_ms + round(self.drift * (now_ms - self.set_at))


class Phones:
    """A share of the drivers have such a phone. The others' records pass unchanged."""

    def __init__(self, share: float, seed: int) -> None:
        self._share = share
        self._random = random.Random(seed)
        self.of: dict[str, Phone | None] = {}
        self.mishaps: Counter[str] = Counter()

    def send(self, records: list[Outgoing], now_ms: int) -> list[Outgoing]:
        """Takes what the apps would send now, and gives what reaches Kafka now."""
        return [out for record in records for out in self._send(record, now_ms)] if self._share else records

    def _send(self, record: Outgoing, now_ms: int) -> list[Outgoing]:
        value = orjson.loads(record.value or b"")
        if "driverId" not in value or (phone := self._phone(value["driverId"], now_ms)) is None:
            return [record]
        is_ping = record.topic == DRIVER_EVENTS
        value["timestamp" if is_ping else "occurredAt"] = phone.clock(now_ms)
        if is_ping:
            self._blur(phone, value, now_ms)
        own = [record._replace(value=orjson.dumps(value))]
        if is_ping and not phone.buffer and self._has("tunnel"):
            phone.in_tunnel_until = now_ms + self._random.randint(*_TUNNEL_MS)
        if now_ms < phone.in_tunnel_until or (phone.buffer and not is_ping):
            phone.buffer += own
            return []
        if is_ping and not phone.buffer and self._has("app restart"):
            last_words = {
                "driverId": value["driverId"],
                "status": "OFFLINE",
                "timestamp": value["timestamp"] - 1,
            }
            own.insert(0, record._replace(value=orjson.dumps(last_words)))
        return self._upload(phone, own)

    def _upload(self, phone: Phone, live: list[Outgoing]) -> list[Outgoing]:
        buffer, phone.buffer = phone.buffer, []
        if not buffer:
            return live
        order = self._random.choice(["before", "after"])
        self.mishaps[f"buffer {order} a live ping"] += 1
        batch = buffer + live if order == "before" else live + buffer
        # The answer was lost.
        return batch * 2 if self._has("resent batch") else batch

    def _phone(self, driver_id: str, now_ms: int) -> Phone | None:
        if driver_id not in self.of:
            chance = self._random
            phone = Phone(chance.choice(CLOCK_OFFSETS_MS), chance.uniform(-_MOST_DRIFT, _MOST_DRIFT), now_ms)
            self.of[driver_id] = phone if chance.random() < self._share else None
        return self.of[driver_id]

    def _has(self, mishap: str) -> bool:
        if self._random.random() >= _CHANCES[mishap]:
            return False
        self.mishaps[mishap] += 1
        return True

    def _blur(self, phone: Phone, ping: dict[str, Any], now_ms: int) -> None:
        """A coarse fix says how far off it may be. A wild one does not."""
        chance, kept = self._random, exp((phone.wandered_at - now_ms) / _WANDER_MS)
        north, east = (
            kept * each + chance.gauss(0, _WANDER_M * sqrt(1 - kept**2)) for each in phone.wander_m
        )
        phone.wander_m, phone.wandered_at = (north, east), now_ms
        north, east = north + chance.gauss(0, _JITTER_M), east + chance.gauss(0, _JITTER_M)
        bearing, metres = degrees(atan2(east, north)), hypot(north, east)
        if self._has("coarse fix"):
            metres, ping["accuracyM"] = _COARSE_M / 2, _COARSE_M
        elif self._has("wild fix"):
            metres = exp(chance.uniform(*map(log, _WILD_M)))
        place = point_at((ping["latitude"], ping["longitude"]), bearing, metres)
        ping["latitude"], ping["longitude"] = (round(each, 6) for each in place)

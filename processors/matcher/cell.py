"""One cell's drivers, decoded for searching."""

import struct
from functools import lru_cache

import orjson

from partitioners.cells import Vector, point_to_vector

UNSTATED, AVAILABLE, ON_TRIP, OFFLINE = range(4)
"""Of two pings with one time, the higher of these wins."""

STORED = struct.Struct("<ddqfB")
"""A value in the store: latitude, longitude, ping time, heading and status. The products follow as JSON."""

Position = tuple[Vector, float, float, int, float]
"""The place as a vector and as latitude and longitude, the ping's time, and the heading or else -1."""
Kind = tuple[bool, frozenset[str]]
"""Whether on a trip, and the products served."""


@lru_cache(maxsize=1024)
def _kind(status_and_products: bytes) -> Kind:
    return status_and_products[0] == ON_TRIP, frozenset(orjson.loads(status_and_products[1:]))


class Cell:
    """By kind, so that a search can count the many drivers that it cannot use without a look at each."""

    __slots__ = ("_none_before", "kinds")

    def __init__(self) -> None:
        self.kinds: dict[Kind, dict[bytes, Position]] = {}
        self._none_before = 0

    def add(self, driver: bytes, stored: bytes) -> None:
        latitude, longitude, at, heading, _ = STORED.unpack_from(stored)
        kind = _kind(stored[STORED.size - 1 :])
        if kind not in self.kinds:
            self.kinds[kind] = {}
        self.kinds[kind][driver] = point_to_vector(latitude, longitude), latitude, longitude, at, heading
        if at < self._none_before:
            self._none_before = at

    def remove(self, driver: bytes) -> None:
        for drivers in self.kinds.values():
            if drivers.pop(driver, None):
                return

    def all_pinged_since(self, time_ms: int) -> bool:
        if self._none_before < time_ms:
            times = [position[3] for drivers in self.kinds.values() for position in drivers.values()]
            self._none_before = min(times, default=time_ms)
        return self._none_before >= time_ms

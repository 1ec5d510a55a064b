"""The riders who have asked in the last minutes, by area. A rider counts once, in the latest area."""

from bisect import bisect_left, insort
from collections import OrderedDict
from itertools import count
from typing import NamedTuple

from msgspec import DecodeError, Struct, json

from partitioners.cells import (
    AREA_RESOLUTION,
    CELL_RESOLUTION,
    Point,
    cell_to_ancestor,
    cell_to_resolution,
    is_cell,
)
from processors.schema.requests import Request

MAX_REQUESTS = 500_000
"""The limit on the requests that count. The requests that are struck out have the same limit."""
_MOST_PER_RIDER = 8


class Asked(Struct, rename="camel"):
    """The fields of an enriched request that demand needs."""

    ride_id: str
    rider_id: str | None
    product: str
    latitude: float
    longitude: float
    h3_cell: int
    received_at: int
    pickup_at: int | None = None
    city: str | None = None
    zone: str | None = None
    hailed_driver_id: str | None = None

    @property
    def pickup(self) -> Point:
        return self.latitude, self.longitude

    @property
    def is_located(self) -> bool:
        has_cell = is_cell(self.h3_cell) and cell_to_resolution(self.h3_cell) == CELL_RESOLUTION
        return has_cell and abs(self.latitude) <= 90 and abs(self.longitude) <= 180


class Searched(Struct, rename="camel"):
    """The fields of a value of `ride-searches` that demand needs."""

    type: str
    request: Asked
    is_no_demand: bool = False


_decode_request = json.Decoder(Asked).decode
_decode_search = json.Decoder(Searched).decode


def read_asked(value: bytes | None) -> Asked | None:
    """None for a pre-booking, a street hail or an unreadable request, which its own matcher reports."""
    try:
        asked = _decode_request(value or b"")
    except (DecodeError, ValueError, RecursionError):
        return None
    return asked if asked.is_located and asked.pickup_at is None and asked.hailed_driver_id is None else None


def read_searched(value: bytes | None) -> Searched | None:
    """None for an unreadable value. The matcher that must search reports it."""
    try:
        searched = _decode_search(value or b"")
    except (DecodeError, ValueError, RecursionError):
        return None
    return searched if searched.request.is_located else None


class Entry(NamedTuple):
    at: int
    number: int
    """Rises in the order in which the requests were read."""
    rider_id: str
    ride_id: str
    area: int
    cell: int
    pickup: Point


class Demand:
    """Requests and cancellations come on different topics, so either may be heard first."""

    def __init__(self) -> None:
        self.areas: dict[int, list[Entry]] = {}
        """Each rider's last request, oldest first."""
        self._by_rider: dict[str, list[Entry]] = {}
        """This has earlier requests too, since one counts again if the later ones are struck out."""
        self._size = 0
        self._struck_out_at: OrderedDict[str, int] = OrderedDict()
        self._numbers = count()

    def add(self, request: Asked | Request, at: int) -> None:
        """A repeat changes nothing, but a pre-booking moves to the time of each later search."""
        rider_id, ride_id = request.rider_id or "", request.ride_id
        own = self._by_rider.get(rider_id, [])
        known = next((each for each in own if each.ride_id == ride_id), None)
        if known and (request.pickup_at is None or at <= known.at):
            return
        if self.is_struck_out(ride_id) or (not known and self._size >= MAX_REQUESTS):
            return
        area = cell_to_ancestor(request.h3_cell, AREA_RESOLUTION)
        new = Entry(at, next(self._numbers), rider_id, ride_id, area, request.h3_cell, request.pickup)
        entries = sorted([new, *(each for each in own if each is not known)])
        if len(entries) > _MOST_PER_RIDER:
            # The first stays: it may be the live ride for which all the others are refused.
            del entries[1]
        self._set(rider_id, entries)

    def strike_out(self, request: Asked, at: int) -> None:
        self._struck_out_at.setdefault(request.ride_id, at)
        if len(self._struck_out_at) > MAX_REQUESTS:
            self._struck_out_at.popitem(last=False)
        own = self._by_rider.get(rider_id := request.rider_id or "", [])
        self._set(rider_id, [each for each in own if each.ride_id != request.ride_id])

    def is_struck_out(self, ride_id: str) -> bool:
        return ride_id in self._struck_out_at

    def forget_struck_out(self, now_ms: int, window_ms: int) -> None:
        while self._struck_out_at and abs(now_ms - next(iter(self._struck_out_at.values()))) > window_ms:
            self._struck_out_at.popitem(last=False)

    def forget(self, area: int, now_ms: int, window_ms: int) -> None:
        """Drops the requests from before the window, and those that a fast clock has dated as far ahead."""
        while (last := self.last_in(area)) and last.at > now_ms + window_ms:
            own = self._by_rider[last.rider_id]
            self._set(last.rider_id, [each for each in own if each.at <= now_ms + window_ms])
        entries = self.areas.get(area, [])
        old = bisect_left(entries, (now_ms - window_ms,))
        self._size -= sum(len(self._by_rider.pop(entry.rider_id)) for entry in entries[:old])
        del entries[:old]
        if not entries:
            self.areas.pop(area, None)

    def riders_in(self, area: int, rider_id: str | None = None, ride_id: str | None = None) -> int:
        """Counts the other riders. A ride counts only earlier requests, so lag cannot change its price."""
        entries, own = self.areas.get(area, []), self._by_rider.get(rider_id or "", [])
        ride = next((each for each in own if each.ride_id == ride_id), None)
        if ride:
            return bisect_left(entries, ride)
        return len(entries) - bool(own and own[-1].area == area)

    def last_in(self, area: int) -> Entry | None:
        entries = self.areas.get(area)
        return entries[-1] if entries else None

    def _set(self, rider_id: str, entries: list[Entry]) -> None:
        if before := self._by_rider.pop(rider_id, []):
            others = self.areas[before[-1].area]
            del others[bisect_left(others, before[-1])]
            if not others:
                del self.areas[before[-1].area]
        if entries:
            self._by_rider[rider_id] = entries
            insort(self.areas.setdefault(entries[-1].area, []), entries[-1])
        self._size += len(entries) - len(before)

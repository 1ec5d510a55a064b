"""The riders who have asked in the last minutes, by area. Each counts once, where they last asked."""

from bisect import bisect_left, insort
from itertools import count
from typing import NamedTuple

from msgspec import DecodeError, Struct, json

from partitioners.cells import AREA_RESOLUTION, CELL_RESOLUTION, cell_to_ancestor, cell_to_resolution, is_cell

MAX_RIDERS = 500_000


class Asked(Struct, rename="camel"):
    """As much of an enriched request as counts for demand."""

    ride_id: str
    rider_id: str
    product: str
    h3_cell: int
    received_at: int
    pickup_at: int | None = None
    city: str | None = None
    zone: str | None = None


_decode_request = json.Decoder(Asked).decode


def read_asked(value: bytes | None) -> Asked | None:
    """None for a pre-booking, and for an unreadable one, which is left to the matcher that must search."""
    try:
        asked = _decode_request(value or b"")
    except (DecodeError, ValueError, RecursionError):
        return None
    has_cell = is_cell(asked.h3_cell) and cell_to_resolution(asked.h3_cell) == CELL_RESOLUTION
    return asked if has_cell and asked.pickup_at is None else None


class _Entry(NamedTuple):
    received_at: int
    number: int
    """In order of hearing."""
    rider_id: str
    ride_id: str
    area: int


class Demand:
    def __init__(self) -> None:
        self.areas: dict[int, list[_Entry]] = {}
        self._riders: dict[str, _Entry] = {}
        self._numbers = count()

    def add(self, rider_id: str, ride_id: str, cell: int, received_at: int) -> None:
        area = cell_to_ancestor(cell, AREA_RESOLUTION)
        if known := self._riders.get(rider_id):
            if ride_id == known.ride_id or received_at < known.received_at:
                return
            del self.areas[known.area][bisect_left(self.areas[known.area], known)]
        elif len(self._riders) >= MAX_RIDERS:
            return
        entry = self._riders[rider_id] = _Entry(received_at, next(self._numbers), rider_id, ride_id, area)
        insort(self.areas.setdefault(area, []), entry)

    def since(self, area: int, time_ms: int, before_rider: str = "") -> int:
        """Forgets older requests. Only riders before `before_rider` count, so lag cannot change a price."""
        entries = self.areas.get(area, [])
        own = self._riders.get(before_rider)
        old = bisect_left(entries, (time_ms,))
        for entry in entries[:old]:
            del self._riders[entry.rider_id]
        del entries[:old]
        if not entries:
            self.areas.pop(area, None)
        return len(entries) if own is None else bisect_left(entries, own)

"""Where each driver last was."""

from functools import lru_cache
from typing import Any

import orjson

from processors.fields import Status
from processors.matcher.cell import OFFLINE, STORED, Cell
from processors.matcher.store import PREFIX_BYTES, CellStore

STATUS_NAMES: tuple[Status | None, ...] = (None, "AVAILABLE", "ON_TRIP", "OFFLINE")
_STATUS_CODES = {name: code for code, name in enumerate(STATUS_NAMES)}

MAX_CACHED_DRIVERS = 100_000
_CELL_BITS = 60
_CELL_MASK = (1 << _CELL_BITS) - 1
_NOWHERE = 0


@lru_cache(maxsize=1024)
def _to_json(products: tuple[str, ...]) -> bytes:
    return orjson.dumps(list(products))


class PositionIndex:
    def __init__(self, store: CellStore, ttl_ms: int) -> None:
        self._store = store
        self._ttl_ms = ttl_ms
        # Time, status and cell in one integer, high to low: a third of a tuple's memory.
        self._drivers: dict[bytes, int] = {}
        self._unwritten: dict[bytes, bytes | None] = {}
        # Cells that a search has scanned, kept up to date: a city's searches keep crossing the same ones.
        self._cached: dict[int, Cell] = {}
        self._cached_drivers = 0
        self._unswept: list[bytes] = []
        self._next_sweep_at = 0
        self.occupied: dict[int, int] = {}
        """Drivers per cell; an empty cell is absent."""

    def __len__(self) -> int:
        return len(self._drivers)

    def update(self, driver: bytes, ping: Any) -> None:
        """Takes a `Ping`, unless the driver's known one is as new. Raises `TypeError` if it lacks a field."""
        at, status = ping.timestamp, _STATUS_CODES[ping.status]
        rank = at << 2 | status
        known = self._drivers.get(driver, _NOWHERE)
        if rank <= known >> _CELL_BITS:
            return
        cell = _NOWHERE
        if status != OFFLINE:
            cell = ping.h3_cell & _CELL_MASK
            heading = -1 if ping.heading is None else ping.heading
            stored = STORED.pack(ping.latitude, ping.longitude, at, heading, status) + _to_json(ping.products)
            self._unwritten[b"%d#%b" % (cell, driver)] = stored
            if cell in self._cached:
                self._cached[cell].remove(driver)
                self._cached[cell].add(driver, stored)
        self._drivers[driver] = rank << _CELL_BITS | cell
        if cell != known & _CELL_MASK:
            self._leave(driver, known & _CELL_MASK)
            if cell:
                self.occupied[cell] = self.occupied.get(cell, 0) + 1

    def last_status(self, driver: bytes) -> tuple[Status | None, int]:
        """The status and time of the driver's newest ping."""
        at, status = divmod(self._drivers.get(driver, _NOWHERE) >> _CELL_BITS, 4)
        return STATUS_NAMES[status], at

    def drivers_in(self, cell: int) -> Cell:
        drivers = self._cached.get(cell)
        if drivers is None:
            if self._cached_drivers > MAX_CACHED_DRIVERS:
                self._forget_cells()
            self.flush()
            drivers = self._cached[cell] = Cell()
            for key, stored in self._store.scan(b"%d#" % cell):
                drivers.add(key[PREFIX_BYTES:], stored)
            self._cached_drivers += self.occupied.get(cell, 0)
        return drivers

    def flush(self) -> None:
        if self._unwritten:
            self._store.write(self._unwritten)
            self._unwritten = {}

    def sweep(self, now_ms: int, most: int = 5000) -> None:
        """Looks at `most` drivers and removes the expired. A pass over all starts once per TTL."""
        if not self._unswept:
            if now_ms < self._next_sweep_at:
                return
            self._unswept = list(self._drivers)
            self._next_sweep_at = now_ms + self._ttl_ms
            self._forget_cells()
        oldest_fresh = (now_ms - self._ttl_ms) << (_CELL_BITS + 2)
        drivers = self._drivers
        for driver in [driver for driver in self._unswept[-most:] if drivers[driver] < oldest_fresh]:
            self._leave(driver, drivers.pop(driver) & _CELL_MASK)
        del self._unswept[-most:]
        self.flush()

    def _forget_cells(self) -> None:
        self._cached, self._cached_drivers = {}, 0

    def _leave(self, driver: bytes, cell: int) -> None:
        if cell:
            self._unwritten[b"%d#%b" % (cell, driver)] = None
            if cell in self._cached:
                self._cached[cell].remove(driver)
            if self.occupied[cell] == 1:
                del self.occupied[cell]
            else:
                self.occupied[cell] -= 1

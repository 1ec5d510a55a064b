"""The stages' stores, without RocksDB."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping

from processors.dispatcher.batch import Change
from processors.schema.commands import ZONE_KEY
from processors.schema.topics import RIDE_STATE


class MemoryCellStore:
    def __init__(self) -> None:
        self.cells: defaultdict[bytes, set[bytes]] = defaultdict(set)

    def write(self, changes: Mapping[bytes, bool]) -> None:
        for key, is_present in changes.items():
            keys = self.cells[key[: key.index(b"#") + 1]]
            if is_present:
                keys.add(key)
            else:
                keys.discard(key)

    def scan(self, prefix: bytes) -> Iterable[bytes]:
        return sorted(self.cells[prefix])


class MemoryRideStore:
    def __init__(self) -> None:
        self.values: dict[tuple[str, int, bytes], bytes] = {}
        self._parts: defaultdict[int, set[bytes]] = defaultdict(set)
        """The keys of zones' records, which are the only ones that are scanned."""
        self._due_at: dict[bytes, int | None] = {}
        self._timers: defaultdict[int, list[tuple[int, bytes]]] = defaultdict(list)

    def lookup(self, topic: str, partition: int, key: bytes) -> bytes | None:
        return self.values.get((topic, partition, key))

    def scan(self, partition: int, prefix: bytes) -> dict[bytes, bytes]:
        keys = sorted(key for key in self._parts[partition] if key.startswith(prefix))
        return {key: self.values[RIDE_STATE, partition, key] for key in keys}

    def write(self, changes: Iterable[Change]) -> None:
        for topic, partition, key, value, due_at in changes:
            if value is None:
                self.values.pop((topic, partition, key), None)
            else:
                self.values[topic, partition, key] = value
            if key.startswith(ZONE_KEY):
                (self._parts[partition].discard if value is None else self._parts[partition].add)(key)
            # As in RocksDB, a timer that has fired is set again only by a new time.
            if topic == RIDE_STATE and due_at != self._due_at.get(key):
                self._due_at[key] = due_at
                if due_at is not None:
                    heapq.heappush(self._timers[partition], (due_at, key))

    def take_due(self, partition: int, now_ms: int, most: int) -> list[tuple[bytes, int]]:
        due: list[tuple[bytes, int]] = []
        while len(due) < most and (timers := self._live_timers(partition)) and timers[0][0] <= now_ms:
            due_at, ride_id = heapq.heappop(timers)
            due.append((ride_id, due_at))
        return due

    def next_due_at(self) -> int | None:
        return min(
            (timers[0][0] for each in self._timers if (timers := self._live_timers(each))), default=None
        )

    def _live_timers(self, partition: int) -> list[tuple[int, bytes]]:
        """The first of them is live, at least."""
        timers = self._timers[partition]
        while timers and self._due_at[timers[0][1]] != timers[0][0]:
            heapq.heappop(timers)
        return timers

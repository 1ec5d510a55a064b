"""The local copy of the changelogs, with an index of rides by when they are due.

Keys begin with the partition (2 bytes) and a letter:

    r {rideId}          the time due (8 bytes), then the `ride-state` value
    d {driverId}        the `driver-holds` value
    t {due} {rideId}    nothing
    c                   the `Checkpoint`, as JSON
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from rocksdict import (
    BlockBasedIndexType,
    BlockBasedOptions,
    Cache,
    Options,
    Rdict,
    ReadOptions,
    WriteBatch,
    WriteOptions,
)

from processors.dispatcher.batch import Change
from processors.schema.topics import RIDE_STATE
from processors.schema.wire import CamelCase, Codec

_DUE_BYTES = 8
_NEVER = b"\xff" * _DUE_BYTES
"""The time due of what has no timer, such as a rider."""
_LOOK_AHEAD_MS = 1000
"""A scan that finds no timer so far ahead spares the scans until then."""
_KEPT_DRIVERS_BYTES = 8 << 20


@dataclass(slots=True)
class Checkpoint(CamelCase):
    topic_ids: dict[str, str]
    """The changelogs' identities, by their names on the broker."""
    offsets: dict[str, int]
    """The next offset to read, per changelog."""
    current_at: int
    """When the partition was last known to miss nothing."""
    repaired_at: int | None = None
    """That of the register which the copy follows. None if it was made before there was a register."""
    is_migrated: bool = False
    """No record of an older format is left in the copy."""


_CHECKPOINT = Codec[Checkpoint](Checkpoint)


def _key(partition: int, letter: bytes, rest: bytes = b"") -> bytes:
    return partition.to_bytes(2) + letter + rest


class RocksRideStore:
    def __init__(self, folder: Path, keep_statistics: bool = False) -> None:
        table = BlockBasedOptions()
        # Live rides are in the write buffer, and ended ones are seldom read, so a larger cache only fills up.
        table.set_block_cache(Cache(16 << 20))
        table.set_cache_index_and_filter_blocks(True)
        table.set_pin_l0_filter_and_index_blocks_in_cache(True)
        table.set_bloom_filter(10, False)
        # In small parts. A large file's whole filter would not stay in the cache, but be read by each lookup.
        table.set_index_type(BlockBasedIndexType.two_level_index_search())
        table.set_partition_filters(True)
        options = Options(raw_mode=True)
        options.set_block_based_table_factory(table)
        options.set_write_buffer_size(8 << 20)
        options.set_keep_log_file_num(2)
        # Most lookups are for a new ride, and this spares them the search of the write buffer.
        options.set_memtable_prefix_bloom_ratio(0.02)
        options.set_memtable_whole_key_filtering(True)
        if keep_statistics:
            options.enable_statistics()
        self.statistics = options.get_statistics
        self._db = Rdict(str(folder), options)
        # The changelogs are its log: a crash sets it back by a write buffer, to an earlier checkpoint.
        self._unlogged = WriteOptions()
        self._unlogged.disable_wal = True  # type: ignore[assignment, method-assign]
        # No timer before a partition's cursor is still to fire, so no scan crosses their deletions twice.
        self._cursors: dict[int, bytes] = {}
        # A ride is written just after it was looked up, and the write must know which timer to delete.
        self._due_when_read: dict[bytes, bytes] = {}
        # Between two of a driver's rides, the rides of others push the record out of the write buffer.
        self._drivers: dict[bytes, bytes] = {}
        self._drivers_bytes = 0

    def lookup(self, topic: str, partition: int, key: bytes) -> bytes | None:
        if topic != RIDE_STATE:
            return self._drivers.get(key := _key(partition, b"d", key)) or self._get(key)
        stored = self._get(key := _key(partition, b"r", key))
        self._due_when_read[key] = stored[:_DUE_BYTES] if stored else _NEVER
        return stored and stored[_DUE_BYTES:]

    def scan(self, partition: int, prefix: bytes) -> dict[bytes, bytes]:
        return {key: value[_DUE_BYTES:] for key, value in self._under(partition, b"r", prefix)}

    def records(self, topic: str, partition: int) -> Iterator[tuple[bytes, bytes]]:
        """The keys and values of one changelog, as they were when the first is taken."""
        letter, skipped = (b"r", _DUE_BYTES) if topic == RIDE_STATE else (b"d", 0)
        return ((key, value[skipped:]) for key, value in self._under(partition, letter))

    def _under(self, partition: int, letter: bytes, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        start, bounded = _key(partition, letter, prefix), ReadOptions()
        # Without a bound, it would cross all deleted keys that follow.
        bounded.set_iterate_upper_bound(start[:-1] + bytes([start[-1] + 1]))
        stored = self._db.iter(bounded)
        stored.seek(start)
        while stored.valid():
            yield stored.key()[3:], stored.value()
            stored.next()
        # Raises if a failed read ended the loop.
        stored.status()

    def checkpoint(self, partition: int) -> Checkpoint | None:
        stored = self._get(_key(partition, b"c"))
        return None if stored is None else _CHECKPOINT.decode(stored)

    def write(self, changes: Iterable[Change], checkpoints: Mapping[int, Checkpoint]) -> None:
        """Atomic. At most one change per key."""
        batch, drivers = WriteBatch(raw_mode=True), dict[bytes, bytes]()
        for topic, partition, name, value, due_at in changes:
            if topic == RIDE_STATE:
                self._write_ride(batch, partition, name, value, due_at)
            else:
                batch.put(key := _key(partition, b"d", name), value)
                drivers[key] = value or b""
        for partition, checkpoint in checkpoints.items():
            batch.put(_key(partition, b"c"), _CHECKPOINT.encode(checkpoint))
        self._due_when_read.clear()
        self._db.write(batch, self._unlogged)
        self._keep_drivers(drivers)

    def _keep_drivers(self, written: dict[bytes, bytes]) -> None:
        for key, value in written.items():
            self._drivers_bytes += len(value) - len(self._drivers.get(key, b""))
            self._drivers[key] = value
        if self._drivers_bytes > _KEPT_DRIVERS_BYTES:
            self._forget_drivers()

    def _forget_drivers(self) -> None:
        self._drivers, self._drivers_bytes = {}, 0

    def _write_ride(
        self, batch: WriteBatch, partition: int, ride_id: bytes, value: bytes | None, due_at: int | None
    ) -> None:
        key = _key(partition, b"r", ride_id)
        old_due = self._due_when_read.get(key) or (self._get(key) or _NEVER)[:_DUE_BYTES]
        due = _NEVER if due_at is None else due_at.to_bytes(_DUE_BYTES)
        if old_due not in (_NEVER, due):
            batch.delete(_key(partition, b"t", old_due + ride_id))
        if value is None:
            batch.delete(key)
            return
        batch.put(key, due + value)
        if due not in (_NEVER, old_due):
            timer = _key(partition, b"t", due + ride_id)
            batch.put(timer, b"")
            if timer < self._cursors.get(partition, b""):
                self._cursors[partition] = timer

    def take_due(self, partition: int, now_ms: int, most: int) -> list[tuple[bytes, int]]:
        """Ride ids and their times. Each timer is given once, until `rearm` or one is set in the past."""
        start = self._cursors.get(partition, _key(partition, b"t"))
        stop = _key(partition, b"t", (now_ms + 1).to_bytes(_DUE_BYTES))
        if start >= stop:
            return []
        bounded = ReadOptions()
        cursor = _key(partition, b"t", (now_ms + _LOOK_AHEAD_MS).to_bytes(_DUE_BYTES))
        bounded.set_iterate_upper_bound(cursor)
        due: list[tuple[bytes, int]] = []
        timers = self._db.iter(bounded)
        timers.seek(start)
        while timers.valid():
            key = timers.key()
            if len(due) == most or key >= stop:
                cursor = key
                break
            due.append((key[3 + _DUE_BYTES :], int.from_bytes(key[3 : 3 + _DUE_BYTES])))
            timers.next()
        # Raises if a failed read ended the loop, or the timers after it would never fire.
        timers.status()
        self._cursors[partition] = cursor
        return due

    def rearm(self) -> None:
        self._cursors.clear()

    def wipe(self, partition: int) -> None:
        self._due_when_read.clear()
        self._forget_drivers()
        self._db.delete_range(_key(partition, b""), _key(partition + 1, b""))

    def close(self) -> None:
        self._db.close()

    def _get(self, key: bytes) -> bytes | None:
        value: bytes | None = self._db.get(key)
        return value

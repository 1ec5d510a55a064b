"""The ordered store under the position index. Keys are `{h3Key}#{driverId}`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Protocol

from rocksdict import (
    BlockBasedOptions,
    Cache,
    DBCompressionType,
    Options,
    Rdict,
    ReadOptions,
    SliceTransform,
    WriteBatch,
    WriteOptions,
)

PREFIX_BYTES = 19
"""Every res-9 cell has 18 decimal digits; then comes the `#`."""


class CellStore(Protocol):
    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        """None deletes."""

    def scan(self, prefix: bytes) -> Iterable[tuple[bytes, bytes]]:
        """One cell's entries."""


class RocksCellStore:
    """Starts empty and has no write-ahead log: one TTL of `driver-locations` rebuilds it."""

    def __init__(self, folder: Path, keep_statistics: bool = False) -> None:
        table = BlockBasedOptions()
        table.set_block_cache(Cache(64 << 20))
        options = Options(raw_mode=True)
        options.set_block_based_table_factory(table)
        options.set_prefix_extractor(SliceTransform.create_fixed_prefix(PREFIX_BYTES))
        options.set_compression_type(DBCompressionType.none())
        # A scan steps over a driver's overwritten positions until they are flushed away.
        options.set_write_buffer_size(8 << 20)
        options.set_keep_log_file_num(2)
        if keep_statistics:
            options.enable_statistics()
        self.statistics = options.get_statistics
        Rdict.destroy(str(folder), options)
        self._db = Rdict(str(folder), options)
        self._unlogged = WriteOptions()
        self._unlogged.disable_wal = True  # type: ignore[assignment, method-assign]
        # Without this bound a scan's last step wades through the next cell's deletions.
        self.scan_options = ReadOptions()
        self.scan_options.set_prefix_same_as_start(True)

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        batch = WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        self._db.write(batch, self._unlogged)

    def scan(self, prefix: bytes) -> Iterable[tuple[bytes, bytes]]:
        # Not `items()`, which ends silently when a read fails, so that the cell would look empty.
        cursor = self._db.iter(self.scan_options)
        cursor.seek(prefix)
        entries = []
        while cursor.valid():
            entries.append((cursor.key(), cursor.value()))
            cursor.next()
        cursor.status()
        return entries

    def close(self) -> None:
        self._db.close()

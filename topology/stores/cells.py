"""The table of who is in which cell. Keys are `{h3Key}#{driverId}`, and values are empty."""

from collections.abc import Iterable, Mapping
from pathlib import Path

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


class RocksCellStore:
    """Starts empty and has no write-ahead log: one TTL of `driver-locations` rebuilds it."""

    def __init__(self, folder: Path, keep_statistics: bool = False) -> None:
        table = BlockBasedOptions()
        table.set_block_cache(Cache(8 << 20))
        options = Options(raw_mode=True)
        options.set_block_based_table_factory(table)
        options.set_prefix_extractor(SliceTransform.create_fixed_prefix(PREFIX_BYTES))
        options.set_compression_type(DBCompressionType.none())
        # Keep the buffer small, since a scan must step over deleted keys until they are flushed away.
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

    def write(self, changes: Mapping[bytes, bool]) -> None:
        batch = WriteBatch(raw_mode=True)
        for key, is_present in changes.items():
            if is_present:
                batch.put(key, b"")
            else:
                batch.delete(key)
        self._db.write(batch, self._unlogged)

    def scan(self, prefix: bytes) -> Iterable[bytes]:
        # Avoid `keys()`. It ends silently when a read fails, and the cell would then look empty.
        cursor = self._db.iter(self.scan_options)
        cursor.seek(prefix)
        keys = []
        while cursor.valid():
            keys.append(cursor.key())
            cursor.next()
        cursor.status()
        return keys

    def close(self) -> None:
        self._db.close()

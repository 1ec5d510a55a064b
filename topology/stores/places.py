"""Places in RocksDB, by cell and category.

| Key | Value |
|---|---|
| `c`, cell, category's length, category, id | The place as a vector, then as JSON |
| `i`, id | The key above |
| `g`, block | Empty. Says that the block's 49 cells hold a place, or once did |
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rocksdict import BlockBasedOptions, Cache, Options, Rdict, ReadOptions, SliceTransform, WriteBatch

from partitioners.cells import point_to_cell
from processors.places.place import Place
from processors.places.search import to_place, to_value

_BLOCK_SHIFT = 24
"""A res-9 cell without these low bits names its block: its ancestor at resolution 7."""
_WITHOUT_RESOLUTION, _OF_A_CELL = ~(0xF << 28), 9 << 28
_CELL_SHIFT = 16
_PREFIX_BYTES = 7
_CHECKPOINT = b"checkpoint"


def _prefix(cell: int) -> bytes:
    return b"c" + (cell >> _CELL_SHIFT).to_bytes(_PREFIX_BYTES - 1)


def _block_key(cell: int) -> bytes:
    """Takes the block itself or one of its cells."""
    return b"g" + (cell >> _BLOCK_SHIFT & _WITHOUT_RESOLUTION | _OF_A_CELL).to_bytes(5)


def _category_part(category: str) -> bytes:
    name = category.encode()
    return len(name).to_bytes(2) + name


class RocksPlaceStore:
    def __init__(self, folder: Path) -> None:
        table = BlockBasedOptions()
        table.set_block_cache(Cache(128 << 20))
        table.set_bloom_filter(10, False)
        self._options = options = Options(raw_mode=True)
        options.set_block_based_table_factory(table)
        options.set_prefix_extractor(SliceTransform.create_fixed_prefix(_PREFIX_BYTES))
        options.set_write_buffer_size(32 << 20)
        options.set_keep_log_file_num(2)
        self._folder = str(folder)
        self._db = Rdict(self._folder, options)
        self._within_cell = ReadOptions()
        self._within_cell.set_prefix_same_as_start(True)

    def checkpoint(self) -> bytes | None:
        stored: bytes | None = self._db.get(_CHECKPOINT)
        return stored

    def write(self, changes: Mapping[bytes, Place | None], checkpoint: bytes) -> None:
        """Stores all the changes, or none. `changes` maps ids to places, and None removes a place."""
        batch, id_keys = WriteBatch(raw_mode=True), [b"i" + place_id for place_id in changes]
        former_keys: Any = self._db.get(id_keys)  # type: ignore[arg-type]
        for id_key, former_key, place in zip(id_keys, former_keys, changes.values(), strict=True):
            if former_key:
                batch.delete(former_key)
                batch.delete(id_key)
            if place is not None:
                cell = point_to_cell(place["latitude"], place["longitude"])
                key = _prefix(cell) + _category_part(place.get("category") or "") + id_key[1:]
                batch.put(key, to_value(place))
                batch.put(id_key, key)
                batch.put(_block_key(cell), b"")
        batch.put(_CHECKPOINT, checkpoint)
        self._db.write(batch)

    def get(self, place_id: str) -> Place | None:
        key = self._db.get(b"i" + place_id.encode())
        value = key and self._db.get(key)
        return to_place(value) if value else None

    def scanner(self, category: str | None) -> "Scanner":
        return Scanner(self._db, self._db.iter(self._within_cell), category)

    def reset(self) -> None:
        self._db.close()
        Rdict.destroy(self._folder, self._options)
        self._db = Rdict(self._folder, self._options)

    def close(self) -> None:
        self._db.close()


class Scanner:
    """One cursor for all the cells of a search, since making one costs more than a seek."""

    def __init__(self, db: Rdict, cursor: Any, category: str | None) -> None:
        self._db = db
        self._cursor = cursor
        self._category = b"" if category is None else _category_part(category)

    def may_hold_places(self, block: int) -> bool:
        return self._db.get(_block_key(block)) is not None

    def values_in(self, cell: int) -> list[bytes]:
        cursor, category, values = self._cursor, self._category, []
        cursor.seek(prefix := _prefix(cell) + category)
        while cursor.valid() and (not category or cursor.key().startswith(prefix)):
            values.append(cursor.value())
            cursor.next()
        cursor.status()
        return values

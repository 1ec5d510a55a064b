"""Writes a file's places to `places`."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hexhail.tables.columns import what_was_taken
from hexhail.tables.rows import Row, SetAside
from hexhail.terminal.printable import printable
from hexhail.terminal.progress import progress_bar
from hexhail.tools.places import osm
from hexhail.tools.places.columns import Columns, count_known, find_columns, to_place
from hexhail.tools.places.files import read_rows
from processors.places.place import Place, place_record
from processors.schema.records import InvalidRecordError
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.sender import Sender
from topology.kafka.topics import ensure_topics
from topology.settings import Settings

MAX_COLUMNS = 10_000
_MOST_IDS_COMPARED = 5_000_000
_PATIENCE_S = 60


@dataclass
class PlaceFile:
    read_rows: Callable[[], Iterator[Row]]
    rows: int
    columns: Columns
    remark: str
    """The first line of the report."""
    read: int = 0
    repeated_ids: int = 0
    set_aside: SetAside = field(default_factory=SetAside)

    def places(self) -> Iterator[Place]:
        seen: set[int] = set()
        for row in self.read_rows():
            self.read += 1
            try:
                place = to_place(row, self.columns)
            except InvalidRecordError as error:
                kind = re.sub(r"(, not |value of \d+ bytes ).*?(?=; |is over|$)", "", str(error))
                self.set_aside.add(kind, row.where)
                continue
            self.repeated_ids += (mark := hash(place["placeId"])) in seen
            if len(seen) < _MOST_IDS_COMPARED:
                seen.add(mark)
            yield place

    @property
    def loaded(self) -> int:
        return self.read - self.set_aside.total()

    def report(self) -> Iterator[str]:
        yield printable(self.remark)
        yield f"{self.loaded - self.repeated_ids:,} places loaded, {self.set_aside.total():,} rows set aside"
        yield from map(printable, self.set_aside.lines())
        if self.repeated_ids:
            yield f"{self.repeated_ids:,} rows repeat an earlier row's id, and replace it"


def open_places(path: Path, chosen: Mapping[str, str | None]) -> PlaceFile:
    """Reads it through once, so that a broken file loads nothing."""
    if not osm.is_extract(path):
        return _open_table(path, chosen)
    if any(chosen.values()):
        raise HexhailError(f"{path} is an OpenStreetMap extract, which has no columns to name")
    read = osm.Extract(path).rows
    if not (rows := sum(1 for _ in read())):
        raise HexhailError(f"{path} has no addresses and no named places")
    return PlaceFile(read, rows, {name: name for name in osm.FIELDS}, f"Data {osm.ATTRIBUTION}")


def _open_table(path: Path, chosen: Mapping[str, str | None]) -> PlaceFile:
    names: dict[str, object] = {}
    rows, read = 0, partial(read_rows, path, partial(count_known, chosen))
    for row in read():
        rows += 1
        names |= row.fields
        if len(names) > MAX_COLUMNS:
            raise HexhailError(f"{path} has over {MAX_COLUMNS:,} columns")
    if not names:
        raise HexhailError(f"{path} has no places")
    columns = find_columns(names, chosen)
    unused = [name for name in names if name and name not in columns.values()]
    return PlaceFile(read, rows, columns, what_was_taken(columns, unused))


def load_places(settings: Settings, file: PlaceFile) -> None:
    ensure_topics(connect(settings), settings)
    sender = Sender(settings, patience_s=_PATIENCE_S)
    with progress_bar("Places", file.rows) as show:
        for number, place in enumerate(file.places()):
            sender.send([place_record(place)])
            if number % 2000 == 0:
                sender.flush(0)
                show(file.read, "")
        if not sender.flush(_PATIENCE_S):
            raise HexhailError("Kafka did not confirm all places: load the file again, which repeats none")
        show(file.read, "")

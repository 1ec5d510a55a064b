"""Any trip file as a DuckDB relation of canonical, typed columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import duckdb

from hexhail.tables.numbers import LARGEST_AMOUNT, is_missing, to_amount, to_number, to_text, to_zone
from hexhail.trips.columns import (
    AMOUNTS,
    COORDINATES,
    DETAIL_AMOUNTS,
    NONE_CHOSEN,
    OFFSETS,
    TEXTS,
    TIMES,
    ZONES,
    Chosen,
    in_words,
    is_position,
    locate_columns,
    match_columns,
)
from hexhail.trips.layouts import layout_of
from hexhail.trips.source import Source, open_source, path_to_parameters, strict_scan
from hexhail.trips.times import DATE_ORDERS, infer_date_order, to_iso_time, to_offset_min, to_written_time
from partitioners.cells import Point
from topology.errors import HexhailError

_VALUES = {
    **dict.fromkeys(COORDINATES, (to_number, "DOUBLE")),
    **dict.fromkeys(ZONES, (to_zone, "INTEGER")),
    **dict.fromkeys((*AMOUNTS, *DETAIL_AMOUNTS), (to_amount, "DOUBLE")),
    **dict.fromkeys(TEXTS, (to_text, "VARCHAR")),
}
# Exports write 0001-01-01 and 9999-12-31 for an unknown time.
_YEARS = "BETWEEN '1900-01-01' AND '2200-01-01'"
_ROWS_SAMPLED = 1000


@dataclass(frozen=True)
class TripFile:
    """A file whose header has been understood, and whose rows have not yet been read."""

    connection: duckdb.DuckDBPyConnection
    path: Path
    source: Source
    indexes: dict[str, int]
    zone: str | None
    """Of its wall times. A time with an offset is converted to it."""
    extras: Sequence[int] = ()
    """The indexes of the columns that hold a tariff's extras. `rows` gives each as `extra_INDEX`."""

    @property
    def unused(self) -> list[str]:
        used = {*self.indexes.values()}
        return [name for index, name in enumerate(self.source.header) if name.strip() and index not in used]

    @property
    def has_coordinates(self) -> bool:
        return self.indexes.keys() >= set(COORDINATES)

    @property
    def layout(self) -> str:
        return layout_of(self.source.header)

    def typical_pickup(self) -> Point | None:
        """The middle one by latitude among the first rows, so that a few faulty positions do not count."""
        if not self.has_coordinates:
            return None
        position = ", ".join(to_number(f"f{self.indexes[column]}") for column in COORDINATES[:2])
        query = f"SELECT {position} FROM ({self.source.scan} LIMIT {_ROWS_SAMPLED})"
        with _faults_as_one_line(self.path):
            rows = self.connection.execute(query, path_to_parameters(self.path)).fetchall()
        points = sorted(row for row in rows if is_position(*row))
        return points[len(points) // 2] if points else None

    @contextmanager
    def rows(
        self, date_order: str | None = None, max_rows: int | None = None
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        """One row for each in the file, valid inside the `with` block.

        The columns are `row_position` (from 1), the canonical ones (NULL where the file has none) and
        `reject_reason` (NULL for a readable row). Readable does not mean plausible: 0,0 is readable.

        The file is parsed into a temporary table on entry. So its faults are raised here and not in the
        caller's queries.
        """
        if date_order is not None and date_order not in DATE_ORDERS:
            raise HexhailError(f"--date-order must be mdy or dmy, not {date_order!r}")
        table = f"trip_file_{uuid4().hex}"
        with _faults_as_one_line(self.path):
            count = self._stage(table, max_rows)
        try:
            if max_rows is not None and count > max_rows:
                raise HexhailError(f"{self.path} has more than the limit of {max_rows:,} rows: split it")
            # A table made inside a transaction does not number its rows from 0.
            staged = f"""
                SELECT rowid - (SELECT min(rowid) FROM {table}) + 1 - {self.source.leading_rows}
                    AS row_position, *
                FROM {table} WHERE row_position > 0
            """
            date_order = date_order or infer_date_order(self.connection, str(self.path), staged)
            yield self.connection.sql(_canonical_rows(staged, date_order, self._extra_columns))
        finally:
            self.connection.execute(f"DROP TABLE {table}")

    def flawless_rows(self) -> str:
        """A query for the canonical columns, at the speed of DuckDB's own parsing.

        It raises `InvalidInputException` or `ConversionException` unless every row is plain and readable.
        """
        types = {self.indexes[column]: "TIMESTAMP" for column in TIMES}
        values = self._times(types if self.source.delimiter else {})
        sound = [f"{column} {_YEARS}" for column in TIMES]
        for column, (convert, sql_type) in _VALUES.items():
            if (found := self.indexes.get(column)) is None:
                values.append(f"NULL::{sql_type} AS {column}")
            elif column in TEXTS:
                values.append(f"{convert(f'f{found}')} AS {column}")
            else:
                types[found] = "DOUBLE"
                values.append(f"f{found}::DOUBLE AS {column}")
                test = (
                    f"abs({column}) < 2e9 AND {column} % 1 = 0"
                    if column in ZONES
                    else f"abs({column}) < {LARGEST_AMOUNT}"
                )
                sound.append(f"({column} IS NULL OR {test})")
        return f"""
            FROM (SELECT {", ".join(values)} FROM ({strict_scan(self.source, self.path, types)}))
            WHERE CASE WHEN {" AND ".join(sound)} THEN true ELSE error('a row needs a closer look') END
        """

    @property
    def _extra_columns(self) -> list[str]:
        return [f"extra_{index}" for index in self.extras]

    def _times(self, types: Mapping[int, str]) -> list[str]:
        """Both times, and their offsets. `types` overrides the file's."""
        indexes = [self.indexes[column] for column in TIMES]
        fields = [(f"f{index}", types.get(index, self.source.types[index]), self.zone) for index in indexes]
        return [
            *(f"{to_iso_time(*field)} AS {column}" for field, column in zip(fields, TIMES, strict=True)),
            *(f"{to_offset_min(*field)} AS {column}" for field, column in zip(fields, OFFSETS, strict=True)),
        ]

    def _stage(self, table: str, max_rows: int | None) -> int:
        """Parse the file into `table`, stopping one row past the limit, and count its rows."""
        limit = "" if max_rows is None else f"LIMIT {self.source.leading_rows + max_rows + 1}"
        query = f"CREATE TEMP TABLE {table} AS {self._typed_rows(f'{self.source.scan} {limit}')}"
        loaded: int = self.connection.execute(query, path_to_parameters(self.path)).fetchall()[0][0]
        return loaded - self.source.leading_rows

    def _typed_rows(self, scan: str) -> str:
        """Everything that a row settles by itself. A time that is not ISO 8601 is kept as text."""
        values, texts, faults = self._times({}), [], []
        if self.source.leading_rows:
            faults.append(f"WHEN f{max(self.indexes.values())} IS NULL THEN 'too few fields'")
            # A stray delimiter shifts the fields after it. The published files' surplus fields are empty.
            faults.append(f"WHEN trim(f{len(self.source.header)}) <> '' THEN 'too many fields'")
        for column in TIMES:
            index = self.indexes[column]
            texts.append(f"CASE WHEN {column} IS NULL THEN f{index}::VARCHAR END AS {column}_text")
        for column, (convert, sql_type) in _VALUES.items():
            if column not in self.indexes:
                values.append(f"NULL::{sql_type} AS {column}")
                continue
            field = f"f{self.indexes[column]}"
            values.append(f"{convert(field)} AS {column}")
            if column in ZONES and self.has_coordinates:
                # Beside coordinates a zone is a mere label, and often a name.
                continue
            faults.append(
                f"WHEN {column} IS NULL AND NOT {is_missing(field)} THEN 'unreadable {in_words(column)}'"
            )
        for index, column in zip(self.extras, self._extra_columns, strict=True):
            values.append(f"{to_amount(f'f{index}')} AS {column}")
            faults.append(f"WHEN {column} IS NULL AND NOT {is_missing(f'f{index}')} THEN 'unreadable extra'")
        return f"""
            SELECT {", ".join([*TIMES, *OFFSETS, *_VALUES, *self._extra_columns, *texts])},
                CASE {" ".join(faults)} END AS fault
            FROM (SELECT *, {", ".join(values)} FROM ({scan}))
        """


def open_trip_file(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    *,
    details: bool = False,
    chosen: Chosen = NONE_CHOSEN,
    zone: str | None = None,
) -> TripFile:
    """Read the header, or raise `HexhailError` with the reason that this is no trip file."""
    with _faults_as_one_line(path):
        source = open_source(connection, path, lambda names: len(match_columns(names, False, chosen)))
    return TripFile(connection, path, source, locate_columns(str(path), source.header, details, chosen), zone)


def _canonical_rows(staged: str, date_order: str, extras: Sequence[str]) -> str:
    times = [f"coalesce({time}, {to_written_time(f'{time}_text', date_order)}) AS {time}" for time in TIMES]
    faults = [
        f"""WHEN {time} IS NULL AND {is_missing(f"{time}_text")} THEN 'no {in_words(time)}'
            WHEN {time} IS NULL OR {time} NOT {_YEARS}
                THEN 'unreadable {in_words(time)}'"""
        for time in TIMES
    ]
    return f"""
        SELECT row_position, {", ".join([*TIMES, *OFFSETS, *_VALUES, *extras])},
            CASE WHEN fault LIKE 'too % fields' THEN fault {" ".join(faults)} ELSE fault END AS reject_reason
        FROM (SELECT * REPLACE ({", ".join(times)}) FROM ({staged}))
    """


@contextmanager
def _faults_as_one_line(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if "not utf-8 encoded" in message:
            cause = "it is not UTF-8 text; give CSV in UTF-8, gzip named .gz or Parquet named .parquet"
        elif "Maximum line size" in message:
            cause = "a row is longer than 2 MB; look for a quote that is never closed"
        else:
            cause = message.splitlines()[0].split(" Error: ", 1)[-1]
        raise HexhailError(f"cannot read {path}: {cause}") from error

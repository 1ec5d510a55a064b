"""Any trip file as a DuckDB relation of canonical, typed columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import duckdb

from hexhail.trips.columns import AMOUNTS, COORDINATES, TIMES, ZONES, locate_columns
from hexhail.trips.numbers import is_missing, to_amount, to_number, to_zone
from hexhail.trips.source import Source, open_source, path_to_parameters
from hexhail.trips.times import DATE_ORDERS, infer_date_order, to_iso_time, to_written_time
from topology.errors import HexhailError

_NUMBERS = {
    **dict.fromkeys(COORDINATES, (to_number, "DOUBLE")),
    **dict.fromkeys(ZONES, (to_zone, "INTEGER")),
    **dict.fromkeys(AMOUNTS, (to_amount, "DOUBLE")),
}


@dataclass(frozen=True)
class TripFile:
    """A file whose header has been understood, and whose rows have not yet been read."""

    connection: duckdb.DuckDBPyConnection
    path: Path
    source: Source
    indexes: dict[str, int]

    @property
    def has_coordinates(self) -> bool:
        return self.indexes.keys() >= set(COORDINATES)

    @contextmanager
    def rows(
        self, date_order: str | None = None, max_rows: int | None = None
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        """One row for each in the file, valid inside the `with` block.

        The columns are `row_position` (from 1), the canonical ones (NULL where the file has none) and
        `reject_reason` (NULL for a readable row). Readable does not mean plausible: 0,0 is readable.

        The file is parsed into a temporary table on entry. So its faults are raised here and not in the
        caller's queries, and rows get their positions without giving up the parallel scan.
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
            yield self.connection.sql(_canonical_rows(staged, date_order))
        finally:
            self.connection.execute(f"DROP TABLE {table}")

    def _stage(self, table: str, max_rows: int | None) -> int:
        """Parse the file into `table`, stopping one row past the limit, and count its rows."""
        limit = "" if max_rows is None else f"LIMIT {self.source.leading_rows + max_rows + 1}"
        query = f"CREATE TEMP TABLE {table} AS {self._typed_rows(f'{self.source.scan} {limit}')}"
        loaded: int = self.connection.execute(query, path_to_parameters(self.path)).fetchall()[0][0]
        return loaded - self.source.leading_rows

    def _typed_rows(self, scan: str) -> str:
        """Everything that a row settles by itself. A time that is not ISO 8601 is kept as text."""
        values, texts, faults = [], [], []
        if self.source.leading_rows:
            faults.append(f"WHEN f{max(self.indexes.values())} IS NULL THEN 'too few fields'")
            # A stray delimiter shifts the fields after it. The published files' surplus fields are empty.
            faults.append(f"WHEN trim(f{len(self.source.header)}) <> '' THEN 'too many fields'")
        for column in TIMES:
            index = self.indexes[column]
            values.append(f"{to_iso_time(f'f{index}', self.source.types[index])} AS {column}")
            texts.append(f"CASE WHEN {column} IS NULL THEN f{index}::VARCHAR END AS {column}_text")
        for column, (convert, sql_type) in _NUMBERS.items():
            if column not in self.indexes:
                values.append(f"NULL::{sql_type} AS {column}")
                continue
            field = f"f{self.indexes[column]}"
            values.append(f"{convert(field)} AS {column}")
            if column in ZONES and self.has_coordinates:
                # Beside coordinates a zone is a mere label, and often a name.
                continue
            faults.append(
                f"WHEN {column} IS NULL AND NOT {is_missing(field)} THEN 'unreadable {_in_words(column)}'"
            )
        return f"""
            SELECT {", ".join([*TIMES, *_NUMBERS, *texts])}, CASE {" ".join(faults)} END AS fault
            FROM (SELECT *, {", ".join(values)} FROM ({scan}))
        """


def open_trip_file(connection: duckdb.DuckDBPyConnection, path: Path, *, parallel: bool = True) -> TripFile:
    """Read the header, or raise `HexhailError` with the reason that this is no trip file.

    DuckDB's parallel scanner refuses a line break inside quotes. `parallel=False` reads it, on one core.
    """
    with _faults_as_one_line(path):
        source = open_source(connection, path, parallel=parallel)
    return TripFile(connection, path, source, locate_columns(str(path), source.header))


def _canonical_rows(staged: str, date_order: str) -> str:
    times = [f"coalesce({time}, {to_written_time(f'{time}_text', date_order)}) AS {time}" for time in TIMES]
    # Years are bounded because exports write 0001-01-01 and 9999-12-31 for an unknown time.
    faults = [
        f"""WHEN {time} IS NULL AND {is_missing(f"{time}_text")} THEN 'no {_in_words(time)}'
            WHEN {time} IS NULL OR {time} NOT BETWEEN '1900-01-01' AND '2200-01-01'
                THEN 'unreadable {_in_words(time)}'"""
        for time in TIMES
    ]
    return f"""
        SELECT row_position, {", ".join([*TIMES, *_NUMBERS])},
            CASE WHEN fault LIKE 'too % fields' THEN fault {" ".join(faults)} ELSE fault END AS reject_reason
        FROM (SELECT * REPLACE ({", ".join(times)}) FROM ({staged}))
    """


def _in_words(column: str) -> str:
    return column.replace("_", " ").replace("dropoff", "drop-off")


@contextmanager
def _faults_as_one_line(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if "not utf-8 encoded" in message:
            cause = "it is not UTF-8 text; give CSV in UTF-8, gzip named .gz or Parquet named .parquet"
        elif "parallel=false" in message:
            cause = "a field holds a line break, or a quote is never closed"
        elif "Maximum line size" in message:
            cause = "a row is longer than 2 MB; look for a quote that is never closed"
        else:
            cause = message.splitlines()[0].split(" Error: ", 1)[-1]
        raise HexhailError(f"cannot read {path}: {cause}") from error

"""A CSV, gzip or Parquet file as a DuckDB scan whose fields are named by position: f0, f1, ..."""

import glob
import gzip
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import SEEK_END
from pathlib import Path

import duckdb

from hexhail.tables.header import MAX_HEADER_ROW, find_header
from topology.errors import HexhailError

MAX_COLUMNS = 200


@dataclass(frozen=True)
class Source:
    header: list[str]
    types: list[str]
    # A query that takes the parameter $path. For CSV it has one field more than the header.
    scan: str
    # The header of a CSV file and any titles above it, which the scan returns as its first rows.
    leading_rows: int = 0
    delimiter: str | None = None


def path_to_parameters(path: Path) -> dict[str, str]:
    # DuckDB takes a path for a glob, and a relative one may look like a URL or start with ~.
    return {"path": glob.escape(str(path.absolute()))}


def open_source(
    connection: duckdb.DuckDBPyConnection, path: Path, score: Callable[[Sequence[str]], int]
) -> Source:
    """Find the file's header. Its extension gives the format, and `score` is that of `find_header`."""
    # The file is scanned more than once, so a pipe would lose rows.
    if not path.is_file():
        raise HexhailError(f"{path} is not a regular file" if path.exists() else f"{path} does not exist")
    if path.suffix.lower() == ".parquet":
        return _open_parquet(connection, path)
    if path.suffix.lower() == ".gz":
        _check_gzip(path)
    return _open_csv(connection, path, score)


def _check_gzip(path: Path) -> None:
    """DuckDB ignores the checksum, so a damaged byte would become a wrong digit."""
    try:
        with gzip.open(path) as content:
            content.seek(0, SEEK_END)
    except (OSError, EOFError, zlib.error) as error:
        raise HexhailError(f"cannot read {path} as gzip: {error}") from None


def _open_parquet(connection: duckdb.DuckDBPyConnection, path: Path) -> Source:
    table = "read_parquet($path, hive_partitioning = false)"
    described = connection.execute(f"DESCRIBE FROM {table}", path_to_parameters(path)).fetchall()
    return Source(
        header=[row[0] for row in described],
        types=[row[1] for row in described],
        scan=f"FROM {table} AS file({', '.join(_fields(len(described)))})",
    )


def _open_csv(
    connection: duckdb.DuckDBPyConnection, path: Path, score: Callable[[Sequence[str]], int]
) -> Source:
    def first_rows(delimiter: str) -> list[list[str]]:
        query = f"{_csv_rows(delimiter, MAX_COLUMNS)} LIMIT {MAX_HEADER_ROW}"
        rows = connection.execute(query, path_to_parameters(path)).fetchall()
        return [[name for name in row if name is not None] for row in rows]

    if (found := find_header(first_rows, score)) is None:
        raise HexhailError(f"{path} is empty")
    delimiter, header_row, header = found.delimiter, found.row, [*found.names]
    return Source(
        header=header,
        types=["VARCHAR"] * len(header),
        scan=_guarded_csv_rows(delimiter, len(header)),
        leading_rows=header_row,
        delimiter=delimiter,
    )


def strict_scan(source: Source, path: Path, types: Mapping[int, str]) -> str:
    """The rows after the first line, with those fields typed. Fails at anything out of the ordinary."""
    named = "'" + path_to_parameters(path)["path"].replace("'", "''") + "'"
    if source.delimiter is None:
        return source.scan.replace("$path", named)
    columns = ", ".join(f"f{index}: '{types.get(index, 'VARCHAR')}'" for index in range(len(source.header)))
    return f"""
        FROM read_csv(
            {named}, columns = {{{columns}}}, delim = '{source.delimiter}', quote = '"', escape = '"',
            header = true, auto_detect = false, timestampformat = '%Y-%m-%d %H:%M:%S',
            hive_partitioning = false
        )
    """


def _fields(count: int) -> list[str]:
    return [f"f{index}" for index in range(count)]


def _csv_rows(delimiter: str, width: int) -> str:
    """Every line that is not blank, as text. An empty field is '', and one that the row lacks is NULL.

    On one core, since DuckDB's parallel scanner cannot both pad rows and take a line break inside quotes.
    """
    columns = ", ".join(f"{field}: 'VARCHAR'" for field in _fields(width))
    return f"""
        FROM read_csv(
            $path, columns = {{{columns}}}, delim = '{delimiter}',
            quote = '"', escape = '"', nullstr = chr(1), header = false, auto_detect = false,
            strict_mode = false, null_padding = true, hive_partitioning = false, parallel = false
        )
        WHERE f1 IS NOT NULL OR regexp_matches(f0, '\\S')
    """


def _guarded_csv_rows(delimiter: str, width: int) -> str:
    """The same rows, but failing where a quote left open has swallowed the rows after it.

    DuckDB says nothing of that. A row that holds a line break and a row's worth of delimiters shows it.
    """
    fields = _fields(width + 1)
    text = f"concat({', '.join(fields)})"
    return rf"""
        FROM ({_csv_rows(delimiter, width + 1)})
        WHERE CASE
            WHEN NOT (contains({text}, chr(10)) OR contains({text}, chr(13))) THEN true
            WHEN len(string_split({text}, '{delimiter}')) < {width} THEN true
            ELSE error('a quote is never closed in the row that starts '
                || regexp_extract(concat_ws('{delimiter}', {", ".join(fields)}), '^[^\r\n]{{0,60}}'))
        END
    """

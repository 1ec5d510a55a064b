"""A CSV, gzip or Parquet file as a DuckDB scan whose fields are named by position: f0, f1, ..."""

import glob
from dataclasses import dataclass
from pathlib import Path

import duckdb

from hexhail.trips.columns import to_canonical
from topology.errors import HexhailError

DELIMITERS = (",", ";", "\t", "|")
MAX_COLUMNS = 200
MAX_HEADER_ROW = 20


@dataclass(frozen=True)
class Source:
    header: list[str]
    types: list[str]
    # A query that takes the parameter $path.
    scan: str
    # The header and any titles above it, which the scan returns as its first rows.
    leading_rows: int = 0
    # For DuckDB's parallel scanner, which is faster but refuses a line break inside quotes.
    parallel_scan: str | None = None


def path_to_parameters(path: Path) -> dict[str, str]:
    # DuckDB takes a path for a glob, and a relative one may look like a URL or start with ~.
    return {"path": glob.escape(str(path.absolute()))}


def open_source(connection: duckdb.DuckDBPyConnection, path: Path) -> Source:
    """Find the file's format and header. Its name plays no part."""
    try:
        # The file is scanned more than once, so a pipe would lose rows.
        if path.exists() and not path.is_file():
            raise HexhailError(f"{path} is not a regular file")
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise HexhailError(f"cannot read {path}: {error.strerror}") from error
    if magic == b"PAR1":
        return _open_parquet(connection, path)
    if magic == b"PK\x03\x04":
        raise HexhailError(f"{path} is a zip archive or a workbook: unpack it, or save it as CSV")
    return _open_csv(connection, path, "gzip" if magic.startswith(b"\x1f\x8b") else "none")


def _open_parquet(connection: duckdb.DuckDBPyConnection, path: Path) -> Source:
    table = "read_parquet($path, hive_partitioning = false)"
    described = connection.execute(f"DESCRIBE FROM {table}", path_to_parameters(path)).fetchall()
    return Source(
        header=[row[0] for row in described],
        types=[row[1] for row in described],
        scan=f"FROM {table} AS file({', '.join(_fields(len(described)))})",
    )


def _open_csv(connection: duckdb.DuckDBPyConnection, path: Path, compression: str) -> Source:
    # DuckDB's sniffer gives up on ragged rows and mixed line ends, both common in the published files.
    # The header is instead the row, under the delimiter, that names the most known columns.
    candidates: list[tuple[int, str, int, list[str]]] = []
    for delimiter in DELIMITERS:
        query = f"{_csv_rows(delimiter, compression, MAX_COLUMNS, parallel=False)} LIMIT {MAX_HEADER_ROW}"
        for number, row in enumerate(connection.execute(query, path_to_parameters(path)).fetchall(), 1):
            names = [name for name in row if name is not None]
            known = sum(to_canonical(name) is not None for name in names)
            candidates.append((known, delimiter, number, names))
        if any(candidate[0] > 1 for candidate in candidates):
            break
    if not candidates:
        raise HexhailError(f"{path} is empty")

    _, delimiter, header_row, header = max(candidates, key=lambda candidate: candidate[0])
    return Source(
        header=header,
        types=["VARCHAR"] * len(header),
        scan=_guarded_csv_rows(delimiter, compression, len(header), parallel=False),
        leading_rows=header_row,
        parallel_scan=_guarded_csv_rows(delimiter, compression, len(header), parallel=True),
    )


def _fields(count: int) -> list[str]:
    return [f"f{index}" for index in range(count)]


def _csv_rows(delimiter: str, compression: str, width: int, *, parallel: bool) -> str:
    """Every line that is not blank, as text. An empty field is '', and one that the row lacks is NULL."""
    columns = ", ".join(f"{field}: 'VARCHAR'" for field in _fields(width))
    return f"""
        FROM read_csv(
            $path, columns = {{{columns}}}, delim = '{delimiter}', compression = '{compression}',
            quote = '"', escape = '"', nullstr = chr(1), header = false, auto_detect = false,
            strict_mode = false, null_padding = true, hive_partitioning = false, parallel = {parallel}
        )
        WHERE f1 IS NOT NULL OR regexp_matches(f0, '\\S')
    """


def _guarded_csv_rows(delimiter: str, compression: str, width: int, *, parallel: bool) -> str:
    """The same rows, but failing where a quote left open has swallowed the rows after it.

    DuckDB says nothing of that. A field that holds a line break and a row's worth of delimiters shows it.
    The one field past the header's width is there to see such a quote among the surplus fields.
    """
    fields = _fields(width + 1)
    text = f"concat({', '.join(fields)})"
    return f"""
        FROM ({_csv_rows(delimiter, compression, width + 1, parallel=parallel)})
        WHERE CASE
            WHEN NOT contains({text}, chr(10)) THEN true
            WHEN len(string_split({text}, '{delimiter}')) < {width} THEN true
            ELSE error('a quote is never closed in the row that starts '
                || left(split_part(concat_ws('{delimiter}', {", ".join(fields)}), chr(10), 1), 60))
        END
    """

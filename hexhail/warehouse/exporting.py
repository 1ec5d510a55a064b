"""Writes the derived tables as Parquet or CSV."""

import tempfile
from pathlib import Path

from duckdb import DuckDBPyConnection

from hexhail.warehouse import schema
from hexhail.warehouse.amounts import as_written_sql
from hexhail.warehouse.database import literal, value_of
from topology.errors import HexhailError

TABLES = [*(name for name in schema.DERIVED if name != "hourly_sums"), schema.FARE_LINES]
_TIME_OF = schema.TIME_OF | {schema.FARE_LINES: "pickup_time"}
# After a semicolon or a line break too: a spreadsheet that splits there would begin a cell with what follows.
_FORMULA = r"(^|[;\t\r\n])([\s\x22\p{Z}\p{C}]*[-=+@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}])"


def export(db: DuckDBPyConnection, folder: Path, as_csv: bool) -> dict[str, int]:
    """The rows of each table. The folder appears whole, or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HexhailError(f"{folder} exists and is not an empty folder: name a new one")
    folder = folder.absolute()
    folder.parent.mkdir(parents=True, exist_ok=True)
    # A file of an earlier release has no fare lines until its first refresh.
    tables = [table for table in TABLES if (table,) in db.execute("SHOW TABLES").fetchall()]
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".hexhail-") as scratch:
        (draft := Path(scratch, "export")).mkdir()
        rows = {table: (_to_csv if as_csv else _to_parquet)(db, table, draft) for table in tables}
        draft.replace(folder)
    return rows


def _columns_of(db: DuckDBPyConnection, table: str) -> dict[str, str]:
    """Each one's kind of type. A trip's list of lines is left out, since the lines have their own table."""
    shape = db.table(table)
    return {name: kind.id for name, kind in zip(shape.columns, shape.types, strict=True) if kind.id != "list"}


def _to_parquet(db: DuckDBPyConnection, table: str, folder: Path) -> int:
    columns = _columns_of(db, table)
    parts = "city, date" if "city" in columns else "date"
    query = f"SELECT {', '.join(columns)}, {_TIME_OF[table]}::DATE AS date FROM {table}"
    return int(
        value_of(db, f"COPY ({query}) TO {literal(folder / table)} (FORMAT parquet, PARTITION_BY ({parts}))")
    )


def _to_csv(db: DuckDBPyConnection, table: str, folder: Path) -> int:
    columns = _columns_of(db, table)
    cells = ", ".join(f"{_as_cell(name, kind)} AS {name}" for name, kind in columns.items())
    texts = ", ".join(name for name, kind in columns.items() if kind == "varchar")
    file, options = literal(folder / f"{table}.csv"), f"FORMAT csv, HEADER, FORCE_QUOTE ({texts})"
    return int(value_of(db, f"COPY (SELECT {cells} FROM {table}) TO {file} ({options})"))


def _as_cell(column: str, kind: str) -> str:
    if kind == "varchar":
        return rf"regexp_replace({column}, '{_FORMULA}', '\1''\2', 'g')"
    return as_written_sql(column, "currency") if kind == "decimal" else column

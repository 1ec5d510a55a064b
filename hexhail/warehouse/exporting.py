"""Writes the derived tables as Parquet or CSV."""

import tempfile
from pathlib import Path

from duckdb import DuckDBPyConnection

from hexhail.warehouse import schema
from hexhail.warehouse.database import literal, value_of
from topology.errors import HexhailError

TABLES = [name for name in schema.DERIVED if name != "hourly_sums"]
# After a semicolon or a line break too: a spreadsheet that splits there would begin a cell with what follows.
_FORMULA = r"(^|[;\t\r\n])([\s\x22\p{Z}\p{C}]*[-=+@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}])"


def export(db: DuckDBPyConnection, folder: Path, as_csv: bool) -> dict[str, int]:
    """The rows of each table. The folder appears whole, or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HexhailError(f"{folder} exists and is not an empty folder: name a new one")
    folder = folder.absolute()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".hexhail-") as scratch:
        (draft := Path(scratch, "export")).mkdir()
        rows = {table: (_to_csv if as_csv else _to_parquet)(db, table, draft) for table in TABLES}
        draft.replace(folder)
    return rows


def _to_parquet(db: DuckDBPyConnection, table: str, folder: Path) -> int:
    parts = "city, date" if "city" in db.table(table).columns else "date"
    query = f"SELECT *, {schema.TIME_OF[table]}::DATE AS date FROM {table}"
    return int(
        value_of(db, f"COPY ({query}) TO {literal(folder / table)} (FORMAT parquet, PARTITION_BY ({parts}))")
    )


def _to_csv(db: DuckDBPyConnection, table: str, folder: Path) -> int:
    shape = db.table(table)
    texts = [name for name, kind in zip(shape.columns, shape.types, strict=True) if kind == "VARCHAR"]
    safe = ", ".join(rf"regexp_replace({name}, '{_FORMULA}', '\1''\2', 'g') AS {name}" for name in texts)
    file = literal(folder / f"{table}.csv")
    options = f"FORMAT csv, HEADER, FORCE_QUOTE ({', '.join(texts)})"
    return int(
        value_of(
            db,
            f"COPY (SELECT * REPLACE ({safe}) FROM {table}) TO {file} ({options})",
        )
    )

"""Opens the file, for as short a time as possible: while one process writes, no other can even read."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection
from filelock import FileLock, Timeout

from hexhail.warehouse import schema
from topology.clock import Every
from topology.errors import HexhailError
from topology.settings.warehouse import WarehouseSettings

log = logging.getLogger("hexhail.warehouse")

_WAIT_FOR_READERS_S = 2


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def value_of(db: DuckDBPyConnection, query: str, *parameters: object) -> Any:
    return db.execute(query, parameters).fetchall()[0][0]


def next_batch(db: DuckDBPyConnection) -> int:
    return int(value_of(db, "UPDATE warehouse_meta SET last_batch = last_batch + 1 RETURNING last_batch"))


def literal(text: object) -> str:
    """For the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def copy_database(db: DuckDBPyConnection, target: Path) -> None:
    """The target appears whole, or not at all, and has the permissions of the original."""
    # Replacing a symbolic link would leave the file behind it as it was.
    target = target.resolve()
    draft = target.with_name(f"{target.name}.draft")
    draft.unlink(missing_ok=True)
    name = value_of(db, "SELECT current_database()").replace('"', '""')
    db.execute(f"ATTACH {literal(draft)} AS hexhail_draft (READ_ONLY false)")
    original = value_of(db, "SELECT path FROM duckdb_databases() WHERE database_name = current_database()")
    shutil.copymode(original, draft)
    db.execute(f'COPY FROM DATABASE "{name}" TO hexhail_draft; DETACH hexhail_draft')
    draft.replace(target)


@contextmanager
def transaction(db: DuckDBPyConnection) -> Iterator[None]:
    db.begin()
    try:
        yield
    except BaseException:
        with suppress(duckdb.TransactionException):
            db.rollback()
        raise
    db.commit()


@dataclass
class Warehouse:
    path: Path
    settings: WarehouseSettings
    stopping: Callable[[], bool] = bool
    """Ends a wait for the file, as Ctrl-C would."""

    @contextmanager
    def opened(self, *, write: bool = False, create: bool = False) -> Iterator[DuckDBPyConnection]:
        if not (create or self.path.exists()):
            raise HexhailError(f"{self.path} does not exist: make it with load or ingest")
        try:
            with ExitStack() as held:
                db = self._wait_for_file(held, write)
                self._check(db, create)
                if write:
                    with transaction(db):
                        schema.bring_up_to_date(db, self.settings)
                yield db
        except duckdb.Error as error:
            raise HexhailError(f"{self.path}: {str(error).splitlines()[0]}") from error
        except OSError as error:
            raise HexhailError(f"cannot use {error.filename or self.path}: {error.strerror}") from None

    def _wait_for_file(self, held: ExitStack, write: bool) -> DuckDBPyConnection:
        # Erasing replaces the file, so DuckDB's own lock on it is not enough between writers.
        lock, line_due = FileLock(f"{self.path}.lock"), Every(30)
        held.callback(lock.release, force=True)
        config: Any = {
            "memory_limit": f"{self.settings.warehouse_memory_mb}MB",
            "autoinstall_known_extensions": False,
        }
        if write:
            # A reader of the former file still spills to the usual folder.
            config["temp_directory"] = f"{self.path.absolute()}.writer.tmp"
        began_at = time.monotonic()
        while True:
            try:
                if write:
                    lock.acquire(blocking=False)
                db = held.enter_context(duckdb.connect(self.path.absolute(), not write, config))
            except Timeout:
                pass
            except duckdb.IOException as error:
                if "Could not set lock" not in str(error):
                    raise
                if (
                    write
                    and time.monotonic() - began_at > _WAIT_FOR_READERS_S
                    and self._leave_to_readers(config)
                ):
                    continue
            else:
                db.execute("SET enable_progress_bar_print = false")
                return db
            if self.stopping():
                raise KeyboardInterrupt
            if time.monotonic() - began_at > 3 and line_due():
                log.warning(
                    "waiting for another process to close %s: only one that is read-only can stay", self.path
                )
            time.sleep(0.05)

    def _leave_to_readers(self, config: Any) -> bool:
        """Puts a copy in the file's place. False if its holder may write, since that would be lost."""
        file = self.path.resolve()
        draft = file.with_name(f"{file.name}.draft")
        try:
            with duckdb.connect(file, True, config):
                shutil.copy(file, draft)
                with draft.open("rb+") as copy:
                    os.fsync(copy.fileno())
                draft.replace(file)
        except duckdb.IOException:
            return False
        finally:
            draft.unlink(missing_ok=True)
        log.info("a reader keeps %s as it was, and writing goes on in a copy of the same name", self.path)
        return True

    def _check(self, db: DuckDBPyConnection, create: bool) -> None:
        tables = {name for (name,) in db.execute("SHOW TABLES").fetchall()}
        if create and not tables:
            with transaction(db):
                schema.create(db, self.settings)
        elif "warehouse_meta" not in tables:
            raise HexhailError(f"{self.path} is a database, but not a Hexhail warehouse")
        elif (version := value_of(db, "SELECT schema_version FROM warehouse_meta")) > schema.VERSION:
            raise HexhailError(
                f"{self.path} has schema {version}, and this release reads {schema.VERSION}: upgrade it"
            )

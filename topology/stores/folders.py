"""Each process's own folder inside a `state_dir` that several may share."""

import itertools
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from topology.errors import DamagedStateError, HexhailError
from topology.settings import Settings

STATE_FORMAT = "v1"
_NOT_STORES = ("lock", "identity", "rebuilt")
_REBUILD_ONCE_IN_S = 30
_FULL = ("No space left on device", "Disk quota exceeded", "database or disk is full")


class StateFolder(NamedTuple):
    folder: Path

    @property
    def identity(self) -> str:
        """The same after a restart in this folder, which lets Kafka hand over at once."""
        file = self.folder / "identity"
        if not (file.exists() and file.read_bytes().isalnum()):
            self.take_new_identity()
        return file.read_text()

    def take_new_identity(self) -> None:
        (self.folder / "identity").write_text(uuid.uuid4().hex[:16])


@contextmanager
def lock_state_folder(settings: Settings, stage: str) -> Iterator[StateFolder]:
    """The first folder that no live process has locked. A fault of a store in it is raised with its cause."""
    for number in itertools.count():
        folder = settings.state_dir / STATE_FORMAT / f"{settings.topic_prefix}{stage}-{number}"
        lock = FileLock(folder / "lock")
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            lock.acquire(blocking=False)
            break
        except Timeout:
            continue
        except OSError as error:
            raise HexhailError(f"cannot use {folder}: {error.strerror}. Set --state-dir.") from None
    try:
        yield StateFolder(folder)
    except Exception as error:
        if is_disk_full(error):
            raise HexhailError(
                f"the disk that holds {folder} is full: make room, or set --state-dir"
            ) from None
        if is_damage(error):
            raise _discard(folder, error) from None
        raise
    finally:
        lock.release()


def is_disk_full(error: Exception) -> bool:
    return any(words in str(error) for words in _FULL)


def is_damage(error: Exception) -> bool:
    """Whether a store has found its files unreadable or missing. RocksDB raises plain `Exception`s."""
    if isinstance(error, sqlite3.DatabaseError):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return type(error) is Exception and str(error).startswith(("Corruption", "IO error: No such file"))


def _discard(folder: Path, error: Exception) -> HexhailError:
    mark, cause = folder / "rebuilt", f"the state in {folder} is damaged ({error!s:.200})"
    is_again = mark.exists() and time.time() - mark.stat().st_mtime < _REBUILD_ONCE_IN_S
    mark.touch()
    for store in folder.iterdir():
        if store.is_dir():
            shutil.rmtree(store)
        elif store.name not in _NOT_STORES:
            store.unlink()
    if is_again:
        return HexhailError(f"{cause}, and was only just rebuilt: check the disk")
    return DamagedStateError(f"{cause}: rebuilding it from Kafka")

"""A view in memory. It is saved now and then, so that a restart need not read all its topic."""

from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from confluent_kafka import Message
from msgspec import DecodeError, Raw, Struct, json

from hexhail.readmodels.updater import skip
from processors.schema.records import InvalidRecordError
from topology.clock import Every

_SAVE_EVERY_S = 60
"""A save holds up all calls. For 100,000 drivers it writes about 40 MB, so it must be rare."""
_Entry = TypeVar("_Entry")


class _Saved(Struct):
    format: int
    checkpoint: bytes
    entries: Raw


class SavedView(Generic[_Entry]):
    def __init__(self, file: Path, entry: type[_Entry]) -> None:
        self._file = file
        self._decode = json.Decoder(dict[str, entry]).decode  # type: ignore[valid-type]
        self._save_due = Every(_SAVE_EVERY_S)
        self.entries: dict[str, _Entry] = {}

    def take(self, value: bytes) -> None:
        """Applies one record's value to the entries. Raises `InvalidRecordError`."""
        raise NotImplementedError

    def checkpoint(self) -> bytes | None:
        with suppress(FileNotFoundError, DecodeError):
            if (saved := json.decode(self._file.read_bytes(), type=_Saved)).format == 1:
                self.entries = self._decode(saved.entries)
                return saved.checkpoint
        return None

    def save_soon(self) -> None:
        """After the records that are being applied."""
        self._save_due = Every(_SAVE_EVERY_S)

    def reset(self) -> None:
        self.entries = {}

    def apply(self, messages: list[Message], checkpoint: bytes) -> None:
        for message in messages:
            try:
                self.take(message.value() or b"")
            except InvalidRecordError as error:
                skip(message, error)
        if self._save_due():
            self._file.write_bytes(json.encode(_Saved(1, checkpoint, Raw(json.encode(self.entries)))))

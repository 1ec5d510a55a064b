"""Avro records as JSON."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from io import BytesIO
from typing import Any

import orjson
from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PER_SECOND = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}


class AvroReader:
    def __init__(self, source: str, references: Iterable[str]) -> None:
        """`references` must list each schema after the schemas that it needs."""
        self._named: dict[str, Any] = {}
        for each in (*references, source):
            self._schema = parse_schema(orjson.loads(each), self._named)
        for record in self._named.values():
            self._forbid_weightless_items([field["type"] for field in record.get("fields", ())])

    def __call__(self, body: bytes) -> bytes:
        return orjson.dumps(schemaless_reader(BytesIO(body), self._schema), _as_text)

    def _forbid_weightless_items(self, kind: Any) -> None:
        """Makes an array fail to decode unless it is empty, if its items take no bytes.

        Otherwise a record of ten bytes could announce 2**62 such items.
        """
        if isinstance(kind, list):
            for each in kind:
                self._forbid_weightless_items(each)
        elif isinstance(kind, dict) and kind["type"] == "array" and self._is_weightless(kind["items"]):
            kind["items"] = []
        elif isinstance(kind, dict):
            self._forbid_weightless_items([kind.get("items"), kind.get("values")])

    def _is_weightless(self, kind: Any) -> bool:
        if isinstance(kind, str):
            return self._is_weightless(self._named[kind]) if kind in self._named else kind == "null"
        if isinstance(kind, list):
            return False
        if "fields" in kind:
            return all(self._is_weightless(field["type"]) for field in kind["fields"])
        return kind["size"] == 0 if kind["type"] == "fixed" else self._is_weightless(kind["type"])


def _as_text(value: object) -> str:
    """For Avro's bytes and decimals."""
    return b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _time(per_second: int, is_local: bool, written: int, *_: object) -> datetime | int:
    """Converts a timestamp. 0 means that the field was never set, and stays 0.

    A local timestamp gets no offset, so the gate refuses it.
    """
    at = _EPOCH + timedelta(microseconds=written * 10**6 // per_second)
    return written and (at.replace(tzinfo=None) if is_local else at)


def _or_as_written(convert: Callable[..., object], written: object, *schemas: object) -> object:
    """Converts a value to its logical type, or keeps it as written if that type cannot hold it.

    So a time that stands for "never" does not spoil its record.
    """
    try:
        return convert(written, *schemas)
    except (ValueError, ArithmeticError):
        return written


# fastavro knows no nanoseconds.
_READERS: dict[str, Callable[..., object]] = LOGICAL_READERS | {
    f"long-{local}timestamp-{unit}": partial(_time, per_second, bool(local))
    for unit, per_second in _PER_SECOND.items()
    for local in ("", "local-")
}
LOGICAL_READERS.update({name: partial(_or_as_written, convert) for name, convert in _READERS.items()})

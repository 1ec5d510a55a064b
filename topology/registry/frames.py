"""Finds which schema a record names, in its header or before its value."""

from typing import NamedTuple
from uuid import UUID

import orjson

from processors.schema.records import SCHEMA_ID_HEADER, Headers, InvalidRecordError

SchemaId = int | UUID

_NUMBERED, _BY_GUID = b"\0", b"\1"
_ID_ENDS = {_NUMBERED: 5, _BY_GUID: 17}
"""Where a schema's id ends, by the frame's first byte."""


class Frame(NamedTuple):
    schema_id: SchemaId
    body: bytes
    """In Protobuf it begins with the index of the message's type."""


def frame_of(value: bytes, headers: Headers) -> Frame | None:
    """None for a record that names no schema. Raises `InvalidRecordError`."""
    header = dict(headers).get(SCHEMA_ID_HEADER) if headers else None
    if not header:
        return _split(value)
    if _is_json_object(value):
        return None
    if (frame := _split(header)) is None:
        raise InvalidRecordError(f"the header {SCHEMA_ID_HEADER} holds no schema's id")
    return Frame(frame.schema_id, frame.body + value)


def _split(data: bytes) -> Frame | None:
    end = _ID_ENDS.get(kind := data[:1])
    if end is None or len(data) < end:
        return None
    given = data[1:end]
    return Frame(int.from_bytes(given) if kind == _NUMBERED else UUID(bytes=given), data[end:])


def _is_json_object(value: bytes) -> bool:
    """Whether the value is JSON despite its header. A program that converts Avro may have copied that."""
    try:
        return value.startswith(b"{") and isinstance(orjson.loads(value), dict)
    except orjson.JSONDecodeError:
        return False

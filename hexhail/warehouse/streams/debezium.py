"""Debezium's change events, in JSON with or without their schemas."""

import base64
import re
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import orjson

from processors.schema.records import InvalidRecordError

_DECIMAL = "org.apache.kafka.connect.data.Decimal"


class Stamp(NamedTuple):
    """When the database made a change. The fields are those of `order_changes`."""

    at_ms: int | None = None
    server: int | None = None
    log_position: list[int] | None = None


class Change(NamedTuple):
    kind: Literal["put", "delete", "truncate"]
    row_id: str = ""
    row: Any = None
    stamp: Stamp = Stamp()


def read_change(key: bytes | None, event: Any) -> Change:
    """The row's id is its primary key, from the record's key."""
    schema, event = _unwrapped(event)
    operation = event.get("op") if isinstance(event, dict) else None
    if operation == "t":
        return Change("truncate", stamp=_stamp_of(event))
    if operation == "d":
        return Change("delete", to_row_id(key))
    if operation not in ("c", "r", "u") or not isinstance(row := event.get("after"), dict):
        raise InvalidRecordError("not a Debezium change event")
    return Change("put", to_row_id(key), _with_decimals(row, schema), _stamp_of(event))


def _stamp_of(event: dict[str, Any]) -> Stamp:
    source = event.get("source") or {}
    at_ms = _count(source.get("ts_ms")) or _count(event.get("ts_ms"))
    # A snapshot's rows have the server_id 0.
    return Stamp(at_ms, _count(source.get("server_id")), _log_position(source))


def _log_position(source: dict[str, Any]) -> list[int] | None:
    """None where there is none, as in the rows of an incremental snapshot."""
    # MySQL and MariaDB number their files. binlog.1000000 follows binlog.999999, so the names do not sort.
    if (file := re.search(r"\.([0-9]{1,18})$", source.get("file") or "")) and (
        pos := _count(source.get("pos"))
    ):
        return [int(file[1]), pos, _count(source.get("row")) or 0]
    # PostgreSQL's transactions interleave in its log, but none that writes a table overlaps its truncate.
    lsn = _count(source.get("lsn"))
    return [lsn] if lsn else None


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 < value < 1 << 62 else None


def to_row_id(key: bytes | None) -> str:
    if not key:
        raise InvalidRecordError("no key: the table needs a primary key")
    try:
        _, columns = _unwrapped(orjson.loads(key))
    except ValueError:
        return key.decode(errors="backslashreplace")
    values = [value for _, value in sorted(columns.items())] if isinstance(columns, dict) else [columns]
    return str(values[0]) if len(values) == 1 else orjson.dumps(values).decode()


def _unwrapped(value: Any) -> tuple[Any, Any]:
    if isinstance(value, dict) and "payload" in value and value.keys() <= {"schema", "payload"}:
        return value.get("schema"), value["payload"]
    return None, value


def _with_decimals(row: dict[str, Any], schema: Any) -> dict[str, Any]:
    """By default a decimal is the Base64 of an integer, and only the schema says where its point goes."""
    after = next(
        (part["fields"] for part in (schema or {}).get("fields", ()) if part["field"] == "after"), ()
    )
    scales = {each["field"]: each["parameters"]["scale"] for each in after if each.get("name") == _DECIMAL}
    decoded = {}
    for name, value in row.items():
        if isinstance(value, dict) and value.keys() == {"scale", "value"}:
            decoded[name] = _decimal(value["value"], value["scale"])
        elif name in scales and isinstance(value, str):
            decoded[name] = _decimal(value, scales[name])
    return row | decoded


def _decimal(text: str, scale: str | int) -> Decimal:
    return Decimal(int.from_bytes(base64.b64decode(text, validate=True), signed=True)).scaleb(-int(scale))

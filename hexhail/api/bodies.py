"""Reads a call's body with the gate's own readers."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from fastapi import Request
from pydantic.alias_generators import to_camel, to_snake
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect

from hexhail.api.refusals import RefusalError, invalid, unavailable
from processors.schema.inputs import MAX_VALUE_BYTES
from processors.schema.records import InvalidRecordError

_PATIENCE_S = 10

_Record = TypeVar("_Record")


async def read_json(request: Request, most_bytes: int = MAX_VALUE_BYTES) -> Any:
    """No body is an empty object."""
    too_large = RefusalError(413, "too_large", f"the body is over the limit of {most_bytes >> 10} KiB")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_PATIENCE_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_bytes:
                    raise too_large
        if not request.state.take_room_for_body(len(body)):
            raise unavailable("this replica is working on as many large bodies as it can")
        return from_json(body.decode("utf-8-sig")) if body else {}
    except (TimeoutError, ClientDisconnect):
        raise RefusalError(408, "too_slow", f"the body did not arrive within {_PATIENCE_S} s") from None
    except ValueError as error:
        raise invalid(f"not JSON: {error}") from None


def to_record(read: Callable[[bytes], _Record], given: Any, defaults: Mapping[str, str]) -> _Record:
    """`defaults` are what the path and the token say, for the fields that the body leaves out."""
    if isinstance(given, dict):
        given = {name: value for name, value in given.items() if value is not None}
        given = {
            name: value for name, value in given.items() if value != "" or to_camel(name) not in defaults
        }
        given |= {
            name: value for name, value in defaults.items() if not {name, to_snake(name)} & given.keys()
        }
    try:
        return read(to_json(given))
    except InvalidRecordError as error:
        raise invalid(str(error)) from None


def must_agree(record: Mapping[str, object], **in_path: str) -> None:
    for name, value in in_path.items():
        if record[name] != value:
            raise invalid(f"{name} in the body is not that of the path")

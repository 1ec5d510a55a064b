"""JSON Schemas of the public topics, and an AsyncAPI document, from the records' own types."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import orjson
from pydantic import TypeAdapter

from processors.schema import events, topics
from processors.schema.inputs import RawAction, RawProfile, RawRequest, RawSuspension
from processors.schema.pings import Ping, RawPing
from processors.schema.requests import Request
from topology.errors import HexhailError
from topology.graph import TOPICS
from topology.settings import Settings

Document = dict[str, Any]

_VALUES: dict[str, tuple[type, ...]] = {
    topics.DRIVER_EVENTS: (RawPing,),
    topics.RIDER_REQUESTS: (RawRequest,),
    topics.RIDE_ACTIONS: (RawAction, RawSuspension, RawProfile),
    topics.DRIVER_LOCATIONS: (Ping,),
    topics.ENRICHED_REQUESTS: (Request,),
    topics.MATCHED_RIDES: (events.Match,),
    topics.RIDE_EVENTS: (events.RideEvent, events.UnknownRideEvent),
    topics.DRIVER_INBOX: (events.InboxMessage, events.Reposition, events.PlanMessage),
    topics.SURGE_PRICES: (events.SurgePrice,),
    topics.ZONE_EVENTS: (events.ZoneEvent,),
}
_DEAD_LETTER = {
    "contentType": "application/octet-stream",
    "summary": "The bytes of an invalid record.",
    "headers": {
        "type": "object",
        "properties": {
            name: {"type": "string"} for name in ("reason", "topic", "partition", "offset", "truncated")
        },
    },
}


def write_schemas(settings: Settings, folder: Path) -> list[Path]:
    dialect = {"$schema": "http://json-schema.org/draft-07/schema#"}
    documents = {f"{name}.schema.json": dialect | _schema_of(name) for name in _VALUES}
    documents["asyncapi.json"] = _async_api(settings)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, document in documents.items():
            (folder / name).write_bytes(
                orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
            )
    except OSError as error:
        raise HexhailError(f"cannot write {error.filename}: {error.strerror}") from None
    return [folder / name for name in documents]


def _schema_of(topic: str) -> Document:
    shapes = []
    for kind in _VALUES[topic]:
        schema = (
            msgspec.json.schema(kind) if issubclass(kind, msgspec.Struct) else TypeAdapter(kind).json_schema()
        )
        shapes.append(_inlined(schema, schema.pop("$defs", {})))
    return shapes[0] if len(shapes) == 1 else {"anyOf": shapes}


def _inlined(part: Any, definitions: Document) -> Any:
    """With no references, a schema is the same in a file of its own and inside the AsyncAPI document."""
    if isinstance(part, list):
        return [_inlined(each, definitions) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return _inlined(definitions[part["$ref"].rpartition("/")[2]], definitions)
    # A docstring speaks of the code.
    return {name: _inlined(each, definitions) for name, each in part.items() if name != "description"}


def _async_api(settings: Settings) -> Document:
    channels, operations = {}, {}
    for name, topic in TOPICS.items():
        if topic.role == "internal":
            continue
        message: Document = _DEAD_LETTER if name == topics.DEAD_LETTERS else {"payload": _schema_of(name)}
        if topic.key:
            message["bindings"] = {"kafka": {"key": {"type": "string", "description": f"The {topic.key}."}}}
        channels[name] = {"address": settings.topic(name), "messages": {name: message}}
        action = "receive" if topic.role == "input" else "send"
        operations[f"{action}-{name}"] = {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Hexhail",
            "version": version("hexhail"),
            "description": "Read outputs with isolation.level=read_committed, and ignore unknown fields.",
        },
        "defaultContentType": "application/json",
        "servers": {
            "kafka": {
                "host": settings.bootstrap.partition(",")[0],
                "protocol": "kafka-secure" if settings.uses_tls else "kafka",
            }
        },
        "channels": channels,
        "operations": operations,
    }

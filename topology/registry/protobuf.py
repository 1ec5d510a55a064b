"""Protobuf records as JSON. Their classes are made from the registry's schemas."""

import re
import subprocess
import sys
import tempfile
from base64 import b64decode
from functools import lru_cache
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import orjson
from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationError
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from pydantic.alias_generators import to_camel, to_snake

from processors.schema.inputs import LATITUDES, LONGITUDES
from processors.schema.records import InvalidRecordError

_MAIN = "hexhail-input.proto"
_BUILT_IN = {
    "google.protobuf": "any api descriptor duration empty field_mask source_context struct timestamp "
    "type wrappers",
    "google.type": "calendar_period color date datetime dayofweek decimal expr fraction interval latlng "
    "localized_text money month phone_number postal_address quaternion timeofday",
    "confluent_kafka.schema_registry.confluent": "meta type.decimal",
}
"""By Python package, the files that a registry lets a schema import with no reference."""
_NOT_SET = ("UNSPECIFIED", "UNKNOWN")
_COMPILE_S = 20
_MAP_ENTRY_OPTION = re.compile(r"\boption\s+map_entry\s*=\s*true\s*;")
"""Registries write maps with this option, which the compiler forbids. Without it, a map is a list."""
_LOWEST_TAG = 8
"""A message never begins with a lower byte. A message index does, unless its type is nested four deep."""
_NO_ID = bytes(5)


class ProtobufReader:
    """For one schema, which is a file of any number of message types."""

    def __init__(self, schema: Schema, references: dict[str, Schema]) -> None:
        self._files: dict[str, Any] = {}
        self._pool = descriptor_pool.DescriptorPool()
        for package, names in _BUILT_IN.items():
            for name in names.split():
                self._add_built_in(import_module(f"{package}.{name}_pb2").DESCRIPTOR)
        for name, each in (references | {_MAIN: schema}).items():
            if name not in self._files:
                self._add(name, each)
        self._reader_of = lru_cache(maxsize=100)(self._new_reader)

    def __call__(self, body: bytes) -> bytes:
        """The body should begin with the index of the message's type."""
        index = SchemaId("PROTOBUF")
        try:
            message = index.from_bytes(BytesIO(_NO_ID + body)).read()
            read = self._reader_of(*index.message_indexes or ())
        except (EOFError, IndexError, SerializationError):
            if body and body[0] < _LOWEST_TAG:
                raise ValueError("its message index names no type of the schema") from None
            if len(self._files[_MAIN].message_type) != 1:
                raise ValueError(
                    "it has no message index, to say which of the schema's types it is"
                ) from None
            message, read = body, self._reader_of(0)
        return read(message)

    def _new_reader(self, first: int, *nested: int) -> "_MessageReader":
        if min([first, *nested]) < 0:
            raise IndexError
        kind = self._pool.FindFileByName(_MAIN).message_types_by_name[
            self._files[_MAIN].message_type[first].name
        ]
        for index in nested:
            kind = kind.nested_types[index]
        return _MessageReader(kind)

    def _add_built_in(self, descriptor: Any) -> None:
        if descriptor.name not in self._files:
            for needed in descriptor.dependencies:
                self._add_built_in(needed)
            self._keep(FileDescriptorProto.FromString(descriptor.serialized_pb))

    def _add(self, name: str, schema: Schema) -> None:
        try:
            file = FileDescriptorProto.FromString(b64decode(schema.schema_str or "", validate=True))
        except (ValueError, DecodeError):
            # If a schema was registered as source, Apicurio returns the source even when asked for another
            # form.
            file = self._compile(_MAP_ENTRY_OPTION.sub("", schema.schema_str or ""))
        file.name = name
        self._keep(file)

    def _keep(self, file: Any) -> None:
        self._pool.Add(file)
        self._files[file.name] = file

    def _compile(self, source: str) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _MAIN).write_text(source, "utf-8")
            Path(folder, "known").write_bytes(
                FileDescriptorSet(file=self._files.values()).SerializeToString()
            )
            command = [
                sys.executable,
                "-P",
                "-m",
                "grpc_tools.protoc",
                "-I.",
                "--descriptor_set_in=known",
                "-omade",
                _MAIN,
            ]
            try:
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=_COMPILE_S)
            except subprocess.TimeoutExpired:
                raise TimeoutError("it takes too long") from None
            if done.returncode and _MAIN in done.stderr:
                raise ValueError(f"it does not compile: {done.stderr:.200}")
            # If the compiler itself failed there is no such file, and the records wait.
            return FileDescriptorSet.FromString(Path(folder, "made").read_bytes()).file[0]


class _PackedTypes:
    """Finds the type of the message inside an `Any`. A type that the schema lacks is read as empty."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool

    def FindMessageTypeByName(self, name: str) -> Any:
        try:
            return self._pool.FindMessageTypeByName(name)
        except KeyError:
            return self._pool.FindMessageTypeByName("google.protobuf.Empty")


class _MessageReader:
    def __init__(self, kind: Any) -> None:
        self._deserialize = GetMessageClass(kind).FromString
        self._packed: Any = _PackedTypes(kind.file.pool)
        self._zeros: dict[str, object] = {}
        """The fields in which zero means something, with that zero. Protobuf does not send zeros."""
        self._prefixes: dict[str, str] = {}
        """For each enum field, the prefix that Protobuf's style guide puts before its values."""
        self._entry_lists = {
            field.name: value.default_value if value.type != value.TYPE_BYTES else ""
            for field in kind.fields
            if (value := _value_of_entries(field))
        }
        """The maps that are declared as lists of entries, each with its values' zero, which is not sent."""
        self._plain_fare = _plain(kind, "fare_cents")
        self._needed = {"tip": _plain(kind, "tip_cents"), "reach_stop": _plain(kind, "stop_index")}
        """By action, a field that it must have. If that is not sent, it is 0."""
        self._plain_lines = [
            field.name
            for field in kind.fields
            if to_snake(field.name) == "fare_lines"
            and field.is_repeated
            and field.message_type
            and _plain(field.message_type, "cents")
        ]
        for field in kind.fields:
            if field.enum_type:
                self._prefixes[field.name] = f"{to_snake(field.enum_type.name).upper()}_"
            if field.has_presence or field.is_repeated:
                continue
            if field.enum_type:
                self._zeros[field.name] = field.enum_type.values[0].name
            elif to_camel(to_snake(field.name)).replace("dropoff", "pickup") in (*LATITUDES, *LONGITUDES):
                self._zeros[field.name] = field.default_value

    def __call__(self, value: bytes) -> bytes:
        record = self._zeros | MessageToDict(
            self._deserialize(value), preserving_proto_field_name=True, descriptor_pool=self._packed
        )
        for name, prefix in self._prefixes.items():
            if isinstance(given := record.get(name), list):
                record[name] = [str(each).removeprefix(prefix) for each in given]
            elif isinstance(given, str):
                record[name] = None if given.endswith(_NOT_SET) else given.removeprefix(prefix)
        for name, zero in self._entry_lists.items():
            if name in record:
                record[name] = {str(each.get("key", "")): each.get("value", zero) for each in record[name]}
        for name in record.keys() & self._plain_lines:
            record[name] = [{"cents": 0} | line for line in record[name]]
        if needed := self._needed.get(_verb_of(record)):
            record.setdefault(needed, 0)
        if self._plain_fare and self._plain_fare not in record and _is_operators_bare_complete(record):
            raise InvalidRecordError(
                f"{self._plain_fare} is not optional in its Protobuf schema, so an operator's 0 may waive "
                "the fare or leave it as it is: declare the field optional"
            )
        return orjson.dumps(record)


def _value_of_entries(field: Any) -> Any:
    """The entries' `value` field, if this field is a plain list of keys and values. Otherwise None."""
    entry = field.message_type
    if not (field.is_repeated and entry) or entry.GetOptions().map_entry:
        return None
    return entry.fields_by_name["value"] if {*entry.fields_by_name} == {"key", "value"} else None


def _plain(kind: Any, name: str) -> str | None:
    """The message's spelling of this field, if it has the field and cannot tell 0 from not set."""
    return next(
        (each.name for each in kind.fields if to_snake(each.name) == name and not each.has_presence), None
    )


def _verb_of(record: dict[str, Any]) -> str:
    return str(record.get("action")).strip().lower()


def _is_operators_bare_complete(record: dict[str, Any]) -> bool:
    """Only an operator's fare of 0 is ambiguous. A driver's counts as not given, as most apps give none."""
    is_operators = "operator_id" in record or "operatorId" in record
    has_lines = "fare_lines" in record or "fareLines" in record
    return is_operators and not has_lines and _verb_of(record) == "complete"

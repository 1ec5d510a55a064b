"""The JSON form of Hexhail's own records, and its version."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeVar

import msgspec
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from processors.schema.records import InvalidRecordError

FORMAT_VERSION = 2
"""The `v` of the dispatcher's records. A new field with a default needs no new version."""

_REFUSAL = "not a record of this topic: "
_Value = TypeVar("_Value")


class NewerFormatError(Exception):
    """A later release wrote the record. Skipping it could lose a ride, so the stage must stop."""


class OlderFormatError(InvalidRecordError):
    """An earlier release wrote the record. `processors.migration` reads those that still matter."""


class Part(msgspec.Struct, rename="camel", gc=False):
    """Base of the values that the stages exchange, and of their parts."""


class Record(Part, kw_only=True):
    """A whole value of an internal topic."""

    v: Literal[2] = 2


class RecordCodec(Generic[_Value]):
    """For what the stages exchange, where speed counts. Of several shapes, the first that fits is read."""

    def __init__(self, *shapes: Any) -> None:
        self._decoders = [msgspec.json.Decoder(shape).decode for shape in shapes]
        self.encode: Callable[[_Value], bytes] = msgspec.json.Encoder().encode

    def decode(self, data: bytes | None) -> _Value:
        cause = None
        for decode in self._decoders:
            try:
                value: _Value = decode(data or b"")
            except (msgspec.DecodeError, ValueError, RecursionError) as error:
                cause = cause or str(error)
            else:
                return value
        refuse_newer(data or b"", FORMAT_VERSION)
        if format_of(data or b"") == 1:
            raise OlderFormatError(f"{_REFUSAL}it is of format 1")
        raise InvalidRecordError(f"{_REFUSAL}{cause}")


class CamelCase:
    """Base of dataclasses whose JSON has camelCase names."""

    __slots__ = ()
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(alias_generator=to_camel, serialize_by_alias=True)


@dataclass(slots=True)
class Versioned(CamelCase):
    """Base of the values that are still of format 1, such as the policy and the shard map."""

    v: Literal[1] = field(default=1, kw_only=True)


class Codec(Generic[_Value]):
    """For dataclasses whose fields have limits to check, such as files that users may edit."""

    def __init__(self, shape: Any, refusal: str = _REFUSAL) -> None:
        self._refusal = refusal
        adapter: TypeAdapter[_Value] = TypeAdapter(shape)
        self._validate = adapter.validator.validate_json
        self._serialize = adapter.serializer.to_json

    def encode(self, value: _Value) -> bytes:
        return self._serialize(value)

    def decode(self, data: bytes | None) -> _Value:
        try:
            value: _Value = self._validate(data or b"")
        except ValidationError as error:
            refuse_newer(data or b"", 1)
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "value"
            cause = problem["msg"].removeprefix("Value error, ")
            raise InvalidRecordError(f"{self._refusal}{where}: {cause}") from None
        return value


class _Marked(msgspec.Struct):
    v: int


_decode_mark = msgspec.json.Decoder(_Marked).decode


def format_of(data: bytes) -> int | None:
    try:
        return _decode_mark(data).v
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


def refuse_newer(data: bytes, newest: int) -> None:
    if (version := format_of(data) or 0) > newest:
        raise NewerFormatError(
            f"found a record of format {version}, and this release reads format {newest}: upgrade it"
        ) from None

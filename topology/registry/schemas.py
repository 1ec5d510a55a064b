"""Finds, for each schema's id, what turns its records into JSON."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import httpx2
import orjson
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from fastavro.read import LOGICAL_READERS

from processors.schema.inputs import check_size
from processors.schema.records import InvalidRecordError
from topology.clock import Every
from topology.errors import HexhailError
from topology.kafka.security import reveal
from topology.registry.protobuf import ProtobufReader
from topology.settings import Settings

_HEADER_BYTES = 5
_NO_SUCH_SCHEMA = 40403
_OUTAGES = (SchemaRegistryError, httpx2.HTTPError, OSError)
_LOOKUPS_AT_ONCE = 16
_RETRY_S = 1
_FORGET_REFUSALS_S = 10

_ToJson = Callable[[bytes], bytes]


def is_framed(value: bytes | None) -> bool:
    """Whether it begins as a registry's serialiser makes it: a zero, and the schema's id."""
    return value is not None and len(value) >= _HEADER_BYTES and not value[0]


class Schemas:
    """It asks the registry in a thread, once for each id, so that no other record waits for the answer."""

    def __init__(self, settings: Settings) -> None:
        config: dict[str, Any] = {"url": settings.schema_registry_url, "timeout": 3, "max.retries": 0}
        if bool(settings.schema_registry_username) != bool(settings.schema_registry_password):
            raise HexhailError("set both schema_registry_username and schema_registry_password, or neither")
        if settings.schema_registry_username:
            login = f"{settings.schema_registry_username}:{reveal(settings.schema_registry_password)}"
            config["basic.auth.user.info"] = login
        self._url = settings.schema_registry_url
        self._client = SchemaRegistryClient(config)
        self._thread = ThreadPoolExecutor(1, "registry")
        self._known: dict[bytes, _ToJson] = {}
        self._refused: dict[bytes, str] = {}
        self._lookups: dict[bytes, Future[_ToJson]] = {}
        self._retry_due, self._forget_due = Every(_RETRY_S), Every(_FORGET_REFUSALS_S)
        self.trouble: str | None = None
        """Why the last lookup had no answer."""

    def to_json(self, value: bytes) -> bytes | None:
        """None while the schema of this framed value is not known. Raises `InvalidRecordError`."""
        check_size(value)
        if (read := self._known.get(header := value[:_HEADER_BYTES])) is None:
            if reason := self._refused.get(header):
                raise InvalidRecordError(reason)
            if header not in self._lookups and len(self._lookups) < (1 if self.trouble else _LOOKUPS_AT_ONCE):
                self._lookups[header] = self._thread.submit(self._look_up, _id_of(value))
            return None
        try:
            return read(value)
        except Exception as error:
            # Decoders raise whatever the bytes lead them to.
            raise InvalidRecordError(f"not a record of schema {_id_of(value)}: {error!r:.200}") from None

    def has_news(self) -> bool:
        """Whether to try again the records that wait. Call it often."""
        done = [header for header, lookup in self._lookups.items() if lookup.done()]
        if self._forget_due():
            self._refused.clear()
        has_answer = False
        for header in done:
            try:
                self._known[header] = self._lookups.pop(header).result()
            except InvalidRecordError as error:
                self._refused[header] = str(error)
            except _OUTAGES as error:
                self.trouble = f"records wait for schema {_id_of(header)} from {self._url}: {error!s:.200}"
                continue
            has_answer, self.trouble = True, None
        return has_answer or self._retry_due()

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _look_up(self, schema_id: int) -> _ToJson:
        try:
            schema = self._client.get_schema(schema_id)
            references = dict(self._references_of(schema))
        except SchemaRegistryError as error:
            if error.error_code == _NO_SUCH_SCHEMA:
                raise InvalidRecordError(f"the registry has no schema {schema_id}") from None
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise OSError("its answer is not a registry's") from None
        if not schema.schema_str:
            raise OSError("its answer is not a registry's")
        if schema.schema_type == "JSON":
            return lambda framed: framed[_HEADER_BYTES:]
        if schema.schema_type == "PROTOBUF":
            return ProtobufReader(schema, references)
        deserialize = AvroDeserializer(self._client)
        return lambda framed: orjson.dumps(deserialize(framed), _as_text)

    def _references_of(self, schema: Schema) -> Iterator[tuple[str, Schema]]:
        """By name, each after those that it needs. The client keeps them, so no deserialiser asks again."""
        for each in schema.references or ():
            if each.name and each.subject and each.version:
                needed = self._client.get_version(each.subject, each.version, deleted=True).schema
                yield from self._references_of(needed)
                yield each.name, needed


def _id_of(value: bytes) -> int:
    return int.from_bytes(value[1:_HEADER_BYTES])


def _as_text(value: object) -> str:
    """For Avro's bytes and decimals."""
    return b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _or_as_written(convert: Callable[..., object], written: object, *schemas: object) -> object:
    """An Avro value that its logical type cannot hold, such as a time that means never, spoils no record."""
    try:
        return convert(written, *schemas)
    except (ValueError, OverflowError):
        return written


LOGICAL_READERS.update({name: partial(_or_as_written, convert) for name, convert in LOGICAL_READERS.items()})

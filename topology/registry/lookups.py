"""Asks the registry for a schema, and tells a schema that cannot be had from a registry that is down."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from processors.schema.records import InvalidRecordError
from topology.errors import HexhailError
from topology.kafka.security import reveal
from topology.registry.avro import AvroReader
from topology.registry.frames import SchemaId
from topology.registry.protobuf import ProtobufReader
from topology.settings import Settings

MAX_REFERENCES = 200
PATIENCE_S = 300.0
"""How long one schema may fail, while the registry works, before its records are refused."""
BRIEF_PATIENCE_S = 2.0
"""Replaces `PATIENCE_S` when the registry's status says that the request itself is wrong."""

_LAST_ID = 2**31 - 1
_NOT_FOUND = (40401, 40402, 40403)
"""The registry's codes for a missing subject, version and schema. A proxy or a wrong URL gives others."""
_WRONG_QUESTION = (400, 404, 405, 410, 414, 422)
_MOST_FAILING = 50_000

ToJson = Callable[[bytes], bytes]
_Fetch = Callable[[str | None], Schema]


class NoAnswerError(Exception):
    """The registry did not give the schema, but a later try may succeed."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class Registry:
    """A client of the registry. Its calls block, and only one thread may make them."""

    def __init__(self, settings: Settings) -> None:
        config: dict[str, Any] = {"url": settings.schema_registry_url, "timeout": 3, "max.retries": 0}
        if bool(settings.schema_registry_username) != bool(settings.schema_registry_password):
            raise HexhailError("set both schema_registry_username and schema_registry_password, or neither")
        if settings.schema_registry_username:
            login = f"{settings.schema_registry_username}:{reveal(settings.schema_registry_password)}"
            config["basic.auth.user.info"] = login
        self._client = SchemaRegistryClient(config)
        self._failing_since: dict[tuple[SchemaId, int | None], float] = {}
        self.is_down = False

    def reader_of(self, schema_id: SchemaId) -> ToJson:
        """A function that turns the schema's records into JSON.

        Raises `InvalidRecordError` if the records can never be read, and `NoAnswerError` if a later try may
        succeed.
        """
        if isinstance(schema_id, int) and schema_id > _LAST_ID:
            raise InvalidRecordError(f"the registry has no schema {schema_id}: its ids end at {_LAST_ID}")
        try:
            return self._new_reader(schema_id)
        except NoAnswerError as error:
            if self._is_hopeless(schema_id, error.status):
                raise InvalidRecordError(
                    f"the registry works, but does not give schema {schema_id}: {error}"
                ) from None
            raise

    def _is_hopeless(self, schema_id: SchemaId, status: int | None) -> bool:
        """Whether the schema has failed for too long while the registry worked. An outage does not count."""
        self.is_down = not self._works()
        if self.is_down or len(self._failing_since) > _MOST_FAILING:
            self._failing_since.clear()
        if self.is_down:
            return False
        now = time.monotonic()
        failing_s = now - self._failing_since.setdefault((schema_id, status), now)
        return failing_s >= (BRIEF_PATIENCE_S if status in _WRONG_QUESTION else PATIENCE_S)

    def _works(self) -> bool:
        """Asks for a schema that does not exist. Only a working registry can answer that it lacks it."""
        try:
            with suppress(InvalidRecordError):
                self._ask(f"schema {_LAST_ID}", lambda form: self._by_id(_LAST_ID, form))
        except NoAnswerError:
            return False
        return True

    def _new_reader(self, schema_id: SchemaId) -> ToJson:
        schema = self._fetch(f"schema {schema_id}", lambda form: self._by_id(schema_id, form))
        if schema.schema_type == "JSON":
            return bytes
        references = self._references_of(schema, schema_id)
        with _refusing_unusable(schema_id):
            if schema.schema_type == "PROTOBUF":
                return ProtobufReader(schema, references)
            if schema.schema_type not in ("AVRO", None):
                raise ValueError(f"its type is {schema.schema_type}")
            return AvroReader(
                schema.schema_str or "", [each.schema_str or "" for each in references.values()]
            )

    def _references_of(self, root: Schema, schema_id: SchemaId) -> dict[str, Schema]:
        """By name, each after those that it needs."""
        found: dict[str, Schema] = {}
        seen: set[str] = set()

        def follow(schema: Schema) -> None:
            for each in schema.references or ():
                if not (each.name and each.subject and each.version) or each.name in seen:
                    continue
                seen.add(each.name)
                if len(seen) > MAX_REFERENCES:
                    raise InvalidRecordError(f"schema {schema_id} has over {MAX_REFERENCES} references")
                what = (
                    f"version {each.version} of subject {each.subject:.200}, which schema {schema_id} needs"
                )
                follow(needed := self._fetch(what, partial(self._by_version, each.subject, each.version)))
                found[each.name] = needed

        follow(root)
        return found

    def _by_id(self, schema_id: SchemaId, form: str | None) -> Schema:
        if isinstance(schema_id, int):
            return self._client.get_schema(schema_id, fmt=form)
        return self._client.get_schema_by_guid(str(schema_id), fmt=form)

    def _by_version(self, subject: str, version: int, form: str | None) -> Schema:
        return self._client.get_version(subject, version, deleted=True, fmt=form).schema

    def _fetch(self, what: str, fetch: _Fetch) -> Schema:
        """Fetches a schema. A Protobuf schema is fetched again serialised, as its source may not compile.

        The first request learns the type, since some registries fail when asked for Avro in serialised form.
        """
        schema = self._ask(what, fetch)
        if schema.schema_type == "PROTOBUF":
            try:
                return self._ask(what, fetch, "serialized")
            except NoAnswerError:
                if not self._works():
                    raise
        return schema

    def _ask(self, what: str, fetch: _Fetch, form: str | None = None) -> Schema:
        # The client's cache could return the schema in another form, or an answer that a proxy made up.
        self._client.clear_caches()
        try:
            if not (schema := fetch(form)).schema_str:
                raise ValueError
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND:
                self.is_down = False
                raise InvalidRecordError(f"the registry has no {what}") from None
            status = error.http_status_code
            raise NoAnswerError(
                f"HTTP status {status}, error code {error.error_code!s:.20}", status
            ) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise NoAnswerError(f"{error!s:.200}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise NoAnswerError("its answer is not a registry's") from None
        self.is_down = False
        return schema


@contextmanager
def _refusing_unusable(schema_id: SchemaId) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError) as error:
        # The host is at fault, as with a full disk, so another try may succeed.
        raise NoAnswerError(f"it cannot be compiled now: {error!s:.200}") from None
    except Exception as error:
        # A faulty schema can make a parser raise any exception.
        raise InvalidRecordError(f"schema {schema_id} cannot be used: {error!s:.300}") from None

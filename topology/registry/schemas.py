"""Knows, for each schema's id, what turns its records into JSON."""

from concurrent.futures import Future, ThreadPoolExecutor

from processors.schema.records import InvalidRecordError
from topology.clock import Every
from topology.registry.frames import Frame, SchemaId
from topology.registry.lookups import NoAnswerError, Registry, ToJson
from topology.settings import Settings

_LOOKUPS_AT_ONCE = 500
_RETRY_S = 1
_FORGET_REFUSALS_S = 10


class Schemas:
    """Looks each schema up once, in a thread, so that records of other schemas do not wait."""

    def __init__(self, settings: Settings) -> None:
        self._registry = Registry(settings)
        self._thread = ThreadPoolExecutor(1, "registry")
        self._known: dict[SchemaId, ToJson] = {}
        self._refused: dict[SchemaId, str] = {}
        self._lookups: dict[SchemaId, Future[ToJson]] = {}
        self._failed: set[SchemaId] = set()
        """The schemas whose lookup failed. They are tried again only when no lookup is under way."""
        self._retry_due, self._forget_due = Every(_RETRY_S), Every(_FORGET_REFUSALS_S)
        self.trouble: str | None = None
        """Why the last lookup had no answer."""

    def is_settled(self, schema_id: SchemaId) -> bool:
        """Whether the schema's records can be read or refused now. If not, this starts a lookup."""
        if schema_id in self._known or schema_id in self._refused:
            return True
        has_room = len(self._lookups) < (1 if self._registry.is_down else _LOOKUPS_AT_ONCE)
        if has_room and schema_id not in self._lookups and schema_id not in self._failed:
            self._lookups[schema_id] = self._thread.submit(self._registry.reader_of, schema_id)
        return False

    def to_json(self, frame: Frame) -> bytes:
        """For a record whose schema is settled. Raises `InvalidRecordError`."""
        if (read := self._known.get(frame.schema_id)) is None:
            raise InvalidRecordError(self._refused[frame.schema_id])
        try:
            return read(frame.body)
        except InvalidRecordError:
            raise
        except Exception as error:
            # Faulty bytes can make a decoder raise any exception.
            cause = "it ends too soon" if isinstance(error, EOFError) else f"{error!s:.200}"
            raise InvalidRecordError(f"not a record of schema {frame.schema_id}: {cause}") from None

    def has_news(self) -> bool:
        """Whether to try again the records that wait. Call it often."""
        done = [schema_id for schema_id, lookup in self._lookups.items() if lookup.done()]
        if self._forget_due():
            self._refused.clear()
        has_answer = False
        for schema_id in done:
            has_answer |= self._note_answer(schema_id)
        if not self._retry_due():
            return has_answer
        if not self._lookups:
            self._failed.clear()
        return True

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _note_answer(self, schema_id: SchemaId) -> bool:
        try:
            self._known[schema_id] = self._lookups.pop(schema_id).result()
        except InvalidRecordError as error:
            self._refused[schema_id] = str(error)
        except NoAnswerError as error:
            self._failed.add(schema_id)
            self.trouble = f"records wait for schema {schema_id} from the registry: {error}"
            return False
        if not self._failed:
            self.trouble = None
        return True

"""An event of the ledger, as far as a webhook needs to understand it."""

import hashlib
from collections.abc import Collection
from typing import Annotated, NamedTuple

import msgspec

from processors.schema.fields import LAST_MS
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.wire import Part


class _Summary(Part):
    ride_id: str
    type: str
    at: Annotated[int, msgspec.Meta(ge=0, le=LAST_MS)]
    product: str | None = None


_SUMMARY = msgspec.json.Decoder(_Summary)


class Event(NamedTuple):
    partition: int
    offset: int
    ride_id: str
    type: str
    at: int
    product: str | None
    value: bytes
    """The record as the ledger has it, so that fields of a later release pass through."""

    @classmethod
    def of(cls, record: Incoming) -> "Event":
        """Raises `InvalidRecordError`."""
        value = record.value or b""
        try:
            read = _SUMMARY.decode(value)
        except ValueError as error:
            raise InvalidRecordError(str(error)) from None
        return cls(record.partition, record.offset, read.ride_id, read.type, read.at, read.product, value)

    @property
    def webhook_id(self) -> str:
        """A digest of the record. A ride's id can be used again, and offsets change if a topic is copied."""
        return "msg_" + hashlib.sha256(self.value).hexdigest()[:32]

    def is_wanted(self, types: Collection[str] | None, test_products: Collection[str]) -> bool:
        return (types is None or self.type in types) and self.product not in test_products

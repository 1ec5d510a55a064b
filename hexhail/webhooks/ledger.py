"""Reads events from the ledger's records."""

import logging
from collections.abc import Iterable, Iterator

from confluent_kafka import Message

from hexhail.webhooks.events import Event
from processors.schema.records import InvalidRecordError
from topology.kafka.messages import incoming

log = logging.getLogger("hexhail.webhooks")


def events_in(messages: Iterable[Message]) -> Iterator[Event]:
    """Passes over a record that is no event, which only another program can have written."""
    for record in map(incoming, messages):
        try:
            yield Event.of(record)
        except InvalidRecordError as error:
            where = record.offset, record.topic, record.partition
            log.warning("passing over offset %d of %s partition %d: %s", *where, error)

"""Reads again the requests and actions that the gate has passed on, and gives the commands that it made."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from confluent_kafka import Message

from processors.gate.actions import route_action
from processors.gate.requests import route_request
from processors.published import Published
from processors.schema.commands import COMMAND, Command
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.topics import DISPATCH_COMMANDS, RIDE_ACTIONS
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.kafka.admin import Admin
from topology.kafka.groups import GroupOffsets
from topology.kafka.messages import headers_of, incoming
from topology.kafka.offsets import Span, whole_span
from topology.kafka.reading import scan
from topology.kafka.topics import partitions_of
from topology.runners.gate.runner import new_decoder
from topology.settings import Settings

if TYPE_CHECKING:
    from topology.runners.gate.decoding import Decoder

_REGISTRY_PATIENCE_S = 30


def passed_commands(admin: Admin, settings: Settings, published: Published, name: str) -> Iterator[Command]:
    """The commands made from one input topic, up to the gate's offsets. The gate will pass on the rest."""
    firsts, ends = whole_span(admin, partitions_of(admin, [settings.topic(name)]), committed=True)
    with closing(GroupOffsets(settings, "gate-requests")) as group:
        read_to = {tp: min(at, ends[tp]) for tp, at in group.committed(ends).items()}
    decoder = new_decoder(settings, name)
    for messages in scan(settings, "repair", Span(firsts, read_to)):
        for record in _decoded(decoder, messages) if decoder else map(incoming, messages):
            yield from commands_of(name, record, published, now_ms())


def commands_of(name: str, record: Incoming, published: Published, now: int) -> list[Command]:
    """The commands that the gate makes of a record. An invalid record gives none: it was a dead letter."""
    try:
        outputs = route_action(record, now) if name == RIDE_ACTIONS else route_request(record, published, now)
    except InvalidRecordError:
        return []
    return [COMMAND.decode(each.value) for each in outputs if each.topic == DISPATCH_COMMANDS]


def _decoded(decoder: "Decoder", messages: list[Message]) -> Iterable[Incoming]:
    """In the order of their offsets. Waits for the schemas that they need."""
    records = (incoming(each)._replace(headers=headers_of(each)) for each in messages)
    runs, deadline = decoder.sift(records).runs, time.monotonic() + _REGISTRY_PATIENCE_S
    while decoder.first_offsets():
        if time.monotonic() > deadline:
            raise HexhailError(
                f"nothing is repaired yet: {decoder.trouble or 'the schema registry is silent'}"
            )
        time.sleep(0.01)
        runs += released.runs if (released := decoder.release()) else []
    return sorted((record for run in runs for record in run), key=lambda record: record.offset)

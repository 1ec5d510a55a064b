"""Turns Avro and Protobuf records into JSON, and holds back those whose schema is not known yet."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from confluent_kafka import Message

from processors.schema.inputs import check_size
from processors.schema.records import Incoming, InvalidRecordError
from topology.kafka.messages import Messages, headers_of, incoming, tp_of
from topology.kafka.offsets import TopicAndPartition
from topology.registry.frames import frame_of
from topology.registry.schemas import Schemas

MOST_HELD = 20_000


def _as_it_came(message: Message) -> Incoming:
    """The record with its headers. A dead letter must keep them, since one may name the schema."""
    return incoming(message)._replace(headers=headers_of(message))


class Decoded(Messages):
    def __init__(self, topic: str, messages: list[Message], values: list[bytes | None]) -> None:
        super().__init__(topic, messages)
        self._values = values

    def values(self) -> list[bytes | None]:
        return self._values

    def __getitem__(self, position: int) -> Incoming:
        return _as_it_came(self._messages[position])

    def __iter__(self) -> Iterator[Incoming]:
        return (
            record._replace(value=value)
            for record, value in zip(super().__iter__(), self._values, strict=True)
        )


class Sifted(NamedTuple):
    runs: list[Messages]
    refused: list[tuple[Incoming, str]]


class Decoder:
    def __init__(self, schemas: Schemas, names: Mapping[str, str]) -> None:
        """`names` has the stage's name for each topic on the broker."""
        self.schemas = schemas
        self._names = names
        self._held: deque[Message] = deque()
        self._held_keys: set[bytes] = set()

    @property
    def is_full(self) -> bool:
        return len(self._held) >= MOST_HELD

    @property
    def trouble(self) -> str | None:
        return self.schemas.trouble if self._held else None

    def sift(self, messages: list[Message]) -> Sifted:
        """Decodes the records whose schemas are known, and holds back the others.

        A record is also held if an earlier one with its key is, so that a ride's actions keep their order.
        """
        ready: list[tuple[Message, bytes | None]] = []
        refused = []
        for message in messages:
            value = message.value() or b""
            try:
                check_size(value)
                frame = frame_of(value, headers_of(message)) if value else None
                is_readable = frame is None or self.schemas.is_settled(frame.schema_id)
                if is_readable and not (self._held_keys and message.key() in self._held_keys):
                    ready.append((message, self.schemas.to_json(frame) if frame else message.value()))
                    continue
            except InvalidRecordError as error:
                refused.append((_as_it_came(message), str(error)))
                continue
            self._held.append(message)
            if key := message.key():
                self._held_keys.add(key)
        runs = (([*run], topic) for topic, run in groupby(ready, lambda each: each[0].topic() or ""))
        return Sifted(
            [Decoded(self._names[topic], [m for m, _ in run], [v for _, v in run]) for run, topic in runs],
            refused,
        )

    def release(self) -> Sifted | None:
        """Decodes the held records that need not wait any longer. Call it often."""
        if not (self.schemas.has_news() and self._held):
            return None
        held, self._held, self._held_keys = [*self._held], deque(), set()
        return self.sift(held)

    def drop_oldest(self) -> int:
        """Drops the oldest held records, and returns how many. Only for pings, which newer ones replace."""
        dropped = len(self._held) - MOST_HELD // 2
        for _ in range(dropped):
            self._held.popleft()
        return dropped

    def first_offsets(self) -> dict[TopicAndPartition, int]:
        """The first held offset in each partition. No commit may pass these."""
        firsts: dict[TopicAndPartition, int] = {}
        for message in self._held:
            tp, offset = tp_of(message), message.offset() or 0
            firsts[tp] = min(offset, firsts.get(tp, offset))
        return firsts

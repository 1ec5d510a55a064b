"""Turns Avro and Protobuf records into JSON, and holds back those whose schema is not known yet."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from processors.kernel import RecordBlock
from processors.schema.inputs import check_size
from processors.schema.records import Incoming, InvalidRecordError
from processors.stage import Fetched, RecordList, Records
from topology.kafka.offsets import TopicAndPartition
from topology.registry.frames import frame_of
from topology.registry.schemas import Schemas

MOST_HELD = 20_000


@dataclass(frozen=True)
class Decoded(RecordList):
    """Its `records` have JSON values."""

    originals: list[Incoming]

    def __getitem__(self, position: int) -> Incoming:
        return self.originals[position]


class Sifted(NamedTuple):
    runs: list[Records]
    refused: list[tuple[Incoming, str]]


class Decoder:
    def __init__(self, schemas: Schemas, names: Mapping[str, str]) -> None:
        """`names` has the stage's name for each topic on the broker."""
        self.schemas = schemas
        self._names = names
        self._held: deque[Incoming] = deque()
        self._held_keys: set[bytes] = set()

    @property
    def is_full(self) -> bool:
        return len(self._held) >= MOST_HELD

    @property
    def trouble(self) -> str | None:
        return self.schemas.trouble if self._held else None

    def sift_block(self, name: str, block: RecordBlock) -> Sifted:
        """As `sift`. Plain JSON passes as it is, unless it might have to wait behind a held record."""
        if self._held_keys or block.may_name_schemas():
            return self.sift(block.records())
        return Sifted([Fetched(name, block)], [])

    def sift(self, records: Iterable[Incoming]) -> Sifted:
        """Decodes the records whose schemas are known, and holds back the others. They need their headers.

        A record is also held if an earlier one with its key is, so that a ride's actions keep their order.
        """
        ready: list[tuple[Incoming, Incoming]] = []
        refused = []
        for record in records:
            topic, partition, offset, time_ms, key, value, headers = record
            try:
                check_size(value or b"")
                frame = frame_of(value, headers) if value else None
                is_readable = frame is None or self.schemas.is_settled(frame.schema_id)
                if is_readable and key not in self._held_keys:
                    as_json = self.schemas.to_json(frame) if frame else value
                    ready.append((Incoming(topic, partition, offset, time_ms, key, as_json), record))
                    continue
            except InvalidRecordError as error:
                refused.append((record, str(error)))
                continue
            self._held.append(record)
            if key:
                self._held_keys.add(key)
        runs = (([*run], topic) for topic, run in groupby(ready, lambda each: each[0].topic))
        return Sifted(
            [Decoded(self._names[topic], [d for d, _ in run], [o for _, o in run]) for run, topic in runs],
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
        for record in self._held:
            tp, offset = (record.topic, record.partition), record.offset
            firsts[tp] = min(offset, firsts.get(tp, offset))
        return firsts

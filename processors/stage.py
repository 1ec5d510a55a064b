"""What a runner gives to the gate or a matcher, and what it gets back.

`take` gets a batch and the time, and returns what follows at once. `tick` does a bounded piece of the work
that is left or due, so a runner calls it after each batch, and often. While `is_idle`, no `tick` returns
anything but a change of surge. The dispatcher returns transactions instead: see `DispatcherStage`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from processors.kernel import RecordBlock
from processors.schema.records import Bulk, Headers, Incoming, Outgoing

Outputs = list[Outgoing | Bulk]


class Records(Protocol):
    """A batch from one topic. Its columns can be read without making an object of each record."""

    @property
    def topic(self) -> str:
        """The topic's name as in the docs. A record's own `topic` is the name on the broker."""

    def values(self) -> list[bytes | None]: ...

    def times_ms(self) -> list[int]: ...

    def headers(self, position: int) -> Headers: ...

    def __len__(self) -> int: ...

    def __getitem__(self, position: int) -> Incoming:
        """The record as it came, for a dead letter. The other methods give Avro and Protobuf as JSON."""

    def __iter__(self) -> Iterator[Incoming]: ...


@dataclass(frozen=True)
class RecordList:
    """`Records` in memory."""

    topic: str
    records: Sequence[Incoming]

    def values(self) -> list[bytes | None]:
        return [record.value for record in self.records]

    def times_ms(self) -> list[int]:
        return [record.time_ms for record in self.records]

    def headers(self, position: int) -> Headers:
        return self.records[position].headers

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, position: int) -> Incoming:
        return self.records[position]

    def __iter__(self) -> Iterator[Incoming]:
        return iter(self.records)


@dataclass(frozen=True)
class Fetched:
    """`Records` that the kernel has unpacked."""

    topic: str
    block: RecordBlock

    def values(self) -> list[bytes | None]:
        return self.block.values()

    def times_ms(self) -> list[int]:
        return self.block.times_ms()

    def headers(self, position: int) -> Headers:
        return self.block[position].headers

    def __len__(self) -> int:
        return len(self.block)

    def __getitem__(self, position: int) -> Incoming:
        return self.block[position]

    def __iter__(self) -> Iterator[Incoming]:
        return iter(self.block.records())


def block_of(records: Records) -> RecordBlock:
    """The records in the form that the kernel takes."""
    return records.block if isinstance(records, Fetched) else RecordBlock(records)


def one_by_one(outputs: Iterable[Outgoing | Bulk]) -> list[Outgoing]:
    return [
        each for output in outputs for each in (output.records() if isinstance(output, Bulk) else [output])
    ]

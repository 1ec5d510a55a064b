"""The dispatcher: commands go in, and a transaction comes out for its runner to commit."""

from collections import Counter, deque
from collections.abc import Collection
from typing import NamedTuple, Protocol

from processors.dispatcher.batch import Batch, Change, timeout_record
from processors.dispatcher.machine import Store
from processors.published import Published
from processors.schema.records import Incoming, Outgoing

_TIMERS_PER_TICK = 1000
_WRITTEN_PER_BYTE_READ = 4
"""Usual commands write no more than this."""


class RideStore(Store, Protocol):
    """The runner writes a transaction's changes to it after the commit."""

    def take_due(self, partition: int, now_ms: int, most: int) -> list[tuple[bytes, int]]:
        """The keys and times of the rides, zones and alarms whose timers have fired. Each is given once."""


class Transaction(NamedTuple):
    records: list[Outgoing]
    changes: list[Change]
    next_offsets: dict[int, int]
    """By partition of `dispatch-commands`, for those that it has read from."""
    searches: list[Outgoing]
    """To send after the commit. One that is lost is asked again."""
    counts: Counter[str]
    weight_bytes: int


class DispatcherStage:
    def __init__(self, published: Published, store: RideStore) -> None:
        self._published = published
        self._store = store

    def take(
        self, commands: deque[Incoming], owned: Collection[int], most_bytes: float, now_ms: int
    ) -> Transaction:
        """Takes as many off the queue as fit. Changes no state, so dropping the transaction undoes it."""
        batch, next_offsets = Batch(self._published, now_ms, self._store, owned), {}
        while commands and _weight_of(batch) < most_bytes:
            batch.handle(command := commands.popleft())
            next_offsets[command.partition] = command.offset + 1
        scope, changes = batch.scope, [*batch.changes()]
        return Transaction(
            scope.records, changes, next_offsets, scope.searches, scope.counts, _weight_of(batch)
        )

    def tick(self, owned: Collection[int], now_ms: int) -> list[Outgoing]:
        """A `Timeout` for each ride, zone and alarm that is due."""
        return [
            timeout_record(partition, key, due_at)
            for partition in owned
            for key, due_at in self._store.take_due(partition, now_ms, _TIMERS_PER_TICK // len(owned) + 1)
        ]


def _weight_of(batch: Batch) -> int:
    """Leaves out the largest state that was read.

    A full zone can exceed the limit alone, and each transaction would then hold one command.
    """
    return max(batch.read_bytes - batch.heaviest_bytes, batch.written_bytes // _WRITTEN_PER_BYTE_READ)

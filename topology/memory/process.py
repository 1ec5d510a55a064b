"""What the three kinds of process in memory have in common: readers from the graph, a clock, and restarts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from processors.schema.records import Incoming
from processors.schema.topics import SHARD_MAP
from processors.stage import Outputs, one_by_one
from topology.graph import NODES, STAGES
from topology.memory.broker import Reader

if TYPE_CHECKING:
    from topology.memory.cluster import Cluster

TICK_MS = 125
"""The time between ticks while a stage has work waiting. An idle stage gets none, so that a run can end."""
_RANKS_PER_STAGE = 100


class Process(ABC):
    kind: ClassVar[str]
    not_read: ClassVar[tuple[str, ...]] = (SHARD_MAP,)
    """The graph's topics that get no reader. In place of `shard-map`, all processes share one `Published`."""

    def __init__(self, cluster: "Cluster", partitions: Sequence[int]) -> None:
        self._cluster, self._node, self.partitions = cluster, NODES[self.kind], partitions
        self._agenda, self._broker = cluster.agenda, cluster.broker
        self._down_until = self._skew_ms = 0
        self._tick_at: int | None = None
        # Ranks order the work of one instant. Records flow from stage to stage, and each stage reads all its
        # records before its tick.
        first_rank = _RANKS_PER_STAGE * (STAGES.index(self.kind) + 1)
        self._tick_rank = first_rank + _RANKS_PER_STAGE - 1
        self._followers = self._new_readers(self._node.follows, first_rank, is_followed=True)
        shared = self._new_readers(self._node.shares, first_rank + len(self._node.follows), is_followed=False)
        self.readers = self._followers + shared
        self._start_unless_down()

    @property
    def now_ms(self) -> int:
        return self._agenda.now_ms + self._skew_ms

    def restart(self, down_ms: int = 0) -> None:
        """Loses all that is in its memory, as in a crash."""
        self._down_until = max(self._down_until, self._agenda.now_ms + down_ms)
        for reader in self.readers:
            reader.stall(down_ms)
        self._agenda.after(down_ms, self._start_unless_down)

    @abstractmethod
    def _start(self) -> None:
        """Makes the stage anew, and puts the readers where a new process would."""

    @abstractmethod
    def _take(self, batch: list[Incoming], is_followed: bool) -> bool:
        """False if the stage does not want it yet."""

    @abstractmethod
    def _tick(self) -> int | None:
        """Ticks the stage. Returns the milliseconds until it needs another tick, or None."""

    def _send(self, outputs: Outputs, is_guaranteed: bool) -> None:
        for record in one_by_one(outputs):
            if record.topic not in self._node.writes:
                raise AssertionError(f"the graph does not let the {self.kind} write {record.topic}")
            for after_ms in (0,) if is_guaranteed else self._broker.conditions.arrivals_ms(record):
                if after_ms:
                    self._agenda.after(after_ms, self._broker.write, record)
                else:
                    self._broker.write(record)

    def _new_readers(self, topics: Sequence[str], first_rank: int, is_followed: bool) -> list[Reader]:
        return [
            Reader(self._broker, topic, partition, partial(self._on_batch, is_followed), rank)
            for rank, topic in enumerate(topics, first_rank)
            for partition in (self._broker.partitions_of(topic) if is_followed else self.partitions)
            if topic not in self.not_read
        ]

    def _start_unless_down(self) -> None:
        if self._agenda.now_ms >= self._down_until:
            self._skew_ms = self._broker.conditions.skew_ms()
            self._start()
            self._tick_after(0)

    def _on_batch(self, is_followed: bool, batch: list[Incoming]) -> bool:
        is_taken = self._take(batch, is_followed)
        self._tick_after(0 if is_taken else TICK_MS)
        return is_taken

    def _tick_after(self, ms: int) -> None:
        at = self._agenda.now_ms + ms
        if self._cluster.ticks and (self._tick_at is None or at < self._tick_at):
            self._tick_at = at
            self._agenda.after(ms, self._on_tick, at, rank=self._tick_rank)

    def _on_tick(self, at: int) -> None:
        if at != self._tick_at:
            return
        self._tick_at = None
        if at >= self._down_until:
            if (after_ms := self._tick()) is not None:
                self._tick_after(max(after_ms, 0))
            for reader in self.readers:
                reader.wake()

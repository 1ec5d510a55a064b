"""Each stage as a process in memory. These do what `topology.runners` does on Kafka, and hold no policy."""

from collections import Counter, deque
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

from processors.dispatcher.batch import Change
from processors.dispatcher.stage import DispatcherStage
from processors.gate.admission import ReadOffsets
from processors.gate.stage import GateStage
from processors.matcher.stage import DEMAND_TOPICS, MatcherStage, demand_memory_ms
from processors.rules import to_ms
from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import (
    DRIVER_HOLDS,
    DRIVER_LOCATIONS,
    RIDE_STATE,
    RIDER_REQUESTS,
    SHARD_MAP,
)
from processors.stage import RecordList
from topology.memory.broker import Reader
from topology.memory.process import TICK_MS, Process
from topology.memory.stores import MemoryRideStore

if TYPE_CHECKING:
    from topology.memory.cluster import Cluster

_COMMIT_INTERVAL_MS = 500


class GateProcess(Process):
    kind = "gate"

    def __init__(self, cluster: "Cluster", partitions: Sequence[int]) -> None:
        self.committed: Counter[Reader] = Counter()
        super().__init__(cluster, partitions)

    def _start(self) -> None:
        cluster = self._cluster
        self.stage = GateStage(cluster.rules, cluster.published, cluster.counts, cluster.gate_limits)
        self._commit_at = self.now_ms + _COMMIT_INTERVAL_MS
        for reader in self.readers:
            reader.seek(self.committed[reader])

    def _take(self, batch: list[Incoming], is_followed: bool) -> bool:
        if is_wanted := self.stage.wants(topic := batch[0].topic, self.now_ms):
            self._send(self.stage.take(RecordList(topic, batch), self.now_ms), is_guaranteed=True)
        return is_wanted

    def _tick(self) -> int | None:
        readers = (reader for dispatcher in self._cluster.dispatchers for reader in dispatcher.readers)
        progress = {each.partition: ReadOffsets(each.offset, each.log.end) for each in readers}
        self.stage.admission.observe(progress, self.now_ms)
        self._send(self.stage.tick(self.now_ms), is_guaranteed=True)
        if self.now_ms >= self._commit_at:
            self.commit()
        is_committed = all(reader.offset == self.committed[reader] for reader in self.readers)
        return None if is_committed and self.stage.is_idle else TICK_MS

    def commit(self) -> None:
        self._commit_at = self.now_ms + _COMMIT_INTERVAL_MS
        self._send(self.stage.flush(), is_guaranteed=True)
        unsent = self.stage.shed.first_offsets()
        for reader in self.readers:
            at_most = unsent.get(reader.partition, inf) if reader.topic == RIDER_REQUESTS else inf
            self.committed[reader] = int(min(reader.offset, at_most))


class MatcherProcess(Process):
    kind = "matcher"

    def _start(self) -> None:
        cluster, rules = self._cluster, self._cluster.rules
        self.store = cluster.new_cell_store()
        self.stage = MatcherStage(
            rules,
            cluster.published,
            self.store,
            lambda _: cluster.roads,
            cluster.counts,
            cluster.matcher_limits,
        )
        self.stage.assign(set(self.partitions))
        for reader in self._followers:
            since_ms = self.now_ms - demand_memory_ms(reader.topic, cluster.published.policy)
            reader.seek_time(since_ms if reader.topic in DEMAND_TOPICS else 0)
        self._ends = {
            each: each.log.end for each in self.readers if each.topic in (DRIVER_HOLDS, DRIVER_LOCATIONS)
        }
        for reader in self._ends:
            if reader.topic == DRIVER_LOCATIONS:
                reader.seek_time(self.now_ms - to_ms(rules.driver_ttl_s))
                if reader.offset:
                    self.stage.skip_older_pings(self.now_ms)
        self._note_catching_up()

    def _take(self, batch: list[Incoming], is_followed: bool) -> bool:
        topic = DEMAND_TOPICS.get(batch[0].topic, batch[0].topic) if is_followed else batch[0].topic
        if is_wanted := self.stage.wants(topic):
            self._send(self.stage.take(RecordList(topic, batch), self.now_ms), is_guaranteed=False)
        return is_wanted

    def _tick(self) -> int | None:
        self._note_catching_up()
        self._send(self.stage.tick(self.now_ms), is_guaranteed=False)
        return 0 if self.stage.has_more else None if self.stage.is_idle else TICK_MS

    def _note_catching_up(self) -> None:
        self._ends = {reader: end for reader, end in self._ends.items() if reader.offset < end}
        for topic in {DRIVER_HOLDS, DRIVER_LOCATIONS} - {reader.topic for reader in self._ends}:
            self.stage.caught_up(topic)


class DispatcherProcess(Process):
    """A transaction is atomic here, so fencing is left to the tests on a real broker."""

    kind = "dispatcher"
    not_read = (SHARD_MAP, RIDE_STATE, DRIVER_HOLDS)
    """It restores from the changelogs in one step."""

    def _start(self) -> None:
        self.store = MemoryRideStore()
        self.stage = DispatcherStage(self._cluster.published, self.store)
        latest = {
            (topic, partition, record.key or b""): record.value
            for topic in (RIDE_STATE, DRIVER_HOLDS)
            for partition in self.partitions
            for record in self._broker.logs[topic, partition].records
        }
        self.store.write(Change.read(*where, value) for where, value in latest.items())

    def _take(self, batch: list[Incoming], is_followed: bool) -> bool:
        transaction = self.stage.take(deque(batch), self.partitions, inf, self.now_ms)
        if not self._broker.conditions.commits(batch, self.now_ms):
            return False
        changes = [Outgoing(each.topic, each.key, each.value, each.partition) for each in transaction.changes]
        self._send([*transaction.records, *changes], is_guaranteed=True)
        self.store.write(transaction.changes)
        self._send([*transaction.searches], is_guaranteed=False)
        self._cluster.counts.update(transaction.counts)
        return True

    def _tick(self) -> int | None:
        self._send([*self.stage.tick(self.partitions, self.now_ms)], is_guaranteed=True)
        due_at = self.store.next_due_at()
        return None if due_at is None else due_at - self.now_ms

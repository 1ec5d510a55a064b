"""Topics as lists, and readers of them."""

from collections import defaultdict
from collections.abc import Callable

from partitioners.murmur2 import key_to_partition
from processors.schema.records import BY_KEY, Incoming, Outgoing
from topology.graph import INPUTS
from topology.memory.agenda import Agenda
from topology.memory.conditions import Conditions

INPUT_PARTITIONS = 2


class Log:
    """One partition."""

    def __init__(self) -> None:
        self.first = self.end = 0
        self.records: list[Incoming] = []
        self.readers: list[Reader] = []


class MemoryBroker:
    def __init__(self, partitions: int, agenda: Agenda, conditions: Conditions, keeps_history: bool) -> None:
        """Without history, a record is dropped once all readers have it. No process can restart then."""
        self._partitions = partitions
        self._keeps_history = keeps_history
        self.agenda = agenda
        self.conditions = conditions
        self.logs: defaultdict[tuple[str, int], Log] = defaultdict(Log)
        self.history: list[Incoming] = []
        """Every record of every topic, in the order written."""

    def partitions_of(self, topic: str) -> range:
        return range(INPUT_PARTITIONS if topic in INPUTS else self._partitions)

    def write(self, outgoing: Outgoing) -> None:
        topic, key, value, partition, headers = outgoing
        if partition == BY_KEY:
            partition = key_to_partition(key or b"", len(self.partitions_of(topic)))
        log = self.logs[topic, partition]
        record = Incoming(topic, partition, log.end, self.agenda.now_ms, key, value, headers)
        if self._keeps_history:
            self.history.append(record)
        elif not any(reader.is_awake or reader.offset < log.end for reader in log.readers):
            log.first, log.records = log.end, []
        log.records.append(record)
        log.end += 1
        for reader in log.readers:
            reader.wake()


class Reader:
    """Reads one partition in order, in batches. If `take` returns False, the batch waits for a `wake`."""

    def __init__(
        self,
        broker: MemoryBroker,
        topic: str,
        partition: int,
        take: Callable[[list[Incoming]], bool],
        rank: int = 0,
    ) -> None:
        self._agenda, self._conditions = broker.agenda, broker.conditions
        self._take = take
        self._rank = rank
        self.topic, self.partition = topic, partition
        self.log = broker.logs[topic, partition]
        self.log.readers.append(self)
        self.offset = self.stalled_until = 0
        self.is_awake = False

    def wake(self) -> None:
        if not self.is_awake and self.offset < self.log.end:
            self.is_awake = True
            self._agenda.after(self._conditions.delay_ms(), self._poll, rank=self._rank)

    def stall(self, ms: int) -> None:
        self.stalled_until = max(self.stalled_until, self._agenda.now_ms + ms)

    def seek(self, offset: int) -> None:
        self.offset = max(offset, self.log.first)
        self.wake()

    def seek_time(self, time_ms: int) -> None:
        self.seek(self.log.first + sum(record.time_ms < time_ms for record in self.log.records))

    def _poll(self) -> None:
        if (left_ms := self.stalled_until - self._agenda.now_ms) > 0:
            self._agenda.after(left_ms + self._conditions.delay_ms(), self._poll, rank=self._rank)
            return
        start = self.offset - self.log.first
        batch = self.log.records[start : start + self._conditions.batch_size()]
        is_taken = not batch or self._take(batch)
        self.is_awake = False
        if is_taken:
            self.seek(self.offset + len(batch))

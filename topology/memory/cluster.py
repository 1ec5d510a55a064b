"""A whole Hexhail in memory."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from processors.gate import admission as gate_admission
from processors.matcher import admission as matcher_admission
from processors.matcher.cell_store import CellStore
from processors.matcher.roads import RoadRouter
from processors.policy.policy import Shape, plan_of
from processors.published import Published
from processors.rules import Rules
from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import DRIVER_EVENTS
from topology.memory.agenda import Agenda
from topology.memory.broker import MemoryBroker, Reader
from topology.memory.conditions import Conditions
from topology.memory.stages import DispatcherProcess, GateProcess, MatcherProcess
from topology.memory.stores import MemoryCellStore


@dataclass
class Cluster:
    """One gate, and some matchers and dispatchers. Nothing happens until its agenda is run."""

    rules: Rules
    agenda: Agenda
    matcher_count: int = 1
    dispatcher_count: int = 1
    roads: RoadRouter | None = None
    conditions: Conditions = field(default_factory=Conditions)
    new_cell_store: Callable[[], CellStore] = MemoryCellStore
    gate_limits: gate_admission.BacklogLimits = gate_admission.LIMITS
    matcher_limits: matcher_admission.SearchLimits = matcher_admission.LIMITS
    shapes: dict[str, Shape] = field(default_factory=dict)
    """Of the cities and zones, by the names of their files."""
    keeps_history: bool = True
    ticks: bool = True
    """Without ticks records are delivered, and a test takes each further step itself."""

    def __post_init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.published = Published(self.rules, plan_of(self.rules, self.shapes))
        self.broker = MemoryBroker(self.rules.partitions, self.agenda, self.conditions, self.keeps_history)
        self.gate = GateProcess(self, self.broker.partitions_of(DRIVER_EVENTS))
        self.matchers = [MatcherProcess(self, own) for own in self._share(self.matcher_count)]
        self.dispatchers = [DispatcherProcess(self, own) for own in self._share(self.dispatcher_count)]

    def send(self, records: Iterable[Outgoing]) -> None:
        for record in records:
            self.broker.write(record)

    def listen(self, topics: Iterable[str], hear: Callable[[Incoming], object]) -> None:
        """As a user's consumer would."""

        def take(batch: list[Incoming]) -> bool:
            for record in batch:
                hear(record)
            return True

        for topic in topics:
            for partition in self.broker.partitions_of(topic):
                Reader(self.broker, topic, partition, take)

    def _share(self, processes: int) -> list[range]:
        every = range(self.rules.partitions)
        return [every[number::processes] for number in range(min(processes, len(every)))]

"""What the state machines have in common."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Protocol, TypeVar

from partitioners.regions import Partitioner
from processors.policy.policy import Policy
from processors.schema.commands import Command
from processors.schema.records import Outgoing
from processors.schema.topics import RIDE_STATE
from processors.schema.wire import RecordCodec

State = TypeVar("State")
Message = TypeVar("Message")
StoredRecords = dict[bytes, bytes]
"""The changelog records that hold one machine's state, by key."""


class Store(Protocol):
    """The committed records of the changelogs."""

    def lookup(self, topic: str, partition: int, key: bytes) -> bytes | None: ...

    def scan(self, partition: int, prefix: bytes) -> StoredRecords:
        """Those of `ride-state` whose keys begin so."""


@dataclass(slots=True)
class Scope:
    """What a step may know, and where it puts what it sends. One serves a whole transaction."""

    now_ms: int
    policy: Policy
    partitioner: Partitioner
    quote_key: bytes
    written_at: int = 0
    """Of the command in hand. After a backlog this is long before `now_ms`."""
    records: list[Outgoing] = field(default_factory=list)
    """For the transaction."""
    commands: deque[Command] = field(default_factory=deque)
    """For other machines."""
    searches: list[Outgoing] = field(default_factory=list)
    """For after the commit."""
    counts: Counter[str] = field(default_factory=Counter)


class Machine(ABC, Generic[State, Message]):
    """Each has the commands with one key. Its state is one record under that key, unless it says otherwise.

    A record with a table `timers` has its machine woken at the earliest of those times.
    """

    changelog: ClassVar[str] = RIDE_STATE
    codec: RecordCodec[State]

    @abstractmethod
    def step(self, state: State | None, command: Message, scope: Scope) -> State | None:
        """Gives the next state, which may be the same object. None is a machine with nothing to remember."""

    def ignores(self, command: Message, record: bytes) -> bool:
        """A shortcut: True only if `step` would do nothing, as the stored record shows without decoding."""
        return False

    def due_at(self, state: State) -> int | None:
        return None

    def read(self, store: Store, partition: int, key: bytes) -> StoredRecords:
        value = store.lookup(self.changelog, partition, key)
        return {key: value} if value else {}

    def decode(self, key: bytes, records: StoredRecords) -> State:
        return self.codec.decode(records[key])

    def encode(self, key: bytes, state: State) -> StoredRecords:
        return {key: self.codec.encode(state)}

"""Runs commands against stored state, and collects what one transaction must hold."""

from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple, get_args

from msgspec import Struct

from partitioners.murmur2 import key_to_partition
from processors.dispatcher.alarm import AlarmMachine
from processors.dispatcher.driver.machine import DriverMachine
from processors.dispatcher.machine import Machine, Scope, Store, StoredRecords
from processors.dispatcher.ride.machine import RideMachine
from processors.dispatcher.rider import RiderMachine
from processors.dispatcher.zone.machine import ZoneMachine
from processors.migration.records import read_commands
from processors.published import Published
from processors.schema.commands import (
    ALARM_KEY,
    ZONE_KEY,
    AlarmCommand,
    AlarmTimeout,
    Command,
    DriverCommand,
    RideCommand,
    RiderCommand,
    Timeout,
    ZoneCommand,
    ZoneTimeout,
    addressee,
    command_record,
)
from processors.schema.records import Incoming, InvalidRecordError, Outgoing, dead_letter
from processors.schema.wire import Record, RecordCodec

_MACHINES: dict[Any, Machine[Any, Any]] = {
    RideCommand: RideMachine(),
    DriverCommand: DriverMachine(),
    ZoneCommand: ZoneMachine(),
    RiderCommand: RiderMachine(),
    AlarmCommand: AlarmMachine(),
}
_MACHINE_FOR = {kind: machine for kinds, machine in _MACHINES.items() for kind in get_args(kinds)}
_TIMEOUT_BY_KEY: dict[bytes, Callable[[str, int], Command]] = {ZONE_KEY: ZoneTimeout, ALARM_KEY: AlarmTimeout}
_MOST_WRITTEN_BYTES = 16 << 20
"""One command can set off hundreds. Past this, those for the process's own partitions go by the topic too."""


class _Timed(Record):
    timers: dict[str, int] | None = None


_TIMED = RecordCodec[_Timed](_Timed)


class Change(NamedTuple):
    """A changelog record, with the time at which its machine next needs waking."""

    topic: str
    partition: int
    key: bytes
    value: bytes | None
    due_at: int | None = None

    @classmethod
    def read(cls, topic: str, partition: int, key: bytes, value: bytes | None) -> "Change":
        """From its changelog, for a restore. Raises `OlderFormatError`."""
        timers = _TIMED.decode(value).timers if value else None
        return cls(topic, partition, key, value, min(timers.values()) if timers else None)


def timeout_record(partition: int, key: bytes, due_at: int) -> Outgoing:
    """A due timer only writes this: a change of state with no input offset could not be fenced."""
    kind = _TIMEOUT_BY_KEY.get(key[:2])
    timeout = kind(key[2:].decode(), due_at) if kind else Timeout(key.decode(), due_at)
    return command_record(timeout)._replace(partition=partition)


class _Loaded(Struct, gc=False):
    stored: StoredRecords
    state: Any


class Batch:
    """Writes nothing, so dropping it undoes it."""

    def __init__(self, published: Published, now_ms: int, store: Store, owned: Container[int] = ()) -> None:
        """A command for one of the `owned` partitions is run at once, which saves a transaction per hop."""
        self._store, self._owned = store, owned
        self.scope = Scope(now_ms, published.policy, published.partitioner(now_ms), published.quote_key)
        self._loaded: dict[tuple[Machine[Any, Any], int, bytes], _Loaded] = {}
        self.read_bytes = 0
        """Of the commands, and of the state that they have read."""
        self.heaviest_bytes = 0
        """The largest state among that."""
        self._written_bytes = self._measured = 0

    def handle(self, record: Incoming) -> None:
        """Runs the command, and all that it sets off in the process's own partitions."""
        scope = self.scope
        self.read_bytes += len(record.value or b"")
        scope.counts["commands"] += 1
        scope.written_at = min(record.time_ms, scope.now_ms)
        try:
            commands = read_commands(record, scope.policy)
        except InvalidRecordError as error:
            self._reject(record, error)
            return
        scope.commands += commands
        while scope.commands:
            key = addressee(command := scope.commands.popleft())
            if key == record.key:
                self._step(record.partition, key, command, record)
            elif (
                partition := key_to_partition(key, scope.partitioner.partitions)
            ) in self._owned and self.written_bytes < _MOST_WRITTEN_BYTES:
                self._step(partition, key, command, record)
            else:
                scope.records.append(command_record(command))

    @property
    def written_bytes(self) -> int:
        """Of the records so far. Each event repeats its whole ride, so they can outweigh the commands."""
        records = self.scope.records
        for record in records[self._measured :]:
            self._written_bytes += len(record.value or b"")
        self._measured = len(records)
        return self._written_bytes

    def changes(self) -> Iterator[Change]:
        for (machine, partition, key), loaded in self._loaded.items():
            stored, state = loaded.stored, loaded.state
            records = {} if state is None else machine.encode(key, state)
            for name in stored:
                if name not in records:
                    yield Change(machine.changelog, partition, name, None)
            for name, value in records.items():
                if value != stored.get(name):
                    due_at = machine.due_at(state) if name == key else None
                    yield Change(machine.changelog, partition, name, value, due_at)

    def _step(self, partition: int, key: bytes, command: Command, record: Incoming) -> None:
        machine = _MACHINE_FOR[type(command)]
        if (loaded := self._loaded.get((machine, partition, key))) is None:
            stored = machine.read(self._store, partition, key)
            if stored and machine.ignores(command, stored.get(key, b"")):
                return
            loaded = _Loaded(stored, machine.decode(key, stored) if stored else None)
            self._loaded[machine, partition, key] = loaded
            self.read_bytes += (size := sum(map(len, stored.values())))
            self.heaviest_bytes = max(self.heaviest_bytes, size)
        try:
            loaded.state = machine.step(loaded.state, command, self.scope)
        except InvalidRecordError as error:
            self._reject(record, error)

    def _reject(self, record: Incoming, error: InvalidRecordError) -> None:
        self.scope.records.append(dead_letter(record, str(error)))
        self.scope.counts["dead_letters"] += 1

"""Runs commands against stored state, and collects what one transaction must hold."""

from collections.abc import Callable, Container
from typing import NamedTuple

from partitioners.murmur2 import key_to_partition
from processors.dispatcher import machine, opening, pending
from processors.dispatcher.context import Effects, RideContext
from processors.dispatcher.driver import step_driver, without_times_ahead
from processors.dispatcher.ride import RIDE, PendingActions, Ride, State
from processors.dispatcher.rider import RIDER, Rider, step_rider
from processors.dispatcher.zones.machine import ZoneMachine
from processors.dispatcher.zones.state import ZONE, ZoneState
from processors.published import Published
from processors.schema.commands import (
    COMMAND,
    HOLD,
    RIDER_KEY,
    ZONE_KEY,
    Action,
    Command,
    DriverCommand,
    Grant,
    Hold,
    Open,
    Proposal,
    Release,
    RideCommand,
    RiderCommand,
    Timeout,
    ToDriver,
    ToRide,
    ToZone,
    ZoneCommand,
    ZoneTimeout,
    addressee,
    command_record,
)
from processors.schema.records import Incoming, InvalidRecordError, Outgoing, TooOldError, dead_letter
from processors.schema.topics import DRIVER_HOLDS, RIDE_STATE

Lookup = Callable[[str, int, bytes], bytes | None]
"""The committed value for a changelog's name, a partition and a key."""

_MOST_WRITTEN_BYTES = 16 << 20
"""One command can set off hundreds. Past this, those for the process's own partitions go by the topic too."""


class Change(NamedTuple):
    """A changelog record, with the time at which a ride or a zone next needs waking."""

    topic: str
    partition: int
    key: bytes
    value: bytes | None
    due_at: int | None = None

    @classmethod
    def read(cls, topic: str, partition: int, key: bytes, value: bytes | None) -> "Change":
        """From its changelog, for a restore."""
        if not value or topic != RIDE_STATE or key.startswith(RIDER_KEY):
            return cls(topic, partition, key, value)
        return cls(
            topic, partition, key, value, (ZONE if key.startswith(ZONE_KEY) else RIDE).decode(value).due_at
        )


def timeout_record(partition: int, key: bytes, due_at: int) -> Outgoing:
    """A due timer only writes this: a change of state with no input offset could not be fenced."""
    name = key.removeprefix(ZONE_KEY).decode()
    timeout = ZoneTimeout(name, due_at) if key.startswith(ZONE_KEY) else Timeout(name, due_at)
    return command_record(timeout)._replace(partition=partition)


class Batch:
    """Writes nothing, so dropping it undoes it."""

    def __init__(self, published: Published, now_ms: int, lookup: Lookup, owned: Container[int] = ()) -> None:
        """A command for one of the `owned` partitions is run at once, which saves a transaction per hop."""
        self._owned = owned
        self._policy, self._quote_key = published.policy, published.quote_key
        self._rules = published.policy.rules
        self._partitioner = published.partitioner(now_ms)
        self._written_at = now_ms
        """Of the record in hand."""
        self._lookup = lookup
        self.effects = Effects()
        self.weight_bytes = 0
        """Of the commands and of the state that they have read. Each state is read once."""
        self.heaviest_bytes = 0
        """The largest state among that."""
        self._written_bytes = self._measured = 0
        self._rides: dict[tuple[int, str], Ride | PendingActions | None] = {}
        self._holds: dict[tuple[int, str], Hold] = {}
        self._zones: dict[tuple[int, bytes], ZoneMachine] = {}
        self._riders: dict[tuple[int, bytes], Rider | None] = {}
        self._stored: dict[tuple[str, int, bytes], bytes | None] = {}

    def handle(self, record: Incoming, now_ms: int) -> None:
        self.weight_bytes += len(record.value or b"")
        self.effects.counts["commands"] += 1
        self._written_at = min(record.time_ms, now_ms)
        try:
            command = COMMAND.decode(record.value)
            if isinstance(command, Open | Proposal):
                self._check_request(command)
            elif isinstance(command, Action) and command.verb == "assign" and not command.driver_id:
                raise InvalidRecordError("assign names no driver")
            elif isinstance(command, Action) and command.verb == "reschedule" and not command.pickup_at:
                raise InvalidRecordError("reschedule names no time")
        except InvalidRecordError as error:
            self._reject(record, str(error))
            return
        try:
            self._step(record.partition, command, now_ms)
        except TooOldError as error:
            self.effects.counts["too_old_commands"] += 1
            # A proposal only repeats the request of its `Open`.
            if not isinstance(command, Proposal):
                self._reject(record, str(error))
        while self.effects.commands:
            command = self.effects.commands.popleft()
            partition = key_to_partition(addressee(command), self._partitioner.partitions)
            if partition in self._owned and self.written_bytes < _MOST_WRITTEN_BYTES:
                self._step(partition, command, now_ms)
            else:
                self.effects.records.append(command_record(command))

    @property
    def written_bytes(self) -> int:
        """Of the records so far. Each event repeats its whole ride, so they can outweigh the commands."""
        records = self.effects.records
        while self._measured < len(records):
            self._written_bytes += len(records[self._measured].value or b"")
            self._measured += 1
        return self._written_bytes

    def _reject(self, record: Incoming, reason: str) -> None:
        self.effects.records.append(dead_letter(record, reason))
        self.effects.counts["dead_letters"] += 1

    def _step(self, partition: int, command: Command, now_ms: int) -> None:
        if isinstance(command, ToRide):
            self._route_to_ride(partition, command, now_ms)
        elif isinstance(command, ToDriver):
            self._step_driver(partition, command, now_ms)
        elif isinstance(command, ToZone):
            self._step_zone(partition, command, now_ms)
        else:
            self._step_rider(partition, command)

    def _route_to_ride(self, partition: int, command: RideCommand, now_ms: int) -> None:
        key = partition, command.ride_id
        if key not in self._rides:
            stored = self._read(RIDE_STATE, partition, command.ride_id.encode())
            known = None if stored is None else RIDE.decode(stored)
            if isinstance(known, Ride) and isinstance(command, Open):
                # The usual case: its proposal came first.
                return
            self._rides[key] = known
        ride = self._rides[key]
        if not isinstance(ride, Ride):
            ride = self._step_unknown(ride, command, now_ms)
        self._rides[key] = self._step_ride(ride, command, now_ms) if isinstance(ride, Ride) else ride

    def changes(self) -> list[Change]:
        every = [
            Change(RIDE_STATE, partition, ride_id.encode(), RIDE.encode(ride), ride.due_at)
            if ride
            else Change(RIDE_STATE, partition, ride_id.encode(), None)
            for (partition, ride_id), ride in self._rides.items()
        ] + [
            Change(DRIVER_HOLDS, partition, driver_id.encode(), HOLD.encode(hold))
            for (partition, driver_id), hold in self._holds.items()
            if hold.version or hold.zones or self._stored[DRIVER_HOLDS, partition, driver_id.encode()]
        ]
        for where, zone in ((where, each.zone) for where, each in self._zones.items()):
            every.append(
                Change(
                    RIDE_STATE, *where, ZONE.encode(zone) if zone.visitors or zone.line else None, zone.due_at
                )
            )
        every += (
            Change(RIDE_STATE, *where, RIDER.encode(rider) if rider else None)
            for where, rider in self._riders.items()
        )
        return [change for change in every if change.value != self._stored[change[:3]]]

    def _check_request(self, command: Open | Proposal) -> None:
        """Once in a ride's state, any of these would fail every turn of its partition, or leak a driver."""
        request = command.request
        if request.ride_id != command.ride_id:
            raise InvalidRecordError("rideId is not that of its request")
        if not 0 <= command.partition < self._partitioner.partitions:
            raise InvalidRecordError(f"partition {command.partition} does not exist")
        request.check()

    def _read(self, topic: str, partition: int, name: bytes) -> bytes | None:
        key = topic, partition, name
        value = self._stored[key] = self._lookup(*key)
        self.weight_bytes += len(value or b"")
        self.heaviest_bytes = max(self.heaviest_bytes, len(value or b""))
        return value

    def _step_driver(self, partition: int, command: DriverCommand, now_ms: int) -> None:
        key = partition, command.driver_id
        hold = self._holds.get(key)
        if hold is None:
            stored = self._read(DRIVER_HOLDS, partition, command.driver_id.encode())
            hold = (
                Hold(command.driver_id)
                if stored is None
                else without_times_ahead(HOLD.decode(stored), now_ms)
            )
        self._holds[key], answers = step_driver(hold, command)
        self.effects.commands += answers

    def _step_zone(self, partition: int, command: ZoneCommand, now_ms: int) -> None:
        if (key := (partition, addressee(command))) not in self._zones:
            stored = self._read(RIDE_STATE, *key)
            zone = ZONE.decode(stored) if stored else ZoneState(command.zone)
            zone.drop_times_ahead(now_ms)
            self._zones[key] = ZoneMachine(zone, self.effects)
        self._zones[key].step(command, self._written_at)

    def _step_rider(self, partition: int, command: RiderCommand) -> None:
        if (key := (partition, addressee(command))) not in self._riders:
            stored = self._read(RIDE_STATE, *key)
            self._riders[key] = RIDER.decode(stored) if stored else None
        self._riders[key], answers = step_rider(self._riders[key], command)
        self.effects.commands += answers

    def _context(self, ride: Ride, now_ms: int) -> RideContext:
        rules = self._policy.under(ride.terms)
        return RideContext(ride, now_ms, rules, self._policy, self._partitioner, self.effects)

    def _step_unknown(
        self, early: PendingActions | None, command: RideCommand, now_ms: int
    ) -> Ride | PendingActions | None:
        match command:
            case Open() | Proposal():
                return self._open(command, early, now_ms)
            case Grant():
                self.effects.commands.append(Release(command.driver_id, command.version))
            case Action():
                self._rules.check_age(command.received_at, now_ms)
                early = early or PendingActions(now_ms)
                pending.on_action(early, command, now_ms, self._rules, self.effects)
            case Timeout() if early and command.due_at == early.due_at:
                return pending.on_due(early, now_ms, self._rules, self.effects)
        return early

    def _open(self, command: Open | Proposal, early: PendingActions | None, now_ms: int) -> Ride:
        self._rules.check_age(command.request.received_at, now_ms)
        ride = opening.new_ride(command, self._policy.at(command.request.pickup), self._quote_key)
        context = self._context(ride, now_ms)
        machine.fire(context, "request", command)
        if early:
            context.ride.action_ids = early.action_ids
            for cancel in early.cancels:
                machine.step_ride(context, cancel)
        return context.ride

    def _step_ride(self, ride: Ride, command: RideCommand, now_ms: int) -> Ride | PendingActions | None:
        # An action from before the request may be meant for an earlier ride with this id.
        if isinstance(command, Action) and command.received_at < ride.request.received_at:
            self._rules.check_age(command.received_at, now_ms)
        machine.step_ride(context := self._context(ride, now_ms), command)
        return pending.left_of(ride, context.now_ms, self._rules) if ride.state is State.PURGED else ride

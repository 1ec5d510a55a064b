"""Runs commands against stored state, and collects what one transaction must hold."""

from collections.abc import Callable, Container
from typing import NamedTuple

from partitioners.murmur2 import key_to_partition
from partitioners.regions import Router
from processors.dispatcher import actions, assigning, deadlines, searching, trips, unopened
from processors.dispatcher.driver import step_driver
from processors.dispatcher.ride import FINAL, RIDE, Ride, Unopened
from processors.dispatcher.turn import Effects, Turn
from processors.messages import (
    COMMAND,
    HOLD,
    Action,
    Command,
    DriverCommand,
    Grant,
    Hold,
    Open,
    Proposal,
    Refusal,
    Release,
    Report,
    RideCommand,
    Timeout,
    ToDriver,
    addressee,
    command_record,
)
from processors.records import (
    DRIVER_HOLDS,
    RIDE_STATE,
    Incoming,
    InvalidRecordError,
    Outgoing,
    dead_letter,
)
from processors.rules import Rules, to_ms

Lookup = Callable[[str, int, bytes], bytes | None]
"""The committed value for a changelog's name, a partition and a key."""


class Change(NamedTuple):
    """A changelog record, with the time at which a ride next needs waking."""

    topic: str
    partition: int
    key: bytes
    value: bytes | None
    due_at: int | None = None


def timeout_record(partition: int, ride_id: bytes, due_at: int) -> Outgoing:
    """A due timer only writes this: a change of state with no input offset could not be fenced."""
    return command_record(Timeout(ride_id.decode(), due_at))._replace(partition=partition)


class Batch:
    """Writes nothing, so dropping it undoes it."""

    def __init__(self, rules: Rules, router: Router, lookup: Lookup, owned: Container[int] = ()) -> None:
        """A command for one of the `owned` partitions is run at once, which saves a transaction per hop."""
        self._owned = owned
        self._rules = rules
        self._router = router
        self._lookup = lookup
        self.effects = Effects()
        self.weight_bytes = 0
        """Of the commands and of the state that they have read. What the batch writes grows with it."""
        self._rides: dict[tuple[int, str], Ride | Unopened | None] = {}
        self._holds: dict[tuple[int, str], Hold] = {}
        self._stored: dict[tuple[str, int, bytes], bytes | None] = {}

    def handle(self, record: Incoming, now_ms: int) -> None:
        self.weight_bytes += len(record.value or b"")
        self.effects.counts["commands"] += 1
        try:
            command = COMMAND.decode(record.value)
            if isinstance(command, Open | Proposal):
                self._check_request(command)
            elif isinstance(command, Action) and command.verb == "assign" and not command.driver_id:
                raise InvalidRecordError("assign names no driver")
        except InvalidRecordError as error:
            self.effects.records.append(dead_letter(record, str(error)))
            self.effects.counts["dead_letters"] += 1
            return
        self._step(record.partition, command, now_ms)
        while self.effects.commands:
            command = self.effects.commands.popleft()
            partition = key_to_partition(addressee(command), self._router.partitions)
            if partition in self._owned:
                self._step(partition, command, now_ms)
            else:
                self.effects.records.append(command_record(command))

    def _step(self, partition: int, command: Command, now_ms: int) -> None:
        if isinstance(command, ToDriver):
            self._step_driver(partition, command)
            return
        place = partition, command.ride_id
        if place not in self._rides:
            stored = self._read(RIDE_STATE, *place)
            known = None if stored is None else RIDE.decode(stored)
            if isinstance(known, Ride) and isinstance(command, Open):
                # The usual case: its proposal came first.
                return
            self._rides[place] = known
        ride = self._rides[place]
        if not isinstance(ride, Ride):
            ride = self._step_unknown(ride, command, now_ms)
        self._rides[place] = self._step_ride(ride, command, now_ms) if isinstance(ride, Ride) else ride

    def changes(self) -> list[Change]:
        every = [
            Change(RIDE_STATE, partition, ride_id.encode(), RIDE.encode(ride), ride.due_at)
            if ride
            else Change(RIDE_STATE, partition, ride_id.encode(), None)
            for (partition, ride_id), ride in self._rides.items()
        ] + [
            Change(DRIVER_HOLDS, partition, driver_id.encode(), HOLD.encode(hold))
            for (partition, driver_id), hold in self._holds.items()
            if hold.version
        ]
        return [change for change in every if change.value != self._stored[change[:3]]]

    def _check_request(self, command: Open | Proposal) -> None:
        """Once in a ride's state, any of these would fail every turn of its partition, or leak a driver."""
        request = command.request
        if request.ride_id != command.ride_id:
            raise InvalidRecordError("rideId is not that of its request")
        if not 0 <= command.partition < self._router.partitions:
            raise InvalidRecordError(f"partition {command.partition} does not exist")
        request.check()

    def _read(self, topic: str, partition: int, name: str) -> bytes | None:
        place = topic, partition, name.encode()
        value = self._stored[place] = self._lookup(*place)
        self.weight_bytes += len(value or b"")
        return value

    def _step_driver(self, partition: int, command: DriverCommand) -> None:
        place = partition, command.driver_id
        hold = self._holds.get(place)
        if hold is None:
            stored = self._read(DRIVER_HOLDS, *place)
            hold = Hold(command.driver_id) if stored is None else HOLD.decode(stored)
        self._holds[place], answer = step_driver(hold, command)
        if answer is not None:
            self.effects.commands.append(answer)

    def _turn(self, ride: Ride, now_ms: int) -> Turn:
        return Turn(ride, now_ms, self._rules, self._router, self.effects)

    def _step_unknown(
        self, early: Unopened | None, command: RideCommand, now_ms: int
    ) -> Ride | Unopened | None:
        match command:
            case Open() | Proposal():
                return self._open(command, early, now_ms) or early
            case Grant():
                self.effects.commands.append(Release(command.driver_id, command.version))
            case Action() if not self._drop_if_too_old(command.received_at, now_ms):
                early = early or Unopened(now_ms)
                unopened.on_action(early, command, now_ms, self._rules, self.effects)
            case Timeout() if early and command.due_at == early.due_at:
                return unopened.on_due(early, now_ms, self._rules, self.effects)
        return early

    def _drop_if_too_old(self, received_at: int, now_ms: int) -> bool:
        """Its ride may have answered it and been purged since."""
        too_old = now_ms - received_at >= to_ms(self._rules.dedupe_window_s)
        if too_old:
            self.effects.counts["too_old_commands"] += 1
        return too_old

    def _open(self, command: Open | Proposal, early: Unopened | None, now_ms: int) -> Ride | None:
        received_at = command.request.received_at
        if self._drop_if_too_old(received_at, now_ms):
            return None
        ride = Ride(command.request, command.partition, received_at + to_ms(self._rules.search_timeout_s))
        turn = self._turn(ride, now_ms)
        searching.on_opened(turn, is_shed=isinstance(command, Open) and command.overloaded)
        if early:
            ride.action_ids = early.action_ids
            for cancel in early.cancels:
                actions.on_action(turn, cancel)
        return ride

    def _step_ride(self, ride: Ride, command: RideCommand, now_ms: int) -> Ride | Unopened | None:
        turn = self._turn(ride, now_ms)
        match command:
            case Proposal():
                searching.on_proposal(turn, command)
            case Grant() | Refusal() if assigning.awaits(turn, command):
                assigning.on_answer(turn, command)
            case Grant():
                searching.on_grant(turn, command)
            case Refusal():
                searching.on_refusal(turn, command)
            case Action():
                # One from before the request may be meant for an earlier ride with this id.
                precedes = command.received_at < ride.request.received_at
                if not (precedes and self._drop_if_too_old(command.received_at, now_ms)):
                    actions.on_action(turn, command)
            case Report():
                trips.on_report(turn, command)
            case Timeout() if command.due_at == ride.due_at:
                # A timer fires once, so it counts even if the clock has stepped back since.
                turn.now_ms = max(now_ms, command.due_at)
                if ride.status in FINAL:
                    return deadlines.purge(turn)
                deadlines.on_due(turn)
        return ride

"""Decides what to write after the loss of a topic."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from processors.dispatcher.driver import step_driver
from processors.dispatcher.rebuilding import Rebuilding
from processors.dispatcher.rebuilding_others import OtherMachines
from processors.dispatcher.replaying import Replaying
from processors.dispatcher.ride import RIDE, Ride
from processors.policy.policy import Policy
from processors.rules import to_ms
from processors.schema.commands import (
    COMMAND,
    HOLD,
    REQUEST,
    RIDER_KEY,
    ZONE_KEY,
    Command,
    Hold,
    Open,
    command_record,
)
from processors.schema.events import RIDE_EVENT, ZONE_EVENT
from processors.schema.records import Incoming, InvalidRecordError, Outgoing
from processors.schema.topics import (
    DISPATCH_COMMANDS,
    DRIVER_HOLDS,
    ENRICHED_REQUESTS,
    RIDE_ACTIONS,
    RIDE_EVENTS,
    RIDE_STATE,
    RIDER_REQUESTS,
    ZONE_EVENTS,
)

Read = Callable[[str], Iterable[Incoming]]
"""A topic's records. Of `dispatch-commands`, those that no dispatcher has read, or all if some are lost."""
Passed = Callable[[str], Iterable[Command]]
"""The commands that the gate has made of an input's records."""


class Repair(NamedTuple):
    records: list[Outgoing]
    done: Counter[str]


def plan_repair(policy: Policy, read: Read, passed: Passed, has_lost_commands: bool, now_ms: int) -> Repair:
    """With `has_lost_commands`, no dispatcher will read the commands that are on their topic now."""
    state, others = Rebuilding(policy, now_ms), OtherMachines(policy, now_ms)
    replay = Replaying(state, now_ms, to_ms(policy.rules.dedupe_window_s), has_lost_commands)
    _read_state(read, state, others, replay, has_zones=bool(policy.plan.zones))
    _read_ledger(read, state, replay)
    for command in () if has_lost_commands else _commands(read):
        state.see_unread(command)
        replay.see_unread(command)

    records, done = [], Counter[str]()
    for ride in state.mend_rides():
        records.append(Outgoing(RIDE_STATE, ride.request.ride_id.encode(), RIDE.encode(ride)))
        done["rides restored"] += 1
    left = _commands(read) if has_lost_commands else ()
    for command in chain(state.unjudged, _openings(read), passed(RIDER_REQUESTS), passed(RIDE_ACTIONS), left):
        replay.see_passed(command)
    for hold in state.mend_holds():
        records.append(_hold_record(hold))
        was_held = state.holds.get(hold.driver_id, hold).ride_id is not None
        done["holds restored" if hold.ride_id else "drivers freed" if was_held else "versions restored"] += 1
        state.holds[hold.driver_id] = hold
    # Straight into the holds, or a claim that is unread could get a suspended driver first.
    for driver_id, word in replay.suspensions.items():
        stored = state.holds.get(driver_id, Hold(driver_id))
        hold, news = step_driver(stored, word)
        if hold != stored:
            records += [_hold_record(hold), *map(command_record, news)]
            done["suspensions restored"] += hold.is_suspended
    records += [*others.mend_riders(state.rides.values()), *others.mend_queues()]
    openings, actions = replay.openings.values(), replay.actions
    done["requests sent again"], done["actions sent again"] = len(openings), len(actions)
    return Repair([*records, *map(command_record, openings), *map(command_record, actions)], done)


def _hold_record(hold: Hold) -> Outgoing:
    return Outgoing(DRIVER_HOLDS, hold.driver_id.encode(), HOLD.encode(hold))


def _read_state(
    read: Read, state: Rebuilding, others: OtherMachines, replay: Replaying, has_zones: bool
) -> None:
    for record in read(ZONE_EVENTS) if has_zones else ():
        with suppress(InvalidRecordError):
            others.see_zone_event(ZONE_EVENT.decode(record.value))
    for record in read(RIDE_STATE):
        if (key := record.key or b"").startswith((RIDER_KEY, ZONE_KEY)):
            others.stored[key] = record.value
            continue
        state.rides.pop(ride_id := key.decode(), None)
        replay.pending.pop(ride_id, None)
        if isinstance(stored := record.value and RIDE.decode(record.value), Ride):
            state.rides[ride_id] = stored
        elif stored:
            replay.pending[ride_id] = stored
    for driver_id, version in others.drivers_versions():
        state.see_version_in_zone(driver_id, version)
    for record in read(DRIVER_HOLDS):
        hold = HOLD.decode(record.value)
        state.holds[hold.driver_id] = hold


def _read_ledger(read: Read, state: Rebuilding, replay: Replaying) -> None:
    for record in read(RIDE_EVENTS):
        with suppress(InvalidRecordError):
            replay.see_event(event := RIDE_EVENT.decode(record.value))
            state.see_event(event)


def _commands(read: Read) -> Iterator[Command]:
    for record in read(DISPATCH_COMMANDS):
        with suppress(InvalidRecordError):
            yield COMMAND.decode(record.value)


def _openings(read: Read) -> Iterator[Open]:
    """The inputs may keep requests for a shorter time than the gate's own output does."""
    for record in read(ENRICHED_REQUESTS):
        with suppress(InvalidRecordError):
            request = REQUEST.decode(record.value)
            yield Open(request.ride_id, request, record.partition)

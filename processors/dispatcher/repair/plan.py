"""Decides what to write after the loss of a topic."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from processors.dispatcher.driver.machine import DriverMachine
from processors.dispatcher.machine import Scope
from processors.dispatcher.repair.drivers import Drivers
from processors.dispatcher.repair.inputs import Replaying
from processors.dispatcher.repair.ledger import Ledger
from processors.dispatcher.repair.rides import ask_anew, awaits_answer, mend_riders, missing_rides
from processors.dispatcher.repair.zones import Queues, stored_zones, strays
from processors.dispatcher.ride.stages import Held
from processors.dispatcher.ride.state import RIDE, Ride, UnknownRide
from processors.migration.records import read_commands, read_state
from processors.policy.policy import Policy
from processors.rules import to_ms
from processors.schema.commands import (
    ALARM_KEY,
    RIDER_KEY,
    ZONE_KEY,
    Command,
    Open,
    Retell,
    SetAlarm,
    SetSuspension,
    command_record,
)
from processors.schema.drivers import DRIVER, Driver
from processors.schema.events import RIDE_EVENT, ZONE_EVENT, RideEvent
from processors.schema.records import Incoming, InvalidRecordError, Outgoing
from processors.schema.requests import REQUEST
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
_OTHER_KEYS = RIDER_KEY, ZONE_KEY, ALARM_KEY


class Repair(NamedTuple):
    records: list[Outgoing]
    done: Counter[str]


def plan_repair(policy: Policy, read: Read, passed: Passed, has_lost_commands: bool, now_ms: int) -> Repair:
    """With `has_lost_commands`, no dispatcher will read the commands that are on their topic now."""
    ledger, drivers, queues = Ledger(policy, now_ms), Drivers(policy, now_ms), Queues(policy, now_ms)
    state, holds = _latest(read, RIDE_STATE, policy), _latest(read, DRIVER_HOLDS, policy)
    known = {key.decode(): RIDE.decode(state[key]) for key in state if not key.startswith(_OTHER_KEYS)}
    rides = {ride_id: each for ride_id, each in known.items() if isinstance(each, Ride)}
    unknown = {ride_id: each for ride_id, each in known.items() if isinstance(each, UnknownRide)}
    zone_records = _under(ZONE_KEY, state)
    zones = stored_zones(zone_records)
    replay = Replaying(rides, unknown, ledger, now_ms, to_ms(policy.rules.dedupe_window_s), has_lost_commands)
    drivers.stored = {each.driver_id: each for each in map(DRIVER.decode, holds.values())}
    for driver_id, visitor in chain.from_iterable(zone.visitors.items() for zone in zones.values()):
        drivers.see_revision_in_zone(driver_id, visitor.revision)
    _read_ledger(read, ledger, replay)
    for record in read(ZONE_EVENTS) if policy.plan.zones else ():
        with suppress(InvalidRecordError):
            queues.see(ZONE_EVENT.decode(record.value))
    for command in () if has_lost_commands else _commands(read, policy):
        drivers.see_unread(command)
        replay.see_unread(command)

    restored = [*missing_rides(rides, ledger, drivers.stored, drivers.last_claim_number)]
    for ride in restored:
        replay.remind(ride)
    asking = [*restored, *filter(awaits_answer, rides.values())]
    unjudged = [action for ride in asking for action in ask_anew(ride, now_ms)]
    rides |= {ride.request.ride_id: ride for ride in restored}
    changed = [*asking, *drivers.match_reservations(rides.values())]
    written = {ride.request.ride_id: ride for ride in changed} | replay.stand_ins
    records = [Outgoing(RIDE_STATE, key.encode(), RIDE.encode(each)) for key, each in written.items()]
    left = _commands(read, policy) if has_lost_commands else ()
    for command in chain(unjudged, _openings(read), passed(RIDER_REQUESTS), passed(RIDE_ACTIONS), left):
        replay.see_passed(command)

    done = Counter({"rides restored": len(restored), "claims made again": len(asking) - len(restored)})
    records += _mend_drivers(drivers, drivers.mend(rides, ledger.last_tokens), done)
    scope = Scope(now_ms, policy, policy.rules.partitioner(), b"")
    records += _restore_suspensions_and_profiles(drivers, replay, scope, done)
    records += strays(zone_records, policy.rules.partitions)
    records += [*mend_riders(rides.values(), _under(RIDER_KEY, state)), *queues.mend(zones)]
    held = {ride_id for ride_id, ride in rides.items() if isinstance(ride.stage, Held) or ride.reserved}
    retellings = map(Retell, sorted(held | {grant.ride_id for grant in drivers.grants}))
    openings, actions = replay.openings.values(), replay.actions
    done["requests sent again"], done["actions sent again"] = len(openings), len(actions)
    commands: list[Command] = [*retellings, *openings, *actions]
    return Repair([*records, *map(command_record, commands)], done)


def _mend_drivers(drivers: Drivers, mended: Iterable[Driver], done: Counter[str]) -> Iterator[Outgoing]:
    for driver in [*mended]:
        was_held = drivers.stored.get(driver.driver_id, driver).bookings
        deed = "holds restored" if driver.bookings else "drivers freed" if was_held else "versions restored"
        done[deed] += 1
        drivers.stored[driver.driver_id] = driver
        yield _driver_record(driver)


def _restore_suspensions_and_profiles(
    drivers: Drivers, replay: Replaying, scope: Scope, done: Counter[str]
) -> Iterator[Outgoing]:
    """Straight into the drivers' records, or a claim that is unread could get a suspended driver first."""
    for (driver_id, kind), change in replay.driver_changes.items():
        stored = drivers.stored.get(driver_id, Driver(driver_id))
        revision = stored.revision
        if (driver := DriverMachine().step(stored, change, scope)) and driver.revision != revision:
            if kind is SetSuspension:
                done["suspensions restored"] += driver.is_suspended
            else:
                done["profiles restored"] += driver.profile is not None
            drivers.stored[driver_id] = driver
            yield _driver_record(driver)
    for driver in drivers.stored.values():
        if driver.is_suspended and driver.suspension and driver.suspension.until:
            scope.commands.append(SetAlarm(driver.driver_id, driver.suspension.until))
    yield from map(command_record, scope.commands)


def _driver_record(driver: Driver) -> Outgoing:
    return Outgoing(DRIVER_HOLDS, driver.driver_id.encode(), DRIVER.encode(driver))


def _latest(read: Read, topic: str, policy: Policy) -> dict[bytes, bytes]:
    stored = {record.key or b"": record.value for record in read(topic)}
    migrated = (read_state(topic, key, value, policy) for key, value in stored.items() if value)
    return {key: value for records in migrated for key, value in records.items()}


def _under(prefix: bytes, records: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {key: value for key, value in records.items() if key.startswith(prefix)}


def _read_ledger(read: Read, ledger: Ledger, replay: Replaying) -> None:
    for record in read(RIDE_EVENTS):
        with suppress(InvalidRecordError):
            replay.see_event(event := RIDE_EVENT.decode(record.value))
            if isinstance(event, RideEvent):
                ledger.see(event)


def _commands(read: Read, policy: Policy) -> Iterator[Command]:
    for record in read(DISPATCH_COMMANDS):
        with suppress(InvalidRecordError):
            yield from read_commands(record, policy)


def _openings(read: Read) -> Iterator[Open]:
    """The inputs may keep requests for a shorter time than the gate's own output does."""
    for record in read(ENRICHED_REQUESTS):
        with suppress(InvalidRecordError):
            request = REQUEST.decode(record.value)
            yield Open(request.ride_id, request, record.partition)

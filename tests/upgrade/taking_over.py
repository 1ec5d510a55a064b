"""Loads what a former release's simulation stored into today's in-memory cluster, and goes on from there."""

import os
import pickle
import random
import subprocess
from collections import Counter
from math import inf
from pathlib import Path

import orjson

from harness.release import release_python, release_source
from processors.dispatcher.ride.outputs import event_record
from processors.dispatcher.ride.stages import Arrived
from processors.dispatcher.ride.state import RIDE, Purpose
from processors.migration.drivers import read_driver
from processors.migration.records import read_commands, read_state, rewrite
from processors.rules import Rules
from processors.schema.commands import COMMAND
from processors.schema.drivers import DRIVER
from processors.schema.events import INBOX_MESSAGE, MATCH, RIDE_EVENT, lines_of
from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import (
    DISPATCH_COMMANDS,
    DRIVER_HOLDS,
    DRIVER_INBOX,
    MATCHED_RIDES,
    RIDE_EVENTS,
    RIDE_SEARCHES,
    RIDE_STATE,
)
from processors.schema.wire import format_of
from tests.simulation.checks import CHECKS, History, plans_follow_their_bookings
from tests.simulation.policy_checks import POLICY_CHECKS
from tests.simulation.probe import probe
from tests.simulation.world import World
from topology.memory.cluster import Cluster

_CATCHING_UP_MS = 1000
_OUTPUTS = {RIDE_EVENTS: RIDE_EVENT, MATCHED_RIDES: MATCH, DRIVER_INBOX: INBOX_MESSAGE}


def stopped_midway(commit, seeds):
    script = Path(__file__).with_name("stopped_midway.py")
    command = [release_python(commit), "-P", script, commit, str(seeds.start), str(seeds.stop)]
    environment = os.environ | {"PYTHONPATH": str(release_source(commit))}
    return pickle.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def take_over(stored):
    """Gives the problems, and the kinds of ride and of unread command that there were."""
    world = World(chance := random.Random(stored["seed"]))
    world.calm_down()
    world.agenda.now_ms, world.quotes = stored["at"], stored["quotes"]
    # The releases' default, which their rides keep.
    rules = Rules(driver_silence_s=0, **stored["rules"])
    cluster = Cluster(rules, world.agenda, 2, chance.choice([1, 2, 12]), conditions=world)
    seen = _load(stored, world, cluster)
    problems = [*_rides_read_differently(stored, cluster, seen)]

    down_ms = {
        each: chance.choice([0, 200, 1500])
        for each in (cluster.gate, *cluster.matchers, *cluster.dispatchers)
    }
    for process, ms in down_ms.items():
        if process in cluster.dispatchers:
            world.agenda.after(ms, _migrate, cluster, process.partitions)
        process.restart(ms)
        for reader in process.readers:
            reader.wake()
    for topic, partition, _, time_ms, key, value, _ in stored["later_inputs"]:
        world.agenda.after(
            time_ms - stored["at"], cluster.broker.write, Outgoing(topic, key, value, partition)
        )
    world.agenda.run(stored["at"] + max(down_ms.values()) + _CATCHING_UP_MS)
    # From here on every plan must have its stops.
    plans = [
        (place[2], value)
        for each in cluster.dispatchers
        for place, value in each.store.values.items()
        if place[0] == DRIVER_HOLDS
    ]
    caught_up = len(cluster.broker.history)
    world.run()
    written = cluster.broker.history
    written[:] = [_as_checked(each, cluster) for each in written]
    problems += probe(world, cluster)

    world.handled = [
        (_command_as_checked(value, cluster), at) for value, at in [*stored["handled"], *world.handled]
    ]
    history = History(world, cluster)
    checks = [each for each in (*CHECKS, *POLICY_CHECKS) if each is not plans_follow_their_bookings]
    problems += [problem for check in checks for problem in check(history)]
    written[:caught_up] = [_as_checked(Incoming(DRIVER_HOLDS, 0, 0, 0, *each), cluster) for each in plans]
    return [*problems, *plans_follow_their_bookings(History(world, cluster))], seen


def _load(stored, world, cluster):
    for record in map(Incoming._make, stored["history"]):
        log = cluster.broker.logs[record.topic, record.partition]
        log.records.append(record)
        log.end += 1
        cluster.broker.history.append(record)
    world.policies.append((0, cluster.published.policy))
    for place, key, value in stored["policies"]:
        cluster.published.take(key, value)
        world.policies.append((place, cluster.published.policy))
    for reader in cluster.gate.readers:
        cluster.gate.committed[reader] = stored["offsets"][reader.topic, reader.partition]
    unread = Counter()
    for reader in (each for dispatcher in cluster.dispatchers for each in dispatcher.readers):
        reader.offset = stored["offsets"][reader.topic, reader.partition]
        unread.update(orjson.loads(each.value)["type"] for each in reader.log.records[reader.offset :])
    return unread


def _latest(cluster, topic, partition):
    latest = {each.key: each.value for each in cluster.broker.logs[topic, partition].records}
    return {key: value for key, value in latest.items() if value}


def _migrate(cluster, partitions):
    for partition in partitions:
        for topic in (RIDE_STATE, DRIVER_HOLDS):
            rewritten = rewrite(
                topic, iter(_latest(cluster, topic, partition).items()), cluster.published.policy, inf
            )
            cluster.send(Outgoing(topic, *each, partition) for each in rewritten.changes.items())
            cluster.send(rewritten.commands)


def _rides_read_differently(stored, cluster, seen):
    """A ride's next event, and its next timer, must be what the release's would have been."""
    policy, state = cluster.published.policy, {}
    for partition in range(cluster.rules.partitions):
        state |= _latest(cluster, RIDE_STATE, partition)
    for key, (old_event, due_at) in stored["rides"].items():
        ride = RIDE.decode(read_state(RIDE_STATE, key, state[key], policy)[key])
        seen.update([type(ride.stage).__name__, *(f"{purpose} claim" for purpose in ride.claims)])
        record = event_record(ride, ride.stage, policy.under(ride.terms), "rejected", 0, None, None, {})
        event = orjson.loads(record.value)
        # A fare always has its currency now.
        old_event["currency"] = old_event["currency"] or event["currency"]
        if changed := {name: (old, event[name]) for name, old in old_event.items() if event[name] != old}:
            yield f"ride {key} has changed: {changed}"
        # One that was calling its queue calls again, and a driver who has arrived may now be silent.
        is_retimed = Purpose.QUEUE in ride.claims or isinstance(ride.stage, Arrived)
        if min(ride.timers.values()) != due_at and not is_retimed:
            yield f"ride {key} was due at {due_at}, and has the timers {ride.timers}"


def _as_checked(record, cluster):
    """The checks read only format 2, and want every field."""
    if record.topic == DRIVER_HOLDS:
        return record._replace(value=DRIVER.encode(read_driver(record.value, cluster.rules)))
    if codec := _OUTPUTS.get(record.topic):
        output = codec.decode(record.value)
        if b'"quotedFareLines"' not in record.value:
            _give_lines(output)
        return record._replace(value=codec.encode(output))
    if not record.value or format_of(record.value) != 1:
        return record
    if record.topic == DISPATCH_COMMANDS:
        return record._replace(key=None, value=_command_as_checked(record.value, cluster))
    return (
        record._replace(topic=RIDE_STATE, value=None)
        if record.topic in (RIDE_STATE, RIDE_SEARCHES)
        else record
    )


def _give_lines(output):
    """The releases wrote a fare as one number."""
    for fare in ("fare", "quoted_fare"):
        if hasattr(output, f"{fare}_lines"):
            setattr(output, f"{fare}_lines", lines_of(getattr(output, f"{fare}_cents"), None))


def _command_as_checked(value, cluster):
    commands = read_commands(Incoming(DISPATCH_COMMANDS, 0, 0, 0, None, value), cluster.published.policy)
    return COMMAND.encode(commands[0]) if commands else b"{}"

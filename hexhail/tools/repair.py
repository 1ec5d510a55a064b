"""Puts the dispatchers' topics right after one of them was lost."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial

from hexhail.tools.inputs import passed_commands
from processors.dispatcher.repair.plan import plan_repair
from processors.schema.commands import Timeout, command_record
from processors.schema.drivers import DRIVER, Driver
from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS, RIDE_EVENTS, RIDE_STATE, SHARD_MAP
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.kafka.admin import Admin, connect
from topology.kafka.clients import REQUEST_TIMEOUT_S, new_consumer
from topology.kafka.identities import identities
from topology.kafka.messages import incoming
from topology.kafka.offsets import Span, whole_span
from topology.kafka.published import PublishedFollower
from topology.kafka.reading import scan
from topology.kafka.register import (
    REGISTERED,
    Losses,
    Register,
    find_losses,
    has_records,
    read_committed,
    registered_offsets,
    unread_removed,
)
from topology.kafka.sender import Sender
from topology.kafka.topics import delete_topics, ensure_topics, ensure_zone_topic, misfits, partitions_of
from topology.settings import Settings

log = logging.getLogger("hexhail")

_PATIENCE_S = 60
_NOT_EMPTY = [
    Outgoing(RIDE_STATE, b"", None),
    Outgoing(DRIVER_HOLDS, b"", DRIVER.encode(Driver(""))),
    command_record(Timeout("", 0)),
]
"""Records that belong to no ride or driver. A stage would take an empty topic for a lost one."""


def repair(settings: Settings) -> Counter[str]:
    """Returns counts of what it did. It changes nothing that is sound, so it can be run again.

    The register is written last, and the stages refuse to start until then. So a repair may be cut short.
    """
    admin = connect(settings)
    # A broker that has just started cannot describe a group yet. This call waits until it has loaded them.
    read_committed(settings)
    _await_no_dispatcher(admin, settings)
    losses = find_losses(admin, settings)
    done = Counter({"topics created": _create_topics(admin, settings, losses)})
    with closing(PublishedFollower(settings)) as follower:
        published = follower.published
    ensure_zone_topic(admin, settings, published.policy)
    topics = {name: settings.topic(name) for name in REGISTERED}

    # If some commands are lost, the remaining ones are of no use, so the dispatchers skip them.
    commands = whole_span(admin, partitions_of(admin, [topics[DISPATCH_COMMANDS]]))
    committed = read_committed(settings)
    offsets = {partition: committed.offsets.get(partition, 0) for _, partition in commands.ends}
    losses |= unread_removed(admin, settings, offsets, committed)
    if has_lost_commands := DISPATCH_COMMANDS in losses:
        offsets = {partition: end for (_, partition), end in commands.ends.items()}
    unread = (
        commands if has_lost_commands else Span({tp: offsets[tp[1]] for tp in commands.ends}, commands.ends)
    )

    read, passed = (
        partial(_read, admin, settings, unread),
        partial(passed_commands, admin, settings, published),
    )
    planned = plan_repair(published.policy, read, passed, has_lost_commands, now_ms())
    _write(settings, [*planned.records, *_NOT_EMPTY])
    found = identities(admin, topics.values())
    _commit(settings, offsets, Register({name: found[topic] for name, topic in topics.items()}, now_ms()))
    if SHARD_MAP in losses:
        log.warning(
            "%s was lost, and cannot be rebuilt: before the stages start, apply the policy and the shard map "
            "again, and run `hexhail warehouse erase` to publish the erasures again",
            topics[SHARD_MAP],
        )
    done["losses mended"] = len(losses)
    return done + planned.done


def _await_no_dispatcher(admin: Admin, settings: Settings) -> None:
    """Waits for the dispatchers' group to empty, since a running dispatcher would ignore the repair.

    A dispatcher that was killed stays in the group until its session ends.
    """
    group, deadline = settings.group("dispatcher"), time.monotonic() + settings.session_timeout_s + 3
    while admin.describe_consumer_groups([group], request_timeout=REQUEST_TIMEOUT_S)[group].result().members:
        if time.monotonic() > deadline:
            raise HexhailError("a dispatcher is running: stop them all, and then repair")
        time.sleep(0.2)


def _create_topics(admin: Admin, settings: Settings, losses: Losses) -> int:
    """Creates missing topics. First deletes any lost topic that was made again with the wrong settings."""
    wrong = misfits(admin, settings)
    # If the ledger does not fit either, the settings are at fault.
    if RIDE_EVENTS not in wrong:
        useless = [
            name
            for name in wrong
            if name in losses or (name in REGISTERED and has_records(admin, settings, name) is False)
        ]
        delete_topics(admin, [*map(settings.topic, useless)])
    return len(ensure_topics(admin, settings, despite_losses=True).created)


def _read(admin: Admin, settings: Settings, unread: Span, name: str) -> Iterator[Incoming]:
    span = (
        unread
        if name == DISPATCH_COMMANDS
        else whole_span(admin, partitions_of(admin, [settings.topic(name)]))
    )
    for messages in scan(settings, "repair", span):
        yield from map(incoming, messages)


def _write(settings: Settings, records: list[Outgoing]) -> None:
    sender = Sender(settings)
    sender.send(records)
    if not sender.flush(_PATIENCE_S):
        raise HexhailError("Kafka did not confirm the repair: run it again before any dispatcher starts")


def _commit(settings: Settings, offsets: Mapping[int, int], register: Register) -> None:
    with closing(new_consumer(settings, "dispatcher")) as group:
        answers = group.commit(offsets=registered_offsets(settings, offsets, register), asynchronous=False)
    if failure := next((each.error for each in answers if each.error), None):
        raise HexhailError(f"Kafka refused the dispatchers' offsets ({failure.str()}): run the repair again")

"""Records which topics hold a deployment's hard state, and tells when one of them is lost.

The register is the metadata of the dispatchers' committed offsets. So it needs no topic or ACL of its own,
and it commits with their transactions. Kafka deletes those offsets with `dispatch-commands`, and when they
expire. So rides with no offsets show a loss too.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from processors.schema.records import InvalidRecordError
from processors.schema.topics import (
    DISPATCH_COMMANDS,
    DRIVER_HOLDS,
    MATCHED_RIDES,
    RIDE_EVENTS,
    RIDE_STATE,
    SHARD_MAP,
)
from processors.schema.wire import Record, RecordCodec
from topology.errors import HexhailError
from topology.kafka.admin import Admin
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.kafka.groups import GroupOffsets
from topology.kafka.identities import made_anew
from topology.kafka.offsets import end_offsets, first_offsets
from topology.settings import Settings

REGISTERED = (RIDE_STATE, DRIVER_HOLDS, DISPATCH_COMMANDS, SHARD_MAP)
_WITNESSES = {RIDE_STATE: RIDE_EVENTS, DRIVER_HOLDS: MATCHED_RIDES, DISPATCH_COMMANDS: RIDE_EVENTS}
"""Each topic has had a record by the time that its witness has one."""
_NOT_ALLOWED = (KafkaError.GROUP_AUTHORIZATION_FAILED, KafkaError.TOPIC_AUTHORIZATION_FAILED)

MADE_ANEW = "deleted or made anew"
NO_OFFSETS = "made anew, or the dispatchers' offsets on it have expired"

Losses = dict[str, str]
"""What has happened to each lost topic, by its name before any prefix."""


class Register(Record):
    identities: dict[str, str]
    """By the topics' names before any prefix."""
    repaired_at: int = 0
    """Names the last repair. A local copy that has not seen it is out of date."""


REGISTER = RecordCodec[Register](Register)


class LostTopicError(HexhailError):
    def __init__(self, settings: Settings, losses: Losses) -> None:
        causes = "; ".join(f"{settings.topic(name)} lost: {cause}" for name, cause in losses.items())
        harm = (
            "Going on would drop the published policy and the erasures"
            if losses.keys() == {SHARD_MAP}
            else "Going on could book a driver twice or lose a ride"
        )
        super().__init__(f"{causes}. {harm}: stop the dispatchers and run `hexhail repair`")


class Committed(NamedTuple):
    """What the dispatchers' group has stored."""

    offsets: dict[int, int]
    """By partition of `dispatch-commands`, for those that have one."""
    registers: list[Register]
    """Each that differs. The dispatchers of earlier releases wrote none."""
    registered: set[int]
    """The partitions whose offset has one."""

    @classmethod
    def of(cls, answers: Iterable[TopicPartition]) -> "Committed":
        stored, registers = [each for each in answers if each.offset >= 0], []
        for text in {each.metadata for each in stored if each.metadata}:
            with suppress(InvalidRecordError):
                registers.append(REGISTER.decode(text.encode()))
        registered = {each.partition for each in stored if each.metadata}
        return cls({each.partition: each.offset for each in stored}, registers, registered)

    @property
    def repaired_at(self) -> int:
        return max((each.repaired_at for each in self.registers), default=0)


def registered_offsets(
    settings: Settings, offsets: Mapping[int, int], register: Register
) -> list[TopicPartition]:
    """What to commit for the dispatchers' group."""
    topic, metadata = settings.topic(DISPATCH_COMMANDS), REGISTER.encode(register).decode()
    return [TopicPartition(topic, partition, offset, metadata) for partition, offset in offsets.items()]


def read_committed(settings: Settings) -> Committed:
    topic = settings.topic(DISPATCH_COMMANDS)
    with closing(GroupOffsets(settings, "dispatcher")) as group:
        return Committed.of(group.with_metadata((topic, each) for each in range(settings.partitions)))


def refuse(settings: Settings, losses: Losses) -> None:
    if losses:
        raise LostTopicError(settings, losses)


def refuse_lost(admin: Admin, settings: Settings, names: Collection[str] = REGISTERED) -> None:
    """For a process that starts. Raises `LostTopicError` if one of these topics is lost."""
    refuse(settings, {name: cause for name, cause in find_losses(admin, settings).items() if name in names})


def find_losses(admin: Admin, settings: Settings) -> Losses:
    """A principal that may not describe the dispatchers' group sees only the topics that are empty."""
    # The ledger before the offsets, or a first ride in between would look like a loss.
    losses, had_rides = emptied(admin, settings), has_records(admin, settings, RIDE_EVENTS)
    try:
        committed = read_committed(settings)
    except KafkaException as error:
        if error.args[0].code() not in _NOT_ALLOWED:
            raise
        return losses
    if had_rides and not committed.offsets:
        losses.setdefault(DISPATCH_COMMANDS, NO_OFFSETS)
    return losses | replaced(admin, settings, committed)


def replaced(admin: Admin, settings: Settings, committed: Committed) -> Losses:
    """The topics that are not those of the register."""
    losses: Losses = {}
    for register in committed.registers:
        gone = made_anew(admin, {settings.topic(name): each for name, each in register.identities.items()})
        losses |= {name: MADE_ANEW for name in register.identities if settings.topic(name) in gone}
    return losses


def emptied(admin: Admin, settings: Settings, names: Collection[str] = REGISTERED) -> Losses:
    """The topics that have never had a record, though there were rides. This needs no register."""
    return {
        name: "missing or empty, though there were rides"
        for name, witness in _WITNESSES.items()
        # The witness first, or a first ride in between would look like a loss.
        if name in names
        and has_records(admin, settings, witness)
        and has_records(admin, settings, name) is False
    }


def unread_removed(
    admin: Admin, settings: Settings, offsets: Mapping[int, int], committed: Committed
) -> Losses:
    """Takes the next offset to read for partitions of `dispatch-commands` that no dispatcher is reading."""
    # An offset with no register may stand before the marker that ends its last command's transaction.
    markers = {each: int(each in committed.offsets and each not in committed.registered) for each in offsets}
    tps = [(settings.topic(DISPATCH_COMMANDS), each) for each in offsets]
    firsts, ends = first_offsets(admin, tps), end_offsets(admin, tps)
    if any(offsets[tp[1]] > ends[tp] for tp in tps):
        return {DISPATCH_COMMANDS: "it ends before what the dispatchers have read"}
    if removed := sum(max(firsts[tp] - offsets[tp[1]] - markers[tp[1]], 0) for tp in tps):
        return {DISPATCH_COMMANDS: f"Kafka deleted {removed} offsets before a dispatcher read them"}
    return {}


def has_records(admin: Admin, settings: Settings, name: str) -> bool | None:
    """Whether it has ever had one. None if another process is creating it, or a partition has no leader."""
    topic = settings.topic(name)
    try:
        partitions = admin.list_topics(topic, timeout=REQUEST_TIMEOUT_S).topics[topic].partitions
        return any(end_offsets(admin, [(topic, each) for each in partitions]).values())
    except KafkaException:
        return None

"""Asks the brokers where partitions begin and end."""

import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import ListOffsetsResultInfo, OffsetSpec

from topology.kafka.admin import Admin
from topology.kafka.clients import REQUEST_TIMEOUT_S

_NEW_LEADER_WAIT_S = 5
_LEADER_NOT_READY = {KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.UNKNOWN_LEADER_EPOCH}
"""In a new topic, or after a restart, a broker is named as a leader before it can serve as one."""

TopicAndPartition = tuple[str, int]
"""A topic's name on the broker, and a partition."""


class Span(NamedTuple):
    """A range of offsets in each of some partitions. The starts are included, and the ends are not."""

    starts: Mapping[TopicAndPartition, int]
    ends: Mapping[TopicAndPartition, int]


def refresh(admin: Admin, topics: Iterable[str]) -> None:
    """Updates the client's metadata, which may still name a dead leader or controller."""
    for topic in topics:
        admin.list_topics(topic, timeout=REQUEST_TIMEOUT_S)


def _list(
    admin: Admin, tps: Iterable[TopicAndPartition], spec: OffsetSpec, committed: bool
) -> dict[TopicAndPartition, int]:
    return {tp: each.offset for tp, each in _list_with_times(admin, tps, spec, committed).items()}


def _list_with_times(
    admin: Admin, tps: Iterable[TopicAndPartition], spec: OffsetSpec, committed: bool
) -> dict[TopicAndPartition, ListOffsetsResultInfo]:
    asked = {TopicPartition(*tp): spec for tp in tps}
    if not asked:
        return {}
    isolation = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED

    def ask() -> dict[TopicAndPartition, ListOffsetsResultInfo]:
        answers = admin.list_offsets(asked, isolation_level=isolation, request_timeout=REQUEST_TIMEOUT_S)
        found = {(at.topic, at.partition): answer.result() for at, answer in answers.items()}
        # When a leader does not answer, librdkafka reports success with an invalid offset. A dispatcher that
        # took that offset for the end would forget the partition's rides and holds.
        if any(each.offset == OFFSET_INVALID for each in found.values()):
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "a leader did not give its offsets"))
        return found

    with suppress(KafkaException):
        return ask()
    deadline = time.monotonic() + _NEW_LEADER_WAIT_S
    while True:
        refresh(admin, {at.topic for at in asked})
        try:
            return ask()
        except KafkaException as error:
            if error.args[0].code() not in _LEADER_NOT_READY or time.monotonic() > deadline:
                raise
        time.sleep(0.1)


def end_offsets(
    admin: Admin, tps: Iterable[TopicAndPartition], committed: bool = False
) -> dict[TopicAndPartition, int]:
    """Each partition's end offset. With `committed`, a partition ends at its first open transaction."""
    return _list(admin, tps, OffsetSpec.latest(), committed)


def first_offsets(admin: Admin, tps: Iterable[TopicAndPartition]) -> dict[TopicAndPartition, int]:
    return _list(admin, tps, OffsetSpec.earliest(), False)


def newest_times(admin: Admin, tps: Iterable[TopicAndPartition]) -> dict[TopicAndPartition, int]:
    """The latest time on any record, or -1."""
    found = _list_with_times(admin, tps, OffsetSpec.max_timestamp(), False)
    return {tp: each.timestamp for tp, each in found.items()}


def oldest_record(admin: Admin, tp: TopicAndPartition) -> tuple[int, int]:
    """The oldest record's offset and time. For an empty partition, its end offset and -1."""
    end = end_offsets(admin, [tp])[tp]
    found = _list_with_times(admin, [tp], OffsetSpec.for_timestamp(0), False)[tp]
    return (found.offset, found.timestamp) if found.offset >= 0 else (end, -1)


def offsets_at(
    admin: Admin, ends: Mapping[TopicAndPartition, int], time_ms: int
) -> dict[TopicAndPartition, int]:
    """Each partition's first offset at or after that time. If it has none, the end that was given."""
    found = _list(admin, ends, OffsetSpec.for_timestamp(max(0, time_ms)), False)
    return {tp: end if found[tp] < 0 else min(found[tp], end) for tp, end in ends.items()}


def whole_span(admin: Admin, tps: Collection[TopicAndPartition], committed: bool = False) -> Span:
    return Span(first_offsets(admin, tps), end_offsets(admin, tps, committed))


def span_since(admin: Admin, tps: Iterable[TopicAndPartition], time_ms: int, committed: bool = False) -> Span:
    ends = end_offsets(admin, tps, committed)
    return Span(offsets_at(admin, ends, time_ms), ends)


def span_from_now(admin: Admin, tps: Iterable[TopicAndPartition]) -> Span:
    ends = end_offsets(admin, tps)
    return Span(ends, ends)


def to_partitions(offsets: Mapping[TopicAndPartition, int]) -> list[TopicPartition]:
    return [TopicPartition(*tp, offset) for tp, offset in offsets.items()]


def unfinished(
    starts: Mapping[TopicAndPartition, int], ends: Mapping[TopicAndPartition, int]
) -> dict[TopicAndPartition, int]:
    """The ends of the partitions that have records left to read.

    The other partitions are left out, since a consumer never gets a position on them.
    """
    return {tp: end for tp, end in ends.items() if starts[tp] < end}


def not_reached(consumer: Consumer, ends: Mapping[TopicAndPartition, int]) -> dict[TopicAndPartition, int]:
    positions = consumer.position(to_partitions(ends))
    return unfinished({(at.topic, at.partition): at.offset for at in positions}, ends)

"""Tells a reader that a partition was restored to an older state, even if it has since grown again.

A restored topic keeps its id, and gives out the same offsets a second time. So a reader stores a landmark
beside each offset: the last record that it read there, as `offset:checksum`. Before it goes on from the
offset, it looks whether the landmark is still the last record before it.
"""

import zlib
from collections.abc import Collection, Iterable, Mapping

from confluent_kafka import Message

from topology.kafka.messages import tp_of
from topology.kafka.offsets import Span, TopicAndPartition
from topology.kafka.reading import scan
from topology.settings import Settings

Landmarks = dict[TopicAndPartition, str]


def landmarks_of(messages: Iterable[Message]) -> Landmarks:
    """The last of these records in each partition."""
    last = {tp_of(message): message for message in messages}
    return {
        tp: f"{message.offset()}:{zlib.crc32(message.value() or b'', message.timestamp()[1] % (1 << 32))}"
        for tp, message in last.items()
    }


def rewound(
    settings: Settings,
    group: str,
    offsets: Mapping[TopicAndPartition, int],
    landmarks: Landmarks,
    present: Span,
    compacted: Collection[str] = (),
) -> set[TopicAndPartition]:
    """The partitions that no longer hold what was read up to these offsets. `present` is what Kafka has now.

    A landmark that retention has deleted proves nothing. Nor does one that is gone from a `compacted` topic.
    """
    shorter = {tp for tp, offset in offsets.items() if offset > present.ends[tp]}
    marked = {tp: int(landmarks[tp].partition(":")[0]) for tp in offsets.keys() & landmarks.keys() - shorter}
    starts = {tp: offset for tp, offset in marked.items() if offset >= present.starts[tp]}
    found: Landmarks = {}
    for messages in scan(settings, group, Span(starts, {tp: offsets[tp] for tp in starts})):
        found |= landmarks_of(messages)
    judged = (tp for tp in starts if tp in found or tp[0] not in compacted)
    return shorter | {tp for tp in judged if found.get(tp) != landmarks[tp]}

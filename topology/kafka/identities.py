"""Tells a topic from one that was made again under the same name, on any broker.

A topic's identity is the id that Kafka gave it. Brokers whose Metadata is older than version 10 give no ids.
There the identity is the topic's oldest record, as `partition:offset:time`. It is empty until the topic has
had a record. Retention and compaction only move the oldest record forward, so a topic that begins earlier
than its identity is a new topic.
"""

from collections.abc import Collection, Mapping

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import TopicDescription

from topology.kafka.admin import Admin
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.kafka.offsets import end_offsets, oldest_record

NO_ID = "AAAAAAAAAAAAAAAAAAAAAA"
"""What librdkafka reports for a topic that has no id."""


def topic_id(admin: Admin, topic: str) -> str:
    """Kafka's own, or `NO_ID`."""
    described = admin.describe_topics(TopicCollection([topic]), request_timeout=REQUEST_TIMEOUT_S)
    return str(described[topic].result().topic_id)


def identities(admin: Admin, topics: Collection[str]) -> dict[str, str]:
    """The identity of each of these topics that exists. Compare identities only through `made_anew`."""
    return {topic: _identity(admin, described) for topic, described in _describe(admin, topics).items()}


def filled_in(admin: Admin, known: Mapping[str, str]) -> dict[str, str]:
    """`known`, with identities added for the topics that had none. Asks Kafka only if any is missing."""
    return {**known, **identities(admin, [topic for topic, each in known.items() if each in ("", NO_ID)])}


def made_anew(admin: Admin, known: Mapping[str, str]) -> list[str]:
    """The topics that have been deleted since they had these identities, whether or not they exist again."""
    present = _describe(admin, known)
    return [
        topic
        for topic, identity in known.items()
        if topic not in present or not _is_same(admin, present[topic], identity)
    ]


def _describe(admin: Admin, topics: Collection[str]) -> dict[str, TopicDescription]:
    if not topics:
        return {}
    found = {}
    outcomes = admin.describe_topics(TopicCollection([*topics]), request_timeout=REQUEST_TIMEOUT_S)
    for topic, outcome in outcomes.items():
        try:
            found[topic] = outcome.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
    return found


def _identity(admin: Admin, topic: TopicDescription) -> str:
    if (given := str(topic.topic_id)) != NO_ID:
        return given
    ends = end_offsets(admin, [(topic.name, each.id) for each in topic.partitions])
    if not (used := [tp for tp, end in ends.items() if end > 0]):
        return ""
    tp = min(used)
    offset, time_ms = oldest_record(admin, tp)
    return f"{tp[1]}:{offset}:{time_ms}"


def _is_same(admin: Admin, topic: TopicDescription, identity: str) -> bool:
    if identity in ("", NO_ID):
        return True
    if ":" not in identity:
        return str(topic.topic_id) in (identity, NO_ID)
    partition, offset, time_ms = map(int, identity.split(":"))
    if partition >= len(topic.partitions):
        return False
    offset_now, time_now_ms = oldest_record(admin, (topic.name, partition))
    # A time of -1 says that the partition was empty, and the record at that offset has come since.
    return offset_now > offset or (offset_now == offset and time_ms in (time_now_ms, -1))

"""Reading a topic up to a known end."""

from collections.abc import Iterable, Iterator, Mapping

from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from topology.clients import REQUEST_TIMEOUT_S, take

Place = tuple[str, int]
"""A topic's name on the broker, and a partition."""


def refresh(admin: AdminClient, topics: Iterable[str]) -> None:
    """An admin client goes on asking the leaders and the controller that it has cached, even dead ones."""
    for topic in topics:
        admin.list_topics(topic, timeout=REQUEST_TIMEOUT_S)


def _list(admin: AdminClient, places: Iterable[Place], spec: OffsetSpec, committed: bool) -> dict[Place, int]:
    asked = {TopicPartition(*place): spec for place in places}
    if not asked:
        return {}
    isolation = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED

    def ask() -> dict[Place, int]:
        answers = admin.list_offsets(asked, isolation_level=isolation, request_timeout=REQUEST_TIMEOUT_S)
        offsets = {(at.topic, at.partition): answer.result().offset for at, answer in answers.items()}
        # When a leader does not answer, librdkafka reports success. Taken as an end, that offset would have
        # a dispatcher forget a partition's rides and holds.
        if OFFSET_INVALID in offsets.values():
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "a leader did not give its offsets"))
        return offsets

    try:
        return ask()
    except KafkaException:
        refresh(admin, {at.topic for at in asked})
        return ask()


def end_offsets(admin: AdminClient, places: Iterable[Place], committed: bool = False) -> dict[Place, int]:
    """The true ends; with `committed`, only as far as the first open transaction."""
    return _list(admin, places, OffsetSpec.latest(), committed)


def first_offsets(admin: AdminClient, places: Iterable[Place]) -> dict[Place, int]:
    return _list(admin, places, OffsetSpec.earliest(), False)


def offsets_at(admin: AdminClient, ends: Mapping[Place, int], time_ms: int) -> dict[Place, int]:
    """The first record at or after that time, or else the given end."""
    found = _list(admin, ends, OffsetSpec.for_timestamp(max(0, time_ms)), False)
    return {place: end if found[place] < 0 else min(found[place], end) for place, end in ends.items()}


def to_partitions(offsets: Mapping[Place, int]) -> list[TopicPartition]:
    return [TopicPartition(*place, offset) for place, offset in offsets.items()]


def unfinished(starts: Mapping[Place, int], ends: Mapping[Place, int]) -> dict[Place, int]:
    """The ends with something before them to read. A consumer's position stays unset on the others."""
    return {place: end for place, end in ends.items() if starts[place] < end}


def not_reached(consumer: Consumer, ends: Mapping[Place, int]) -> dict[Place, int]:
    positions = consumer.position(to_partitions(ends))
    return unfinished({(at.topic, at.partition): at.offset for at in positions}, ends)


def read_until(consumer: Consumer, ends: Mapping[Place, int]) -> Iterator[list[Message]]:
    """Batches from the consumer's assignment, until it has passed all of `ends`. A batch may be empty."""
    while ends:
        yield take(consumer, 2000, wait_s=0.02)
        ends = not_reached(consumer, ends)

"""Finds requests and actions that retention removed while no gate read them."""

from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import KafkaException

from processors.schema.records import Incoming
from processors.schema.topics import RIDE_ACTIONS, RIDER_REQUESTS
from topology.kafka.admin import connect
from topology.kafka.clients import log
from topology.kafka.groups import GroupOffsets
from topology.kafka.offsets import first_offsets
from topology.kafka.topics import partitions_of
from topology.settings import Settings


def removed_inputs(settings: Settings) -> Iterator[tuple[Incoming, str]]:
    """Yields an empty record at the start of each gap, with the reason for its dead letter."""
    admin, topics = connect(settings), map(settings.topic, (RIDER_REQUESTS, RIDE_ACTIONS))
    try:
        # Read the first offsets before the committed ones, which another gate may be advancing.
        firsts = first_offsets(admin, partitions_of(admin, topics))
        with closing(GroupOffsets(settings, "gate-requests")) as group:
            committed = group.committed(firsts)
    except KafkaException as error:
        # One partition with no leader must not keep the gate from the others.
        log.warning("cannot tell whether inputs were removed unread: %s", error.args[0].str())
        return
    for tp, offset in committed.items():
        if 0 <= offset < firsts[tp]:
            reason = f"Kafka deleted {firsts[tp] - offset} offsets from here before the gate read them"
            yield Incoming(*tp, offset, 0, None, None), reason

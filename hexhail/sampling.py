"""A bounded sample of recent traffic."""

from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Message
from confluent_kafka.admin import AdminClient

from topology.clients import new_consumer
from topology.offsets import end_offsets, offsets_at, read_until, to_partitions, unfinished
from topology.settings import Settings
from topology.topics import places_of

MOST_SAMPLED = 500_000


def sample(settings: Settings, admin: AdminClient, topic: str, since_ms: int) -> Iterator[Message]:
    """The same share of each partition's latest records, without halo copies."""
    ends = end_offsets(admin, places_of(admin, [settings.topic(topic)]))
    spans = {place: ends[place] - start for place, start in offsets_at(admin, ends, since_ms).items()}
    share = min(1, MOST_SAMPLED / max(1, sum(spans.values())))
    starts = {place: ends[place] - round(span * share) for place, span in spans.items()}
    with closing(new_consumer(settings, "sample")) as consumer:
        consumer.assign(to_partitions(starts))
        for messages in read_until(consumer, unfinished(starts, ends)):
            yield from (each for each in messages if "halo" not in dict(each.headers() or ()))

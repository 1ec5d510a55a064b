"""Finds a ride's records."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import orjson
from confluent_kafka import Message

from hexhail.explain.story import tell
from partitioners.murmur2 import key_to_partition
from processors.records import DEAD_LETTERS, ENRICHED_REQUESTS, RIDE_EVENTS, RIDE_STATE
from processors.rules import to_ms
from topology.clients import connect, new_consumer
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.offsets import Place, end_offsets, offsets_at, read_until, to_partitions, unfinished
from topology.settings import Settings
from topology.topics import places_of, require_topics


def explain(settings: Settings, ride_id: str, hours: float) -> list[str]:
    admin = connect(settings)
    require_topics(admin, settings)
    key = ride_id.encode(errors="replace")
    since_ms = now_ms() - to_ms(hours * 3600)

    def read(places: Iterable[Place], since_ms: int) -> Iterator[Message]:
        ends = end_offsets(admin, places, committed=True)
        starts = offsets_at(admin, ends, since_ms)
        with closing(new_consumer(settings, "explain", {"fetch.wait.max.ms": 10})) as consumer:
            consumer.assign(to_partitions(starts))
            for messages in read_until(consumer, unfinished(starts, ends)):
                yield from (message for message in messages if message.value())

    def own(topic: str) -> list[Place]:
        return [(settings.topic(topic), key_to_partition(key, settings.partitions))]

    def mentions(topic: str) -> Iterator[Message]:
        quoted = orjson.dumps(key.decode())
        every = read(places_of(admin, [settings.topic(topic)]), since_ms)
        return (message for message in every if quoted in (message.value() or b""))

    events = [
        orjson.loads(each.value() or b"") for each in read(own(RIDE_EVENTS), since_ms) if each.key() == key
    ]
    if events:
        last_search = None
        if events[-1]["status"] == "requested":
            for state in read(own(RIDE_STATE), events[0]["at"] - 60_000):
                if state.key() == key:
                    last_search = orjson.loads(state.value() or b"").get("lastSearch")
        return list(tell(events, last_search))
    if any(orjson.loads(m.value() or b"")["rideId"] == ride_id for m in mentions(ENRICHED_REQUESTS)):
        return ["No car: the request passed the gate, but no dispatcher has opened the ride."]
    for letter in mentions(DEAD_LETTERS):
        reason = dict(letter.headers() or ()).get("reason")
        if isinstance(reason, bytes):
            return [f"No car: a record with this id is a dead letter: {reason.decode(errors='replace')}"]
    raise HexhailError(f"no ride {ride_id!r} in the last {hours:g} hours: check the id, or raise --hours")

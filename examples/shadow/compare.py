"""Compares a shadow's choices of drivers with another dispatcher's, ride by ride.

Both topics hold JSON with `rideId` and `driverId`, and may give the distance to the pickup as `distanceM`.
If the other dispatcher's records look different, change `read_choice`. This program writes nothing to Kafka.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import closing
from statistics import fmean
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

PATIENCE_S = 30


class Choice(NamedTuple):
    at: int
    ride_id: str
    driver_id: str
    metres: float | None


def read_choice(message: Message) -> Choice | None:
    try:
        match = json.loads(message.value() or b"")
        ride_id, driver_id, metres = match["rideId"], match["driverId"], match.get("distanceM")
        metres = None if metres is None else float(metres)
    except (ValueError, KeyError, TypeError):
        return None
    if ride_id is None or driver_id is None:
        return None
    return Choice(message.timestamp()[1], str(ride_id), str(driver_id), metres)


def read_to_the_end(bootstrap: str, topic: str) -> Iterator[Message]:
    config = {
        "bootstrap.servers": bootstrap,
        "group.id": "shadow-compare",  # The client needs a name, but never joins the group.
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
    }
    with closing(Consumer(config)) as consumer:
        if (known := consumer.list_topics(timeout=PATIENCE_S).topics.get(topic)) is None:
            sys.exit(f"{bootstrap} has no topic {topic}")
        unread = set(known.partitions)
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
        while unread:
            if (message := consumer.poll(PATIENCE_S)) is None:
                sys.exit(f"Kafka sent nothing of {topic} for {PATIENCE_S} s")
            if (error := message.error()) is None:
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
            else:
                raise KafkaException(error)


def first_choices(bootstrap: str, topic: str) -> dict[str, Choice]:
    """A shadow chooses once for each ride, so the other dispatcher's later choices are left out."""
    choices: dict[str, Choice] = {}
    unreadable = 0
    for message in read_to_the_end(bootstrap, topic):
        if (choice := read_choice(message)) is None:
            unreadable += 1
        elif choice.at < choices.setdefault(choice.ride_id, choice).at:
            choices[choice.ride_id] = choice
    if unreadable:
        print(f"{unreadable:,} records of {topic} are no match, and were left out", file=sys.stderr)
    return choices


def report(shadow: dict[str, Choice], other: dict[str, Choice]) -> Iterator[str]:
    pairs = [(shadow[ride_id], other[ride_id]) for ride_id in shadow.keys() & other.keys()]
    yield f"Rides matched by both: {len(pairs):,}"
    yield f"Only by the shadow: {len(shadow) - len(pairs):,}"
    yield f"Only by the other: {len(other) - len(pairs):,}"
    if pairs:
        agreed = sum(ours.driver_id == theirs.driver_id for ours, theirs in pairs)
        yield f"The same driver: {agreed:,} ({agreed / len(pairs):.1%})"
    distances = [(ours.metres, theirs.metres) for ours, theirs in pairs]
    if both := [pair for pair in distances if None not in pair]:
        ours_m, theirs_m = map(fmean, zip(*both, strict=True))
        yield f"Mean pickup distance of {len(both):,} rides: shadow {ours_m:,.0f} m, other {theirs_m:,.0f} m"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shadow_topic", help="the shadow's matches, such as shadow.matched-rides")
    parser.add_argument("other_topic", help="the other dispatcher's matches")
    parser.add_argument("--bootstrap", default="127.0.0.1:9092", help="Kafka's host:port")
    given = parser.parse_args()
    try:
        shadow, other = (
            first_choices(given.bootstrap, each) for each in (given.shadow_topic, given.other_topic)
        )
    except KafkaException as error:
        sys.exit(f"Kafka: {error.args[0].str()}")
    print("\n".join(report(shadow, other)))


if __name__ == "__main__":
    main()

"""What an application needs to use a running Hexhail: send inputs, and follow outputs from now on."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import orjson

from processors.records import Outgoing
from topology.clients import Sender, connect, incoming, new_consumer, take
from topology.offsets import end_offsets, to_partitions
from topology.settings import Settings
from topology.topics import places_of, require_topics


class Heard(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: dict[str, Any]
    halo: bool


def input_record(topic: str, key: str, value: Mapping[str, object]) -> Outgoing:
    return Outgoing(topic, key.encode(), orjson.dumps(value))


class Client:
    def __init__(self, settings: Settings, follow: Iterable[str], mentioning: str) -> None:
        """Hears only records whose value contains `mentioning`, the prefix of the application's own ids."""
        admin = connect(settings)
        require_topics(admin, settings)
        self._names = {settings.topic(name): name for name in follow}
        self._mark = mentioning.encode()
        self._sender = Sender(settings, {"linger.ms": 2, "message.timeout.ms": 120_000})
        self._consumer = new_consumer(settings, "client")
        self._consumer.assign(to_partitions(end_offsets(admin, places_of(admin, self._names))))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sender.flush(5)
        self._consumer.close()

    def send(self, records: Iterable[Outgoing]) -> None:
        self._sender.send(records)
        self._sender.flush(0)

    def hear(self, wait_s: float) -> Iterator[Heard]:
        for message in take(self._consumer, 5000, wait_s):
            if (value := message.value()) and self._mark in value:
                record = incoming(message)
                halo = "halo" in dict(message.headers() or ())
                yield Heard(
                    self._names[record.topic], record.partition, record.key, orjson.loads(value), halo
                )

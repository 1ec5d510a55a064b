"""What an application needs to use a running Hexhail: send inputs, and follow outputs from now on."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import orjson

from processors.schema.records import Outgoing, is_halo_copy
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.messages import headers_of, incoming
from topology.kafka.offsets import span_from_now
from topology.kafka.reading import Follower
from topology.kafka.sender import Sender
from topology.kafka.topics import partitions_of, require_topics
from topology.settings import Settings


class Heard(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: dict[str, Any]
    halo: bool


def input_record(topic: str, key: str, value: Mapping[str, object]) -> Outgoing:
    return Outgoing(topic, key.encode(), orjson.dumps(value))


class ShadowError(HexhailError):
    """The input topics are another dispatcher's, which would act on whatever is written there."""


def refuse_in_shadow(settings: Settings) -> None:
    if settings.mode == "shadow":
        raise ShadowError('mode is "shadow", and a shadow writes to no input topic: nothing was written')


def input_sender(settings: Settings, patience_s: float) -> Sender:
    """Every command that writes to an input topic gets its sender here. Raises `ShadowError`."""
    refuse_in_shadow(settings)
    return Sender(settings, patience_s=patience_s)


class Client:
    def __init__(self, settings: Settings, follow: Iterable[str], mentioning: str) -> None:
        """Hears only records whose value contains `mentioning`, the prefix of the application's own ids."""
        self._sender = input_sender(settings, patience_s=120)
        admin = connect(settings)
        require_topics(admin, settings)
        self._names = {settings.topic(name): name for name in follow}
        self._mark = mentioning.encode()
        self._follower = Follower(settings, "client")
        self._follower.follow(span_from_now(admin, partitions_of(admin, self._names)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sender.flush(5)
        self._follower.close()

    def send(self, records: Iterable[Outgoing]) -> None:
        self._sender.send(records)
        self._sender.flush(0)

    def hear(self, wait_s: float) -> Iterator[Heard]:
        for message in self._follower.take(5000, wait_s):
            if (value := message.value()) and self._mark in value:
                record = incoming(message)
                halo = is_halo_copy(headers_of(message))
                yield Heard(
                    self._names[record.topic], record.partition, record.key, orjson.loads(value), halo
                )

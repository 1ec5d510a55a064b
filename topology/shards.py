"""Follows `shard-map`."""

import logging

from confluent_kafka import Message

from partitioners.regions import Router
from processors.records import SHARD_MAP, InvalidRecordError
from processors.shards import Shards, read_switch
from topology.clients import connect, new_consumer, take
from topology.clock import now_ms
from topology.offsets import end_offsets, first_offsets, read_until, to_partitions, unfinished
from topology.settings import Settings

log = logging.getLogger("hexhail.shards")


class ShardFollower:
    def __init__(self, settings: Settings) -> None:
        """Returns once it knows the latest map."""
        self._settings = settings
        self.shards = Shards(settings)
        admin, places = connect(settings), [(settings.topic(SHARD_MAP), 0)]
        starts = first_offsets(admin, places)
        self._consumer = new_consumer(settings, "shards")
        self._consumer.assign(to_partitions(starts))
        for messages in read_until(self._consumer, unfinished(starts, end_offsets(admin, places))):
            self._take(messages)

    def poll(self) -> None:
        self._take(take(self._consumer, 100))

    def router(self) -> Router:
        self.poll()
        return self.shards.router(now_ms())

    def close(self) -> None:
        self._consumer.close()

    def _take(self, messages: list[Message]) -> None:
        for message in messages:
            try:
                self.shards.follow(read_switch(message.value(), self._settings.partitions))
            except InvalidRecordError as error:
                log.warning("ignoring offset %d of %s: %s", message.offset(), SHARD_MAP, error)

"""Asks the matchers, and gathers their replies."""

import asyncio
import random
import secrets
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from confluent_kafka.admin import AdminClient

from hexhail.api.follower import skip
from hexhail.api.refusals import unavailable
from hexhail.api.writer import Writer
from processors.inquiries import INQUIRY, PATIENCE_MS, REPLY, Inquiry, Reply, partitions_to_ask
from processors.records import INQUIRIES, INQUIRY_REPLIES, InvalidRecordError, Outgoing
from topology.clients import new_consumer, take
from topology.offsets import end_offsets, to_partitions
from topology.settings import Settings
from topology.shards import ShardFollower

MAX_WAITING = 256
"""More at once would only wait in the matchers' queue until they were too late."""


class Matchers:
    def __init__(self, settings: Settings, admin: AdminClient, writer: Writer) -> None:
        self._writer = writer
        self.shards = ShardFollower(settings)
        # Replicas that draw the same partition tell their replies apart by key.
        self.reply_to = random.randrange(settings.partitions)
        self._names = (f"{own}{number}" for own in [secrets.token_urlsafe(6)] for number in count())
        self._waiting: dict[str, Callable[[str, Reply], None]] = {}
        self._consumer = new_consumer(settings, "api")
        place = settings.topic(INQUIRY_REPLIES), self.reply_to
        self._consumer.assign(to_partitions(end_offsets(admin, [place])))

    async def run(self) -> None:
        while True:
            for message in await asyncio.to_thread(take, self._consumer, 500, 0.25):
                name, _, partition = (message.key() or b"").decode("latin-1").partition(":")
                if on_reply := self._waiting.get(name):
                    try:
                        on_reply(partition, REPLY.decode(message.value()))
                    except InvalidRecordError as error:
                        skip(message, error)

    async def ask(self, inquiry: Inquiry) -> tuple[list[Reply], bool]:
        """The replies, and whether any is missing."""
        if len(self._waiting) >= MAX_WAITING:
            raise unavailable(f"{MAX_WAITING} queries already wait for the matchers")
        name, complete = next(self._names), asyncio.Event()
        partitions = partitions_to_ask(self.shards.router(), inquiry, name)
        # By partition, since in a rebalance two matchers may both reply for one.
        replies: dict[str, Reply] = {}

        def on_reply(partition: str, reply: Reply) -> None:
            replies[partition] = reply
            if len(replies) == len(partitions):
                complete.set()

        self._waiting[name], value = on_reply, INQUIRY.encode(inquiry)
        try:
            for partition in partitions:
                self._writer.send(Outgoing(INQUIRIES, f"{name}:{partition}".encode(), value, partition))
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_MS / 1000):
                    await complete.wait()
        finally:
            del self._waiting[name]
        return [*replies.values()], not complete.is_set()

    def close(self) -> None:
        self._consumer.close()
        self.shards.close()

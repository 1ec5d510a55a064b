"""Asks a matcher for a quote."""

import asyncio
import random
import secrets
from itertools import count

from confluent_kafka.admin import AdminClient

from hexhail.api.follower import skip
from hexhail.api.refusals import unavailable
from hexhail.api.writer import Writer
from partitioners.cells import point_to_cell
from processors.inquiries import INQUIRY, PATIENCE_MS, REPLY, Inquiry, Reply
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
        self._waiting: dict[str, asyncio.Future[Reply]] = {}
        self._consumer = new_consumer(settings, "api")
        place = settings.topic(INQUIRY_REPLIES), self.reply_to
        self._consumer.assign(to_partitions(end_offsets(admin, [place])))

    async def run(self) -> None:
        while True:
            for message in await asyncio.to_thread(take, self._consumer, 500, 0.25):
                reply = self._waiting.get((message.key() or b"").decode("latin-1"))
                # In a rebalance two matchers may both reply.
                if reply and not reply.done():
                    try:
                        reply.set_result(REPLY.decode(message.value()))
                    except InvalidRecordError as error:
                        skip(message, error)

    async def ask(self, inquiry: Inquiry) -> Reply:
        if len(self._waiting) >= MAX_WAITING:
            raise unavailable(f"{MAX_WAITING} queries already wait for the matchers")
        name = next(self._names)
        partition = self.shards.router().cell_to_partition(point_to_cell(*inquiry.point), name)
        reply = self._waiting[name] = asyncio.Future()
        try:
            self._writer.send(Outgoing(INQUIRIES, name.encode(), INQUIRY.encode(inquiry), partition))
            return await asyncio.wait_for(reply, PATIENCE_MS / 1000)
        except TimeoutError:
            raise unavailable("the matcher did not answer") from None
        finally:
            del self._waiting[name]

    def close(self) -> None:
        self._consumer.close()
        self.shards.close()

"""Sends inquiries to the matchers, and waits for their replies."""

import asyncio
import random
import secrets
from itertools import count
from typing import TypeVar

from hexhail.api.refusals import unavailable
from hexhail.api.writer import Writer
from hexhail.readmodels.updater import skip
from partitioners.cells import point_to_cell
from processors.schema.inquiries import INQUIRY, PATIENCE_MS, REPLY, Inquiry, Reply
from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.topics import INQUIRIES, INQUIRY_REPLIES
from topology.kafka.admin import Admin
from topology.kafka.offsets import span_from_now
from topology.kafka.published import PublishedFollower
from topology.kafka.reading import Follower
from topology.settings import Settings

MAX_WAITING = 256
"""Any more inquiries would only wait in the matchers' queue until their replies were too late."""

_Reply = TypeVar("_Reply", bound=Reply)


class Inquirer:
    def __init__(self, settings: Settings, admin: Admin, writer: Writer, routing: PublishedFollower) -> None:
        self._writer = writer
        self._routing = routing
        # Replicas that draw the same partition tell their replies apart by key.
        self.reply_to = random.randrange(settings.partitions)
        self._names = (f"{own}{number}" for own in [secrets.token_urlsafe(6)] for number in count())
        self._waiting: dict[str, asyncio.Future[Reply]] = {}
        self._follower = Follower(settings, "api")
        self._follower.follow(span_from_now(admin, [(settings.topic(INQUIRY_REPLIES), self.reply_to)]))

    async def run(self) -> None:
        while True:
            for message in await asyncio.to_thread(self._follower.take, 500, 0.25):
                reply = self._waiting.get((message.key() or b"").decode("latin-1"))
                # In a rebalance two matchers may both reply.
                if reply and not reply.done():
                    try:
                        reply.set_result(REPLY.decode(message.value()))
                    except InvalidRecordError as error:
                        skip(message, error)

    async def ask(self, inquiry: Inquiry, answer: type[_Reply]) -> _Reply:
        if len(self._waiting) >= MAX_WAITING:
            raise unavailable(f"{MAX_WAITING} quotes already wait for the matchers")
        name = next(self._names)
        partition = self._routing.partitioner().cell_to_partition(point_to_cell(*inquiry.point), name)
        reply = self._waiting[name] = asyncio.Future()
        try:
            self._writer.send(Outgoing(INQUIRIES, name.encode(), INQUIRY.encode(inquiry), partition))
            replied = await asyncio.wait_for(reply, PATIENCE_MS / 1000)
        except TimeoutError:
            raise unavailable("the matcher did not answer") from None
        finally:
            del self._waiting[name]
        assert isinstance(replied, answer)
        return replied

    def close(self) -> None:
        self._follower.close()

"""Feeds a matcher its pings and holds with librdkafka; Faust costs too much per record for them."""

from collections.abc import Set
from typing import NamedTuple

from confluent_kafka import Message, TopicPartition

from processors.matcher.worker import Matcher
from processors.messages import HOLD
from processors.records import DRIVER_HOLDS, DRIVER_LOCATIONS, Incoming, InvalidRecordError, dead_letter
from processors.rules import to_ms
from topology.clients import IN_BURSTS, Sender, connect, incoming, new_consumer, take
from topology.clock import now_ms
from topology.offsets import (
    Place,
    end_offsets,
    first_offsets,
    not_reached,
    offsets_at,
    to_partitions,
    unfinished,
)
from topology.positions import Offsets, consumer_positions
from topology.settings import Settings
from topology.skipping import StaleSkipper
from topology.status import StageStatus

SLICE = 200


class Span(NamedTuple):
    starts: dict[Place, int]
    ends: dict[Place, int]


class Feed:
    def __init__(self, settings: Settings, status: StageStatus, matcher: Matcher, sender: Sender) -> None:
        self._settings = settings
        self._status = status
        self._matcher = matcher
        self._sender = sender
        self._admin = connect(settings)
        self._locations = settings.topic(DRIVER_LOCATIONS)
        self._pings = new_consumer(settings, "matcher-feed", IN_BURSTS)
        self._holds = new_consumer(settings, "matcher-feed", IN_BURSTS)
        self._skipper = StaleSkipper(settings, status, self._pings)
        self.partitions: Set[int] = frozenset()
        self._pings_behind: dict[Place, int] = {}
        places = [(settings.topic(DRIVER_HOLDS), partition) for partition in range(settings.partitions)]
        starts = first_offsets(self._admin, places)
        self._holds_behind = unfinished(starts, end_offsets(self._admin, places, committed=True))
        self._holds.assign(to_partitions(starts))
        self._starts = starts
        self._ping_seconds = status.batch_seconds.labels("pings")
        status.positions.sources["matcher-feed"] = self._positions

    @property
    def caught_up(self) -> bool:
        return not (self._holds_behind or self._pings_behind)

    def last_ttl(self, partitions: Set[int]) -> Span:
        """Where the last TTL of pings lies in those not yet followed. Blocks, so call it in a thread."""
        ends = end_offsets(self._admin, [(self._locations, new) for new in partitions - self.partitions])
        return Span(offsets_at(self._admin, ends, now_ms() - to_ms(self._settings.driver_ttl_s)), ends)

    def follow(self, partitions: Set[int], span: Span) -> None:
        """A lost partition's drivers are left to age out."""
        if lost := self.partitions - partitions:
            self._pings.incremental_unassign([TopicPartition(self._locations, each) for each in lost])
        if span.starts:
            self._pings.incremental_assign(to_partitions(span.starts))
        self._starts |= span.starts
        behind = self._pings_behind | unfinished(*span)
        self._pings_behind = {place: end for place, end in behind.items() if place[1] in partitions}
        self.partitions = partitions

    def pump(self) -> bool:
        """Takes one slice. Whether more may be waiting."""
        holds = take(self._holds, SLICE)
        for message in holds:
            try:
                self._sender.send(self._matcher.take_hold(HOLD.decode(message.value())))
            except InvalidRecordError as error:
                self.reject(incoming(message), str(error))
        if self._holds_behind:
            # Holds come first, or a trip that began and ended in the replayed pings would go unreported.
            self._holds_behind = not_reached(self._holds, self._holds_behind)
            return bool(holds)
        if pings := take(self._pings, SLICE):
            with self._ping_seconds.time():
                self._sender.send(self._matcher.take_pings(pings, self._reject_message))
            self._status.counts["pings"] += len(pings)
            self._skipper.after(pings[-1])
        if self._pings_behind:
            self._pings_behind = not_reached(self._pings, self._pings_behind)
        return SLICE in (len(pings), len(holds))

    def reject(self, record: Incoming, reason: str) -> None:
        self._sender.send([dead_letter(record, reason)])
        self._status.counts["dead_letters"] += 1

    def _positions(self) -> Offsets:
        positions = {**consumer_positions(self._pings), **consumer_positions(self._holds)}
        return {place: max(position, self._starts[place]) for place, position in positions.items()}

    def _reject_message(self, message: Message, reason: str) -> None:
        self.reject(incoming(message), reason)

"""Feeds a matcher its pings and inquiries, and all holds, requests and prices: too many records for Faust."""

from collections.abc import Set
from typing import NamedTuple

from confluent_kafka import Message, TopicPartition

from processors.matcher.worker import Matcher
from processors.messages import HOLD
from processors.records import (
    DRIVER_HOLDS,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    INQUIRIES,
    SURGE_PRICES,
    Incoming,
    InvalidRecordError,
    dead_letter,
)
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
from topology.topics import places_of

SLICE = 200


class Span(NamedTuple):
    starts: dict[Place, int]
    ends: dict[Place, int]
    inquiry_starts: dict[Place, int]


class Feed:
    def __init__(self, settings: Settings, status: StageStatus, matcher: Matcher, sender: Sender) -> None:
        self._settings = settings
        self._status = status
        self._matcher = matcher
        self._sender = sender
        self._admin = connect(settings)
        self._locations = settings.topic(DRIVER_LOCATIONS)
        self._pings = new_consumer(settings, "matcher-feed", IN_BURSTS)
        self._shared = new_consumer(settings, "matcher-feed", IN_BURSTS)
        self._inquiries = new_consumer(settings, "matcher-feed", {"queued.max.messages.kbytes": 1024})
        self._inquiry_topic = settings.topic(INQUIRIES)
        self._skipper = StaleSkipper(settings, status, self._pings)
        self.partitions: Set[int] = frozenset()
        self._pings_behind: dict[Place, int] = {}
        self._requests, self._prices = settings.topic(ENRICHED_REQUESTS), settings.topic(SURGE_PRICES)
        places = places_of(self._admin, [settings.topic(DRIVER_HOLDS), self._prices, self._requests])
        starts, ends = first_offsets(self._admin, places), end_offsets(self._admin, places, committed=True)
        request_ends = {place: end for place, end in ends.items() if place[0] == self._requests}
        starts |= offsets_at(self._admin, request_ends, now_ms() - to_ms(settings.surge_window_s))
        self._shared_behind = unfinished(starts, ends)
        self._shared.assign(to_partitions(starts))
        self._starts = starts
        self._ping_seconds = status.batch_seconds.labels("pings")
        status.positions.sources["matcher-feed"] = self._positions

    @property
    def caught_up(self) -> bool:
        return not (self._shared_behind or self._pings_behind)

    def last_ttl(self, partitions: Set[int]) -> Span:
        """Where the last TTL of pings lies in those not yet followed. Blocks, so call it in a thread."""
        admin, gained = self._admin, partitions - self.partitions
        ends = end_offsets(admin, [(self._locations, new) for new in gained])
        starts = offsets_at(admin, ends, now_ms() - to_ms(self._settings.driver_ttl_s))
        return Span(starts, ends, end_offsets(admin, [(self._inquiry_topic, new) for new in gained]))

    def follow(self, partitions: Set[int], span: Span) -> None:
        """A lost partition's drivers are left to age out."""
        if lost := self.partitions - partitions:
            self._pings.incremental_unassign([TopicPartition(self._locations, each) for each in lost])
            self._inquiries.incremental_unassign([TopicPartition(self._inquiry_topic, each) for each in lost])
        if span.starts:
            self._pings.incremental_assign(to_partitions(span.starts))
            self._inquiries.incremental_assign(to_partitions(span.inquiry_starts))
        self._starts |= span.starts
        behind = self._pings_behind | unfinished(span.starts, span.ends)
        self._pings_behind = {place: end for place, end in behind.items() if place[1] in partitions}
        self.partitions = partitions

    def pump(self) -> bool:
        """Takes one slice. Whether more may be waiting."""
        shared = take(self._shared, SLICE)
        for message in shared:
            if (topic := message.topic()) == self._requests:
                self._matcher.surge.take_request(message.value())
            elif topic == self._prices:
                self._matcher.surge.take_price(message.value())
            else:
                self._take_hold(message)
        if self._shared_behind:
            # Holds come first, or a trip that began and ended in the replayed pings would go unreported.
            self._shared_behind = not_reached(self._shared, self._shared_behind)
            return bool(shared)
        if pings := take(self._pings, SLICE):
            with self._ping_seconds.time():
                self._sender.send(self._matcher.take_pings(pings, self._reject_message))
            self._status.counts["pings"] += len(pings)
            self._skipper.after(pings[-1])
        if self._pings_behind:
            self._pings_behind = not_reached(self._pings, self._pings_behind)
        return SLICE in (len(pings), len(shared))

    def inquiries(self) -> list[Incoming]:
        return [*map(incoming, take(self._inquiries, SLICE))]

    def reject(self, record: Incoming, reason: str) -> None:
        self._sender.send([dead_letter(record, reason)])
        self._status.counts["dead_letters"] += 1

    def _take_hold(self, message: Message) -> None:
        try:
            self._sender.send(self._matcher.take_hold(HOLD.decode(message.value())))
        except InvalidRecordError as error:
            self.reject(incoming(message), str(error))

    def _positions(self) -> Offsets:
        positions = {**consumer_positions(self._pings), **consumer_positions(self._shared)}
        # The lag of requests is that of their searches.
        return {
            place: max(at, self._starts[place])
            for place, at in positions.items()
            if place[0] not in (self._requests, self._prices)
        }

    def _reject_message(self, message: Message, reason: str) -> None:
        self.reject(incoming(message), reason)

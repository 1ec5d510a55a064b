"""Feeds a matcher its pings and inquiries, and all holds, demand and prices: too many records for Faust."""

from collections.abc import Callable, Set
from typing import NamedTuple

from processors.matcher.stage import DEMAND_TOPICS, MatcherStage, demand_memory_ms
from processors.policy.policy import Policy
from processors.schema.topics import DRIVER_HOLDS, DRIVER_LOCATIONS, INQUIRIES, SURGE_PRICES
from processors.stage import Fetched
from topology.clock import Pace, now_ms
from topology.kafka.admin import connect
from topology.kafka.clients import IN_BURSTS
from topology.kafka.fetcher import Fetcher
from topology.kafka.messages import by_topic
from topology.kafka.offsets import Span, span_from_now, span_since, whole_span
from topology.kafka.pings import PingFetcher
from topology.kafka.reading import Follower
from topology.kafka.sender import Sender
from topology.kafka.topics import partitions_of
from topology.settings import Settings
from topology.telemetry.positions import Offsets
from topology.telemetry.status import StageStatus

_GROUP = "matcher-feed"
_PINGS_AT_ONCE = 10_000
_OTHERS_AT_ONCE = 2000
_INQUIRIES_AT_ONCE = 200
_PING_PACE = Pace(shortest_s=0.01, per_record_s=0, longest_s=0.01)
"""Shorter than a gate's own pauses. It matters only where several gates write to a matcher."""
_INQUIRY_PACE = Pace(shortest_s=0.002, per_record_s=0.001, longest_s=0.02)


class Gained(NamedTuple):
    """Where to start in partitions that the matcher has gained."""

    pings: Span
    inquiries: Span


class Feed:
    def __init__(
        self,
        settings: Settings,
        policy: Policy,
        status: StageStatus,
        stage: MatcherStage,
        sender: Sender,
        wake: Callable[[], object],
    ) -> None:
        """Another thread calls `wake` when pings or inquiries arrive."""
        self._topic = settings.topic
        self._stage = stage
        self._sender = sender
        self._admin = admin = connect(settings)
        self._pings = PingFetcher(settings, DRIVER_LOCATIONS, _PING_PACE, wake, status.counts)
        self._inquiries = Fetcher(settings, INQUIRIES, _INQUIRY_PACE, wake)
        self._shared = Follower(settings, _GROUP, IN_BURSTS)
        holds, prices = map(settings.topic, (DRIVER_HOLDS, SURGE_PRICES))
        demand = {settings.topic(topic): name for topic, name in DEMAND_TOPICS.items()}
        self._names = {holds: DRIVER_HOLDS, prices: SURGE_PRICES} | demand
        self._shared.follow(whole_span(admin, partitions_of(admin, [holds, prices]), committed=True))
        for topic in DEMAND_TOPICS:
            tps = partitions_of(admin, [self._topic(topic)])
            since_ms = now_ms() - demand_memory_ms(topic, policy)
            self._shared.follow(span_since(admin, tps, since_ms, committed=True))
        self.partitions: Set[int] = frozenset()
        self._ping_seconds = status.batch_seconds.labels("pings")
        status.positions.sources[_GROUP] = self._positions

    def look_up(self, partitions: Set[int]) -> Gained:
        """Finds where to start in the partitions that are new. It blocks, so call it in a thread."""
        gained = partitions - self.partitions
        inquiries = span_from_now(self._admin, [(self._topic(INQUIRIES), each) for each in gained])
        return Gained(self._pings.last_ttl(self._admin, gained), inquiries)

    def follow(self, partitions: Set[int], gained: Gained) -> None:
        """Switches to these partitions. A lost partition's drivers stay in the index until they expire."""
        lost = self.partitions - partitions
        self._pings.drop([(self._topic(DRIVER_LOCATIONS), each) for each in lost])
        self._inquiries.drop([(self._topic(INQUIRIES), each) for each in lost])
        self._pings.follow(gained.pings)
        self._inquiries.follow(gained.inquiries)
        self.partitions = partitions
        if any(gained.pings.starts.values()):
            self._stage.skip_older_pings(now_ms())
        self._sender.send(self._stage.assign(partitions))

    def pump(self) -> bool:
        """Gives the stage one batch of each kind that it wants. Returns whether more may be waiting."""
        stage = self._stage
        # The time is read after each batch is taken, since a batch can confirm a step of the clock.
        shared = self._shared.take(_OTHERS_AT_ONCE)
        for run in by_topic(shared, self._names):
            self._sender.send(stage.take(run, now_ms()))
        if not self._shared.behind:
            stage.caught_up(DRIVER_HOLDS)
        if not stage.wants(DRIVER_LOCATIONS):
            return bool(shared)
        if pings := self._pings.take(_PINGS_AT_ONCE):
            with self._ping_seconds.time():
                self._sender.send(stage.take(Fetched(DRIVER_LOCATIONS, pings), now_ms()))
        if not self._pings.behind:
            stage.caught_up(DRIVER_LOCATIONS)
        if stage.wants(INQUIRIES) and (inquiries := self._inquiries.take(_INQUIRIES_AT_ONCE)):
            self._sender.send(stage.take(Fetched(INQUIRIES, inquiries), now_ms()))
        return self._pings.has_more or len(shared) == _OTHERS_AT_ONCE

    def close(self) -> None:
        self._pings.close()
        self._inquiries.close()

    def _positions(self) -> Offsets:
        """The positions in pings and holds. The lag of requests is measured where Faust reads them."""
        holds = {tp: at for tp, at in self._shared.offsets().items() if tp[0] == self._topic(DRIVER_HOLDS)}
        return self._pings.offsets() | holds

"""What a running stage knows about itself."""

import logging
import math
import signal
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from prometheus_client import Histogram

from topology.clock import Every
from topology.kafka.offsets import TopicAndPartition
from topology.settings import Settings
from topology.telemetry.batching import Batching
from topology.telemetry.positions import Positions

_KAFKA_ABSENT_AFTER_S = 5.0
_BATCH_BUCKETS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)

_WARNINGS = {
    "stale_pings": "%d pings were older than driver_ttl_s and cannot be matched: check clocks and lag",
    "skipped_pings": "%d pings were skipped unread, since the stage was over driver_ttl_s behind",
    "dead_letters": "%d records were invalid: their reasons are in the headers on dead-letters",
    "too_old_commands": "%d requests or actions were older than dedupe_window_s, and are dead letters",
    "slow_road_searches": "%d searches went by straight line, since the router was too slow",
    "shed_requests": "%d requests ended as overloaded, since more came than could be served: add processes",
    "stale_searches": "%d searches had waited too long and were dropped: rides still searching ask again",
}


class Backlog(NamedTuple):
    end: int
    lag: int


class StageStatus:
    def __init__(self, stage: str, settings: Settings) -> None:
        self.stage = stage
        self.log = logging.getLogger(f"hexhail.{stage}")
        self.counts: Counter[str] = Counter()
        self.measured = settings.metrics_port is not None
        self.batch_seconds = Histogram(
            "hexhail_batch_seconds",
            "Time to process one batch.",
            ["work"],
            registry=None,
            buckets=_BATCH_BUCKETS_S,
        )
        self.batching = Batching(self.measured)
        self.positions = Positions()
        self.backlogs: dict[TopicAndPartition, Backlog] = {}
        self.indexed_drivers: int | None = None
        self.command_wait_s: float | None = None
        self.store_statistics: Callable[[], str | None] = lambda: None
        self.failure: Exception | None = None
        """Set by another thread, to end the stage."""
        self.stopping = False
        self.serving = False
        self._hindrances: dict[str, str] = {}
        self._may_repeat = Every(30)
        self._announced = False
        self._turned_at = time.monotonic()
        self._stall_timeout_s = settings.stall_timeout_s
        self._kafka_heard_at = self._kafka_back_at = -math.inf
        self._warned: Counter[str] = Counter()
        self._may_warn = {name: Every(30) for name in _WARNINGS}

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "stopping", True))

    def beat(self) -> None:
        """Call on each turn of the stage's loop."""
        self._turned_at = time.monotonic()
        if self.failure is not None:
            raise self.failure
        self.positions.answer()
        for name, message in _WARNINGS.items():
            if (new := self.counts.get(name, 0) - self._warned.get(name, 0)) and self._may_warn[name]():
                self._warned[name] += new
                self.log.warning(message, new)

    def hinder(self, part: str, cause: str | None) -> None:
        """Marks the stage as not ready, and logs the cause. A later call with no cause clears that."""
        if cause is None:
            if self._hindrances.pop(part, None):
                self.log.info("the trouble with its %s is over", part)
            return
        if self._may_repeat() or part not in self._hindrances:
            self.log.error("%s", cause)
        self._hindrances[part] = cause

    def heard_from_kafka(self) -> None:
        now = time.monotonic()
        if now - self._kafka_heard_at >= _KAFKA_ABSENT_AFTER_S:
            self._kafka_back_at = now
        self._kafka_heard_at = now

    @property
    def since_turn_s(self) -> float:
        return time.monotonic() - self._turned_at

    @property
    def alive(self) -> bool:
        """A stall counts only while Kafka answers, since no restart would bring Kafka back."""
        return self._kafka_heard_at - max(self._turned_at, self._kafka_back_at) < self._stall_timeout_s

    @property
    def ready(self) -> bool:
        kafka_answers = time.monotonic() - self._kafka_heard_at < _KAFKA_ABSENT_AFTER_S
        return self.serving and self.alive and kafka_answers and not (self.stopping or self._hindrances)

    def serve(self, partitions: str) -> None:
        self.log.info("%s: %s", "rebalanced" if self._announced else "ready", partitions)
        self.serving = self._announced = True
        # Get the positions now. If the loop stalled first, its new partitions would show no lag.
        self.positions.request()

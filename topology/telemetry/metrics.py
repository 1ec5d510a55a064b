"""Turns a stage's status into Prometheus metrics at scrape time, so that no record pays for them."""

import re
from collections.abc import Iterable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from processors.schema.events import EventType
from topology.graph import TOPICS, WEBHOOKS
from topology.settings import Settings
from topology.telemetry.status import StageStatus

COUNTERS = {
    "gate": (
        "pings",
        "requests",
        "shed_requests",
        "actions",
        "stale_pings",
        "skipped_pings",
        "out_of_order_pings",
        "inaccurate_pings",
        "ignored_ping_fields",
        "dead_letters",
    ),
    "matcher": (
        "pings",
        "skipped_pings",
        "searches",
        "wide_searches",
        "stale_searches",
        "shed_requests",
        "road_searches",
        "off_map_searches",
        "slow_road_searches",
        "failed_road_searches",
        "unrouted_drivers",
        "solved_batches",
        "surge_changes",
        "repositions",
        "inquiries",
        "stale_inquiries",
        "dead_letters",
    ),
    "dispatcher": (
        "commands",
        "refused_claims",
        "queue_calls",
        "wide_finds",
        "measured_trips",
        "unmeasured_trips",
        "doubtful_fares",
        "zone_entries",
        "zone_exits",
        "crowded_out_drivers",
        "too_old_commands",
        "aborted_sessions",
        "restored_records",
        "migrated_records",
        "dead_letters",
    ),
    WEBHOOKS: (),
}
"""Exported from 0, since `rate` misses a series' first step. Any other count appears once it is counted."""
RIDE_EVENTS = get_args(EventType)
_RIDES = "rides_"
_OUTCOME = "outcome/"
_CACHE_COUNT = re.compile(r"^rocksdb\.block\.cache\.(hit|miss) COUNT : (\d+)", re.M)


def of_stage(stage: str, metrics: Iterable[Metric]) -> Iterator[Metric]:
    """With the label `stage`, and without the client library's times of creation."""
    for metric in metrics:
        metric.samples = [
            sample._replace(labels={"stage": stage, **sample.labels})
            for sample in metric.samples
            if not sample.name.endswith("_created")
        ]
        yield metric


class StageCollector(Collector):
    def __init__(self, settings: Settings, status: StageStatus) -> None:
        self._status = status
        # As in the docs, so that one set of rules fits any prefix and any input topics.
        self._names = {settings.topic(name): name for name in TOPICS}

    def collect(self) -> Iterator[Metric]:
        for part in (self._health, self._counts, self._backlogs, self._batching, self._block_cache):
            yield from of_stage(self._status.stage, part())

    def _health(self) -> Iterator[Metric]:
        status = self._status
        yield GaugeMetricFamily("hexhail_alive", "Whether /healthz passes.", status.alive)
        yield GaugeMetricFamily("hexhail_ready", "Whether /readyz passes.", status.ready)
        yield GaugeMetricFamily("hexhail_since_turn_seconds", "Since the loop turned.", status.since_turn_s)
        if status.indexed_drivers is not None:
            yield GaugeMetricFamily("hexhail_drivers", "Drivers in the index.", status.indexed_drivers)
        if (wait_s := status.command_wait_s) is not None:
            yield GaugeMetricFamily("hexhail_command_wait_seconds", "Age of the next command.", wait_s)
        yield from status.batch_seconds.collect()

    def _counts(self) -> Iterator[Metric]:
        stage = self._status.stage
        known = [*COUNTERS[stage], *(_RIDES + kind for kind in RIDE_EVENTS if stage == "dispatcher")]
        events = CounterMetricFamily("hexhail_ride_events", "Committed ride events.", labels=["type"])
        outcomes = CounterMetricFamily(
            "hexhail_ride_outcomes", "Rides that ended.", labels=["city", "status", "reason"]
        )
        # The merge is one step, so the loop cannot add a key in the middle of it.
        for name, count in {**dict.fromkeys(known, 0), **self._status.counts}.items():
            if name.startswith(_RIDES):
                events.add_metric([name.removeprefix(_RIDES)], count)
            elif name.startswith(_OUTCOME):
                outcomes.add_metric(name.split("/")[1:], count)
            else:
                yield CounterMetricFamily(f"hexhail_{name}", f"Count of {name.replace('_', ' ')}.", count)
        yield from (events, outcomes)

    def _backlogs(self) -> Iterator[Metric]:
        labels = ["topic", "partition"]
        lags = GaugeMetricFamily("hexhail_lag_records", "Offsets not yet processed.", labels=labels)
        ends = CounterMetricFamily("hexhail_partition_records", "The partition's end offset.", labels=labels)
        for (topic, partition), backlog in self._status.backlogs.items():
            lags.add_metric([self._names[topic], str(partition)], backlog.lag)
            ends.add_metric([self._names[topic], str(partition)], backlog.end)
        yield from (lags, ends)

    def _batching(self) -> Iterator[Metric]:
        batching = self._status.batching
        for name, meaning, totals in (
            ("batches", "Batches sent.", batching.batches),
            ("records", "Records sent.", batching.records),
            ("bytes", "Bytes of keys and values sent, before compression.", batching.bytes),
        ):
            metric = CounterMetricFamily(f"hexhail_produced_{name}", meaning, labels=["topic"])
            for topic, total in {**totals}.items():
                metric.add_metric([self._names.get(topic, topic)], total)
            yield metric

    def _block_cache(self) -> Iterator[Metric]:
        metric = CounterMetricFamily(
            "hexhail_block_cache_lookups", "Lookups in RocksDB's block cache.", labels=["result"]
        )
        for result, count in _CACHE_COUNT.findall(self._status.store_statistics() or ""):
            metric.add_metric([result], int(count))
        yield metric


def new_registry(settings: Settings, status: StageStatus) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(StageCollector(settings, status))
    ProcessCollector(registry=registry)
    return registry

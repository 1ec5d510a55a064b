"""The webhooks' metrics. A webhook is known by its name, never by its URL."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from topology.clock import now_ms
from topology.graph import WEBHOOKS
from topology.telemetry.metrics import of_stage


@dataclass(slots=True)
class Figures:
    """One webhook's, in this process."""

    delivered: int = 0
    failed: int = 0
    given_up: int = 0
    waiting: int = 0
    oldest_at: int | None = None


class WebhookCollector(Collector):
    def __init__(self, figures: Mapping[str, Figures]) -> None:
        self._figures = figures

    def collect(self) -> Iterator[Metric]:
        label = ["webhook"]
        tries = CounterMetricFamily("hexhail_webhook_tries", "Tries to send.", labels=[*label, "result"])
        given_up = CounterMetricFamily("hexhail_webhook_given_up_events", "Events given up.", labels=label)
        waiting = GaugeMetricFamily("hexhail_webhook_waiting_events", "Read, and not sent.", labels=label)
        age = GaugeMetricFamily("hexhail_webhook_wait_seconds", "The oldest such event's age.", labels=label)
        for name, own in self._figures.items():
            tries.add_metric([name, "delivered"], own.delivered)
            tries.add_metric([name, "failed"], own.failed)
            given_up.add_metric([name], own.given_up)
            waiting.add_metric([name], own.waiting)
            oldest_at = own.oldest_at
            age.add_metric([name], 0 if oldest_at is None else max(0, now_ms() - oldest_at) / 1000)
        return of_stage(WEBHOOKS, (tries, given_up, waiting, age))

"""The API's Prometheus metrics."""

import time
from collections.abc import Iterator

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hexhail.api.backend import Backend
from hexhail.api.connections import Connections
from hexhail.api.open_streams import OpenStreams
from topology.telemetry.metrics import of_stage

_BUCKETS_S = (0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_NO_ROUTE = "other"


class ApiMetrics(Collector):
    def __init__(self, backend: Backend, connections: Connections, streams: OpenStreams) -> None:
        self._backend, self._connections, self._streams = backend, connections, streams
        self._calls = prometheus_client.Counter(
            "hexhail_api_calls", "Calls answered.", ["route", "status"], registry=None
        )
        self._seconds = prometheus_client.Histogram(
            "hexhail_api_call_seconds",
            "Until the answer began.",
            ["route"],
            registry=None,
            buckets=_BUCKETS_S,
        )
        for status in ("2xx", "4xx", "5xx"):
            self._calls.labels(_NO_ROUTE, status)
        self.registry = prometheus_client.CollectorRegistry()
        self.registry.register(self)
        prometheus_client.ProcessCollector(registry=self.registry)

    def count(self, scope: Scope, status: int, seconds: float) -> None:
        """By the route's pattern, so that no caller can make a new series."""
        route, method = scope.get("route"), scope["method"]
        name = f"{method} {route.path}" if route and method in getattr(route, "methods", ()) else _NO_ROUTE
        self._calls.labels(name, f"{status // 100}xx").inc()
        self._seconds.labels(name).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        return of_stage("api", (*self._gauges(), *self._calls.collect(), *self._seconds.collect()))

    def _gauges(self) -> Iterator[Metric]:
        backend, connections = self._backend, self._connections
        yield GaugeMetricFamily("hexhail_ready", "Whether /readyz passes.", not backend.why_not_ready())
        yield GaugeMetricFamily("hexhail_api_streams", "Open streams.", self._streams.total)
        yield GaugeMetricFamily("hexhail_api_max_streams", "Their limit.", connections.capacity.streams)
        yield GaugeMetricFamily("hexhail_api_connections", "Open connections.", len(connections))
        closed = CounterMetricFamily(
            "hexhail_api_closed_connections", "Connections that a limit closed.", labels=["limit"]
        )
        for limit, count in connections.closed.items():
            closed.add_metric([limit], count)
        yield closed
        if provider := backend.verifier.provider:
            yield GaugeMetricFamily(
                "hexhail_api_keys_age_seconds", "Since the JWKS was read.", provider.age_s
            )


class Measuring:
    def __init__(self, app: ASGIApp, metrics: ApiMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, is_answered = time.monotonic(), False

        async def count_and_send(message: Message) -> None:
            nonlocal is_answered
            if message["type"] == "http.response.start":
                is_answered = True
                self._metrics.count(scope, message["status"], time.monotonic() - began)
            await send(message)

        try:
            await self._app(scope, receive, count_and_send)
        except Exception:
            if not is_answered:
                self._metrics.count(scope, 500, time.monotonic() - began)
            raise

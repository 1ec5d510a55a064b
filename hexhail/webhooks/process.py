"""`hexhail run webhooks`: a relay for each webhook, and the probes, metrics and erasures that they share."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial

from hexhail.webhooks.metrics import Figures, WebhookCollector
from hexhail.webhooks.relay import Relay
from processors.schema.topics import RIDE_EVENTS
from topology.clock import keep_steady
from topology.errors import HexhailError
from topology.graph import WEBHOOKS
from topology.kafka.admin import connect
from topology.kafka.carrier import in_thread
from topology.kafka.offsets import end_offsets
from topology.kafka.published import PublishedFollower
from topology.kafka.topics import ensure_topics, partitions_of
from topology.settings import Settings
from topology.telemetry.lag import LagWatcher
from topology.telemetry.metrics import new_registry
from topology.telemetry.probes import serve_probes
from topology.telemetry.status import StageStatus

_TURN_S = 0.1
_STOP_WAIT_S = 7
"""Less than the supervisor's patience."""


def run_webhooks(settings: Settings) -> None:
    if not settings.webhooks:
        raise HexhailError("no webhook is set: add a table [webhooks.NAME] with a url and a secret")
    keep_steady()
    status, figures = StageStatus(WEBHOOKS, settings), {name: Figures() for name in settings.webhooks}
    if settings.metrics_port is not None:
        (registry := new_registry(settings, status)).register(WebhookCollector(figures))
        serve_probes(status, registry, settings.host, settings.metrics_port)
    ensure_topics(admin := connect(settings), settings)
    ends = end_offsets(admin, partitions_of(admin, [settings.topic(RIDE_EVENTS)]), committed=True)
    if status.measured:
        # It has no lag to measure here, but the probes need to hear whether Kafka answers.
        LagWatcher(settings, status, admin).start()
    with closing(PublishedFollower(settings, keeps_erasures=True)) as erasures:
        relays = [Relay(settings, name, ends, erasures.erased, figures[name]) for name in settings.webhooks]
        status.stop_on_signals()
        running = [in_thread(each.name, partial(each.run, lambda: status.stopping)) for each in relays]
        try:
            _watch(relays, running, erasures, status)
        finally:
            status.stopping = True
            wait(running, _STOP_WAIT_S)


def _watch(
    relays: Sequence[Relay], running: Sequence[Future[None]], erasures: PublishedFollower, status: StageStatus
) -> None:
    """Returns when the process is to stop, and raises the error that has ended a relay."""
    slowest_at = 0.0
    while not status.stopping:
        erasures.poll(_TURN_S)
        for ended in filter(Future.done, running):
            ended.result()
        # The process counts as stalled while any one relay is.
        if (turned_at := min(relay.turned_at for relay in relays)) > slowest_at:
            slowest_at = turned_at
            status.beat()
        shares = {relay.name: relay.partitions for relay in relays}
        if None in shares.values():
            status.serving = False
        elif not status.serving:
            status.serve(", ".join(f"{count} partitions for {name}" for name, count in shares.items()))

"""Starts one stage in this process."""

import gc
from collections.abc import Callable
from functools import partial

from confluent_kafka import KafkaError, KafkaException

from topology.clock import keep_steady
from topology.kafka.admin import connect
from topology.kafka.register import refuse_lost
from topology.kafka.topics import ensure_topics
from topology.runners.topic_watch import TopicWatch
from topology.settings import Settings
from topology.telemetry.lag import LagWatcher
from topology.telemetry.metrics import new_registry
from topology.telemetry.probes import serve_probes
from topology.telemetry.skew import SkewWatcher
from topology.telemetry.status import StageStatus

_NO_SUCH_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC, KafkaError._UNKNOWN_PARTITION)


def run_stage(stage: str, settings: Settings) -> None:
    keep_steady()
    status = StageStatus(stage, settings)
    if settings.metrics_port is not None:
        serve_probes(status, new_registry(settings, status), settings.host, settings.metrics_port)
    refuse_lost(admin := connect(settings), settings)
    ensure_topics(admin, settings)
    (watch := TopicWatch(settings, admin)).start(status)
    SkewWatcher(settings, status, admin).start()
    if status.measured:
        LagWatcher(settings, status, connect(settings)).start()
    run = _runner_of(stage, watch)
    gc.freeze()
    # Collect garbage seldom. A batch makes thousands of short-lived objects, and a dispatcher's batch a
    # hundred thousand, but none of them form cycles.
    gc.set_threshold(1_000_000 if stage == "dispatcher" else 50_000)
    try:
        run(settings, status)
    except KafkaException as error:
        # A client may notice a missing topic before the watch does. The watch's error says what to do.
        if error.args[0].code() in _NO_SUCH_TOPIC:
            watch.check()
        raise


def _runner_of(stage: str, watch: TopicWatch) -> Callable[[Settings, StageStatus], None]:
    """Imported on demand: Faust and RocksDB take time and memory that the other stages need not spend."""
    if stage == "gate":
        from topology.runners.gate.runner import run_gate

        return run_gate
    if stage == "matcher":
        from topology.runners.matcher.runner import run_matcher

        return run_matcher
    from topology.runners.dispatcher.runner import run_dispatcher

    return partial(run_dispatcher, watch=watch)

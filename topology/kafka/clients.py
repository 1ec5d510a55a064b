"""librdkafka clients, all configured in one place."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from processors.rules import to_ms
from topology.clock import Every
from topology.errors import HexhailError
from topology.kafka.carrier import in_thread
from topology.kafka.security import check_security, librdkafka_security, refusal
from topology.settings import Settings

log = logging.getLogger("hexhail.kafka")

_failure_due = Every(5)


def _is_news(record: logging.LogRecord) -> bool:
    text = record.getMessage()
    # A new broker says this once to the first producers, which retry by themselves.
    if "Coordinator load in progress" in text:
        return False
    # While a broker is away, each client logs these failures many times a second.
    return not text.startswith(("FAIL ", "METADATAUPDATE ")) or _failure_due()


log.addFilter(_is_news)

REQUEST_TIMEOUT_S = 10.0
LARGE_BATCH_BYTES = 512 << 10
"""The batch size of a stage's producer.

Each batch is one request. With batches of 32 KiB, a ping costs the broker twice as much.
"""
IN_BURSTS = {"queued.min.messages": 1, "fetch.queue.backoff.ms": 50}
"""Makes a consumer pause after each fetch that brought records.

A lone record still comes at once. A steady stream comes in bursts, which takes a tenth of the requests.
"""
_REFETCH_MS = 4
ON_DEMAND = {"queued.min.messages": 1, "fetch.queue.backoff.ms": _REFETCH_MS, "fetch.wait.max.ms": 50}
"""Makes a consumer fetch nothing more until its stage has taken the records that came.

Now and then a fetch leaves out some partitions, which must wait until that fetch ends. So fetches are kept
short.
"""
REFETCH_WAIT_S = 3 * _REFETCH_MS / 1000
"""How long an `ON_DEMAND` consumer needs to fetch the records that arrived while its stage was pausing."""
SEES_NEW_PARTITIONS = {"topic.metadata.refresh.interval.ms": 2000, "metadata.max.age.ms": 900_000}
"""For a client of the inputs, which may gain partitions at any time. The default looks every five minutes."""


def _common(settings: Settings) -> dict[str, Any]:
    return {
        "bootstrap.servers": settings.bootstrap,
        "client.id": "hexhail",
        "logger": log,
        "log_level": 4,
        "socket.nagle.disable": True,
        "socket.keepalive.enable": True,
        # A transaction that closely follows another is told to retry. The default waits 100 ms for that.
        "retry.backoff.ms": 5,
        "retry.backoff.max.ms": 250,
        "reconnect.backoff.max.ms": 1000,
        "allow.auto.create.topics": False,
        **librdkafka_security(settings),
    }


def new_admin(settings: Settings, overrides: dict[str, Any]) -> AdminClient:
    return AdminClient(_common(settings) | {"log_level": 0} | overrides)


def reach_kafka(settings: Settings, timeout_s: float) -> None:
    """Raises `HexhailError`, with the cause, unless a broker answers in time."""
    check_security(settings)
    errors: deque[KafkaError] = deque(maxlen=50)
    admin = new_admin(settings, {"error_cb": errors.append})
    deadline = time.monotonic() + timeout_s
    # Short tries report a refusal early; longer ones let a distant broker answer.
    try_s = 0.25
    while (left_s := deadline - time.monotonic()) > 0:
        try:
            admin.list_topics(timeout=min(try_s, left_s))
        except KafkaException:
            admin.poll(0)
        else:
            return
        for error in errors:
            if cause := refusal(settings, error):
                raise HexhailError(f"cannot use Kafka at {settings.bootstrap}: {cause}")
        try_s *= 1.5
    # A hang-up on a plaintext client is reported only as all brokers being down.
    details = [error.str() for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
    if errors and (not details or any("Disconnected" in detail for detail in details)):
        raise HexhailError(
            f"Kafka at {settings.bootstrap} hangs up: "
            f"check that security_protocol {settings.security_protocol} is that of its listener"
        )
    raise HexhailError(
        f"cannot reach Kafka at {settings.bootstrap}: "
        "start one with `hexhail up` or `hexhail broker`, or set --bootstrap"
    )


def new_producer(settings: Settings, overrides: dict[str, Any] | None = None) -> Producer:
    config = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "compression.type": settings.compression,
        "batch.size": 32 * 1024,
        "linger.ms": 5,
        "queue.buffering.max.kbytes": 32 * 1024,
    }
    return Producer(_common(settings) | config | (overrides or {}))


def new_consumer(settings: Settings, group: str, overrides: dict[str, Any] | None = None) -> Consumer:
    session_ms = to_ms(settings.session_timeout_s)
    config = {
        "group.id": settings.group(group),
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "session.timeout.ms": session_ms,
        # Members hear of a rebalance through their heartbeats.
        "heartbeat.interval.ms": min(500, session_ms // 6),
        "fetch.wait.max.ms": 400,
        "fetch.error.backoff.ms": 100,
        # After its queue fills, the default stops fetching for a whole second.
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 8 * 1024,
        "queued.min.messages": 20_000,
        # Leave room for every partition. With less, the same partitions fill each fetch and the rest starve.
        "fetch.max.bytes": 48 << 20,
        "max.partition.fetch.bytes": 256 << 10,
    }
    return Consumer(_common(settings) | config | (overrides or {}))


def close_consumer(consumer: Consumer, patience_s: float = 5) -> None:
    """Leaves behind a consumer that does not close in time.

    If a broker restarts meanwhile, librdkafka may never finish (confluentinc/librdkafka#4131).
    """
    (closer := threading.Thread(target=consumer.close, name="closer", daemon=True)).start()
    closer.join(patience_s)
    if closer.is_alive():
        log.warning("a consumer has not closed in %g s: going on without it", patience_s)


def send_offsets(
    producer: Producer, offsets: list[TopicPartition], generation: Any, timeout_s: float
) -> None:
    """Adds a consumer's offsets to the transaction. After a `KafkaException`, do not use the producer again.

    librdkafka ignores the timeout, and may wait for good for a coordinator that has restarted
    (confluentinc/librdkafka#5456 and #5511). So the call gets a thread that can be left behind.
    """
    outcome = in_thread(
        "offsets", lambda: producer.send_offsets_to_transaction(offsets, generation, timeout_s)
    )

    def discard_reports() -> None:
        with suppress(KafkaException):
            while not outcome.done():
                producer.poll(1)

    try:
        outcome.result(timeout_s + 1)
    except TimeoutError:
        threading.Thread(target=discard_reports, name="reports", daemon=True).start()
        cause = KafkaError(KafkaError._TIMED_OUT, "the group's coordinator did not take the offsets")
        raise KafkaException(cause) from None

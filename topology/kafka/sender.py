"""Sends records outside transactions: idempotently, in order for each partition, and to all replicas."""

import math
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice

from confluent_kafka import KafkaError, KafkaException

from processors.schema.records import Bulk, Outgoing
from processors.schema.topics import DEAD_LETTERS
from topology.clock import now_ms
from topology.kafka import carrier
from topology.kafka.courier import Courier
from topology.kafka.outbox import Outbox
from topology.settings import Settings
from topology.telemetry.batching import Batching

_ROOM_BYTES = 4 << 20
_FULL_BYTES = 32 << 20
_AT_ONCE = 500
"""So many outputs are queued under the lock, for which the carrier may be waiting."""
_LOOK_AGAIN_S = 1


class Sender:
    """A producer that waits for room rather than dropping a record, and outlives outages.

    A record leaves at once, or with all that have gathered when its broker has answered the last request.
    It is given up if it is still not stored after `patience_s`, or when nothing refers to the sender.
    """

    def __init__(
        self, settings: Settings, *, patience_s: float = math.inf, batching: Batching | None = None
    ) -> None:
        self._topic = cache(settings.topic)
        self._outbox = Outbox(patience_s, settings.topic(DEAD_LETTERS))
        self._changed = threading.Condition()
        self._courier = Courier(settings, self._outbox, self._changed, batching)
        self._running = carrier.start(self._courier.run())
        weakref.finalize(self, self._running.cancel).atexit = False

    def send(self, outputs: Iterable[Outgoing | Bulk]) -> None:
        remaining = iter(outputs)
        while some := [*islice(remaining, _AT_ONCE)]:
            with self._changed:
                self._wait(lambda: self._outbox.size < _FULL_BYTES, math.inf)
                time_ms, now = now_ms(), time.monotonic()
                self._courier.call()
                for output in some:
                    self._outbox.add(self._topic(output.topic), output, time_ms, now)

    def flush(self, timeout_s: float) -> bool:
        """Whether every record that was sent is now stored. Raises if a record can never be stored."""
        with self._changed:
            is_empty = self.drain(timeout_s)
            if self._outbox.failure is not None:
                raise KafkaException(self._outbox.failure)
            return is_empty

    def drain(self, timeout_s: float) -> bool:
        """Whether every record is now stored or given up. For callers that can afford to lose records."""
        with self._changed:
            return self._wait(lambda: self._outbox.is_empty, timeout_s)

    def has_room(self, wait_s: float) -> bool:
        """For a caller that would rather do other work than have `send` wait."""
        with self._changed:
            return self._wait(lambda: self._outbox.size < _ROOM_BYTES, wait_s)

    def take_failure(self) -> KafkaError | None:
        """Returns and clears any failure since the last call. For callers that can afford to lose records."""
        with self._changed:
            self._check_courier()
            failure, self._outbox.failure = self._outbox.failure, None
            return failure

    def _wait(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while True:
            self._check_courier()
            if (is_met := condition()) or (left_s := deadline - time.monotonic()) <= 0:
                return is_met
            self._changed.wait(min(left_s, _LOOK_AGAIN_S))

    def _check_courier(self) -> None:
        """Raises the error that has ended the courier, which only a bug can do."""
        if self._running.done():
            self._running.result()

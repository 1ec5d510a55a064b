"""Checks a dispatcher's clock against the broker's. A clock that is ahead would time out live rides.

Kafka has no request for its time. But the broker dates the marker that ends a transaction, and a search by
time finds that marker.
"""

import time
from collections.abc import Collection

from confluent_kafka import KafkaError, KafkaException, Producer

from processors.schema.topics import RIDE_STATE
from topology.clock import Every, stage_clock
from topology.kafka.admin import Admin
from topology.kafka.offsets import TopicAndPartition, end_offsets, offsets_at
from topology.settings import Settings
from topology.steady_clock import FRESH_MS

_LONGEST_TURN_MS = 10_000
"""A longer gap between two checks may be a jump of both clocks, the wall clock and the monotonic one."""
_RECHECK_S = 10
_PRECISION_MS = 250
_PROBE_KEY = b"\xffclock"


class BrokerClock:
    def __init__(self, settings: Settings, admin: Admin) -> None:
        self._admin = admin
        self._topic = settings.topic(RIDE_STATE)
        self._timeout_s = settings.transaction_timeout_s
        self._checked_at = 0
        self._recheck_due = Every(_RECHECK_S)

    def check(self, producer: Producer, partitions: Collection[int]) -> None:
        """Call before each transaction, with the partitions that the dispatcher owns."""
        clock = stage_clock()
        now_ms = clock.now_ms()
        has_jumped = abs(now_ms - self._checked_at) > _LONGEST_TURN_MS
        if not partitions:
            return
        if has_jumped or (not clock.follows_wall and self._recheck_due()):
            ends = end_offsets(self._admin, [(self._topic, each) for each in partitions])
            fullest = max(ends, key=ends.__getitem__)
            # An empty changelog has no timers.
            if ends[fullest] and not (clock.follows_wall and self._has_reached(ends, now_ms - FRESH_MS)):
                began_at = time.monotonic()
                newest_ms = self._newest_time(self._write_marker(producer, fullest, ends[fullest]))
                # Add the most time that can have passed since the broker dated the marker.
                broker_ms = newest_ms + round(1000 * (time.monotonic() - began_at))
                clock.witness(broker_ms)
                if has_jumped and clock.now_ms() - broker_ms > FRESH_MS:
                    clock.set_back(broker_ms)
        self._checked_at = clock.now_ms()

    def _has_reached(self, ends: dict[TopicAndPartition, int], time_ms: int) -> bool:
        return offsets_at(self._admin, ends, time_ms) != ends

    def _write_marker(
        self, producer: Producer, tp: TopicAndPartition, end: int
    ) -> dict[TopicAndPartition, int]:
        """Aborts a transaction whose one record is dated 1970. Returns the partition's new end offset."""
        producer.begin_transaction()
        producer.produce(self._topic, None, _PROBE_KEY, tp[1], timestamp=1)
        producer.flush(self._timeout_s)
        producer.abort_transaction(self._timeout_s)
        deadline = time.monotonic() + self._timeout_s
        while (ends := end_offsets(self._admin, [tp], committed=True))[tp] <= end:
            if time.monotonic() > deadline:
                raise KafkaException(
                    KafkaError(KafkaError._TIMED_OUT, "the broker did not end a transaction")
                )
            time.sleep(0.01)
        return ends

    def _newest_time(self, ends: dict[TopicAndPartition, int]) -> int:
        """The newest record's time, found by binary search, since brokers before 3.0 cannot be asked.

        The usual answer is about now, so that is tried first.
        """
        now_ms = stage_clock().now_ms()
        if self._has_reached(ends, now_ms - FRESH_MS // 2) and not self._has_reached(
            ends, now_ms + FRESH_MS // 2
        ):
            return now_ms
        reached_ms, beyond_ms = 0, 2 * now_ms
        while beyond_ms - reached_ms > _PRECISION_MS:
            middle_ms = (reached_ms + beyond_ms) // 2
            reached_ms, beyond_ms = (
                (middle_ms, beyond_ms) if self._has_reached(ends, middle_ms) else (reached_ms, middle_ms)
            )
        return reached_ms

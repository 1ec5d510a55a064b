"""Compares this host's clock with the times on records that other processes have just written.

It asks the brokers, and reads no record. So a stage that is behind is not taken for one whose clock is off.
"""

import threading
import time

from confluent_kafka import KafkaException

from processors.kernel import received_ms
from processors.rules import STALE_SEARCH_MS
from processors.schema.fields import LAST_MS
from processors.schema.topics import DRIVER_EVENTS, DRIVER_LOCATIONS, ENRICHED_REQUESTS, RIDER_REQUESTS
from topology.clock import Every, now_ms
from topology.kafka.admin import Admin
from topology.kafka.offsets import TopicAndPartition, newest_times
from topology.kafka.topics import partitions_of
from topology.settings import Settings
from topology.telemetry.status import StageStatus

_INTERVAL_S = 2
_LOOKS_IN_A_ROW = 2
"""One bad reading is not enough, since a producer may just be sending a backlog."""
_FORGET_MS = 60_000


class SkewWatcher:
    def __init__(self, settings: Settings, status: StageStatus, admin: Admin) -> None:
        names = (
            (DRIVER_EVENTS, RIDER_REQUESTS)
            if status.stage == "gate"
            else (DRIVER_LOCATIONS, ENRICHED_REQUESTS)
        )
        self._topics = [settings.topic(name) for name in names]
        self._writer = "the inputs' producers" if status.stage == "gate" else "the gate"
        self._status = status
        self._admin = admin
        self._may_warn = Every(30)
        self._newest: dict[TopicAndPartition, int] = {}
        self._looked_at = self._off_at = self._looks_off = 0

    def start(self) -> None:
        threading.Thread(target=self._watch, name="skew", daemon=True).start()

    def _watch(self) -> None:
        while True:
            try:
                self._judge(self._skew_ms())
            except (KafkaException, KeyError):
                self._newest, self._looks_off = {}, 0
            time.sleep(_INTERVAL_S)

    def _skew_ms(self) -> int | None:
        """How far this clock is at least ahead of the records written since the last look.

        Negative if the clock is behind, and None if no record was written.
        """
        since_ms, before, self._looked_at = self._looked_at, self._newest, now_ms()
        self._newest = newest_times(self._admin, [*before] or partitions_of(self._admin, self._topics))
        written = [received_ms(at, LAST_MS) for tp, at in self._newest.items() if at > before.get(tp, at)]
        until_ms = now_ms()
        return min((min(max(at, since_ms), until_ms) - at for at in written), key=abs, default=None)

    def _judge(self, skew_ms: int | None) -> None:
        if skew_ms is not None and abs(skew_ms) >= STALE_SEARCH_MS / 2:
            self._looks_off, self._off_at = self._looks_off + 1, now_ms()
            side = "ahead of" if skew_ms > 0 else "behind"
            cause = (
                f"this host's clock is {abs(skew_ms) / 1000:.0f} s {side} the times on records "
                f"just written by {self._writer}, which spoils matching: set the clocks of both by NTP"
            )
            # Users' records may be old because they waited somewhere, as in a mirror of Kafka.
            is_doubtful = self._status.stage == "gate" and skew_ms > 0
            if self._looks_off >= _LOOKS_IN_A_ROW and not is_doubtful:
                self._status.hinder("clock", cause)
            elif self._may_warn():
                self._status.log.warning("%s", cause)
        elif skew_ms is not None or abs(now_ms() - self._off_at) > _FORGET_MS:
            self._looks_off = 0
            self._status.hinder("clock", None)

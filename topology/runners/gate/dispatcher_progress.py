"""Tells a busy gate how far the dispatchers have come."""

import logging
import threading
import time

from confluent_kafka import KafkaException

from processors.gate.admission import ReadOffsets
from processors.schema.topics import DISPATCH_COMMANDS
from topology.clock import Every
from topology.kafka.admin import connect
from topology.kafka.groups import GroupOffsets
from topology.kafka.offsets import end_offsets
from topology.settings import Settings

log = logging.getLogger("hexhail.gate")

_INTERVAL_S = 0.1
_BUSY_REQUESTS = 50
"""With fewer requests than this in one interval, the gate does not ask the broker."""


class ProgressWatcher:
    def __init__(self, settings: Settings) -> None:
        self._admin = connect(settings)
        self._group, topic = settings.group("dispatcher"), settings.topic(DISPATCH_COMMANDS)
        self._tps = [(topic, each) for each in range(settings.partitions)]
        self._offsets = GroupOffsets(settings, "dispatcher")
        self._requests = 0
        self._news: list[dict[int, ReadOffsets]] = []
        threading.Thread(target=self._watch, name="progress", daemon=True).start()

    def count(self, requests: int) -> None:
        self._requests += requests

    def keep_watching(self) -> None:
        """Makes the next interval count as busy, however few requests come."""
        self._requests += _BUSY_REQUESTS

    def news(self) -> dict[int, ReadOffsets] | None:
        """The progress on each partition of `dispatch-commands`. Each observation is returned only once."""
        return self._news.pop() if self._news else None

    def _watch(self) -> None:
        may_warn = Every(600)
        while True:
            time.sleep(_INTERVAL_S)
            requests, self._requests = self._requests, 0
            try:
                if requests >= _BUSY_REQUESTS:
                    self._news = [self._ask()]
            except KafkaException as error:
                if may_warn():
                    log.warning(
                        "cannot read the offsets of %s, so admitting all: %s",
                        self._group,
                        error.args[0].str(),
                    )
                time.sleep(1)

    def _ask(self) -> dict[int, ReadOffsets]:
        committed = {tp: at for tp, at in self._offsets.committed(self._tps).items() if at >= 0}
        return {
            tp[1]: ReadOffsets(committed[tp], end) for tp, end in end_offsets(self._admin, committed).items()
        }

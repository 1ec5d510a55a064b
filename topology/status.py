"""What a running stage knows about itself."""

import logging
import signal
import time
from collections import Counter

from topology.clock import Every

STALLED_AFTER_S = 30.0

_WARNINGS = {
    "stale_pings": "%d pings were older than driver_ttl_s and cannot be matched: check clocks and lag",
    "dead_letters": "%d records were invalid: their reasons are in the headers on dead-letters",
    "too_old_commands": "%d opens or proposals were older than dedupe_window_s and were dropped",
    "stale_searches": "%d searches had waited too long and were dropped: rides still searching ask again",
}


class StageStatus:
    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.log = logging.getLogger(f"hexhail.{stage}")
        self.counts: Counter[str] = Counter()
        self.stopping = False
        self.serving = False
        self._announced = False
        self._turned_at = time.monotonic()
        self._warned: Counter[str] = Counter()
        self._may_warn = {name: Every(30) for name in _WARNINGS}

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "stopping", True))

    def beat(self) -> None:
        """Call on each turn of the stage's loop."""
        self._turned_at = time.monotonic()
        for name, message in _WARNINGS.items():
            if (new := self.counts.get(name, 0) - self._warned.get(name, 0)) and self._may_warn[name]():
                self._warned[name] += new
                self.log.warning(message, new)

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._turned_at < STALLED_AFTER_S

    def serve(self, partitions: str) -> None:
        self.log.info("%s: %s", "rebalanced" if self._announced else "ready", partitions)
        self.serving = self._announced = True

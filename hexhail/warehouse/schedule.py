"""Refreshes at intervals."""

from hexhail.warehouse.database import Warehouse, log, utc_now
from hexhail.warehouse.quality import call_webhook
from hexhail.warehouse.refreshing import refresh
from topology.clock import Every


class Schedule:
    def __init__(self, warehouse: Warehouse, every_s: float, full: bool = False) -> None:
        self._warehouse = warehouse
        self._every_s = every_s
        self._due = Every(every_s)
        self._full = full
        self._reported: set[str] = set()

    def turn(self) -> None:
        if self._due():
            self.refresh()

    def refresh(self) -> None:
        """A failed check is logged each time. The webhook is called until it has heard of it once."""
        warehouse = self._warehouse
        with warehouse.opened(write=True) as db:
            failures = [
                check for check in refresh(db, warehouse.settings, utc_now(), self._full) if not check.passed
            ]
        for check in failures:
            log.error("the check %s failed: %s", check.name, check.detail)
        failing = {check.name for check in failures}
        self._reported &= failing
        if failing - self._reported and call_webhook(warehouse.settings, warehouse.path, failures):
            self._reported = failing
        self._full = False
        # Counted from the end, so that a slow refresh still leaves the file to others.
        self._due = Every(self._every_s)
        self._due()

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
        self._failing: set[str] = set()

    def turn(self) -> None:
        """A failed check is logged each time, but only a new one calls the webhook."""
        if not self._due():
            return
        warehouse = self._warehouse
        with warehouse.opened(write=True) as db:
            failures = [
                check for check in refresh(db, warehouse.settings, utc_now(), self._full) if not check.passed
            ]
        for check in failures:
            log.error("the check %s failed: %s", check.name, check.detail)
        failing = {check.name for check in failures}
        if failing - self._failing:
            call_webhook(warehouse.settings, warehouse.path, failures)
        self._failing, self._full = failing, False
        # Counted from the end, so that a slow refresh still leaves the file to others.
        self._due = Every(self._every_s)
        self._due()

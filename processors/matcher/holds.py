"""Which drivers are held, and what their pings tell their rides."""

from collections import Counter

from processors.kernel import DriverIndex, Found
from processors.matcher.silences import Silences
from processors.pricing.meter import StatusMark
from processors.rules import Rules
from processors.schema.commands import DriverStatusChanged, Hold, Phase, Watch, command_record
from processors.schema.fields import Status
from processors.schema.records import Outgoing

_DISAGREEMENTS: dict[Phase | None, list[Status]] = {
    "handover": ["AVAILABLE", "OFFLINE"],
    "pickup": ["ON_TRIP", "OFFLINE"],
    "trip": ["AVAILABLE", "OFFLINE"],
}
"""Reported on each ping, in case a report is lost. Any other status is reported when it changes."""


class Holds:
    def __init__(self, rules: Rules, index: DriverIndex) -> None:
        self._index = index
        self._usual = Watch(rules.pings_carry_trips)
        self.silences = Silences(rules, index)
        self._by_driver: dict[str, Hold] = {}
        self._suspended: set[str] = set()
        self.queued: set[str] = set()
        """The drivers whom a zone's queue remembers."""
        # Counted, since a ride's new hold may be read before its old driver's release.
        self._per_ride: Counter[str] = Counter()

    def is_taken(self, found: Found) -> bool:
        """Since the search that found the driver."""
        if (hold := self._by_driver.get(found.driver_id)) is None:
            return found.driver_id in self._suspended
        return not (hold.takes_next and hold.trip_end and hold.trip_end.dropoff == found.origin[:2])

    def of(self, driver_id: str) -> Hold | None:
        return self._by_driver.get(driver_id)

    def has_driver(self, ride_id: str) -> bool:
        return ride_id in self._per_ride

    def take(self, hold: Hold) -> list[Outgoing]:
        if previous := self._by_driver.pop(hold.driver_id, None):
            for ride_id in previous.ride_ids:
                self._per_ride[ride_id] -= 1
                if not self._per_ride[ride_id]:
                    self._per_ride.pop(ride_id)
        self.silences.take(hold)
        (self.queued.add if hold.zones else self.queued.discard)(hold.driver_id)
        self._suspended.discard(hold.driver_id)
        if hold.ride_id is None and hold.is_suspended:
            self._suspended.add(hold.driver_id)
            self._index.suspend(hold.driver_id)
            return []
        if hold.ride_id is None:
            self._index.release(hold.driver_id)
            return []
        self._by_driver[hold.driver_id] = hold
        self._per_ride.update(hold.ride_ids)
        watched = self._watched(hold)
        end = hold.trip_end if hold.takes_next else None
        self._index.hold(hold.driver_id, watched, (end.dropoff, end.within_m) if end else None)
        # The ping that matters may have come before the hold did, and may be the driver's last.
        mark = StatusMark(*last) if (last := self._index.last_status(hold.driver_id)) else None
        return self.report(hold.driver_id, mark) if mark and mark.status in watched else []

    def report(self, driver_id: str, mark: StatusMark, is_halo_copy: bool = False) -> list[Outgoing]:
        """A disagreement is left to the ping's home. A change may show only on the copy that comes first."""
        hold = self._by_driver[driver_id]
        if (
            hold.ride_id is None
            or (mark.status == "ON_TRIP" and mark.ping_at <= hold.trip_ended_at)
            or (is_halo_copy and mark.status in self._watched(hold))
        ):
            return []
        return [command_record(DriverStatusChanged.of(hold.ride_id, driver_id, hold.version, mark))]

    def report_return_to_trip(self, driver_id: str, reported: StatusMark) -> list[Outgoing]:
        """The `ON_TRIP` after an `OFFLINE` looks like no change if its partition is read first."""
        newest = self._index.last_status(driver_id) if reported.status == "OFFLINE" else None
        mark = newest and StatusMark(*newest)
        return self.report(driver_id, mark) if mark and mark.status == "ON_TRIP" else []

    def _watched(self, hold: Hold) -> list[Status]:
        return _DISAGREEMENTS.get(hold.phase, []) if (hold.watch or self._usual).statuses else []

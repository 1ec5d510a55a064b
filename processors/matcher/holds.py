"""Which drivers are held, and which statuses in their pings the dispatcher must hear of."""

from collections import Counter
from collections.abc import Iterator

from partitioners.cells import distance_m
from processors import sharing
from processors.kernel import DriverIndex, Found
from processors.matcher.silences import Silences
from processors.rules import Rules
from processors.schema.commands import LiveStatus, command_record
from processors.schema.drivers import Booking, Driver
from processors.schema.fields import Status
from processors.schema.marks import AWAY_M, StatusMark
from processors.schema.records import Outgoing

_AWAY_REPORT_MS = 15_000
"""Some apps say `ON_TRIP` all the way to the pickup. Far from it, that is reported only so often."""


class Holds:
    def __init__(self, rules: Rules, index: DriverIndex) -> None:
        self._rules, self._index = rules, index
        self.silences = Silences(rules, index)
        self._held: dict[str, Driver] = {}
        self._suspended: set[str] = set()
        self.queued: set[str] = set()
        """The drivers whom a zone's queue remembers."""
        self.particulars: dict[str, Driver] = {}
        """The records of the drivers who have a profile or a reservation."""
        self.reserved: set[str] = set()
        # Counted, since a ride's new booking may be read before its old driver's release.
        self._per_ride: Counter[str] = Counter()
        self._told_away: dict[str, int] = {}
        """By driver, the time of the last report, if that was of an `ON_TRIP` far from the pickup."""

    def __iter__(self) -> Iterator[str]:
        return iter(self._held)

    def is_taken(self, found: Found) -> bool:
        """Since the search that found the driver."""
        driver = self._held.get(found.driver_id)
        if found.insertion:
            return not (driver and driver.can_take(found.insertion[0], shares=True))
        if driver is None:
            return found.driver_id in self._suspended
        return not (driver.open_end and driver.open_end.dropoff == found.origin[:2])

    def of(self, driver_id: str) -> Driver | None:
        """None unless the driver has a booking."""
        return self._held.get(driver_id)

    def is_booked(self, ride_id: str) -> bool:
        return ride_id in self._per_ride

    def take(self, driver: Driver) -> list[Outgoing]:
        driver_id = driver.driver_id
        for booking in former.bookings if (former := self._held.pop(driver_id, None)) else ():
            self._per_ride[booking.ride_id] -= 1
            if not self._per_ride[booking.ride_id]:
                self._per_ride.pop(booking.ride_id)
        self._told_away.pop(driver_id, None)
        self.silences.take(driver_id, driver.in_service)
        if driver.is_open_to_sharing:
            self._open_plan(driver)
        elif former and former.is_pooled:
            self._index.close_plan(driver_id)
        (self.queued.add if driver.queues else self.queued.discard)(driver_id)
        (self.reserved.add if driver.reservations else self.reserved.discard)(driver_id)
        if driver.reservations or driver.profile:
            self.particulars[driver_id] = driver
        else:
            self.particulars.pop(driver_id, None)
        self._suspended.discard(driver_id)
        if driver.in_hand is None:
            if driver.can_take(None):
                self._index.release(driver_id)
            else:
                self._suspended.add(driver_id)
                self._index.suspend(driver_id)
            return []
        self._held[driver_id] = driver
        for booking in driver.bookings:
            self._per_ride[booking.ride_id] += 1
        watched, end = _unexpected(driver.in_hand), driver.open_end
        self._index.hold(driver_id, watched, (end.dropoff, end.within_m) if end else None)
        # The ping that matters may have come before the booking did, and may be the driver's last.
        mark = StatusMark(*last) if (last := self._index.last_status(driver_id)) else None
        return self.report(driver_id, mark) if mark and mark.status in watched else []

    def _open_plan(self, driver: Driver) -> None:
        changes = zip(driver.stops, sharing.boardings(driver.stops, sharing.parties_of(driver)), strict=True)
        stops = [(stop.point, boarding, stop.earliest_at, stop.latest_at) for stop, boarding in changes]
        self._index.open_plan(driver.driver_id, driver.revision, stops, sharing.pace_of(driver, self._rules))

    def report(self, driver_id: str, mark: StatusMark, is_halo_copy: bool = False) -> list[Outgoing]:
        """Only the ping's home matcher reports an unexpected status.

        Any matcher reports another change, since a halo copy may be the first to show it.
        """
        driver = self._held[driver_id]
        booking, last_trip = driver.bookings[0], driver.last_trip
        is_of_last_trip = mark.status == "ON_TRIP" and last_trip and mark.ping_at <= last_trip.completed_at
        if booking.share and mark.status != "OFFLINE":
            return []
        if is_of_last_trip or (is_halo_copy and mark.status in _unexpected(booking)):
            return []
        if not _is_on_trip_elsewhere(driver, mark):
            self._told_away.pop(driver_id, None)
        elif abs(mark.ping_at - self._told_away.get(driver_id, 0)) >= _AWAY_REPORT_MS:
            self._told_away[driver_id] = mark.ping_at
        else:
            return []
        return [command_record(LiveStatus(driver_id, booking.token, mark, self._index.take_track(driver_id)))]

    def report_return_to_trip(self, driver_id: str, reported: StatusMark) -> list[Outgoing]:
        """The `ON_TRIP` after an `OFFLINE` looks like no change if its partition is read first."""
        newest = self._index.last_status(driver_id) if reported.status == "OFFLINE" else None
        mark = newest and StatusMark(*newest)
        return self.report(driver_id, mark) if mark and mark.status == "ON_TRIP" else []


def _is_on_trip_elsewhere(driver: Driver, mark: StatusMark) -> bool:
    if (
        mark.status != "ON_TRIP"
        or not (mark.place and driver.stops)
        or (stop := driver.stops[0]).kind != "pickup"
    ):
        return False
    is_own = stop.ride_id == driver.bookings[0].ride_id
    return is_own and distance_m(mark.place, (stop.latitude, stop.longitude)) > AWAY_M


def _unexpected(booking: Booking) -> list[Status]:
    """These are reported on each ping, in case a report is lost. Any other status is when it changes."""
    if not booking.watch.statuses:
        return []
    if booking.share:
        return ["OFFLINE"]
    is_in_handover = booking.handover and booking.handover.available_at is None and booking.state != "aboard"
    return ["AVAILABLE" if is_in_handover or booking.has_pinged_on_trip else "ON_TRIP", "OFFLINE"]

"""Reports the tracks of held drivers to their rides, whose meters read them."""

from collections.abc import Callable, Iterator

from partitioners.cells import Point, point_to_cell
from processors.kernel import DriverIndex
from processors.matcher.holds import Holds
from processors.schema.commands import TrackReport, command_record
from processors.schema.drivers import Booking, Driver
from processors.schema.records import Outgoing

_LOOK_EVERY_MS = 1000
_REPORTS_PER_LOOK = 2000
_SILENT_MS = 30_000
_LINGERING_MS = 60_000
_LAST_PINGS_MS = 500
"""Pings travel in batches, so a `complete` can overtake them by so much."""


class Tracks:
    def __init__(self, index: DriverIndex, holds: Holds, owns: Callable[[int], bool]) -> None:
        """`owns` says whether a cell's home partition is this matcher's."""
        self._index, self._holds, self._owns = index, holds, owns
        self.awaited: dict[str, int] = {}
        """By driver, when a ride asked for the rest of its track."""
        self._unheard: dict[str, tuple[Booking, int]] = {}
        """By driver, a trip that ended while its phone was silent, and when. The next ping shows where."""
        self._looked_at = 0

    def take(self, driver: Driver, now_ms: int) -> list[Outgoing]:
        driver_id = driver.driver_id
        ending = next((each for each in driver.in_service if each.awaits_track), None)
        if ending is None:
            self.awaited.pop(driver_id, None)
        if not driver.in_hand:
            self._index.stop_track(driver_id)
            return []
        self._index.start_track(driver_id, now_ms)
        if ending is None:
            return []
        self.awaited.setdefault(driver_id, now_ms)
        if (self._index.last_online_at(driver_id) or 0) < now_ms - _SILENT_MS:
            self._unheard[driver_id] = ending, now_ms
        # A matcher that the car has left must be heard before the one that has the last word.
        return [] if self._is_here(driver_id) else self._reports(driver)

    def report(self, now_ms: int) -> list[Outgoing]:
        """Call often."""
        reports = []
        for driver_id in [each for each, at in self.awaited.items() if abs(now_ms - at) >= _LAST_PINGS_MS]:
            del self.awaited[driver_id]
            reports += self._reports(self._holds.of(driver_id), is_last=self._is_here(driver_id))
        if abs(now_ms - self._looked_at) >= _LOOK_EVERY_MS:
            self._looked_at = now_ms
            for driver_id, track in self._index.take_due_tracks(now_ms, _REPORTS_PER_LOOK):
                reports += self._reports(self._holds.of(driver_id), track)
            reports += self._report_first_pings(now_ms)
        return reports

    def report_on(self, driver_id: str) -> tuple[list[Outgoing], Point | None]:
        """The fixes that are yet to be reported, and the car's last place if that is in these partitions."""
        if (driver := self._holds.of(driver_id)) is None:
            return [], None
        reports = self._reports(driver)
        return reports, self._index.end_of_track(driver_id) if self._is_here(driver_id) else None

    def report_all(self) -> list[Outgoing]:
        """For a matcher that stops."""
        return [each for who in self._holds for each in self._reports(self._holds.of(who))]

    def _report_first_pings(self, now_ms: int) -> Iterator[Outgoing]:
        for driver_id, (booking, since) in [*self._unheard.items()]:
            if is_back := (self._index.last_online_at(driver_id) or 0) >= since - _SILENT_MS:
                track = self._index.newest_fix(driver_id)
                yield command_record(TrackReport(booking.ride_id, driver_id, booking.token, track))
            if is_back or abs(now_ms - since) > _LINGERING_MS:
                del self._unheard[driver_id]

    def _is_here(self, driver_id: str) -> bool:
        last = self._index.end_of_track(driver_id)
        return last is not None and self._owns(point_to_cell(*last))

    def _reports(self, driver: Driver | None, taken: bytes = b"", is_last: bool = False) -> list[Outgoing]:
        """A next ride gets it too, since its own trip may begin in these fixes."""
        assert driver is not None
        driver_id, track = driver.driver_id, taken or self._index.take_track(driver.driver_id)
        if not (track or is_last):
            return []
        return [
            command_record(
                TrackReport(each.ride_id, driver_id, each.token, track, is_last and each.awaits_track)
            )
            for each in driver.bookings
        ]

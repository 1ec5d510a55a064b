"""Tells rides that their drivers still ping. A ride that stops hearing this gives up its driver."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from processors.kernel import DriverIndex
from processors.rules import Rules, to_ms
from processors.schema.commands import DriverHeard, command_record
from processors.schema.drivers import Booking
from processors.schema.records import Outgoing

_TIMES_PER_LIMIT = 3
_FEW, _CROWD = 2, 20
"""If this many drivers fall silent together, suspect the ping feed. A few must be silent for a whole TTL, and
a crowd for only a third of one."""


@dataclass(slots=True)
class _Watched:
    ride_id: str
    token: int
    silence_ms: int
    counts_from: int
    """When the ride's count of the silence began: at the last ping that it was told of, or else at about the
    time of its match."""
    told_of: int = 0
    heard_at: int = 0
    """Kept here, since the index forgets a ping after a TTL."""


class Silences:
    def __init__(self, rules: Rules, index: DriverIndex) -> None:
        self._index = index
        self._ttl_ms = to_ms(rules.driver_ttl_s)
        self._watched: dict[str, dict[int, _Watched]] = {}
        """By driver and token."""
        self._by_period: defaultdict[int, dict[tuple[str, int], _Watched]] = defaultdict(dict)
        """The watched drivers, grouped by how often their pings are checked."""
        self._looked_at: dict[int, int] = {}
        self._now_ms = self._newest_ping_at = self._drivers = self._doubted_at = 0

    def take(self, driver_id: str, bookings: Iterable[Booking]) -> None:
        for watched in (former := self._watched.pop(driver_id, {})).values():
            del self._by_period[self._period_ms(watched)][driver_id, watched.token]
        for booking in bookings:
            if booking.state != "aboard" and (silence_ms := booking.watch.silence_ms):
                # Bookings that are read at startup get the time 0, so their rides are told at once.
                token = booking.token
                watched = former.get(token) or _Watched(booking.ride_id, token, silence_ms, self._now_ms)
                self._watched.setdefault(driver_id, {})[token] = watched
                self._by_period[self._period_ms(watched)][driver_id, token] = watched

    def report(self, now_ms: int) -> list[Outgoing]:
        """Call often.

        A ride is told three times within its limit of silence, so most pickups cost only a few commands.
        """
        self._note_pings(now_ms)
        reports = []
        for period_ms, drivers in self._by_period.items():
            if abs(now_ms - self._looked_at.get(period_ms, 0)) < period_ms:
                continue
            self._looked_at[period_ms] = now_ms
            for (driver_id, _), watched in drivers.items():
                watched.heard_at = at = self._index.last_online_at(driver_id) or watched.heard_at
                is_due = abs(now_ms - watched.counts_from) >= watched.silence_ms // _TIMES_PER_LIMIT
                if is_due and at not in (0, watched.told_of):
                    watched.counts_from = watched.told_of = at
                    reports.append(command_record(DriverHeard(watched.ride_id, driver_id, watched.token, at)))
        return reports

    def answer(self, ride_id: str, driver_id: str, token: int, now_ms: int) -> list[Outgoing]:
        """Replies to a roll call with when the driver was last heard.

        While pings are held up, and until every driver has had time to ping again, `is_answer` is false. The
        ride then keeps its driver.
        """
        self._note_pings(now_ms)
        watched = self._watched.get(driver_id, {}).get(token)
        at = self._index.last_online_at(driver_id) or (watched.heard_at if watched else 0)
        patience_ms = min(self._ttl_ms, watched.silence_ms) if watched else self._ttl_ms
        is_answer = abs(now_ms - self._doubted_at) >= patience_ms
        return [command_record(DriverHeard(ride_id, driver_id, token, at, is_answer))]

    def _period_ms(self, watched: _Watched) -> int:
        return min(watched.silence_ms, self._ttl_ms) // _TIMES_PER_LIMIT

    def _note_pings(self, now_ms: int) -> None:
        self._now_ms = now_ms
        longest_lull_ms = self._ttl_ms // _TIMES_PER_LIMIT if self._drivers >= _CROWD else self._ttl_ms
        is_held_up = self._drivers >= _FEW and now_ms - self._newest_ping_at > longest_lull_ms
        if is_held_up or not self._newest_ping_at:
            self._doubted_at = now_ms
        if self._index.newest_ping_at != self._newest_ping_at:
            self._newest_ping_at, self._drivers = self._index.newest_ping_at, len(self._index)

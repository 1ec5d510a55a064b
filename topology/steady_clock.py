"""A stage's time: the wall clock's, except that a step counts only once another host confirms it."""

import logging
from collections.abc import Callable

log = logging.getLogger("hexhail.clock")

_LARGEST_DRIFT_MS = 2000
"""The largest change of the wall clock, between two readings, that is followed at once."""
FRESH_MS = 5000
"""A record whose time is this near a clock's was just written, by a host that agrees with that clock."""


class SteadyClock:
    """Follows the wall clock, but goes on by the monotonic clock after a step, so no timer fires early."""

    def __init__(self, wall_ms: Callable[[], int], monotonic_ms: Callable[[], int], wait_ms: int = 0) -> None:
        """A step ahead must also last `wait_ms`, since the hosts that confirm it may share this clock."""
        self._wall_ms, self._monotonic_ms, self._wait_ms = wall_ms, monotonic_ms, wait_ms
        self._offset_ms = wall_ms() - monotonic_ms()
        self._doubted_until: int | None = None
        """The monotonic time before which a step ahead is not accepted. None while there is no step."""

    @property
    def follows_wall(self) -> bool:
        return self._doubted_until is None

    def now_ms(self) -> int:
        monotonic_ms, wall_ms = self._monotonic_ms(), self._wall_ms()
        step_ms = wall_ms - monotonic_ms - self._offset_ms
        if abs(step_ms) <= _LARGEST_DRIFT_MS:
            if not self.follows_wall:
                log.info("this host's clock is right again")
            self._offset_ms, self._doubted_until = wall_ms - monotonic_ms, None
            return wall_ms
        if self._monotonic_ms() - monotonic_ms > _LARGEST_DRIFT_MS / 2:
            # The process was paused between the two readings.
            return self.now_ms()
        if self.follows_wall:
            self._doubted_until = monotonic_ms + self._wait_ms
            log.warning(
                "this host's clock has jumped %.0f s %s: timers wait, and go by the time that has "
                "really passed, until other hosts confirm the new time",
                abs(step_ms) / 1000,
                "ahead" if step_ms > 0 else "back",
            )
        return monotonic_ms + self._offset_ms

    def witness(self, time_ms: int) -> None:
        """Takes the time on a record that has just been written."""
        now_ms = self.now_ms()
        if (doubted_until := self._doubted_until) is None:
            return
        monotonic_ms, wall_ms = self._monotonic_ms(), self._wall_ms()
        is_confirmed = abs(time_ms - wall_ms) < min(FRESH_MS, abs(time_ms - now_ms))
        if is_confirmed and (wall_ms < now_ms or monotonic_ms >= doubted_until):
            self._offset_ms, self._doubted_until = wall_ms - monotonic_ms, None
            log.info("other hosts confirm this host's clock, so it is followed again")

    def set_back(self, time_ms: int) -> None:
        """Sets the time back to the broker's, until a record confirms the wall clock."""
        log.warning(
            "this host's clock is %.0f s ahead of the broker's: timers wait, and go by the broker's time, "
            "until other hosts confirm this one",
            (self._wall_ms() - time_ms) / 1000,
        )
        self._doubted_until = monotonic_ms = self._monotonic_ms()
        self._offset_ms = time_ms - monotonic_ms

"""How many requests the gate lets in, and which of them it sheds.

Requests wait in their topic while the dispatchers have much to do, so that the commands of rides under way
never wait long. If that goes on, the load is more than can be served. Most of the waiting requests are then
shed, which costs a fraction of a match, and the rest keep the matching going.
"""

from collections import deque
from collections.abc import Mapping
from math import inf
from typing import NamedTuple

SHED_AFTER_MS = 4000
"""Of holding requests back without a break. A shorter burst is served whole."""
ADMIT_ONE_IN = 3
LATE_MS = 10_000
ADMIT_ONE_LATE_IN = 10
"""Of requests that have waited `LATE_MS`, so that the wait stops growing and matching still goes on."""
_YOUNGEST_SHED_MS = 2000
_BREAK_MS = 1500
_SHORT_BACKLOG = 15_000
_SHORT_BACKLOG_MS = 1000
_COMMANDS_PER_REQUEST = 2
_WINDOW_MS = 3000


class Progress(NamedTuple):
    """Of the dispatchers, in one partition of `dispatch-commands`."""

    committed: int
    end: int


class Admission:
    def __init__(self) -> None:
        self._seen: deque[tuple[int, Mapping[int, Progress]]] = deque()
        self._room = inf
        self._held_since = self._held_at = -inf
        self._turn = 0

    def observe(self, progress: Mapping[int, Progress], now_ms: int) -> None:
        """A partition that stands still does not count: its dispatcher is away, which is no overload."""
        while self._seen and now_ms - self._seen[0][0] > _WINDOW_MS:
            self._seen.popleft()
        self._seen.append((now_ms, progress))
        since_ms, before = self._seen[0]
        done = {each: now.committed - before.get(each, now).committed for each, now in progress.items()}
        backlog = sum(now.end - now.committed for each, now in progress.items() if done[each] > 0)
        short = max(_SHORT_BACKLOG, sum(done.values()) * _SHORT_BACKLOG_MS / max(now_ms - since_ms, 1000))
        if self._is_overloaded(now_ms):
            # A reservation or a wait for an answer that runs out in the backlog doubles the work.
            short /= 3
        self._room = (short - backlog) / _COMMANDS_PER_REQUEST if backlog else inf

    def has_room(self, now_ms: int) -> bool:
        """Whether to read more requests. With no recent observation there is always room."""
        if self._room > 0 or now_ms - self._seen[-1][0] > _WINDOW_MS:
            return True
        if now_ms - self._held_at > _BREAK_MS:
            self._held_since = now_ms
        self._held_at = now_ms
        return False

    def admits(self, received_at: int, now_ms: int) -> bool:
        """Call once for each request."""
        self._room -= 1
        if not self._is_overloaded(now_ms) or now_ms - received_at < _YOUNGEST_SHED_MS:
            return True
        self._turn += 1
        return self._turn % (ADMIT_ONE_IN if now_ms - received_at < LATE_MS else ADMIT_ONE_LATE_IN) == 0

    def _is_overloaded(self, now_ms: int) -> bool:
        return now_ms - self._held_at <= _BREAK_MS and now_ms - self._held_since >= SHED_AFTER_MS

"""How many requests the gate lets in, and which of them it sheds.

Requests wait in their topic while the dispatchers have much to do, so that a burst is served whole and the
commands of rides under way never wait long. If that goes on, the load is more than can be served. The gate
then reads on, admits what the dispatchers have room for, and sheds the rest. So whoever is served is served
soon, and nobody queues behind a flood that is over.
"""

from collections import deque
from collections.abc import Mapping
from math import inf
from typing import NamedTuple

LATE_MS = 10_000
ADMIT_ONE_LATE_IN = 10
"""Of requests that have waited `LATE_MS` in an overload, so that the gate catches up and matching goes on."""
_BREAK_MS = 1500
_COMMANDS_PER_REQUEST = 3
_MOST_SAVED_TURNS = 1000
_FORGET_MS = 3000
"""An observation counts for this long, and so does a sign that any dispatcher is at work."""
_STARVED_MS = 10_000
"""A dispatcher at work may leave one of its partitions unread for this long."""
_STILL_UNSEEN = 0.6
"""The share of admitted requests whose commands an observation does not show yet."""


class Progress(NamedTuple):
    """Of the dispatchers, in one partition of `dispatch-commands`."""

    committed: int
    end: int


class Backlog(NamedTuple):
    """The dispatchers': so many commands, or so much time at their pace, whichever is more."""

    commands: int
    seconds: float


class Limits(NamedTuple):
    for_a_burst: Backlog
    shed_after_ms: int
    """Of holding requests back without a break."""
    in_overload: Backlog
    """Lower, since a reservation or a wait for an answer that runs out in the backlog doubles the work."""
    for_the_shed: Backlog


LIMITS = Limits(Backlog(15_000, 1), 4000, in_overload=Backlog(7000, 0.5), for_the_shed=Backlog(2000, 0.2))


class Admission:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._seen: deque[tuple[int, Mapping[int, Progress]]] = deque()
        self._moved_at: dict[int, int] = {}
        self._backlog = self._unseen = self._per_s = 0.0
        self._held_since = self._held_at = -inf
        self._late = self._shed_turns = 0

    def observe(self, progress: Mapping[int, Progress], now_ms: int) -> None:
        """A partition that stands still does not count: its dispatcher is away, which is no overload."""
        while self._seen and abs(now_ms - self._seen[0][0]) > _FORGET_MS:
            self._seen.popleft()
        last = self._seen[-1][1] if self._seen else progress
        self._moved_at |= {
            each: now_ms for each, now in progress.items() if now.committed > last.get(each, now).committed
        }
        self._seen.append((now_ms, progress))
        since_ms, before = self._seen[0]
        done = sum(now.committed - before.get(each, now).committed for each, now in progress.items())
        self._per_s = 1000 * done / max(now_ms - since_ms, 1000)
        at_work = [each for each in progress if done and now_ms - self._moved_at.get(each, 0) <= _STARVED_MS]
        self._unseen *= _STILL_UNSEEN if at_work else 0
        self._backlog = sum(progress[each].end - progress[each].committed for each in at_work) + self._unseen

    def has_room(self, now_ms: int) -> bool:
        """Whether to read more requests."""
        if self._is_overloaded(now_ms) or self._room(self._limits.for_a_burst, now_ms) > 0:
            return True
        self.hold_back(now_ms)
        return False

    def hold_back(self, now_ms: int) -> None:
        """Notes that a request has had to wait, or was shed."""
        if abs(now_ms - self._held_at) > _BREAK_MS:
            self._held_since = now_ms
        self._held_at = now_ms

    def admits(self, received_at: int, now_ms: int) -> bool:
        """Call once for each request."""
        if self._is_overloaded(now_ms):
            self._late += (is_late := now_ms - received_at >= LATE_MS)
            if self._room(self._limits.in_overload, now_ms) <= 0 or (
                is_late and self._late % ADMIT_ONE_LATE_IN
            ):
                self.hold_back(now_ms)
                return False
        self._backlog += _COMMANDS_PER_REQUEST
        self._unseen += _COMMANDS_PER_REQUEST
        self._shed_turns = min(self._shed_turns + 1, _MOST_SAVED_TURNS)
        return True

    def has_room_for_the_shed(self, now_ms: int) -> bool:
        """One may go to the dispatchers for each admitted request, and more if they would be idle."""
        return self._shed_turns > 0 or self._room(self._limits.for_the_shed, now_ms) > 0

    def count_shed_sent(self, requests: int) -> None:
        self._shed_turns = max(0, self._shed_turns) - requests
        self._backlog += requests

    def _room(self, limit: Backlog, now_ms: int) -> float:
        """In commands. With no recent observation there is no limit."""
        if not self._seen or abs(now_ms - self._seen[-1][0]) > _FORGET_MS:
            return inf
        return max(limit.commands, self._per_s * limit.seconds) - self._backlog

    def _is_overloaded(self, now_ms: int) -> bool:
        return (
            abs(now_ms - self._held_at) <= _BREAK_MS
            and now_ms - self._held_since >= self._limits.shed_after_ms
        )

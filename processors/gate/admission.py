"""How many requests the gate lets in, and which of them it sheds.

While the dispatchers have a long backlog, the gate leaves new requests waiting in their topic. That way a
burst is served in full, and the commands of rides under way never wait long.

If the backlog lasts, the load is more than can be served. The gate then reads requests again, admits as many
as the dispatchers have room for, and sheds the rest. So admitted riders are served quickly, and nobody queues
behind a flood that is already over.
"""

from collections import deque
from collections.abc import Mapping
from math import inf
from typing import NamedTuple

LATE_MS = 10_000
ADMIT_ONE_LATE_IN = 10
"""In an overload, only one in ten of the requests that have waited `LATE_MS` is admitted. The gate then
catches up, while matching goes on."""
_BREAK_MS = 1500
_COMMANDS_PER_REQUEST = 3
_ADMITTED_PER_SHED_SENT = 4
_MOST_SAVED_TURNS = 1000
_FORGET_MS = 3000
"""The gate forgets an observation after this long, and also any sign that a dispatcher is working."""
_STARVED_MS = 10_000
"""A working dispatcher may leave one of its partitions unread for this long."""
_STILL_UNSEEN = 0.6
"""The share of admitted requests whose commands an observation does not show yet."""


class ReadOffsets(NamedTuple):
    """How far the dispatchers have read one partition of `dispatch-commands`."""

    committed: int
    end: int


class Backlog(NamedTuple):
    """A limit on the dispatchers' backlog: `commands`, or as many as they run in `seconds` if that is
    more."""

    commands: int
    seconds: float


class BacklogLimits(NamedTuple):
    for_a_burst: Backlog
    """If an earmark or a ride's wait for an answer expires in the backlog, the work is done twice."""
    shed_after_ms: int
    """Shedding begins once requests have been held back for this long without a break."""
    in_overload: Backlog
    for_the_shed: Backlog


LIMITS = BacklogLimits(
    Backlog(8000, 1), 6000, in_overload=Backlog(7000, 0.5), for_the_shed=Backlog(2000, 0.2)
)


class Admission:
    def __init__(self, limits: BacklogLimits) -> None:
        self._limits = limits
        self._seen: deque[tuple[int, Mapping[int, ReadOffsets]]] = deque()
        self._moved_at: dict[int, int] = {}
        self._backlog = self._unseen = self._per_s = 0.0
        self._held_since = self._held_at = -inf
        self._late, self._shed_turns = 0, 0.0

    def observe(self, progress: Mapping[int, ReadOffsets], now_ms: int) -> None:
        """Takes the dispatchers' offsets, and works out their backlog and pace.

        A partition that stands still is left out. Its dispatcher is down, which is not an overload.
        """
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
        self._shed_turns = min(self._shed_turns + 1 / _ADMITTED_PER_SHED_SENT, _MOST_SAVED_TURNS)
        return True

    def has_room_for_the_shed(self, now_ms: int) -> bool:
        """Whether to tell the dispatchers of more shed requests.

        The gate sends one for every few requests that it admits, and more if the dispatchers would be idle.
        """
        return self._shed_turns >= 1 or self._room(self._limits.for_the_shed, now_ms) > 0

    def count_shed_sent(self, requests: int) -> None:
        self._shed_turns = max(0, self._shed_turns) - requests
        self._backlog += requests

    def _room(self, limit: Backlog, now_ms: int) -> float:
        """How many more commands fit under the limit. With no recent observation there is no limit."""
        if not self._seen or abs(now_ms - self._seen[-1][0]) > _FORGET_MS:
            return inf
        return max(limit.commands, self._per_s * limit.seconds) - self._backlog

    def _is_overloaded(self, now_ms: int) -> bool:
        return (
            abs(now_ms - self._held_at) <= _BREAK_MS
            and now_ms - self._held_since >= self._limits.shed_after_ms
        )

"""How many connections a replica keeps, how many bytes they may hold, and which are closed to make room."""

import logging
import resource
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

log = logging.getLogger("hexhail.api")

PATIENCE_S = 75
"""How long a client may take to send a request, or to read an answer.

It is longer than a balancer's usual 60 s, or that would send a call down a connection that is just closing.
"""
OWN_BYTES = 16 << 10
"""What any connection may hold of a request and of unsent answers."""
SHARED_BYTES = 64 << 20
"""What all connections together may hold beyond that."""

BODY_BYTES = 16 << 20
"""Of the bodies of all running calls together. Parsed, they can take twenty times as much."""

_SMALL_BODY_BYTES = 1 << 10
"""Always let in, so that large bodies cannot keep single pings and actions out."""
_CONNECTIONS_BESIDE_STREAMS = 4000
_OTHER_FILES = 512
"""For Kafka's clients, the stores and the metrics port."""


class Capacity(NamedTuple):
    connections: int
    streams: int

    @property
    def calls(self) -> int:
        """Streams count too. The rest of the connections are there so that a probe always gets in."""
        return self.connections - (self.connections - self.streams) // 8


def claim_capacity(max_streams: int) -> Capacity:
    """Raises the process's limit on open files as far as is needed, or else makes do with fewer."""
    wanted = max_streams + _CONNECTIONS_BESIDE_STREAMS
    needed = wanted + _OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return Capacity(wanted, max_streams)
    files = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    connections = max(files - _OTHER_FILES, files // 2)
    capacity = Capacity(connections, min(max_streams, connections * 3 // 4))
    if files < needed:
        log.warning(
            "with %d open files there is room for only %d connections and %d streams: raise ulimit -n to %d",
            *(files, *capacity, needed),
        )
    return capacity


class RunningCalls:
    """They are counted apart from connections, since a call goes on after its client has left."""

    def __init__(self) -> None:
        self.count = 0
        self._body_bytes = 0

    @contextmanager
    def one(self) -> Iterator[Callable[[int], bool]]:
        """Gives a function that takes room for a body of so many bytes, or says that there is none."""
        taken = 0

        def take_room(size: int) -> bool:
            nonlocal taken
            if size > _SMALL_BODY_BYTES and self._body_bytes + size > BODY_BYTES:
                return False
            taken += size
            self._body_bytes += size
            return True

        self.count += 1
        try:
            yield take_room
        finally:
            self.count -= 1
            self._body_bytes -= taken


class Connection(Protocol):
    def abort(self) -> None: ...


class Connections:
    """A connection is either being served, or waits for its client to send or to read."""

    def __init__(self, capacity: Capacity, clock: Callable[[], float] = time.monotonic) -> None:
        self.capacity = capacity
        self.calls = RunningCalls()
        self.closed = Counter(dict.fromkeys(("connections", "bytes", "time"), 0))
        """By the limit that closed them."""
        self._clock = clock
        self._open: set[Connection] = set()
        # Both are in the order in which their keys came.
        self._waiting_since: dict[Connection, float] = {}
        self._shares: dict[Connection, int] = {}
        self._shared_bytes = 0

    def __len__(self) -> int:
        return len(self._open)

    @property
    def is_full(self) -> bool:
        """Whether a further call must be refused. Waiting connections take no room: they can be closed."""
        served = len(self._open) - len(self._waiting_since)
        return served > self.capacity.calls or self.calls.count > 2 * self.capacity.calls

    def add(self, connection: Connection) -> None:
        self._open.add(connection)
        self.update(connection, is_waiting=True, held_bytes=0)
        if len(self._open) > self.capacity.connections:
            self._close(next(iter(self._waiting_since)), "connections")

    def remove(self, connection: Connection) -> None:
        self._open.discard(connection)
        self._waiting_since.pop(connection, None)
        self._shared_bytes -= self._shares.pop(connection, 0)

    def begin_request(self, connection: Connection) -> None:
        """The time that the connection was idle no longer counts against it."""
        self._waiting_since.pop(connection, None)

    def update(self, connection: Connection, is_waiting: bool, held_bytes: int) -> None:
        if connection not in self._open:
            return
        if is_waiting:
            self._waiting_since.setdefault(connection, self._clock())
        else:
            self._waiting_since.pop(connection, None)
        if held_bytes <= OWN_BYTES:
            self._shared_bytes -= self._shares.pop(connection, 0)
            return
        self._shared_bytes += held_bytes - OWN_BYTES - self._shares.get(connection, 0)
        self._shares[connection] = held_bytes - OWN_BYTES
        while self._shared_bytes > SHARED_BYTES:
            self._close(next(iter(self._shares)), "bytes")

    def close_overdue(self) -> None:
        too_early = self._clock() - PATIENCE_S
        for connection in [each for each, since in self._waiting_since.items() if since < too_early]:
            self._close(connection, "time")

    def close_all(self) -> None:
        """Their calls then end as on any hang-up."""
        for connection in [*self._open]:
            connection.abort()

    def _close(self, connection: Connection, limit: str) -> None:
        self.closed[limit] += 1
        self.remove(connection)
        connection.abort()

"""Counts a replica's open streams, in all and for each caller."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from hexhail.api.tokens import Caller


class OpenStreams:
    def __init__(self) -> None:
        self.total = 0
        self._by_caller = Counter[tuple[str, str]]()

    def of(self, caller: Caller) -> int:
        """Under all of the caller's tokens."""
        return self._by_caller[caller.role, caller.id]

    @contextmanager
    def counting(self, caller: Caller) -> Iterator[None]:
        who = caller.role, caller.id
        self.total += 1
        self._by_caller[who] += 1
        try:
            yield
        finally:
            self.total -= 1
            self._by_caller[who] -= 1
            if not self._by_caller[who]:
                del self._by_caller[who]

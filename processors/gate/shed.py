"""The `Open`s of shed requests, which wait here so that admitted requests need not wait behind them."""

import zlib
from collections import deque
from typing import NamedTuple

from msgspec import msgpack

from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import DISPATCH_COMMANDS

MAX_BYTES = 48 << 20
"""This holds about half a million `Open`s, since they are kept compressed."""
GROUP = 200


class _Group(NamedTuple):
    first_offsets: dict[int, int]
    packed: bytes


class ShedQueue:
    def __init__(self) -> None:
        self._groups: deque[_Group] = deque()
        self._bytes = 0
        self._newest: list[Outgoing] = []
        self._newest_offsets: dict[int, int] = {}

    def __bool__(self) -> bool:
        return bool(self._groups or self._newest)

    @property
    def is_full(self) -> bool:
        return self._bytes >= MAX_BYTES

    def add(self, request: Incoming, opening: Outgoing) -> None:
        self._newest.append(opening)
        self._newest_offsets.setdefault(request.partition, request.offset)
        if len(self._newest) == GROUP:
            self._pack()

    def pop(self) -> list[Outgoing]:
        """Takes the oldest `Open`s, up to `GROUP` of them."""
        if not self._groups:
            self._pack()
        packed = self._groups.popleft().packed
        self._bytes -= len(packed)
        return [Outgoing(DISPATCH_COMMANDS, *pair) for pair in msgpack.decode(zlib.decompress(packed))]

    def first_offsets(self) -> dict[int, int]:
        """The offset of the oldest waiting request in each partition of `rider-requests`.

        If the gate committed past these offsets, a crash could lose a request.
        """
        offsets = dict(self._newest_offsets)
        for group in reversed(self._groups):
            offsets |= group.first_offsets
        return offsets

    def _pack(self) -> None:
        packed = zlib.compress(msgpack.encode([(each.key, each.value) for each in self._newest]), 1)
        self._groups.append(_Group(self._newest_offsets, packed))
        self._bytes += len(packed)
        self._newest, self._newest_offsets = [], {}

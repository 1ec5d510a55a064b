"""Makes a real broker look like one from before topic ids, by lowering the versions that it advertises."""

import asyncio
import struct
from collections.abc import Callable
from contextlib import suppress

from harness.network import Network
from hexhail.local.broker import LOOPBACK

_API_VERSIONS = 18
_NEWEST = {3: 9, 1: 12}
"""The last versions of Metadata and Fetch that name topics, and have no ids."""


class NoTopicIds(Network):
    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        asked: dict[bytes, int] = {}

        def note(request: bytes) -> bytes:
            key, version = struct.unpack_from(">hh", request)
            if key == _API_VERSIONS:
                asked[request[4:8]] = version
            return request

        def lower(response: bytes) -> bytes:
            return _lowered(response, asked.pop(response[:4])) if response[:4] in asked else response

        with suppress(ConnectionError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._far_port)
            await self._hold(
                asyncio.gather(_relay(reader, far_writer, note), _relay(far_reader, writer, lower))
            )
        writer.close()


async def _relay(
    source: asyncio.StreamReader, sink: asyncio.StreamWriter, edit: Callable[[bytes], bytes]
) -> None:
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        while not sink.is_closing():
            size = await source.readexactly(4)
            sink.write(size + edit(await source.readexactly(int.from_bytes(size))))
    sink.close()


def _lowered(response: bytes, version: int) -> bytes:
    """Lowers the versions in an ApiVersions response.

    After a correlation id and an error code, the response lists each API's key, oldest and newest version.
    """
    edited = bytearray(response)
    if version >= 3:
        count, first, size = response[6] - 1, 7, 7
    else:
        count, first, size = int.from_bytes(response[6:10]), 10, 6
    for at in range(first, first + count * size, size):
        key, oldest, newest = struct.unpack_from(">hhh", response, at)
        struct.pack_into(">hhh", edited, at, key, oldest, min(newest, _NEWEST.get(key, newest)))
    return bytes(edited)

"""Open-loop HTTP calls, cheap enough to share two cores with the API."""

import asyncio
import math
import re
import time
from collections.abc import Callable, Iterator

import uvloop

from hexhail.local.broker import LOOPBACK

_CONNECTIONS = 200
_GIVE_UP_S = 2
_LENGTH = re.compile(rb"content-length: (\d+)")


def call_at_rate(
    port: int, paths: Iterator[str], per_s: int, seconds: float, is_whole: Callable[[bytes], bool]
) -> list[float]:
    """Each call's milliseconds from when it was due. Infinite if it failed, or could not be sent in time."""

    async def caller(due: asyncio.Queue[float], latencies_ms: list[float]) -> None:
        reader, writer = await asyncio.open_connection(LOOPBACK, port)
        while due_at := await due.get():
            if time.monotonic() - due_at < _GIVE_UP_S:
                writer.write(f"GET {next(paths)} HTTP/1.1\r\nHost: {LOOPBACK}\r\n\r\n".encode())
                head = await reader.readuntil(b"\r\n\r\n")
                if is_whole(await reader.readexactly(int(_LENGTH.findall(head)[0]))):
                    latencies_ms.append((time.monotonic() - due_at) * 1000)
        writer.close()

    async def run() -> list[float]:
        due, latencies_ms, total = asyncio.Queue[float](), list[float](), round(per_s * seconds)
        async with asyncio.TaskGroup() as group:
            # Few enough connections that each is used again before the server's idle timeout.
            callers = [group.create_task(caller(due, latencies_ms)) for _ in range(min(_CONNECTIONS, per_s))]
            await asyncio.sleep(0.5)
            began_at = time.monotonic()
            for number in range(total):
                if (early_s := began_at + number / per_s - time.monotonic()) > 0:
                    await asyncio.sleep(early_s)
                due.put_nowait(began_at + number / per_s)
            for _ in callers:
                due.put_nowait(0)
        return latencies_ms + [math.inf] * (total - len(latencies_ms))

    return uvloop.run(run())

"""A network between the stages and one broker, which can be slowed or cut."""

import asyncio
import threading
from contextlib import suppress
from typing import Any

from hexhail.local.broker import LOOPBACK, free_port

_LOOK_EVERY_S = 0.05


class Network:
    """A relay on loopback to a second listener of the broker. It runs for as long as the process."""

    def __init__(self, round_trip_s: float = 0) -> None:
        self.round_trip_s = round_trip_s
        self.is_cut = False
        """While the network is cut, nothing passes, but no connection is closed or refused."""
        self._relays: set[asyncio.Future[Any]] = set()
        """Keeps the relays alive, since the event loop holds only weak references to its tasks."""
        self._port, self._far_port = free_port(), free_port()
        self.bootstrap = f"{LOOPBACK}:{self._port}"
        threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True).start()

    def listeners(self, near: str, controller: str) -> dict[str, object]:
        """The broker's properties."""
        return {
            "listeners": f"PLAINTEXT://{near},FAR://{LOOPBACK}:{self._far_port},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{near},FAR://{self.bootstrap}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,FAR:PLAINTEXT,CONTROLLER:PLAINTEXT",
        }

    async def _serve(self) -> None:
        await (await asyncio.start_server(self._connect, LOOPBACK, self._port)).serve_forever()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._far_port)
        except ConnectionError:
            writer.close()
        else:
            await self._hold(
                asyncio.gather(self._pass_on(reader, far_writer), self._pass_on(far_reader, writer))
            )

    async def _hold(self, relay: asyncio.Future[Any]) -> None:
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)
        await relay

    async def _pass_on(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        loop, due_at = asyncio.get_running_loop(), 0.0

        def deliver(chunk: bytes) -> None:
            if not chunk:
                sink.close()
            elif not sink.is_closing():
                sink.write(chunk)

        while True:
            chunk = b""
            with suppress(ConnectionError):
                chunk = await source.read(1 << 16)
            while self.is_cut:
                await asyncio.sleep(_LOOK_EVERY_S)
            # Each chunk is due after the one before, so that a change of latency keeps their order.
            due_at = max(due_at + 1e-6, loop.time() + self.round_trip_s / 2)
            loop.call_at(due_at, deliver, chunk)
            if not chunk:
                return

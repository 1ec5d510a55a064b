"""Runs one API process."""

import asyncio
import gc
import logging
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from typing import Any

import uvicorn
import uvloop
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hexhail.api.app import new_app
from hexhail.api.backend import Backend
from topology.clock import Every
from topology.errors import HexhailError
from topology.settings import Settings, is_loopback

log = logging.getLogger("hexhail.api")

_THREADS = 12
"""Each Kafka client waits in one."""
_CONNECTIONS_BESIDE_STREAMS = 4000
_MAX_HEAD_BYTES = 64 << 10


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return nullcontext()


class _Protocol(HttpToolsProtocol):
    """Uvicorn's own would gather headers without limit."""

    _in_head, _head_bytes = False, 0

    def on_message_begin(self) -> None:
        self._in_head, self._head_bytes = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_head = False
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._head_bytes += len(data)
        if self._in_head and self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are too large.")


def run_api(settings: Settings) -> None:
    if settings.api_key is None and not is_loopback(settings.host):
        raise HexhailError(
            f"without a key the API serves only loopback, not {settings.host}: set HEXHAIL_API_KEY"
        )
    with ExitStack() as resources:
        listener = resources.enter_context(_listen(settings))
        backend = Backend(settings, resources)
        try:
            uvloop.run(_serve(backend, listener))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.host, settings.api_port
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HexhailError(f"cannot listen on {host}:{port}: {error.strerror}. Pick another port.") from None


async def _serve(backend: Backend, listener: socket.socket) -> None:
    settings, loop = backend.settings, asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    config = uvicorn.Config(
        new_app(backend),
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=settings.api_max_streams + _CONNECTIONS_BESIDE_STREAMS,
        timeout_graceful_shutdown=5,
    )
    server = _Server(config)

    def stop() -> None:
        server.should_exit = True
        backend.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop)
    gc.freeze()
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(work) for work in (*backend.tasks(), _announce(backend))]
        await server.serve([listener])
        for task in tasks:
            task.cancel()


async def _announce(backend: Backend) -> None:
    line_due = Every(10)
    line_due()
    while trouble := backend.trouble():
        if line_due():
            log.info("%s", trouble)
        await asyncio.sleep(0.05)
    log.info("ready: API and map at %s", backend.settings.api_url)

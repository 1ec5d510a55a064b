"""Runs one API process."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import uvicorn
import uvloop

from hexhail.api.app import new_app
from hexhail.api.backend import Backend
from hexhail.api.connections import OWN_BYTES, PATIENCE_S, Connections, claim_capacity
from hexhail.api.uvicorn_internals import BoundedProtocol, Server
from topology.clock import Every
from topology.errors import HexhailError
from topology.listening import listen
from topology.settings import Settings
from topology.settings.process import is_loopback
from topology.telemetry.probes import serve_metrics

log = logging.getLogger("hexhail.api")

_THREADS = 16
"""Each Kafka client waits in one."""
_SHUTDOWN_S = 4
_TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25
"""Some builds of Python, such as conda-forge's, do not name this socket option."""


def run_api(settings: Settings) -> None:
    if not settings.has_login:
        _check_open_api(settings)
    connections = Connections(claim_capacity(settings.api_max_streams))
    with ExitStack() as resources:
        listener = resources.enter_context(_listen(settings))
        backend = Backend(settings, resources)
        try:
            uvloop.run(_serve(backend, listener, connections))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None


def _check_open_api(settings: Settings) -> None:
    """One with no login, where every caller is an operator."""
    remedy = "set HEXHAIL_API_KEY or api_jwks_url"
    if not is_loopback(settings.host):
        raise HexhailError(f"without a key the API serves only loopback, not {settings.host}: {remedy}")
    if "*" in settings.api_cors_origins:
        raise HexhailError(f"api_cors_origins has *, so any web page could act as an operator: {remedy}")
    if settings.api_audience or settings.api_issuer:
        raise HexhailError(f"api_audience or api_issuer is set, but no token is asked for: {remedy}")


def _listen(settings: Settings) -> socket.socket:
    listener = listen(settings.host, settings.api_port, "api_port")
    # Connections inherit this. Without it the kernel takes megabytes for each client that does not read.
    listener.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, OWN_BYTES)
    return listener


async def _serve(backend: Backend, listener: socket.socket, connections: Connections) -> None:
    settings, loop = backend.settings, asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    app = new_app(backend, connections)
    if settings.api_metrics_port:
        metrics_listener = listen(settings.host, settings.api_metrics_port, "api_metrics_port")
        serve_metrics(metrics_listener, app.state.metrics.registry, {})
    config = uvicorn.Config(
        app,
        http=partial(BoundedProtocol, connections),  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # `Connections` closes idle ones first.
        timeout_keep_alive=2 * PATIENCE_S,
        timeout_graceful_shutdown=_SHUTDOWN_S + 2,
    )
    server = Server(config)

    def stop() -> None:
        server.should_exit = True
        backend.stop()
        loop.call_later(_SHUTDOWN_S, hang_up)

    def hang_up() -> None:
        # Left to time out, each of their calls would log a traceback.
        if stalled := len(connections):
            connections.close_all()
            log.warning("closed %d connections that had not finished in %d s", stalled, _SHUTDOWN_S)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop)
    gc.freeze()
    async with asyncio.TaskGroup() as group:
        works = *backend.tasks(), _announce(backend), _keep_closing_overdue(connections)
        tasks = [group.create_task(work) for work in works]
        await server.serve([listener])
        for task in tasks:
            task.cancel()


async def _keep_closing_overdue(connections: Connections) -> None:
    while True:
        await asyncio.sleep(1)
        connections.close_overdue()


async def _announce(backend: Backend) -> None:
    line_due = Every(10)
    line_due()
    while trouble := backend.why_not_ready():
        if line_due():
            log.info("%s", trouble)
        await asyncio.sleep(0.05)
    log.info("ready: API and map at %s", backend.settings.api_url)

"""The HTTP port for health checks and metrics."""

import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from io import BytesIO
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import MetricsHandler

from topology.listening import listen
from topology.telemetry.status import StageStatus

MAX_CONNECTIONS = 64
"""Each takes a thread and a file descriptor, which the process needs for its work."""
_MAX_HEAD_BYTES = 16 << 10


def serve_probes(status: StageStatus, metrics: CollectorRegistry, host: str, port: int) -> None:
    probes = {"/healthz": lambda: status.alive, "/readyz": lambda: status.ready}
    serve_metrics(listen(host, port, "--metrics-port"), metrics, probes)


def serve_metrics(
    listener: socket.socket, metrics: CollectorRegistry, probes: Mapping[str, Callable[[], bool]]
) -> None:
    """Serves `/metrics` and each probe's path, until the process ends."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 5

        def handle(self) -> None:
            # A prober that has given up is not worth a traceback.
            with suppress(ConnectionError, TimeoutError):
                if head := self._read_head():
                    self.rfile = BytesIO(head)
                    super().handle()

        def _read_head(self) -> bytes | None:
            """The request's head, or None if it is cut short or too large. `http.server` accepts 6 MB."""
            head = b""
            with self.rfile as received:
                while line := received.readline(_MAX_HEAD_BYTES - len(head)):
                    head += line
                    if line in (b"\r\n", b"\n"):
                        return head
            return None

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
                return
            self.send_response(404 if path not in probes else 200 if probes[path]() else 503)
            self.end_headers()

    threading.Thread(target=_BoundedServer(listener, Handler).serve_forever, daemon=True).start()


class _BoundedServer(ThreadingTCPServer):
    """Limits its connections. To make room, it stops waiting for the oldest connections' requests."""

    daemon_threads = True

    def __init__(self, listener: socket.socket, handler: type[MetricsHandler]) -> None:
        super().__init__(listener.getsockname(), handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self._oldest_first: list[socket.socket] = []
        self._one_closed = threading.Condition()

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._one_closed:
            for connection in self._oldest_first[: -MAX_CONNECTIONS // 2]:
                # A request that has arrived can still be read and answered.
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RD)
            self._one_closed.wait_for(lambda: len(self._oldest_first) < MAX_CONNECTIONS)
            self._oldest_first.append(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        with self._one_closed:
            self._oldest_first.remove(request)
            self._one_closed.notify()
        super().shutdown_request(request)

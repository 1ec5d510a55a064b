"""A stage's HTTP port, for health checks."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from topology.errors import HexhailError
from topology.status import StageStatus


def serve_probes(status: StageStatus, host: str, port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            passing = {"/healthz": status.alive, "/readyz": status.alive and status.serving}.get(self.path)
            self.send_response({True: 200, False: 503, None: 404}[passing])
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """Probes come too often to log."""

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise HexhailError(f"cannot listen on {host}:{port}: {error.strerror}. Set --metrics-port.") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()

"""An endpoint on loopback that checks signatures as a user's would."""

import base64
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import orjson
import standardwebhooks

from hexhail.webhooks.events import Event
from processors.schema.records import Incoming
from topology.settings.webhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes....").decode()


def event(ride, offset, at=0, partition=0, **fields):
    value = orjson.dumps({"rideId": ride, "type": "matched", "at": at, "sequence": offset} | fields)
    return Event.of(Incoming("ride-events", partition, offset, at, ride.encode(), value))


class Call(NamedTuple):
    path: str
    headers: dict
    body: dict
    status: int | None


class Receiver(ThreadingHTTPServer):
    """`answer` takes an event and the request, and returns a status. With None it has answered by itself."""

    request_queue_size = 128

    def __init__(self, answer=lambda data, request: 204):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.calls, self.closed = answer, [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def webhook(self, login="", path="/hook", **more):
        return Webhook(url=f"http://{login}127.0.0.1:{self.server_port}{path}", secret=SECRET, **more)

    def hang(self, *_):
        self.closed.wait()

    def taken(self, ride=None):
        """The events that it has accepted, in order."""
        events = [call.body["data"] for call in self.calls if call.status == 204]
        return [each for each in events if ride in (None, each["rideId"])]

    def sequences(self, ride):
        return [each["sequence"] for each in self.taken(ride)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.rfile.read(int(headers["content-length"]))
        body = standardwebhooks.Webhook(SECRET).verify(raw, headers)
        status = self.server.answer(body["data"], self)
        self.server.calls.append(Call(self.path, headers, body, status))
        self.close_connection = status is None
        if status is not None:
            self.send_response(status)
            self.send_header("location", "/elsewhere")
            self.send_header("content-length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass

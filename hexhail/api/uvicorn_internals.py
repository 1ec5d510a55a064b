"""All that relies on undocumented parts of uvicorn. `tests/test_internals.py` fails if one moves."""

import asyncio
from contextlib import nullcontext
from typing import Any

import uvicorn
from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hexhail.api.connections import OWN_BYTES, Connections

_MAX_HEAD_BYTES = 64 << 10
_MAX_HEADERS = 100
_PIECE_BYTES = 8 << 10
_TOO_LARGE = "The headers are too large."


class Server(uvicorn.Server):
    """Leaves signals to its caller."""

    def capture_signals(self) -> Any:
        return nullcontext()


class BoundedProtocol(HttpToolsProtocol):
    """HTTP that tells `Connections` what it waits for and holds.

    By itself uvicorn gathers headers, trailers and pipelined requests without end, and waits for ever for a
    request that is half sent or an answer that is not read. It also drops the body of a request that offers
    an upgrade, as each one from Java's HttpClient does by default.
    """

    def __init__(self, connections: Connections, **usual: Any) -> None:
        super().__init__(**usual)
        self._connections = connections
        self._is_receiving = self._is_answering = self._is_deaf = False
        self._head_bytes = self._body_bytes = self._unsent_bytes = 0
        self._unparsed_bytes = 0
        """Since the parser last handed on a head or a piece of a body."""

    def abort(self) -> None:
        # The loop reports the loss only on its next turn, and until then a call must not write.
        if self.cycle is not None:
            self.cycle.disconnected = True
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(OWN_BYTES)
        self._connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.remove(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        # In pieces, so that the parser is stopped soon after a limit. One read can bring 256 KB.
        for start in range(0, len(data), _PIECE_BYTES):
            if self._is_deaf or self.transport.is_closing():
                break
            piece = data[start : start + _PIECE_BYTES]
            self._unparsed_bytes += len(piece)
            self._parse(piece)
            is_too_large = self._unparsed_bytes > _MAX_HEAD_BYTES or len(self.headers or ()) > _MAX_HEADERS
            if is_too_large:
                self._refuse(_TOO_LARGE)
        if self._is_deaf:
            self.url, self.headers = b"", []
        self._report()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        if self._is_answering or self._unsent_bytes:
            # A pipelined request. HTTP lets a server close after any answer, and the client then asks again.
            self._is_deaf = True
            self.shutdown()
        elif not self._is_deaf:
            self._is_receiving, self._head_bytes, self._body_bytes = True, 0, 0
            self._connections.begin_request(self)

    def on_headers_complete(self) -> None:
        if self._is_deaf or self.parser.should_upgrade():
            return
        self._head_bytes = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
        self._unparsed_bytes = 0
        if self._head_bytes > _MAX_HEAD_BYTES or len(self.headers) > _MAX_HEADERS:
            self._refuse(_TOO_LARGE)
        else:
            super().on_headers_complete()
            self._is_answering = True

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        if self._is_answering and not self._is_deaf:
            self._body_bytes += len(body)
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not (self._is_deaf or self.parser.should_upgrade()):
            self._is_receiving, self._unparsed_bytes = False, 0
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._is_answering, self._body_bytes = False, 0
        self.cycle.body = bytearray()
        super().on_response_complete()
        self._report()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._unsent_bytes = self.transport.get_write_buffer_size()
        # Not at once: the transport is in the middle of a write, and must not be closed under it.
        self.loop.call_soon(self._report)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._unsent_bytes = 0
        self._report()

    def _parse(self, piece: bytes) -> None:
        try:
            self.parser.feed_data(piece)
        except HttpParserError:
            self._refuse("The request is not valid HTTP.")
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(piece[upgrade.args[0] :])

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser has stopped after the head. A new one reads the request again, without the offer."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self._refuse("This is no proxy.")
        if self._is_deaf:
            return
        lines = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = HttpRequestParser(self)
        self._parse(b"".join([b"%s %s HTTP/%s\r\n" % (method, self.url, version), *lines, b"\r\n", rest]))

    def _refuse(self, why: str) -> None:
        if self._is_deaf:
            return
        self._is_deaf = True
        if self._is_answering:
            self.abort()
        else:
            self.send_400_response(why)

    def _report(self) -> None:
        is_served = self._is_answering and not (self._is_receiving or self._unsent_bytes)
        request_bytes = self._head_bytes + self._unparsed_bytes + self._body_bytes
        self._connections.update(self, not is_served, request_bytes + self._unsent_bytes)

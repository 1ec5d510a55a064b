"""A small server that stands in for a schema registry, for answers that Apicurio cannot be made to give."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import orjson

EVERYTHING = "*"
"""As a path among the answers: an outage, which hides all others."""


@contextmanager
def stand_in(answers):
    """Yields its URL. By path, an answer is a body, or a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            lacking = 404, {"error_code": 40401 if "subjects" in path else 40403, "message": "not found"}
            answer = answers.get(EVERYTHING) or answers.get(path, lacking)
            if "format=serialized" in self.path:
                # Some of Confluent's releases fail when asked for an Avro schema in Protobuf's form.
                is_protobuf = isinstance(answer, dict) and answer.get("schemaType") == "PROTOBUF"
                answer = answers.get(f"{path} serialized", answer if is_protobuf else (500, b""))
            status, body = answer if isinstance(answer, tuple) else (200, answer)
            body = body if isinstance(body, bytes) else orjson.dumps(body)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

"""Schemas and answers that Apicurio cannot be made to give. A small server stands in for the registry."""

import io
import struct
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import orjson
import pytest

from tests.system import wait_for
from topology.settings import Settings

fastavro = pytest.importorskip("fastavro", reason="needs the extra `registry`")

from topology.registry.schemas import Schemas  # noqa: E402

HEADER = struct.pack(">bI", 0, 1)
RIDER = b"\0\n\1r"
REFERENCE = {"references": [{"name": "c.proto", "subject": "c", "version": 1}]}


@pytest.fixture
def answers():
    return {}


@pytest.fixture
def schemas(answers):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            # Some of Confluent's releases fail when asked for an Avro schema in Protobuf's format.
            body = b"{}" if "format" in self.path else answers[self.path.partition("?")[0]]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        schemas = Schemas(Settings(schema_registry_url=f"http://127.0.0.1:{server.server_port}"))
        yield schemas
        schemas.close()
        server.shutdown()


def proto(imported, kind):
    source = f'syntax = "proto3"; import "{imported}"; message R {{ string riderId = 1; {kind} extra = 2; }}'
    return {"schema": source, "schemaType": "PROTOBUF"}


def avro(kind, extra, **annotation):
    """Written without the annotation, which changes no byte: fastavro refuses a value that breaks it."""
    fields = [{"name": "riderId", "type": "string"}, {"name": "extra", "type": kind}]
    schema = {"type": "record", "name": "R", "fields": fields}
    fastavro.schemaless_writer(written := io.BytesIO(), schema, {"riderId": "r", "extra": extra})
    fields[1]["type"] = {"type": kind, **annotation}
    return {"schema": orjson.dumps(schema).decode()}, written.getvalue()


def read(schemas, payload):
    return orjson.loads(wait_for(lambda: schemas.has_news() and schemas.to_json(HEADER + payload), "it"))


@pytest.mark.parametrize(
    ("schema", "payload"),
    [
        (proto("google/type/phone_number.proto", "google.type.PhoneNumber"), RIDER),
        (proto("confluent/type/decimal.proto", "confluent.type.Decimal"), RIDER),
        (proto("google/protobuf/any.proto", "google.protobuf.Any"), RIDER + b"\x12\x09\n\3t/X\x12\2\x08\1"),
        avro("long", 2**63 - 1, logicalType="timestamp-millis"),
        avro("string", "", logicalType="uuid"),
    ],
)
def test_a_field_that_is_not_read_spoils_no_record(schemas, answers, schema, payload):
    answers["/schemas/ids/1"] = orjson.dumps(schema)

    assert read(schemas, payload)["riderId"] == "r"


@pytest.mark.parametrize(
    ("schema", "payload", "referred"),
    [
        (proto("c.proto", "C"), RIDER, 'syntax = "proto3"; message C {}'),
        (*avro("long", 1), '{"type": "record", "name": "C", "fields": []}'),
    ],
)
def test_a_proxys_page_in_place_of_a_reference_is_an_outage(schemas, answers, schema, payload, referred):
    answers["/schemas/ids/1"] = orjson.dumps(schema | REFERENCE)
    answers["/subjects/c/versions/1"] = b"<html>Back soon</html>"

    assert schemas.to_json(HEADER + payload) is None
    wait_for(lambda: (schemas.has_news(), schemas.trouble)[1], "the outage")
    version = {"id": 2, "subject": "c", "version": 1, "schema": referred}
    answers["/subjects/c/versions/1"] = orjson.dumps(version)

    assert read(schemas, payload)["riderId"] == "r"

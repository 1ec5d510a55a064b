"""Schemas and answers that Apicurio cannot be made to give. A small server stands in for the registry."""

import io
import struct
from base64 import b64encode
from uuid import UUID

import orjson
import pytest

from processors.schema.inputs import read_action, read_request
from processors.schema.records import SCHEMA_ID_HEADER, InvalidRecordError
from tests.registry import EVERYTHING, stand_in
from tests.system import System, wait_for
from topology.settings import Settings

fastavro = pytest.importorskip("fastavro", reason="needs the extra `registry`")

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer  # noqa: E402
from confluent_kafka.schema_registry.avro import AvroSerializer  # noqa: E402
from confluent_kafka.serialization import MessageField, SerializationContext  # noqa: E402
from google.protobuf.descriptor_pb2 import FileDescriptorProto  # noqa: E402
from google.protobuf.text_format import Parse  # noqa: E402

from topology.registry import lookups  # noqa: E402
from topology.registry.frames import Frame, frame_of  # noqa: E402
from topology.registry.lookups import NoAnswerError, Registry  # noqa: E402

FIRST = "/schemas/ids/1"
GUID = UUID(int=7)
RIDER = b"\0\n\1r"
REFERENCE = {"references": [{"name": "c.proto", "subject": "c", "version": 1}]}
AT = 1_803_875_400_123


@pytest.fixture
def answers():
    return {}


@pytest.fixture
def url(answers):
    with stand_in(answers) as url:
        yield url


@pytest.fixture
def registry(url):
    return Registry(Settings(schema_registry_url=url))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(lookups, "PATIENCE_S", 1e-9)
    monkeypatch.setattr(lookups, "BRIEF_PATIENCE_S", 1e-9)


def source(text):
    return {"schema": f'syntax = "proto3"; {text}', "schemaType": "PROTOBUF"}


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


def version(text, **more):
    return {"id": 2, "subject": "c", "version": 1, "schema": text, **more}


def read(registry, payload):
    return orjson.loads(registry.reader_of(1)(payload))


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
def test_a_field_that_is_not_read_spoils_no_record(registry, answers, schema, payload):
    answers[FIRST] = schema

    assert read(registry, payload)["riderId"] == "r"


@pytest.mark.parametrize(
    ("schema", "payload", "referred"),
    [
        (proto("c.proto", "C"), RIDER, 'syntax = "proto3"; message C {}'),
        (*avro("long", 1), '{"type": "record", "name": "C", "fields": []}'),
    ],
)
def test_a_proxys_page_in_place_of_a_reference_is_an_outage(registry, answers, schema, payload, referred):
    answers[FIRST] = schema | REFERENCE
    answers["/subjects/c/versions/1"] = b"<html>Back soon</html>"

    with pytest.raises(NoAnswerError):
        registry.reader_of(1)
    answers["/subjects/c/versions/1"] = version(referred, schemaType=schema.get("schemaType", "AVRO"))

    assert read(registry, payload)["riderId"] == "r"


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (avro("long", 1)[0] | REFERENCE, "has no version 1 of subject c, which schema 1 needs"),
        (source("message {"), "schema 1 cannot be used: it does not compile"),
        ({"schema": '{"type": "array", "items": "Missing"}'}, "schema 1 cannot be used: .*Missing"),
        ({"schema": "[" * 5000}, "schema 1 cannot be used"),
        ({"schema": "<a/>", "schemaType": "XSD"}, "its type is XSD"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_at_once(registry, answers, schema, cause):
    answers[FIRST] = schema

    with pytest.raises(InvalidRecordError, match=cause):
        registry.reader_of(1)


def chain(answers, length, last_refers_to):
    """Each of so many Avro schemas holds the next."""
    for number in range(length):
        following = number + 1 if number + 1 < length else last_refers_to
        fields = [] if following is None else [{"name": "next", "type": ["null", f"R{following}"]}]
        text = orjson.dumps({"type": "record", "name": f"R{number}", "fields": fields}).decode()
        references = [{"name": f"R{following}", "subject": f"r{following}", "version": 1}] * 2 * len(fields)
        answers[f"/subjects/r{number}/versions/1"] = version(text, references=references)
    answers[FIRST] = answers["/subjects/r0/versions/1"]


def test_references_are_followed_once_each_and_not_for_ever(registry, answers, monkeypatch):
    monkeypatch.setattr(lookups, "MAX_REFERENCES", 30)
    chain(answers, 31, None)
    assert read(registry, b"\2\2\0") == {"next": {"next": {"next": None}}}

    for length, last_refers_to, cause in ((32, None, "over 30 references"), (3, 1, "cannot be used")):
        chain(answers, length, last_refers_to)
        with pytest.raises(InvalidRecordError, match=cause):
            registry.reader_of(1)


FAILURES = [
    (404, b"<html>No such route</html>"),
    (404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
    (401, {"error_code": 401, "message": "Unauthorized"}),
    (403, {"error_code": 40301, "message": "denied"}),
    (422, {"error_code": 42202, "message": "invalid version"}),
    (429, b""),
    (500, {"error_code": 50001, "message": "store"}),
    (200, b"{}"),
    (200, b"[]"),
]


@pytest.mark.parametrize("failure", FAILURES)
def test_an_outage_refuses_no_record_however_long_it_lasts(registry, answers, impatient, failure):
    answers[FIRST], payload = avro("long", 1)
    answers[EVERYTHING] = failure

    for _ in range(3):
        with pytest.raises(NoAnswerError):
            registry.reader_of(1)
    del answers[EVERYTHING]

    assert read(registry, payload)["riderId"] == "r"


@pytest.mark.parametrize("failure", FAILURES)
def test_a_schema_that_alone_keeps_failing_is_refused_in_the_end(registry, answers, impatient, failure):
    answers[FIRST] = failure

    with pytest.raises(NoAnswerError):
        registry.reader_of(1)
    with pytest.raises(InvalidRecordError, match="the registry works, but does not give schema 1"):
        registry.reader_of(1)


@pytest.mark.parametrize("items", ["null", {"type": "record", "name": "E", "fields": []}])
def test_an_array_of_items_that_take_no_bytes_cannot_be_endless(registry, answers, items):
    fields = [{"name": "extra", "type": ["null", {"type": "array", "items": items}]}]
    answers[FIRST] = {"schema": orjson.dumps({"type": "record", "name": "R", "fields": fields}).decode()}

    assert read(registry, b"\2\0") == {"extra": []}
    with pytest.raises((EOFError, IndexError)):
        read(registry, b"\2\xfe" + b"\xff" * 7 + b"\x7f\0")


def test_a_record_cannot_nest_without_end(registry, answers):
    fields = [{"name": "next", "type": ["null", "R"]}]
    answers[FIRST] = {"schema": orjson.dumps({"type": "record", "name": "R", "fields": fields}).decode()}

    with pytest.raises(RecursionError):
        read(registry, b"\2" * 16_000 + b"\0")


def pickup_at(registry, answers, kind, logical_type, written):
    answers[FIRST], payload = avro(kind, written, logicalType=logical_type)
    record = {"riderId": "r", "lat": 1, "lon": 1, "pickupAt": read(registry, payload)["extra"]}
    return read_request(orjson.dumps(record))["pickupAt"]


@pytest.mark.parametrize(("unit", "per_ms"), [("millis", 1), ("micros", 1000), ("nanos", 1_000_000)])
def test_avros_instants_are_read_and_its_local_times_lack_an_offset(registry, answers, unit, per_ms):
    assert pickup_at(registry, answers, "long", f"timestamp-{unit}", AT * per_ms) == AT
    assert pickup_at(registry, answers, "long", f"timestamp-{unit}", 0) is None
    assert pickup_at(registry, answers, "long", f"local-timestamp-{unit}", 0) is None
    with pytest.raises(InvalidRecordError, match="has no offset"):
        pickup_at(registry, answers, "long", f"local-timestamp-{unit}", AT * per_ms)


@pytest.mark.parametrize(("kind", "name"), [("int", "date"), ("int", "time-millis"), ("long", "time-micros")])
def test_avros_days_and_times_of_day_are_no_instants(registry, answers, kind, name):
    with pytest.raises(InvalidRecordError, match="pickupAt"):
        pickup_at(registry, answers, kind, name, 20_878)


ENTRY = "message MetadataEntry {{ {} string key = 1; string value = 2; }}"
WITH_MAP = b"\0\n\1r\x12\6\n\1a\x12\1b\x12\3\n\1c"
AS_DESCRIPTOR = """
    syntax: "proto3" message_type { name: "R" field { name: "riderId" number: 1 type: TYPE_STRING }
        field { name: "metadata" number: 2 label: LABEL_REPEATED
            type_name: ".R.MetadataEntry" type: TYPE_MESSAGE }
        nested_type { name: "MetadataEntry" options { map_entry: true }
            field { name: "key" number: 1 type: TYPE_STRING }
            field { name: "value" number: 2 type: TYPE_STRING } } }
"""


@pytest.mark.parametrize(
    "declared",
    [
        "map<string, string> metadata = 2;",
        "repeated MetadataEntry metadata = 2;" + ENTRY.format("option map_entry = true;"),
        "repeated .R.MetadataEntry metadata = 2;" + ENTRY.format(""),
    ],
)
def test_a_map_is_read_however_the_registry_renders_it(registry, answers, declared):
    answers[FIRST] = source(f"message R {{ string riderId = 1; {declared} }}")
    answers[f"{FIRST} serialized"] = 400, b""

    assert read(registry, WITH_MAP) == {"riderId": "r", "metadata": {"a": "b", "c": ""}}


def test_the_serialised_form_is_preferred_to_the_source(registry, answers):
    answers[FIRST] = source("what no compiler takes")
    packed = b64encode(Parse(AS_DESCRIPTOR, FileDescriptorProto()).SerializeToString()).decode()
    answers[f"{FIRST} serialized"] = {"schema": packed, "schemaType": "PROTOBUF"}

    assert read(registry, WITH_MAP) == {"riderId": "r", "metadata": {"a": "b", "c": ""}}


def test_a_message_with_no_index_is_read_if_its_schema_has_one_type(registry, answers):
    answers[FIRST] = source("message R { string riderId = 1; double lat = 2; }")
    reader, latitude = registry.reader_of(1), b"\x11" + struct.pack("<d", 20)

    assert orjson.loads(reader(b"\n\1r" + latitude)) == {"riderId": "r", "lat": 20}
    assert orjson.loads(reader(latitude)) == {"lat": 20}
    for index in (b"\2\2", b"\2\1"):
        with pytest.raises(ValueError, match="its message index names no type"):
            reader(index + latitude)

    answers[FIRST] = source("message R { string riderId = 1; } message S {}")
    with pytest.raises(ValueError, match="no message index"):
        read(registry, b"\n\1r")


def test_an_operators_fare_of_zero_is_never_dropped(registry, answers):
    fields = "string ride_id = 1; string action = 2; string operator_id = 3; string driver_id = 4;"
    answers[FIRST] = source(
        f"message A {{ {fields} int64 fare_cents = 5; }}"
        f"message B {{ {fields} optional int64 fare_cents = 5; }}"
    )
    reader = registry.reader_of(1)
    complete, operator, driver = b"\n\1r\x12\x08complete", b"\x1a\1o", b"\x22\1d"

    assert read_action(reader(b"\2\2" + complete + operator + b"\x28\0"))["fareCents"] == 0
    assert read_action(reader(b"\0" + complete + operator + b"\x28\7"))["fareCents"] == 7
    assert "fareCents" not in read_action(reader(b"\0" + complete + driver))
    assert read_action(reader(b"\0\n\1r\x12\6cancel" + operator))["action"] == "cancel"
    with pytest.raises(InvalidRecordError, match="fare_cents is not optional"):
        reader(b"\0" + complete + operator)


@pytest.mark.parametrize(
    ("value", "header", "frame"),
    [
        (b"\0\0\0\0\5x", None, Frame(5, b"x")),
        (b"\1" + GUID.bytes + b"x", None, Frame(GUID, b"x")),
        (b"\0\0\0\0\5x", b"\0\0\0\0\6", Frame(6, b"\0\0\0\0\5x")),
        (b"{x", b"\1" + GUID.bytes + b"\2\2", Frame(GUID, b"\2\2{x")),
        (b'{"riderId": 1}', b"\1" + GUID.bytes, None),
        (b"\0\0", None, None),
    ],
)
def test_a_schema_is_named_in_the_header_or_else_before_the_value(value, header, frame):
    assert frame_of(value, [("trace", b"1"), (SCHEMA_ID_HEADER, header)]) == frame


@pytest.mark.slow
def test_the_gate_reads_ids_in_headers_and_no_record_holds_it_up(kafka, url, answers, tmp_path):
    kinds = {"rideId": "string", "riderId": "string", "latitude": "double", "longitude": "double"}
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    text = orjson.dumps({"type": "record", "name": "R", "fields": fields}).decode()
    client = SchemaRegistryClient.new_client({"url": "mock://"})
    serialise = AvroSerializer(client, text, conf={"schema.id.serializer": header_schema_id_serializer})

    def request(latitude):
        context = SerializationContext("t", MessageField.VALUE, [])
        record = {"rideId": "a", "riderId": "r", "latitude": latitude, "longitude": 1}
        return serialise(record, context), context.headers

    (good, headers), (bad, _) = request(1), request(91)
    answers[f"/schemas/guids/{UUID(bytes=headers[0][1][1:])}"] = {"schema": text}
    answers[FIRST] = {"schema": text} | REFERENCE
    unknown = [struct.pack(">bI", 0, number) + b"x" for number in (2**31, 1, *range(2, 100))]

    with System(kafka.bootstrap, tmp_path, schema_registry_url=url) as system:
        system.start("gate")
        for value in unknown:
            system.send("rider-requests", value, "a", partition=0)
        for value in (bad, good):
            system.send("rider-requests", value, "a", partition=0, headers=headers)

        assert system.await_value("enriched-rider-requests", rideId="a")["latitude"] == 1
        wait_for(lambda: len(system.all_records("dead-letters")) == len(unknown) + 1, "the dead letters")
        letters = {record.raw: record.headers for record in system.all_records("dead-letters")}

    assert all(b"the registry has no" in letters[value]["reason"] for value in unknown)
    assert b"latitude" in letters[bad]["reason"]
    assert letters[bad][SCHEMA_ID_HEADER] == headers[0][1]

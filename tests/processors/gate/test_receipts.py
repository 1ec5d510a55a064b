"""A taximeter's own lines, and a rider's tip, as the gate reads them."""

from io import BytesIO

import orjson
import pytest
from confluent_kafka.schema_registry import Schema
from fastavro import schemaless_writer

from processors.schema.commands import Receipt
from processors.schema.events import FareLine
from processors.schema.inputs import read_action
from processors.schema.records import InvalidRecordError
from tests.processors.gate.test_actions import read
from topology.registry.avro import AvroReader
from topology.registry.protobuf import ProtobufReader

DONE = {"rideId": "a", "action": "complete", "driverId": "d"}
TIP = {"rideId": "a", "action": "tip", "riderId": "r", "tipCents": 300}
LINES = [{"name": "meter", "cents": 1300}, {"name": "tax", "cents": 0}, {"name": "sleva ž", "cents": -50}]
RECEIPT = Receipt(1250, fare_lines=[FareLine("meter", 1300), FareLine("tax", 0), FareLine("sleva ž", -50)])


@pytest.mark.parametrize(
    "given",
    [
        {"fareLines": LINES},
        {"fare_lines": LINES, "fareCents": "1250"},
        {"fareLines": [line | {"cents": str(line["cents"]), "vat": 21} for line in LINES], "fareCents": ""},
        {"fareLines": [{"name": f" {line['name']} ", "cents": float(line["cents"])} for line in LINES]},
    ],
)
def test_the_fare_is_the_sum_of_its_lines(given):
    assert read(DONE | given).receipt == RECEIPT
    # The API stores what it has read, and the gate reads that again.
    assert read(orjson.dumps(read_action(orjson.dumps(DONE | given)))).receipt == RECEIPT


@pytest.mark.parametrize("unset", [None, "", []])
def test_unset_lines_are_no_fare_of_zero(unset):
    assert read(DONE | {"fareLines": unset}).receipt == Receipt()


def test_the_most_lines_with_the_longest_names_are_taken():
    lines = [{"name": "🚕" * 40, "cents": 10**12 // 20}] * 20
    assert read(DONE | {"fareLines": lines}).receipt.fare_cents == 10**12


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (LINES[:1], "fareCents is 1250, but fareLines add up to 1300"),
        ({"meter": 1250}, "fareLines must be a list of objects with name and cents"),
        ([1250], "fareLines line 1 must be an object"),
        (LINES * 7, "fareLines lists over 20"),
        ([*LINES, {"cents": 1}], "fareLines line 4: name is missing"),
        ([{"name": "x", "amount": 1}], "fareLines line 1: cents is missing"),
        ([{"name": " ", "cents": 1}], "name is empty"),
        ([{"name": "x" * 41, "cents": 1}], "name is over 40 characters"),
        ([{"name": "x", "cents": 12.5}], "cents must be a whole number"),
        ([{"name": "x", "cents": 1e30}], "cents must be from"),
        (LINES[1:], "fareLines must add up to between 0 and .*, not -50"),
    ],
)
def test_bad_lines_are_refused_by_name(lines, reason):
    with pytest.raises(InvalidRecordError, match=reason):
        read(DONE | {"fareLines": lines, "fareCents": 1250})


def test_a_tip_is_the_riders_and_carries_nothing_else():
    action = read(TIP | {"driverId": "d", "fareLines": LINES, "tollsCents": 0, "tripDistanceM": 1})
    assert (action.role, action.actor_id, action.receipt) == ("rider", "r", Receipt(tip_cents=300))


def test_a_tip_needs_its_amount():
    with pytest.raises(InvalidRecordError, match="tipCents is missing"):
        read(TIP | {"tipCents": None})


def test_lines_in_avro():
    def record(name, fields):
        return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}

    lines = {"type": "array", "items": record("Line", {"name": "string", "cents": "long"})}
    schema = record("Action", dict.fromkeys(DONE, "string") | {"fareLines": ["null", lines]})
    schemaless_writer(body := BytesIO(), schema, DONE | {"fareLines": LINES})
    assert read(AvroReader(orjson.dumps(schema).decode(), [])(body.getvalue())).receipt == RECEIPT


def test_zeros_that_protobuf_does_not_send():
    source = """syntax = "proto3";
        message Action {
            message Line { string name = 1; int64 cents = 2; }
            string ride_id = 1; string action = 2; string operator_id = 3; string rider_id = 4;
            int64 fare_cents = 5; int64 tip_cents = 6; repeated Line fare_lines = 7;
        }"""
    reader = ProtobufReader(Schema(source, "PROTOBUF"), {})

    def receipt(*fields):
        return read(reader(b"\0\n\1a" + b"".join(fields))).receipt

    complete, operator, tip, rider = b"\x12\x08complete", b"\x1a\1o", b"\x12\3tip", b"\x22\1r"
    meter, tax = b"\x3a\x09\n\5meter\x10\x64", b"\x3a\5\n\3tax"
    lines = [FareLine("meter", 100), FareLine("tax", 0)]
    assert receipt(complete, operator, meter, tax) == Receipt(100, fare_lines=lines)
    assert receipt(tip, rider) == Receipt(tip_cents=0)

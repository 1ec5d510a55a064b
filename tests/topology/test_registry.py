"""Avro and Protobuf inputs, through a real schema registry."""

import struct
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from harness.registry import apicurio
from harness.rig import paused
from harness.serialisers import AVRO_PING, avro, protobuf
from hexhail.local.broker import free_port
from tests.system import System, wait_for
from topology.clock import now_ms

pytestmark = pytest.mark.slow

AVRO_REQUEST = {"rideId": "string", "riderId": "string", "latitude": "double", "longitude": "double"}
AVRO_ACTION = {"rideId": "string", "action": "string", "driverId": "string", "fareCents": ["null", "long"]}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with apicurio(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(scope="module")
def port():
    """The gate's."""
    return free_port()


@pytest.fixture(scope="module")
def system(kafka, registry, port, tmp_path_factory):
    settings = {"schema_registry_url": registry.url, "search_timeout_s": 600}
    with System(kafka.bootstrap, tmp_path_factory.mktemp("schemas"), **settings) as system:
        system.start("gate", metrics_port=port)
        system.start("matcher", "dispatcher")
        yield system


def at(number):
    return {"latitude": number, "longitude": 0.0}


def dead_letters(system):
    return {record.raw: record.headers["reason"].decode() for record in system.all_records("dead-letters")}


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_a_whole_ride_is_as_it_would_be_in_json(system, registry, tmp_path, kind):
    fields = {"Ping": AVRO_PING, "Request": AVRO_REQUEST, "Action": AVRO_ACTION}
    ping, request, action = (
        avro(registry.url, name, fields[name]) if kind == "avro" else protobuf(registry.url, name, tmp_path)
        for name in fields
    )
    where, pinged_at = at(len(kind)), now_ms()
    status = "AVAILABLE" if kind == "avro" else "STATUS_AVAILABLE"

    system.send(
        "driver-events", ping({"driverId": kind, "status": status, "timestamp": pinged_at, **where}), kind
    )
    system.send("rider-requests", request({"rideId": kind, "riderId": "r", **where}), kind)
    match = system.match(kind)
    done = {"rideId": kind, "action": "complete", "driverId": kind, "fareCents": 1234}
    system.send("ride-actions", action(done), kind)

    assert (match["driverId"], match["longitude"], match["dropoffLatitude"]) == (kind, 0, None)
    assert system.await_value("driver-locations", driverId=kind)["timestamp"] == pinged_at
    assert system.event(kind, "completed")["fareCents"] == 1234


def test_a_protobuf_schema_that_is_registered_as_its_source_is_read(system, registry):
    source = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
        message P { string driverId = 1; double lat = 2; double lng = 3;
            google.protobuf.Timestamp ts = 4; }"""
    number = SchemaRegistryClient({"url": registry.url}).register_schema("java", Schema(source, "PROTOBUF"))

    system.send(
        "driver-events", struct.pack(">bIb", 0, number, 0) + b"\n\4java\x11" + struct.pack("<d", 20), "java"
    )

    assert system.await_value("driver-locations", driverId="java")["latitude"] == 20


def test_a_bad_record_is_a_dead_letter_with_the_bytes_that_came(system, registry):
    request = avro(registry.url, "Request", AVRO_REQUEST)
    ping = avro(registry.url, "Ping", AVRO_PING)
    good = request({"rideId": "bad", "riderId": "r", **at(1)})
    bad = {
        ("rider-requests", good[:-3]): "not a record of schema",
        ("rider-requests", b"\0\0\1\2\3" + good[5:]): "the registry has no schema 66051",
        ("rider-requests", b"\0\x80\0\0\0x"): "the registry has no schema 2147483648",
        ("rider-requests", b"\1" + bytes(16) + b"x"): "the registry works, but does not give schema 0000",
        ("rider-requests", request({"rideId": "bad", "riderId": "r", **at(91)})): "latitude",
        ("driver-events", ping({"driverId": "bad", "status": "AVAILABLE", **at(92)})): "latitude",
    }

    for topic, value in bad:
        system.send(topic, value, "bad")

    wait_for(lambda: len(dead_letters(system)) == len(bad), "the dead letters")
    assert all(cause in dead_letters(system)[value] for (_, value), cause in bad.items())


def is_ready(port):
    try:
        return urlopen(f"http://127.0.0.1:{port}/readyz", timeout=30).status == 200
    except HTTPError:
        return False


def test_an_outage_holds_back_only_records_of_new_schemas_and_a_kill_loses_none(system, registry, port):
    known, new = (avro(registry.url, name, AVRO_REQUEST) for name in ("Request", "NewRequest"))
    records = {
        ride: write({"rideId": ride, "riderId": "r", **at(50)})
        for ride, write in {"first": known, "held": new, "known": known}.items()
    }
    system.send("rider-requests", records["first"], "first")
    system.event("first", "requested")
    before = dead_letters(system)

    with paused([registry.pid]):
        system.send("rider-requests", records["held"], "held", partition=0)
        system.flush()
        wait_for(lambda: not is_ready(port), "the probe to fail")
        system.act("held", "cancel", riderId="r")
        system.send("rider-requests", records["known"], "known", partition=0)
        system.request("json", (50, 0))
        system.event("known", "requested")
        system.event("json", "requested")
        assert system.story("held") == []
        assert "records wait for schema" in "".join(system.log)
        system.kill("gate")
    system.start("gate", metrics_port=port)

    system.event("held", "cancelled")
    assert system.story("known") == ["requested"]
    assert dead_letters(system) == before

"""Format 2 as it lies in users' topics. Every later release must read these bytes.

Each line of `wire_records.txt` is a record's class and its text. Add lines, but never edit one.
"""

from pathlib import Path
from typing import get_args

import orjson
import pytest

from processors.dispatcher.alarm import ALARM, Alarm
from processors.dispatcher.batch import Change
from processors.dispatcher.ride.stages import AnyStage, New, Purged, status_of
from processors.dispatcher.ride.state import RIDE, Ride, UnknownRide
from processors.dispatcher.rider import RIDER, Rider
from processors.dispatcher.zone.state import HEAD, VISITOR, WAITING, Head, Visitor, Waiting
from processors.schema.commands import (
    COMMAND,
    AlarmCommand,
    Command,
    DriverCommand,
    RideCommand,
    RiderCommand,
    ZoneCommand,
    command_record,
)
from processors.schema.drivers import DRIVER, Driver
from processors.schema.records import InvalidRecordError
from processors.schema.requests import REQUEST, Request
from processors.schema.searches import QUESTION, Question
from processors.schema.wire import NewerFormatError

REQUEST_JSON = (
    b'{"rideId":"a","riderId":"r\xc3\xa9#1","requestId":"k1","product":"xl","latitude":40.757,'
    b'"longitude":-73.986,"h3Cell":617733123873701887,"h3Key":"617733123873701887","dropoffLatitude":40.71,'
    b'"dropoffLongitude":-74.0,"requestedAt":1798217539300,"receivedAt":1798217540000,'
    b'"metadata":{"bag_count":2,"via":[null,1.5]}}'
)
FULL_REQUEST = Request(
    ride_id="a",
    rider_id="ré#1",
    request_id="k1",
    product="xl",
    latitude=40.757,
    longitude=-73.986,
    h3_cell=617733123873701887,
    h3_key="617733123873701887",
    dropoff_latitude=40.71,
    dropoff_longitude=-74.0,
    requested_at=1798217539300,
    received_at=1798217540000,
    metadata={"bag_count": 2, "via": [None, 1.5]},
)
CODECS = {
    **dict.fromkeys(get_args(Command), COMMAND),
    **dict.fromkeys(get_args(Question), QUESTION),
    **dict.fromkeys([Ride, UnknownRide], RIDE),
    Driver: DRIVER,
    Rider: RIDER,
    Alarm: ALARM,
    Head: HEAD,
    Visitor: VISITOR,
    Waiting: WAITING,
}
KINDS = {kind.__name__: kind for kind in CODECS}
RECORDS = [
    (KINDS[name.decode()], data)
    for line in Path(__file__).with_name("wire_records.txt").read_bytes().splitlines()
    for name, data in [line.split(b" ", 1)]
]
every_record = pytest.mark.parametrize(
    ("kind", "data"), RECORDS, ids=[f"line {at} {kind.__name__}" for at, (kind, _) in enumerate(RECORDS, 1)]
)


def stored(*kinds):
    return [data for kind, data in RECORDS if kind in kinds]


def has_all_of(written, frozen):
    """A later release may add fields, at any depth."""
    if isinstance(frozen, dict):
        return all(name in written and has_all_of(written[name], value) for name, value in frozen.items())
    if isinstance(frozen, list):
        return len(written) == len(frozen) and all(map(has_all_of, written, frozen))
    return written == frozen


def test_each_kind_of_record_and_each_stored_stage_has_a_line():
    assert {kind for kind, _ in RECORDS} == set(CODECS)
    assert {type(RIDE.decode(data).stage) for data in stored(Ride)} == set(get_args(AnyStage)) - {New, Purged}


@every_record
def test_every_field_of_format_two_is_read_and_written_again(kind, data):
    codec = CODECS[kind]
    value = codec.decode(data)
    written = codec.encode(value)

    assert type(value) is kind
    assert has_all_of(orjson.loads(written), orjson.loads(data))
    assert (orjson.loads(written)["v"], codec.decode(written)) == (2, value)


@every_record
def test_field_added_by_a_later_release_is_ignored(kind, data):
    assert CODECS[kind].decode(data[:-1] + b',"addedLater":[1]}') == CODECS[kind].decode(data)


@every_record
def test_newer_format_is_not_taken_for_garbage(kind, data):
    with pytest.raises(NewerFormatError, match=r"format 3.*upgrade"):
        CODECS[kind].decode(data.replace(b'"v":2', b'"v":3'))


@every_record
def test_record_cut_short_is_invalid(kind, data):
    with pytest.raises(InvalidRecordError):
        CODECS[kind].decode(data[:-1])


def test_newer_format_of_an_unknown_shape_is_not_taken_for_garbage():
    with pytest.raises(NewerFormatError):
        COMMAND.decode(b'{"v":3,"kind":"teleport"}')


def test_stored_ride_has_the_status_of_its_stage():
    coarser = {"admitting": "requested", "searching": "requested", "offered": "requested", "next": "matched"}
    coarser |= {"hailing": "requested", "broadcast": "requested"}
    for data in stored(Ride):
        stage = orjson.loads(data)["stage"]
        expected = (
            stage.get("outcome") or stage.get("formerStatus") or coarser.get(stage["type"], stage["type"])
        )
        assert status_of(RIDE.decode(data).stage) == expected


def test_restored_machine_is_due_at_its_earliest_timer():
    for data in stored(Ride, UnknownRide, Head, Alarm):
        assert Change.read("ride-state", 0, b"key", data).due_at == min(orjson.loads(data)["timers"].values())
    for data in stored(Rider, Visitor, Waiting):
        assert Change.read("ride-state", 0, b"key", data).due_at is None


def test_enriched_request_is_read():
    assert REQUEST.decode(REQUEST_JSON) == FULL_REQUEST


def test_enriched_request_without_its_optional_parts_is_read():
    request = REQUEST.decode(
        b'{"rideId":"a","riderId":"r1","requestId":null,"product":"standard","latitude":40.757,'
        b'"longitude":-73.986,"h3Cell":617733123873701887,"h3Key":"617733123873701887",'
        b'"dropoffLatitude":null,"dropoffLongitude":null,"requestedAt":1798217540000,'
        b'"receivedAt":1798217540000,"metadata":null}'
    )
    assert (request.request_id, request.dropoff_latitude, request.metadata) == (None, None, None)


@pytest.mark.parametrize(
    ("commands", "prefix", "field"),
    [
        (RideCommand, b"", "rideId"),
        (DriverCommand, b"", "driverId"),
        (ZoneCommand, b"\xffz", "zone"),
        (RiderCommand, b"\xffr", "riderId"),
        (AlarmCommand, b"\xffa", "driverId"),
    ],
)
def test_command_is_keyed_by_the_machine_that_must_read_it(commands, prefix, field):
    for data in stored(*get_args(commands)):
        record = command_record(COMMAND.decode(data))
        assert (record.topic, record.key) == (
            "dispatch-commands",
            prefix + orjson.loads(data)[field].encode(),
        )

"""Format 1 as it lies in users' topics. Every later release must read these bytes: add, but never edit."""

import orjson
import pytest

from processors.dispatcher.ride import RIDE, PendingActions, Ride
from processors.schema.commands import (
    COMMAND,
    HOLD,
    SEARCH,
    Action,
    Candidate,
    Claim,
    DriverStatusChanged,
    Grant,
    Hold,
    MarkOnTrip,
    Open,
    Proposal,
    Receipt,
    Refusal,
    Release,
    Timeout,
    command_record,
)
from processors.schema.events import SearchCounts
from processors.schema.inquiries import INQUIRY, REPLY, Inquiry, Reply
from processors.schema.records import InvalidRecordError
from processors.schema.requests import REQUEST, Request
from processors.schema.searches import Search
from processors.schema.tariffs import Tariff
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
NEAR = Candidate(
    driver_id="d1", latitude=40.758, longitude=-73.9855, distance_m=118.9, eta_s=17, ping_at=1798217539000
)
FAR = Candidate(
    driver_id="d2", latitude=40.76, longitude=-73.98, distance_m=605.5, eta_s=87, ping_at=1798217538000
)
BY_ROAD = NEAR._replace(eta_source="road")
COUNTS = SearchCounts(candidates=2, busy=3, stale=4, other_product=5, excluded=1)
RECEIPT_JSON = (
    b'{"fareCents":1250,"tipCents":200,"tollsCents":0,"tripDistanceM":3200.5,"passengers":2,'
    b'"paymentType":"card"}'
)
RECEIPT = Receipt(
    fare_cents=1250, tip_cents=200, tolls_cents=0, trip_distance_m=3200.5, passengers=2, payment_type="card"
)
NO_RECEIPT_JSON = (
    b'{"fareCents":null,"tipCents":null,"tollsCents":null,"tripDistanceM":null,"passengers":null,'
    b'"paymentType":null}'
)
ASSIGN_JSON = (
    b'{"v":1,"rideId":"a","verb":"assign","role":"operator","actorId":"o1","actionId":"x2",'
    b'"receivedAt":1798217545000,"driverId":"d2","receipt":' + NO_RECEIPT_JSON + b',"type":"action"}'
)
ASSIGN = Action("a", "assign", "operator", "o1", action_id="x2", received_at=1798217545000, driver_id="d2")
CANCEL_JSON = (
    b'{"v":1,"rideId":"a","verb":"cancel","role":"rider","actorId":"r1","actionId":"ride-actions:0:7",'
    b'"receivedAt":1798217540000,"driverId":null,"receipt":' + NO_RECEIPT_JSON + b',"type":"action"}'
)
CANCEL = Action("a", "cancel", "rider", "r1", action_id="ride-actions:0:7", received_at=1798217540000)

RIDES = {
    "unopened": (
        b'{"v":1,"dueAt":1798217660000,"cancels":[' + CANCEL_JSON + b'],"actionIds":["x1"],'
        b'"status":"unopened"}',
        PendingActions(due_at=1798217660000, cancels=[CANCEL], action_ids=["x1"]),
    ),
    "offered while an operator claims": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"deadlineAt":1798217660000,'
        b'"status":"requested","reason":null,"sequence":4,"retryAt":null,"retries":1,"unanswered":0,'
        b'"searches":2,"lastSearch":null,"candidates":[],"excluded":["d0"],"claiming":null,"claimNumber":2,'
        b'"assigning":' + ASSIGN_JSON + b',"offerExpiresAt":1798217675000,"lapsed":["d0"],'
        b'"notAccepted":false,"actionIds":["x2"],"lateActions":0,'
        b'"driver":["d1",40.758,-73.9855,118.9,17,1798217539000],"driverVersion":7,"matchNumber":0,'
        b'"onTripPingAt":null,"matchedAt":null,"startedAt":null,"endedAt":null,"surge":1.0,"receipt":null}',
        Ride(
            FULL_REQUEST,
            partition=3,
            deadline_at=1798217660000,
            sequence=4,
            retries=1,
            searches=2,
            excluded=["d0"],
            claim_number=2,
            assigning=ASSIGN,
            offer_expires_at=1798217675000,
            lapsed=["d0"],
            action_ids=["x2"],
            driver=NEAR,
            driver_version=7,
        ),
    ),
    "adjusted, with an operator's driver": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"deadlineAt":1798304540000,'
        b'"status":"cancelled","reason":"pickup_timeout","sequence":6,"retryAt":null,"retries":1,'
        b'"unanswered":1,"searches":0,"lastSearch":null,"candidates":[],"excluded":[],"claiming":null,'
        b'"claimNumber":0,"assigning":null,"offerExpiresAt":null,"lapsed":[],"notAccepted":true,'
        b'"actionIds":["x2","x3"],"lateActions":1,"driver":["d2",null,null,null,null,1798217545010],'
        b'"driverVersion":1,"matchNumber":1,"onTripPingAt":null,"matchedAt":1798217545010,"startedAt":null,'
        b'"endedAt":1798218140000,"surge":1.0,"receipt":' + RECEIPT_JSON + b"}",
        Ride(
            FULL_REQUEST,
            partition=3,
            deadline_at=1798304540000,
            status="cancelled",
            reason="pickup_timeout",
            sequence=6,
            retries=1,
            unanswered=1,
            not_accepted=True,
            action_ids=["x2", "x3"],
            late_actions=1,
            driver=Candidate("d2", None, None, None, None, 1798217545010),
            driver_version=1,
            match_number=1,
            matched_at=1798217545010,
            ended_at=1798218140000,
            receipt=RECEIPT,
        ),
    ),
    "just opened": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"deadlineAt":1798217660000,'
        b'"status":"requested","reason":null,"sequence":1,"retryAt":1798217542000,"retries":0,"searches":0,'
        b'"lastSearch":null,"candidates":[],"excluded":[],"claiming":null,"claimNumber":0,"driver":null,'
        b'"driverVersion":null,"matchNumber":0,"onTripPingAt":null,"matchedAt":null,"startedAt":null,'
        b'"endedAt":null,"surge":1.0}',
        Ride(FULL_REQUEST, partition=3, deadline_at=1798217660000, sequence=1, retry_at=1798217542000),
    ),
    "claiming after a cancel": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"deadlineAt":1798217690000,'
        b'"status":"requested","reason":"driver_offline","sequence":3,"retryAt":null,"retries":4,'
        b'"searches":5,"lastSearch":{"candidates":2,"busy":3,"stale":4,"otherProduct":5,"excluded":1},'
        b'"candidates":[["d2",40.76,-73.98,605.5,87,1798217538000]],"excluded":["d0"],'
        b'"claiming":["d1",40.758,-73.9855,118.9,17,1798217539000],"claimNumber":2,"driver":null,'
        b'"driverVersion":null,"matchNumber":1,"onTripPingAt":null,"matchedAt":null,"startedAt":null,'
        b'"endedAt":null,"surge":1.0}',
        Ride(
            FULL_REQUEST,
            partition=3,
            deadline_at=1798217690000,
            reason="driver_offline",
            sequence=3,
            retries=4,
            searches=5,
            last_search=COUNTS,
            candidates=[FAR],
            excluded=["d0"],
            claiming=NEAR,
            claim_number=2,
            match_number=1,
        ),
    ),
    "matched": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"deadlineAt":1798219340030,'
        b'"status":"matched","reason":null,"sequence":2,"retryAt":null,"retries":0,"searches":1,'
        b'"lastSearch":{"candidates":2,"busy":3,"stale":4,"otherProduct":5,"excluded":1},"candidates":[],'
        b'"excluded":[],"claiming":null,"claimNumber":1,'
        b'"driver":["d1",40.758,-73.9855,118.9,17,1798217539000],"driverVersion":7,"matchNumber":1,'
        b'"onTripPingAt":null,"matchedAt":1798217540030,"startedAt":null,"endedAt":null,"surge":1.0}',
        Ride(
            FULL_REQUEST,
            partition=3,
            deadline_at=1798219340030,
            status="matched",
            sequence=2,
            searches=1,
            last_search=COUNTS,
            claim_number=1,
            driver=NEAR,
            driver_version=7,
            match_number=1,
            matched_at=1798217540030,
        ),
    ),
    "priced": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"deadlineAt":1798304540000,'
        b'"status":"completed","driver":["d1",40.758,-73.9855,118.9,17,1798217539000,"road"],"priced":true,'
        b'"surge":1.5,"tariff":["USD",250,150,35,700],"trip":[6800,1100],"quotedFareCents":2868,'
        b'"boardedAt":1798217600000,"tripMs":900000,"fareGivenBy":"operator"}',
        Ride(
            FULL_REQUEST,
            partition=3,
            deadline_at=1798304540000,
            status="completed",
            driver=BY_ROAD,
            priced=True,
            surge=1.5,
            tariff=Tariff("USD", 250, 150, 35, 700),
            trip=(6800, 1100),
            quoted_fare_cents=2868,
            boarded_at=1798217600000,
            trip_ms=900_000,
            fare_given_by="operator",
        ),
    ),
    "completed": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"deadlineAt":1798304540000,'
        b'"status":"completed","reason":null,"sequence":4,"retryAt":null,"retries":0,"searches":1,'
        b'"lastSearch":{"candidates":2,"busy":3,"stale":4,"otherProduct":5,"excluded":1},"candidates":[],'
        b'"excluded":[],"claiming":null,"claimNumber":1,'
        b'"driver":["d1",40.758,-73.9855,118.9,17,1798217539000],"driverVersion":7,"matchNumber":1,'
        b'"onTripPingAt":1798217599900,"matchedAt":1798217540030,"startedAt":1798217600000,'
        b'"endedAt":1798218140000,"surge":1.5}',
        Ride(
            FULL_REQUEST,
            partition=3,
            deadline_at=1798304540000,
            status="completed",
            sequence=4,
            searches=1,
            last_search=COUNTS,
            claim_number=1,
            driver=NEAR,
            driver_version=7,
            match_number=1,
            on_trip_ping_at=1798217599900,
            matched_at=1798217540030,
            started_at=1798217600000,
            ended_at=1798218140000,
            surge=1.5,
        ),
    ),
    "unmatched": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"deadlineAt":1798304060000,'
        b'"status":"unmatched","reason":"not_searched","sequence":2,"retryAt":null,"retries":30,"searches":0,'
        b'"lastSearch":null,"candidates":[],"excluded":[],"claiming":null,"claimNumber":0,"driver":null,'
        b'"driverVersion":null,"matchNumber":0,"onTripPingAt":null,"matchedAt":null,"startedAt":null,'
        b'"endedAt":1798217660000,"surge":1.0}',
        Ride(
            FULL_REQUEST,
            partition=3,
            deadline_at=1798304060000,
            status="unmatched",
            reason="not_searched",
            sequence=2,
            retries=30,
            ended_at=1798217660000,
        ),
    ),
}

COMMANDS = {
    "assign": (ASSIGN_JSON, ASSIGN),
    "cancel": (CANCEL_JSON, CANCEL),
    "complete": (
        b'{"v":1,"rideId":"a","verb":"complete","role":"driver","actorId":"d1","actionId":"x3",'
        b'"receivedAt":1798218140000,"driverId":"d1","receipt":' + RECEIPT_JSON + b',"type":"action"}',
        Action("a", "complete", "driver", "d1", "x3", 1798218140000, driver_id="d1", receipt=RECEIPT),
    ),
    "release after a trip": (
        b'{"v":1,"driverId":"d1","version":7,"tripEndedAt":1798218140000,"type":"release"}',
        Release(driver_id="d1", version=7, trip_ended_at=1798218140000),
    ),
    "open": (
        b'{"v":1,"rideId":"a","request":' + REQUEST_JSON + b',"partition":3,"type":"open"}',
        Open(ride_id="a", request=FULL_REQUEST, partition=3),
    ),
    "proposal": (
        b'{"v":1,"rideId":"a","request":' + REQUEST_JSON + b',"partition":3,"candidates":['
        b'["d1",40.758,-73.9855,118.9,17,1798217539000],["d2",40.76,-73.98,605.5,87,1798217538000]],'
        b'"counts":{"candidates":2,"busy":3,"stale":4,"otherProduct":5,"excluded":1},"type":"proposal"}',
        Proposal(ride_id="a", request=FULL_REQUEST, partition=3, candidates=[NEAR, FAR], counts=COUNTS),
    ),
    "proposal by road": (
        b'{"v":1,"rideId":"a","request":' + REQUEST_JSON + b',"partition":3,"candidates":['
        b'["d1",40.758,-73.9855,118.9,17,1798217539000,"road"]],"surge":1.5,"trip":[6800,1100],'
        b'"counts":{"candidates":2,"busy":3,"stale":4,"otherProduct":5,"excluded":1},"type":"proposal"}',
        Proposal(
            ride_id="a",
            request=FULL_REQUEST,
            partition=3,
            candidates=[BY_ROAD],
            counts=COUNTS,
            surge=1.5,
            trip=(6800, 1100),
        ),
    ),
    "grant": (
        b'{"v":1,"rideId":"a","driverId":"d1","claimNumber":2,"version":7,"type":"grant"}',
        Grant(ride_id="a", driver_id="d1", claim_number=2, version=7),
    ),
    "refusal": (
        b'{"v":1,"rideId":"a","driverId":"d1","claimNumber":2,"type":"refusal"}',
        Refusal(ride_id="a", driver_id="d1", claim_number=2),
    ),
    "report": (
        b'{"v":1,"rideId":"a","driverId":"d1","version":7,"status":"ON_TRIP","pingAt":1798217599900,'
        b'"type":"report"}',
        DriverStatusChanged(ride_id="a", driver_id="d1", version=7, status="ON_TRIP", ping_at=1798217599900),
    ),
    "timeout": (
        b'{"v":1,"rideId":"a","dueAt":1798217542000,"type":"timeout"}',
        Timeout(ride_id="a", due_at=1798217542000),
    ),
    "claim": (
        b'{"v":1,"driverId":"d1","rideId":"a","claimNumber":2,"type":"claim"}',
        Claim(driver_id="d1", ride_id="a", claim_number=2),
    ),
    "board": (b'{"v":1,"driverId":"d1","version":7,"type":"board"}', MarkOnTrip(driver_id="d1", version=7)),
    "release": (b'{"v":1,"driverId":"d1","version":7,"type":"release"}', Release(driver_id="d1", version=7)),
}

HOLDS = {
    "after a trip": (
        b'{"v":1,"driverId":"d1","rideId":null,"version":7,"phase":null,"tripEndedAt":1798218140000}',
        Hold("d1", version=7, trip_ended_at=1798218140000),
    ),
    "free": (b'{"v":1,"driverId":"d1","rideId":null,"version":7,"phase":null}', Hold("d1", version=7)),
    "pickup": (
        b'{"v":1,"driverId":"d1","rideId":"a","version":7,"phase":"pickup"}',
        Hold("d1", ride_id="a", version=7, phase="pickup"),
    ),
    "trip": (
        b'{"v":1,"driverId":"d1","rideId":"a","version":7,"phase":"trip"}',
        Hold("d1", ride_id="a", version=7, phase="trip"),
    ),
}

SEARCHES = {
    "retry": (
        b'{"v":1,"request":' + REQUEST_JSON + b',"partition":3,"excluded":["d0"]}',
        Search(FULL_REQUEST, partition=3, excluded=["d0"]),
    ),
}

every_record = pytest.mark.parametrize(
    ("codec", "data", "value"),
    [
        pytest.param(codec, data, value, id=f"{topic} {name}")
        for topic, codec, records in [
            ("ride-state", RIDE, RIDES),
            ("dispatch-commands", COMMAND, COMMANDS),
            ("driver-holds", HOLD, HOLDS),
            ("ride-searches", SEARCH, SEARCHES),
        ]
        for name, (data, value) in records.items()
    ],
)


@every_record
def test_format_one_is_read(codec, data, value):
    assert codec.decode(data) == value


@every_record
def test_what_is_written_has_its_version_and_reads_back(codec, data, value):
    written = codec.encode(value)
    assert orjson.loads(written)["v"] == 1
    assert codec.decode(written) == value


@every_record
def test_field_added_by_a_later_release_is_ignored(codec, data, value):
    assert codec.decode(data[:-1] + b',"addedLater":[1]}') == value


@every_record
def test_newer_format_is_not_taken_for_garbage(codec, data, value):
    with pytest.raises(NewerFormatError, match=r"format 2.*upgrade"):
        codec.decode(data.replace(b'"v":1', b'"v":2'))


@every_record
def test_record_cut_short_is_invalid(codec, data, value):
    with pytest.raises(InvalidRecordError):
        codec.decode(data[:-1])


def test_newer_format_of_an_unknown_shape_is_not_taken_for_garbage():
    with pytest.raises(NewerFormatError):
        COMMAND.decode(b'{"v":2,"kind":"teleport"}')


@pytest.mark.parametrize("status", ["enroute", "started", "cancelled"])
def test_remaining_statuses_are_read(status):
    data, _ = RIDES["matched"]
    assert RIDE.decode(data.replace(b'"matched"', f'"{status}"'.encode())).status == status


@pytest.mark.parametrize(
    ("name", "due_at"),
    [
        ("just opened", 1798217542000),
        ("matched", 1798219340030),
        ("offered while an operator claims", 1798217675000),
        ("unopened", 1798217660000),
    ],
)
def test_restored_ride_knows_when_it_is_due(name, due_at):
    assert RIDE.decode(RIDES[name][0]).due_at == due_at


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


@pytest.mark.parametrize("name", COMMANDS)
def test_command_is_keyed_by_the_machine_that_must_read_it(name):
    record = command_record(COMMANDS[name][1])
    assert record.topic == "dispatch-commands"
    assert record.key == (b"d1" if name.startswith(("claim", "board", "release")) else b"a")


def test_inquiry_and_reply_are_read():
    inquiry = (
        b'{"v":1,"replyTo":3,"point":[1.5,2.5],"product":null,"radiusM":500.0,"limit":20,"quote":true,'
        b'"dropoff":[3.5,4.5]}'
    )
    reply = (
        b'{"v":1,"drivers":[[9.5,"d1",1.5,2.5,7,null]],"surge":1.5,"etaS":8,"etaSource":"road","trip":[9,10]}'
    )

    assert INQUIRY.decode(inquiry) == Inquiry(3, (1.5, 2.5), None, 500, 20, True, (3.5, 4.5))
    assert REPLY.decode(reply) == Reply([(9.5, "d1", 1.5, 2.5, 7, None)], 1.5, 8, "road", (9, 10))

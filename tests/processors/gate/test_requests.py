import uuid

import orjson
import pytest

from partitioners.murmur2 import key_to_partition
from processors.gate.requests import route_request
from processors.published import Published
from processors.rules import Rules
from processors.schema.commands import COMMAND, Open
from processors.schema.records import BY_KEY, Incoming
from processors.schema.requests import REQUEST
from tests.partitioners.globe import cell_of, region_of

NOW = 1_798_217_541_000
PARTITIONER = Rules().partitioner()
PICKUP = (40.757, -73.986)
RECORD = Incoming("rider-requests", 2, 30, NOW - 200, None, None)


def routed(record=RECORD, now_ms=NOW, **fields):
    value = orjson.dumps({"riderId": "r1", "latitude": PICKUP[0], "longitude": PICKUP[1]} | fields)
    return {out.topic: out for out in route_request(record._replace(value=value), Published(Rules()), now_ms)}


def enriched(record=RECORD, now_ms=NOW, **fields):
    return orjson.loads(routed(record, now_ms, **fields)["enriched-rider-requests"].value)


def ride_id(record=RECORD, now_ms=NOW, **fields):
    return enriched(record, now_ms, **fields)["rideId"]


def test_request_is_enriched_keyed_by_its_cell_and_sent_to_its_regions_partition():
    given = {
        "rideId": "mine",
        "requestId": "k1",
        "requestedAt": NOW - 900,
        "product": "xl",
        "dropoffLatitude": 40.71,
        "dropoffLongitude": -74.0,
        "metadata": {"gate": 4},
    }
    out, cell = routed(**given)["enriched-rider-requests"], cell_of(PICKUP)
    assert out.key == str(cell).encode()
    assert out.partition == key_to_partition(str(region_of(PICKUP, 4)).encode(), 12)
    assert orjson.loads(out.value) == given | {
        "riderId": "r1",
        "latitude": 40.757,
        "longitude": -73.986,
        "h3Cell": cell,
        "h3Key": str(cell),
        "receivedAt": NOW - 200,
    }


def test_request_also_opens_its_ride():
    outs = routed(rideId="mine")
    command, request = outs.pop("dispatch-commands"), outs.pop("enriched-rider-requests")
    assert not outs
    assert (command.key, command.partition) == (b"mine", BY_KEY)
    assert COMMAND.decode(command.value) == Open("mine", REQUEST.decode(request.value), request.partition)


def test_bare_request_is_for_the_standard_product_at_the_records_time():
    request = enriched()
    assert (request["product"], request["requestedAt"]) == ("standard", NOW - 200)


@pytest.mark.parametrize(("record_ms", "expected"), [(NOW - 60_000, NOW - 60_000), (NOW + 1, NOW), (-1, NOW)])
@pytest.mark.parametrize("requested_at", [NOW - 86_400_000, NOW + 86_400_000])
def test_age_is_counted_from_the_record_whatever_the_riders_clock_says(record_ms, expected, requested_at):
    request = enriched(RECORD._replace(time_ms=record_ms), requestedAt=requested_at)
    assert (request["receivedAt"], request["requestedAt"]) == (expected, requested_at)


def test_own_ride_id_is_kept():
    assert (ride_id(rideId="mine", requestId="k1"), ride_id(rideId=0)) == ("mine", "0")


def test_retry_with_the_same_request_id_is_the_same_ride():
    retry = RECORD._replace(partition=5, offset=99, time_ms=NOW)
    assert ride_id(requestId=7, requestedAt=NOW - 9) == ride_id(retry, requestId="7", ts=NOW, latitude=41)


def test_retry_with_the_same_time_in_any_spelling_is_the_same_ride():
    times = [NOW, NOW / 1000, "2026-12-25T16:52:21Z"]
    assert len({ride_id(RECORD._replace(offset=n), requestedAt=at) for n, at in enumerate(times)}) == 1


def test_record_read_again_is_the_same_ride_even_if_its_time_is_ahead():
    ahead = RECORD._replace(time_ms=NOW + 60_000)
    assert ride_id(ahead) == ride_id(ahead, NOW + 5000)


def test_different_requests_are_different_rides():
    ride_ids = [
        ride_id(requestId="k1"),
        ride_id(requestId="k2"),
        ride_id(requestId="k1", riderId="r2"),
        ride_id(requestId="b:c", riderId="a"),
        ride_id(requestId="c", riderId="a:b"),
        ride_id(requestId=NOW),
        ride_id(requestedAt=NOW),
        ride_id(requestedAt=NOW - 1),
        ride_id(requestedAt=NOW, riderId="r2"),
        ride_id(),
        ride_id(RECORD._replace(topic="other")),
        ride_id(RECORD._replace(partition=3)),
        ride_id(RECORD._replace(offset=31)),
        ride_id(RECORD._replace(time_ms=NOW)),
    ]
    assert len({uuid.UUID(each) for each in ride_ids}) == len(ride_ids)


def test_derived_ids_never_change_since_a_repeat_may_span_an_upgrade():
    assert ride_id(requestId="k1") == "b85b7084-3099-578a-8d7d-03e6fbc124d7"
    assert ride_id(requestedAt=NOW) == "b307e13d-4106-5663-8116-e3006ee28568"
    assert ride_id() == "8d35cc7e-95f6-551f-82f7-4cfa443606e3"


def test_metadata_passes_through_untouched():
    metadata = {"snake_case": None, "Ü": [1, 2.5, True, {"max": 2**64 - 1, "min": -(2**63)}], "lat": "x"}
    assert enriched(metadata=metadata)["metadata"] == metadata
    assert COMMAND.decode(routed(metadata=metadata)["dispatch-commands"].value).request.metadata == metadata

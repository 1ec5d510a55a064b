"""The spellings that the gate understands, and the reasons that it gives for the rest."""

import json
import random
from codecs import BOM_UTF8
from collections import Counter

import pytest

from processors.gate.requests import route_request
from processors.gate.stage import GateStage
from processors.published import Published
from processors.rules import Rules
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.requests import REQUEST
from processors.schema.topics import DEAD_LETTERS, DRIVER_EVENTS, ENRICHED_REQUESTS
from processors.stage import one_by_one
from tests.processors.batches import batch_of

AT = 1_798_217_540_792
NOW = AT + 5000
RULES = Rules()
PARTITIONER = RULES.partitioner()
PUBLISHED = Published(RULES)
PLACE = {"latitude": 40.758, "longitude": -73.9855}
PING = PLACE | {
    "driverId": "42",
    "status": "ON_TRIP",
    "timestamp": AT,
    "heading": 90,
    "products": ["standard", "xl"],
}
RIDE = PLACE | {
    "riderId": "42",
    "requestedAt": AT,
    "requestId": "7",
    "rideId": "8",
    "product": "xl",
    "dropoffLatitude": 40.71,
    "dropoffLongitude": -74.0,
    "metadata": {"gate": 4},
}


def encoded(record):
    return json.dumps(record, ensure_ascii=False).encode() if isinstance(record, dict) else record


def ping(record):
    first, *_ = one_by_one(
        GateStage(RULES, PUBLISHED, Counter()).take(batch_of(DRIVER_EVENTS, [encoded(record)], NOW), NOW)
    )
    if first.topic == DEAD_LETTERS:
        raise InvalidRecordError(dict(first.headers)["reason"].decode())
    return json.loads(first.value)


def request(record):
    routed = route_request(Incoming("rider-requests", 0, 0, NOW, None, encoded(record)), PUBLISHED, NOW)
    [value] = [out.value for out in routed if out.topic == ENRICHED_REQUESTS]
    REQUEST.decode(value)
    return json.loads(value)


def reason(read, record):
    with pytest.raises(InvalidRecordError) as refusal:
        read(record)
    return str(refusal.value)


def without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 1


both = pytest.mark.parametrize(("read", "clean"), [(ping, PING), (request, RIDE)], ids=["ping", "request"])
ids = pytest.mark.parametrize(
    ("read", "clean", "name"),
    [(ping, PING, "driverId"), *((request, RIDE, name) for name in ("riderId", "requestId", "rideId"))],
    ids=["driverId", "riderId", "requestId", "rideId"],
)
times = pytest.mark.parametrize(
    ("read", "clean", "name"),
    [(ping, PING, "timestamp"), (request, RIDE, "requestedAt")],
    ids=["ping", "request"],
)


@both
def test_clean_record_keeps_every_value(read, clean):
    assert read(clean).items() >= clean.items()


@both
@pytest.mark.parametrize(
    "names",
    [
        {"latitude": "lat", "longitude": "lon", "timestamp": "ts", "requestedAt": "ts"},
        {"longitude": "lng", "timestamp": "timestampMs", "requestedAt": "timestampMs"},
        {"latitude": "pickupLat", "longitude": "pickupLon", "requestedAt": "timestamp"},
        {"latitude": "pickup_lat", "longitude": "pickup_lon", "timestamp": "timestamp_ms"},
        {"latitude": "pickup_latitude", "longitude": "pickup_longitude", "requestedAt": "requested_at"},
        {"driverId": "driver_id", "riderId": "rider_id", "requestId": "request_id", "rideId": "ride_id"},
        {"dropoffLatitude": "dropoff_latitude", "dropoffLongitude": "dropoff_longitude"},
        {"dropoffLatitude": "dropoffLat", "dropoffLongitude": "dropoffLng", "products": "product"},
    ],
    ids=lambda names: ",".join(names.values()),
)
def test_other_names_give_the_same_result(read, clean, names):
    assert read({names.get(name, name): value for name, value in clean.items()}) == read(clean)


@both
def test_canonical_name_wins_over_an_alias(read, clean):
    assert read({"lat": 1, "ts": 1} | clean | {"lng": 2}) == read(clean)


@both
def test_unknown_fields_are_ignored(read, clean):
    assert read(clean | {"speed": 12, "vehicle": {"latitude": "x"}, "": None}) == read(clean)


@both
def test_layout_and_a_byte_order_mark_change_nothing(read, clean):
    assert read(BOM_UTF8 + json.dumps(clean, indent="\t").replace("\n", "\r\n").encode() + b"\n") == read(
        clean
    )


@ids
def test_integer_id_is_its_text(read, clean, name):
    assert read(clean | {name: int(clean[name])}) == read(clean)
    assert read(clean | {name: 2**70})[name] == "1180591620717411303424"


@ids
@pytest.mark.parametrize(
    "text", ["a#b", "Водитель", "司机 7", "007", "MiXed", "é" * 128], ids=lambda t: t[:8]
)
def test_any_text_is_an_id(read, clean, name, text):
    assert read(clean | {name: text})[name] == text


@both
def test_numbers_may_be_strings(read, clean):
    as_text = {name: str(value) for name, value in clean.items() if isinstance(value, int | float)}
    assert read(clean | as_text) == read(clean)


@both
@pytest.mark.parametrize("position", [(90, 180), (-90, -180), (0, 32.5), (51.48, 0), (1e-7, 0)])
def test_poles_antimeridian_equator_and_greenwich_are_positions(read, clean, position):
    result = read(clean | {"latitude": position[0], "longitude": position[1]})
    assert (result["latitude"], result["longitude"]) == position


@times
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (1798217540792.0, AT),
        (1798217540792.3, AT),
        (1798217540.792, AT),
        ("1798217540.792", AT),
        (1798217540, AT - 792),
        ("2026-12-25T16:52:20.792Z", AT),
        ("2026-12-25t16:52:20.792z", AT),
        ("2026-12-25T16:52:20.792000123Z", AT),
        ("2026-12-25T11:52:20.792-05:00", AT),
        ("2026-12-25 22:22:20.792+0530", AT),
        ("2026-12-25 16:52:20+00", AT - 792),
        ("20261225T165220Z", AT - 792),
        ("2026-W52-5T16:52:20Z", AT - 792),
        pytest.param("2026-12-25T17:52:20.792+01:00[Europe/Prague]", AT, id="Java ZonedDateTime"),
        pytest.param("2026-12-25T16:52:20.792Z[UTC]", AT, id="Java ZonedDateTime in UTC"),
        pytest.param("Fri Dec 25 16:52:20 UTC 2026", AT - 792, id="Java Date"),
        pytest.param("2026-12-25 17:52:20.792 +0100 CET m=+0.000012", AT, id="Go"),
        pytest.param("Fri, 25 Dec 2026 17:52:20 +0100", AT - 792, id="Go RFC1123Z"),
        pytest.param("2026-12-25T17:52:20.7920000+01:00", AT, id=".NET round trip"),
        pytest.param("12/25/2026 5:52:20\u202fPM +01:00", AT - 792, id=".NET in the US"),
        pytest.param("25.12.2026 17:52:20 +01:00", AT - 792, id=".NET in Germany"),
        pytest.param("Fri, 25 Dec 2026 16:52:20 GMT", AT - 792, id="HTTP"),
        pytest.param("2026-12-25 16:52:20 +0000", AT - 792, id="Swift"),
        pytest.param("2026-12-25 22:22:20.792+05:30", AT, id="PostgreSQL"),
        pytest.param("Fri Dec 25 2026 11:52:20 GMT-0500 (Eastern Standard Time)", AT - 792, id="JavaScript"),
    ],
)
def test_spellings_of_a_time(read, clean, name, given, expected):
    assert read(clean | {name: given})[name] == expected


@pytest.mark.parametrize("status", ["available", "On_Trip", "offline", " OFFLINE "])
def test_status_in_any_letter_case(status):
    assert ping(PING | {"status": status})["status"] == status.strip().upper()


def test_products_in_any_letter_case():
    assert ping(PING | {"products": ["Standard", " XL"]}) == ping(PING)
    assert request(RIDE | {"product": "XL "}) == request(RIDE)


def test_product_is_the_same_however_a_keyboard_composes_its_letters():
    assert request(RIDE | {"product": "\uff38\uff2c"})["product"] == "xl"
    assert ping(PING | {"products": ["e\u0301co"]})["products"] == ["\xe9co"]


def test_one_product_needs_no_list():
    assert ping(PING | {"products": "XL"})["products"] == ["xl"]


@both
def test_null_in_an_optional_field_is_the_same_as_leaving_it_out(read, clean):
    required = {name: clean[name] for name in ("driverId", "riderId", *PLACE) if name in clean}
    assert read(dict.fromkeys(clean) | required) == read(required)


@times
def test_date_that_may_have_its_day_or_its_month_first_is_refused(read, clean, name):
    assert "day or its month first" in reason(read, clean | {name: "03/04/2026 17:52:20 +01:00"})


@both
def test_schema_registrys_framing_is_passed_over(read, clean):
    assert read(b"\x00\x00\x00\x00\x07" + encoded(clean)) == read(clean)


@pytest.mark.parametrize("unset", [-1, "NaN", float("nan"), ""])
def test_heading_of_a_phone_without_a_course_is_dropped_and_the_position_kept(unset):
    assert ping(PING | {"heading": unset}) == ping(without(PING, "heading"))


@both
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "tombstone"),
        (b"", "empty value"),
        (b" \n", "not JSON"),
        (b"d1,40.758,-73.9855", "not JSON"),
        (b'{"driverId": "d1", "latitude": 40.7', "not JSON"),
        (b"{'driverId': 'd1'}", "not JSON"),
        (b"{}{}", "not JSON"),
        (b"\x00\x00\x00\x00\x01\x04d1", "not JSON"),
        ('{"driverId": "é", "riderId": "é"}'.encode("latin-1"), "not JSON"),
        (b'{"driverId": "\\ud83d", "riderId": "\\ud83d"}', "not JSON"),
        pytest.param(b"[" * 5000, "not JSON", id="deep"),
        (b"[]", "not a JSON object"),
        (b"null", "not a JSON object"),
        (b"42", "not a JSON object"),
        (b'"{}"', "not a JSON object"),
    ],
)
def test_value_that_is_no_json_object_is_refused(read, clean, value, cause):
    assert reason(read, value).startswith(cause)


@both
def test_value_may_be_16_kib_and_no_more(read, clean):
    assert read(encoded(clean).ljust(16_384)) == read(clean)
    assert reason(read, encoded(clean).ljust(16_385)) == "value of 16385 bytes is over the 16 KiB limit"


@both
@pytest.mark.parametrize("name", ["id", "latitude", "longitude"])
def test_required_field_that_is_missing_or_null_is_named(read, clean, name):
    if name == "id":
        name = "driverId" if read is ping else "riderId"
    assert reason(read, without(clean, name)) == f"{name} is missing"
    assert reason(read, clean | {name: None}) == f"{name} is missing"


@ids
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("", "is empty"),
        (" \t", "is empty"),
        pytest.param("x" * 129, "is over 128 characters", id="long"),
        (True, "must be text or an integer, not True"),
        (4.5, "must be text or an integer, not 4.5"),
        (["a"], "must be text or an integer, not ['a']"),
    ],
)
def test_bad_id_is_named(read, clean, name, given, cause):
    if given == "" and name in ("requestId", "rideId", "riderId"):
        given = " "  # An optional one that is "" is absent.
    assert reason(read, clean | {name: given}) == f"{name} {cause}"


@both
@pytest.mark.parametrize("name", PLACE)
@pytest.mark.parametrize(
    "given", [float("nan"), float("inf"), "NaN", True, False, " ", "40,758", [40]], ids=repr
)
def test_coordinate_that_is_no_number_is_named(read, clean, name, given):
    assert reason(read, clean | {name: given}) == f"{name} must be a finite number, not {given!r}"


@both
def test_swapped_coordinates_are_refused_naming_the_latitude(read, clean):
    swapped = clean | {"latitude": -122.4194, "longitude": 37.7749}
    assert reason(read, swapped) == "latitude must be from -90 to 90, not -122.4194"


@both
def test_longitude_is_not_wrapped(read, clean):
    assert reason(read, clean | {"longitude": 286.01}) == "longitude must be from -180 to 180, not 286.01"


@both
@pytest.mark.parametrize("zero", [0, -0.0, "0.0"])
def test_position_0_0_is_a_receiver_without_a_fix(read, clean, zero):
    assert reason(read, clean | dict.fromkeys(PLACE, zero)) == "position is 0, 0: a receiver without a fix"


def test_only_offline_needs_no_position():
    assert ping(without(PING, *PLACE) | {"status": "offline"})["status"] == "OFFLINE"
    assert reason(ping, without(PING, *PLACE)) == "latitude is missing"
    assert reason(ping, without(PING, "status", *PLACE)) == "latitude is missing"


def test_dropoff_is_whole_or_absent():
    assert reason(request, without(RIDE, "dropoffLongitude")) == "dropoffLongitude is missing"
    assert reason(request, RIDE | {"dropoffLatitude": 91}).startswith("dropoffLatitude must be from -90")


@pytest.mark.parametrize("status", ["BUSY", " ", 1, True])
def test_unknown_status_is_refused_with_the_known_ones(status):
    expected = f"status must be one of AVAILABLE, ON_TRIP, OFFLINE, not {status!r}"
    assert reason(ping, PING | {"status": status}) == expected


@times
@pytest.mark.parametrize("given", ["2026-12-25T16:52:20", "2026-12-25", "12/25/2026 16:52"])
def test_time_without_an_offset_is_refused(read, clean, name, given):
    assert reason(read, clean | {name: given}) == f"{name} '{given}' has no offset, such as Z or +01:00"


@times
@pytest.mark.parametrize(
    "given", ["noon", "25/25/2026 16:52Z", " ", True, -1, 0.0001, AT * 1000, float("nan")]
)
def test_what_is_no_time_is_refused(read, clean, name, given):
    assert reason(read, clean | {name: given}).startswith(f"{name} must be epoch milliseconds")


def test_driver_lists_up_to_16_products():
    products = [f"p{number}" for number in range(17)]
    assert ping(PING | {"products": products[:16]})["products"] == products[:16]
    assert reason(ping, PING | {"products": products}) == "products lists over 16 products"


def test_empty_product_is_refused():
    assert reason(ping, PING | {"products": ["xl", ""]}) == "products is empty"
    assert reason(request, RIDE | {"product": " "}) == "product is empty"


@pytest.mark.parametrize("joined", ["standard,xl", "standard; xl", "standard|xl", '["xl"]'])
def test_list_written_as_text_is_not_taken_for_one_product(joined):
    assert reason(ping, PING | {"products": joined}).startswith("products must be a list")


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ("vip", "must be an object, not 'vip'"),
        ([1], "must be an object, not [1]"),
        ({"a": [float("nan")]}, "must be a finite number, not nan"),
        ({"a": 2**64}, "holds an integer over 64 bits: send it as text"),
        (nested(17), "is nested over 16 deep"),
    ],
)
def test_metadata_that_could_not_be_passed_on_is_refused(metadata, cause):
    assert reason(request, RIDE | {"metadata": metadata}) == f"metadata {cause}"


def test_metadata_may_be_16_deep():
    assert request(RIDE | {"metadata": nested(16)})["metadata"] == nested(16)


def test_every_bad_field_is_named_as_the_sender_spelled_it():
    causes = reason(ping, {"driver_id": "", "lat": 91, "lng": "east"}).split("; ")
    assert [cause.split()[0] for cause in causes] == ["driver_id", "lat", "lng"]


@both
def test_reason_stays_short_however_long_the_value(read, clean):
    assert len(reason(read, clean | {"latitude": "x" * 10_000})) < 200


@both
def test_any_value_in_any_field_is_read_or_refused_and_never_a_crash(read, clean):
    values = [
        b"1e999",
        b"-1e308",
        b"9" * 400,
        b"9" * 5000,
        b"-0",
        b"{}",
        b"[]",
        b"[[]]",
        b"[null]",
        b'"\\u0000"',
    ]
    values += [b'"9999-12-31T23:59:59-23:59"', b'"0001-01-01T00:00:00+23:59"', b"-Infinity", b'{"a":1e999}']
    records = [encoded(clean | {name: "?"}).replace(b'"?"', value) for name in clean for value in values]
    rng = random.Random(1)
    for _ in range(2000):
        damaged = bytearray(encoded(clean))
        damaged[rng.randrange(len(damaged))] = rng.choice(b'0919-.e"\\{}[], \xff')
        records.append(bytes(damaged))
    outcomes = Counter()
    for record in records:
        try:
            read(record)
            outcomes["read"] += 1
        except InvalidRecordError as error:
            outcomes["refused" if str(error) else "refused without a reason"] += 1
    assert outcomes.keys() == {"read", "refused"}

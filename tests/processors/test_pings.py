import json
import random

import orjson
import pytest

from processors import pings
from processors.inbound import read_ping
from processors.pings import encode_ping, to_ping
from processors.records import InvalidRecordError

NOW = 1_798_217_540_000
CLEAN = {
    "driverId": "d1",
    "latitude": 40.758,
    "longitude": -73.9855,
    "status": "AVAILABLE",
    "timestamp": NOW,
    "heading": 90,
    "products": ["standard", "xl"],
}
NAMES = [*CLEAN, "driver_id", "lat", "lng", "ts", "timestampMs", "timestamp_ms", "product", "speed"]
VALUES = [
    *(None, True, 0, -1, 90, 90.5, -180, 181, 360, 361, 1e400, NOW, NOW // 1000, NOW + 0.5, 10**14, 10**30),
    *("", " ", "\x1c", "xl", "XL", "40.7", "ON_TRIP", "offline", "é" * 128, "é" * 129, "x" * 17_000),
    *([], ["xl"], ["XL"], [" xl"], [""], [7], ["ｘｌ"], ["a"] * 16, ["a"] * 17, [["xl"]], {}),  # noqa: RUF001
]


def outcome(read, value):
    try:
        return {name: given for name, given in read(value).items() if given is not None}
    except InvalidRecordError as error:
        return str(error)


def test_the_quick_reader_agrees_with_the_thorough_one():
    chance = random.Random(1)
    for _ in range(10_000):
        ping = {name: given for name, given in CLEAN.items() if chance.random() < 0.9}
        ping |= {chance.choice(NAMES): chance.choice(VALUES) for _ in range(chance.randrange(3))}
        value = json.dumps(ping).encode()
        assert outcome(lambda v: orjson.loads(encode_ping(to_ping(v))), value) == outcome(read_ping, value)


@pytest.mark.parametrize("value", [None, b"", b"[]", b"{", b'{"driverId": "\xff"}', b'{"a":' + b"[" * 9000])
def test_what_is_not_a_json_object_gets_the_thorough_readers_reason(value):
    assert outcome(to_ping, value) == outcome(read_ping, value)


def test_a_canonical_ping_with_known_products_takes_the_quick_way(monkeypatch):
    monkeypatch.setattr(pings, "_canonical_products", set())
    value = orjson.dumps(CLEAN | {"speed": 7})
    first = encode_ping(to_ping(value))
    monkeypatch.delattr(pings, "read_ping")
    assert encode_ping(to_ping(value)) == first

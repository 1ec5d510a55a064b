"""What this format stores for cities, zones, riders and quotes stays readable, and loses no field."""

from pathlib import Path

import orjson
import pytest
from processors.dispatcher.zones.state import ZONE

from processors.dispatcher.ride import RIDE
from processors.dispatcher.rider import RIDER
from processors.pricing.quote_ids import Subject, redeem
from processors.published import POLICY_KEY, Published
from processors.rules import Rules
from processors.schema.commands import COMMAND, HOLD, SEARCH

CODECS = {
    "ride-state": RIDE,
    "zone": ZONE,
    "rider": RIDER,
    "dispatch-commands": COMMAND,
    "driver-holds": HOLD,
    "ride-searches": SEARCH,
}
RECORDS = [
    line.split(" ", 1) for line in Path(__file__).with_name("stored_records.txt").read_text().splitlines()
]
QUOTE_ID = (
    "63tqGbatItEOmtwYf0ys85MBzwAAAaKuH_ZglMtAAAAAAAAAAJWjVVNEzPrMliPNAryVAMsAAAAAAAAAAADLAAAAAAAAAAAA"
    "ks0cKM0EDg"
)
POLICY = (
    b'{"v":1,"at":5,"packed":"eNqrVkrOLMlMLVayqlZKBhG5+SmpSlZK+WlpqUVKOkolmbmpVfl5IKHQEGegQHJqXkkRkBtt'
    b'qGegY6RnEFtbq6MEUgE2ogpEJOWX5qUkFlUC9VQpgaSLMxIL4PLRQADUpwPUH6sTbYzCMgKzYLJAUFsLANxEL+8="}'
)


def is_within(old, new):
    if isinstance(old, dict):
        return all(name in new and is_within(value, new[name]) for name, value in old.items())
    return old == new


@pytest.mark.parametrize(
    ("kind", "text"), RECORDS, ids=[f"{n} {kind}" for n, (kind, _) in enumerate(RECORDS)]
)
def test_a_record_is_read_whole(kind, text):
    codec = CODECS[kind]

    assert is_within(orjson.loads(text), orjson.loads(codec.encode(codec.decode(text.encode()))))


def test_a_quote_is_read():
    quote = redeem(b"", Subject((40.758, -73.9855), (40.8, -73.95), "standard", "rider-r"), QUOTE_ID, 0).quote

    assert (quote.surge, quote.tariff.currency, quote.tariff.per_km_cents) == (2.0, "USD", 150)


def test_a_published_policy_is_read():
    published = Published(Rules())

    published.take(POLICY_KEY, POLICY)

    here = published.policy.at((1.1, 2.5))
    assert (here.city, here.zone, here.rules.mode) == ("c", "z", "offer")

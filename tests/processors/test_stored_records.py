"""Records that the releases wrote, in format 1, are read whole through the migration."""

from pathlib import Path

import orjson
import pytest

from processors.dispatcher.ride.state import RIDE
from processors.dispatcher.rider import RIDER
from processors.dispatcher.zone.state import Zone
from processors.migration.drivers import read_driver
from processors.migration.records import read_commands, read_state, rewrite
from processors.policy.policy import Policy
from processors.pricing.quote_ids import Subject, redeem
from processors.published import POLICY_KEY, Published
from processors.rules import Rules
from processors.schema.commands import COMMAND, RIDER_KEY, ZONE_KEY
from processors.schema.drivers import DRIVER
from processors.schema.records import Incoming, InvalidRecordError
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS, RIDE_STATE

RECORDS = [
    line.split(b" ", 1) for line in Path(__file__).with_name("stored_records.txt").read_bytes().splitlines()
]
TOLD_AGAIN = {"askturn", "board", "markavailable", "markstarted", "queueempty"}
"""A migrated ride says or asks these again itself."""
DERIVED = {"v", "type", "state", "status", "reason", "phase", "hasQueue", "isListed", "onTripPingAt"}
DERIVED |= {"awaitsTurn", "isOver", "isLate"}
"""Format 2 says these by a record's type or by its other fields."""
RENUMBERED = {"version", "afterVersion", "claimNumber"}
"""Where these are no token and no search's claim, they become a revision or a queue's claim."""
QUOTE_ID = (
    "63tqGbatItEOmtwYf0ys85MBzwAAAaKuH_ZglMtAAAAAAAAAAJWjVVNEzPrMliPNAryVAMsAAAAAAAAAAADLAAAAAAAAAAAA"
    "ks0cKM0EDg"
)
POLICY = (
    b'{"v":1,"at":5,"packed":"eNqrVkrOLMlMLVayqlZKBhG5+SmpSlZK+WlpqUVKOkolmbmpVfl5IKHQEGegQHJqXkkRkBtt'
    b'qGegY6RnEFtbq6MEUgE2ogpEJOWX5qUkFlUC9VQpgaSLMxIL4PLRQADUpwPUH6sTbYzCMgKzYLJAUFsLANxEL+8="}'
)


def values_in(value, but=()):
    """All that are not empty, at any depth."""
    if isinstance(value, dict):
        value = [each for name, each in value.items() if name not in but]
    if isinstance(value, list):
        return {leaf for each in value for leaf in values_in(each, but)}
    return {value} if value else set()


def commands_of(value):
    return read_commands(Incoming(DISPATCH_COMMANDS, 0, 0, 0, None, value), Policy(Rules()))


def zone_of(value):
    return Zone.of(ZONE_KEY, read_state(RIDE_STATE, ZONE_KEY, value, Policy(Rules())))


def written_anew(kind, value):
    """By today's types, so a field that they do not take is lost."""
    if kind == b"dispatch-commands":
        return [*map(COMMAND.encode, commands_of(value))]
    if kind == b"driver-holds":
        return [DRIVER.encode(read_driver(value, Rules()))]
    if kind == b"zone":
        return [*zone_of(value).records(ZONE_KEY).values()]
    codec, key = (RIDER, RIDER_KEY) if kind == b"rider" else (RIDE, b"ride")
    return [codec.encode(codec.decode(read_state(RIDE_STATE, key, value, Policy(Rules()))[key]))]


def first(kind, **fields):
    return next(
        value for each, value in RECORDS if each == kind and fields.items() <= orjson.loads(value).items()
    )


@pytest.mark.parametrize(
    ("kind", "value"), RECORDS, ids=[f"{n} {kind.decode()}" for n, (kind, _) in enumerate(RECORDS)]
)
def test_no_value_of_a_record_is_lost(kind, value):
    old, new = orjson.loads(value), [*map(orjson.loads, written_anew(kind, value))]

    if old.get("type") in TOLD_AGAIN:
        assert new == []
    else:
        # Format 2 leaves out a field that has its default.
        kept = values_in(new) | {"straight_line", "driver", 1.0}
        # A report goes to the driver's machine, which knows the ride.
        needless = DERIVED | RENUMBERED | ({"rideId"} if old.get("type") == "report" else set())
        assert values_in(old, needless) - kept == set()


def test_a_hold_and_a_next_hold_become_a_plan_with_their_versions_as_tokens():
    value = next(value for _, value in RECORDS if b'"nextRide":{' in value)
    old, driver = orjson.loads(value), read_driver(value, Rules())

    assert [(each.ride_id, each.token) for each in driver.bookings] == [
        (each["rideId"], each["version"]) for each in (old, old["nextRide"])
    ]
    assert (driver.in_hand.state, driver.last_token) == ("aboard", old["granted"])


def test_a_chained_ride_takes_no_ping_from_before_the_end_of_its_handover():
    old = orjson.loads(next(value for _, value in RECORDS if b'"awaitsTurn":true' in value))
    available_at = old["chain"]["freeAt"] + 5000
    old["state"] = "matched"
    old["chain"] |= {"awaitsTurn": False, "endedAt": old["chain"]["freeAt"], "availableAt": available_at}

    ride = RIDE.decode(read_state(RIDE_STATE, b"ride", orjson.dumps(old), Policy(Rules()))[b"ride"])

    assert ride.assignment.driver.ping_at == available_at


def test_a_zone_and_its_driver_and_their_unread_news_keep_their_order():
    """All have the version 1: first the hold, and then its release."""
    (held,) = commands_of(first(b"dispatch-commands", type="holdchanged", version=1, isHeld=True))
    driver = read_driver(first(b"driver-holds", version=1, phase="trip"), Rules())
    released = zone_of(first(b"zone")).visitors["d0"]

    assert driver.revision == held.revision < released.revision


def test_a_rewrite_stops_at_its_limit_and_passes_over_what_is_done():
    policy, old = Policy(Rules()), first(b"driver-holds")
    stored = iter([(b"a", old), (b"b", read_state(DRIVER_HOLDS, b"b", old, policy)[b"b"]), (b"c", old)])

    steps = [[*rewrite(DRIVER_HOLDS, stored, policy, 1).changes] for _ in range(3)]

    assert steps == [[b"a"], [b"c"], []]


def test_a_record_that_no_release_wrote_is_refused_by_name():
    with pytest.raises(InvalidRecordError, match="the record b'odd' of ride-state as format 1"):
        read_state(RIDE_STATE, b"odd", b'{"v":1}', Policy(Rules()))
    with pytest.raises(InvalidRecordError, match="there is no command odd"):
        commands_of(b'{"v":1,"type":"odd"}')


def test_a_quote_is_read():
    quote = redeem(b"", Subject((40.758, -73.9855), (40.8, -73.95), "standard", "rider-r"), QUOTE_ID, 0).quote

    assert (quote.surge, quote.tariff.currency, quote.tariff.per_km_cents) == (2.0, "USD", 150)


def test_a_published_policy_is_read():
    published = Published(Rules())

    published.take(POLICY_KEY, POLICY)

    here = published.policy.at((1.1, 2.5))
    assert (here.city, here.zone, here.rules.mode) == ("c", "z", "offer")

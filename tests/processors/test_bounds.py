"""No record that a stage builds can outgrow Kafka's limit, with every input limit at its maximum together.

Each record is built from its type with the longest value of every field. A new text, list or table that has
no limit here fails the test, and so does a record that docs/limits.md leaves out or understates.
"""

import re
from collections import deque
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

import pytest
from msgspec import Raw, json
from msgspec.structs import replace

from harness.territory import box
from processors.dispatcher.alarm import Alarm
from processors.dispatcher.driver.queues import MAX_QUEUES
from processors.dispatcher.ride import hails, stages
from processors.dispatcher.ride.metering import MAX_ROUTE_POINTS
from processors.dispatcher.ride.state import (
    MAX_DRIVERS_TRIED,
    MAX_REMEMBERED_ACTIONS,
    MAX_WAITING_ACTIONS,
    PendingClaim,
    Ride,
    UnknownRide,
)
from processors.dispatcher.ride.unknown import MAX_KEPT_ACTIONS
from processors.dispatcher.rider import Rider
from processors.dispatcher.stage import DispatcherStage
from processors.dispatcher.zone.state import MAX_BYTES, MAX_VISITORS, Head, Visitor, Waiting
from processors.gate.zones import BYTES_PER_COMMAND, SIGHTINGS_PER_COMMAND
from processors.pricing.meter import Meter
from processors.pricing.statuses import MAX_MARKS
from processors.published import Published
from processors.rules import Rules
from processors.schema import commands, drivers, events
from processors.schema.commands import COMMAND, Action, Open
from processors.schema.drivers import MAX_RESERVATIONS, MAX_SHARED_RIDES, Driver
from processors.schema.fields import (
    MAX_ATTRIBUTES,
    MAX_EXCLUDED,
    MAX_ID_CHARACTERS,
    MAX_LABEL_CHARACTERS,
    MAX_LINE_NAME_CHARACTERS,
    MAX_NOTE_CHARACTERS,
    MAX_PRODUCTS,
    MAX_STOPS,
)
from processors.schema.inputs import MAX_VALUE_BYTES
from processors.schema.inquiries import Reply
from processors.schema.local_rules import MAX_BROADCAST, RideRules
from processors.schema.records import Incoming
from processors.schema.requests import Request
from processors.schema.searches import Question
from processors.schema.tariffs import MAX_TARIFF_BYTES
from tests.heaviest import heaviest_ping, heaviest_request, long_id
from tests.processors.company import HERE, Company
from tests.processors.dispatcher.bench import Bench
from tests.system import ROOT
from topology.memory.stores import MemoryRideStore

KAFKAS_LIMIT = 1_000_000
ID = "\1" * MAX_ID_CHARACTERS
"""JSON takes six bytes for each of these characters."""
NAME = "\U00020000" * 64 + "#3"
WHOLE_INPUT = "x" * MAX_VALUE_BYTES
RIDES_IN_A_PLAN, STOPS_OF_A_RIDE = 2, 2 + MAX_STOPS
MOST_PARTITIONS = 4096
MOST_LINES = 26
"""A tariff's, and a correction."""
MAX_FIXES, LONGEST_FIX_BYTES = 1200, 23
"""Steps of up to six months, any sequence, any clock offset, and from one end of the Earth to the other."""

TEXTS = {
    **dict.fromkeys(["city", "zone", "queues", "name", "clock"], NAME),
    (events.FareLine, "name"): "\1" * MAX_LINE_NAME_CHARACTERS,
    **dict.fromkeys(["quote_id", "cancel_reason"], WHOLE_INPUT),
    **dict.fromkeys(["pickup_address", "dropoff_address"], "\1" * MAX_LABEL_CHARACTERS),
    "note": "\1" * MAX_NOTE_CHARACTERS,
    "currency": "USD",
    "licensed_until": "2027-03-31",
    **dict.fromkeys(["plate", "vehicle", (drivers.Suspension, "reason")], "\1" * MAX_LABEL_CHARACTERS),
    **{(kind, "name"): "\1" * MAX_LABEL_CHARACTERS for kind in (events.PublicProfile, drivers.Profile)},
    **dict.fromkeys(["reason", "h3_key", "timers"], "x" * 32),
    **dict.fromkeys(["action_id", "action_ids"], f"{ID}@{-(2**63)}"),
    **dict.fromkeys(["product", "products", "requires", "attributes", "payment_type", "booked_by"], ID),
    **dict.fromkeys(["excluded", "lapsed", "unfit", "passed_over", "broadcast_to", "stop_order"], ID),
}
COUNTS = {
    "products": MAX_PRODUCTS,
    "attributes": MAX_ATTRIBUTES,
    "requires": MAX_ATTRIBUTES,
    "excluded_driver_ids": MAX_EXCLUDED,
    "excluded": MAX_DRIVERS_TRIED,
    (commands.CallQueue, "excluded"): MAX_DRIVERS_TRIED + MAX_EXCLUDED,
    **dict.fromkeys(
        ["candidates", "offers", "broadcast_to", (stages.Broadcast, "early_actions")], MAX_BROADCAST
    ),
    (stages.Hailing, "early_actions"): hails.MAX_EARLY_ACTIONS,
    **dict.fromkeys(["partitions", "awaited"], MOST_PARTITIONS),
    "points": STOPS_OF_A_RIDE,
    "stop_times": MAX_STOPS,
    **dict.fromkeys([(Meter, "route"), (events.RideEvent, "route")], MAX_ROUTE_POINTS),
    "reservations": MAX_RESERVATIONS,
    (events.PlanMessage, "stops"): RIDES_IN_A_PLAN * STOPS_OF_A_RIDE,
    (Alarm, "timers"): 1,
    "passed_over": events.MAX_PASSED_OVER,
    "action_ids": MAX_REMEMBERED_ACTIONS,
    "early_actions": MAX_WAITING_ACTIONS,
    "waiting": MAX_KEPT_ACTIONS,
    "marks": MAX_MARKS,
    "queues": MAX_QUEUES,
    "bookings": MAX_SHARED_RIDES,
    **dict.fromkeys(["legs_ms", "stop_order"], 2 * MAX_SHARED_RIDES),
    "stops": STOPS_OF_A_RIDE,
    (Driver, "stops"): RIDES_IN_A_PLAN * STOPS_OF_A_RIDE,
    (Head, "timers"): 1,
    "seen": SIGHTINGS_PER_COMMAND,
    "ride_ids": 1000,
    **dict.fromkeys(["fare_lines", "lines", "quoted_lines", "quoted_fare_lines"], MOST_LINES),
}
WHOLE = {
    # The five bytes `1e15,` are written out as nineteen.
    "metadata": {"a": [1e15] * (MAX_VALUE_BYTES // 5)},
    "terms": dict.fromkeys(RideRules.model_fields, -1.2345678901234567e-100),
    # A tariff and both lists of the areas that it names have one limit together.
    "tariff": "x" * MAX_TARIFF_BYTES,
    "pickup_areas": [],
    "dropoff_areas": "x" * (MAX_TARIFF_BYTES // 2),
    "track": bytes(MAX_FIXES * LONGEST_FIX_BYTES),
    # These two share their limit with `excluded`.
    "lapsed": [],
    "unfit": [],
}


def longest(kind, owner=None, name=""):
    origin, parts = get_origin(kind), get_args(kind)
    if name in WHOLE:
        return WHOLE[name]
    if origin is Annotated:
        return longest(parts[0], owner, name)
    if origin in (Union, UnionType):
        return max((longest(each, owner, name) for each in parts), key=lambda each: len(json.encode(each)))
    if origin is Literal:
        return max(parts, key=lambda each: len(str(each)))
    if origin is dict and issubclass(parts[0], Enum):
        return dict.fromkeys(parts[0], longest(parts[1], owner, name))
    if origin in (list, dict) or Ellipsis in parts:
        count = COUNTS.get((owner, name)) or COUNTS[name]
        if origin is dict:
            key, value = (longest(each, owner, name) for each in parts)
            return {f"{key}{number}": value for number in range(count)}
        return [longest(parts[0], owner, name)] * count
    if origin is tuple:
        return [longest(each, owner, name) for each in parts]
    if kind is str:
        return (
            TEXTS.get((owner, name))
            or TEXTS.get(name)
            or (ID if name.endswith(("_id", "_ids")) else TEXTS[name])
        )
    if kind is Raw:
        return "x" * (BYTES_PER_COMMAND // SIGHTINGS_PER_COMMAND)
    if issubclass(kind, Enum):
        return max(kind, key=len)
    plain: dict[Any, Any] = {int: -(2**63), float: -1.2345678901234567e-100, bool: False, NoneType: None}
    if kind in plain:
        return plain[kind]
    hints = {
        field: hint
        for field, hint in get_type_hints(kind).items()
        if not field.startswith("_") and get_origin(hint) is not ClassVar
    }
    record = {"type": kind.__name__} | {field: longest(hint, kind, field) for field, hint in hints.items()}
    if kind is Action:
        # Only a `complete` has lines, and it has no `cancel_reason`, which is the longer.
        record["receipt"]["fare_lines"] = None
        if owner in (PendingClaim, stages.Broadcast) or name == "reroute":
            # These are an `assign`, an `accept` or a `reroute`.
            record["cancel_reason"] = None
        if owner is stages.Broadcast:
            record |= {"driver_id": None, "receipt": {}, "route": None}
    return record


RECORDS = [
    *get_args(commands.Command),
    *get_args(Question),
    *(Request, Driver, Ride, UnknownRide, Head, Visitor, Waiting, Rider, Alarm),
    *get_args(Reply),
    *(
        events.Match,
        events.InboxMessage,
        events.Reposition,
        events.PlanMessage,
        events.RideEvent,
        events.UnknownRideEvent,
    ),
    *(events.SurgePrice, events.ZoneEvent),
]


def documented_bytes():
    rows = re.findall(r"^\| .+? \| (`.+?) \| ([\d,]+) KB \|", (ROOT / "docs/limits.md").read_text(), re.M)
    return {
        name: int(size.replace(",", "")) * 1000
        for names, size in rows
        for name in re.findall("`(\\w+)`", names)
    }


@pytest.mark.parametrize("kind", RECORDS, ids=lambda kind: kind.__name__)
def test_the_longest_of_each_record_is_within_its_documented_bound(kind):
    assert len(json.encode(longest(kind))) <= documented_bytes()[kind.__name__] < KAFKAS_LIMIT


def test_every_documented_record_exists():
    assert documented_bytes().keys() == {"Ping", *(kind.__name__ for kind in RECORDS)}


def test_a_full_zone_stays_within_its_documented_bound_as_its_drivers_records_grow():
    at, degrees = 9_999_999_999_999, -1.2345678901234567e-100
    visitor = Visitor(at, at, at, (at, 65_535), at, False, "AVAILABLE", (degrees, degrees), seats=100)
    visitor.revision, visitor.held_at = 2**63, at
    growth = len(json.encode(visitor)) - len(json.encode(Visitor()))
    [megabytes] = re.findall(r"never has more than ([\d.]+) MB", (ROOT / "docs/limits.md").read_text())

    assert MAX_BYTES + MAX_VISITORS * growth + documented_bytes()["Head"] <= float(megabytes) * 1_000_000


def test_a_transaction_is_bounded_by_what_it_writes_too():
    bench = Bench()
    request = replace(bench.request("a"), metadata=WHOLE["metadata"])
    published, store = Published(Rules(partitions=1)), MemoryRideStore()
    refused = (Action("a", "start", "rider", "x", f"{number}", request.received_at) for number in range(1000))
    values = [COMMAND.encode(each) for each in (Open("a", request, 0), *refused)]
    waiting = deque(Incoming("dispatch-commands", 0, at, 0, b"a", value) for at, value in enumerate(values))

    transaction = DispatcherStage(published, store).take(waiting, [0], 250_000, request.received_at)

    assert 1_000_000 <= sum(len(each.value) for each in transaction.records) < 1_100_000


def test_the_heaviest_inputs_together_stay_within_the_bounds():
    shapes = {"lot": [[box(HERE, 1000)]]}
    zones = {NAME[:64]: {"boundary": "lot", "policy": "fifo"}}
    company = Company(shapes, zones=zones, mode="offer", max_active_rides_per_rider=1000, driver_ttl_s=600)
    for number in range(400):
        company.send_ping(long_id(number % 80), HERE, **heaviest_ping(number))
    company.wait(2)
    for number in range(20):
        company.send_request(long_id(number), HERE, **heaviest_request(number))
    company.wait(20)

    largest = {}
    for record in company.cluster.broker.history:
        largest[record.topic] = max(largest.get(record.topic, 0), len(record.value or b""))
    assert company.dead_letters() == []
    assert company.values("driver-inbox")[0]["type"] == "offer"
    assert 10_000 < largest["driver-locations"] <= documented_bytes()["Ping"]
    assert 45_000 < largest["enriched-rider-requests"] <= documented_bytes()["Request"]
    assert 150_000 < largest["dispatch-commands"] <= documented_bytes()["Sightings"]
    assert 45_000 < largest["ride-state"] <= documented_bytes()["Ride"]
    of_zone = [
        each
        for each in company.cluster.broker.history
        if each.topic == "ride-state" and each.key.startswith(commands.ZONE_KEY)
    ]
    assert 10_000 < max(len(each.value or b"") for each in of_zone) <= documented_bytes()["Visitor"]

"""Runs what docs/rides.md says."""

import ast
import re
from functools import cache
from itertools import product
from pathlib import Path
from typing import get_args

import pytest

import processors.dispatcher
from processors.dispatcher.ride.transitions import TRANSITIONS
from processors.rules import Rules
from processors.schema.commands import DriverHeard, DriverNear, Grant, SetSuspension, WayAhead
from processors.schema.drivers import Suspension
from processors.schema.events import Role, Waypoint
from processors.schema.fields import Verb
from processors.schema.searches import RouteCall
from processors.schema.topics import DRIVER_INBOX, RIDE_EVENTS
from tests.processors import chains, days
from tests.processors.dispatcher.bench import START_MS, Bench

DAY_MS = 86_400_000
MANUAL = Path(__file__).parents[3] / "docs" / "rides.md"
ACTORS = {"driver": {"driverId": "d1"}, "rider": {"riderId": "rider-of-a"}, "operator": {"operatorId": "o1"}}
NEEDED = {
    "assign": {"driverId": "d2"},
    "reschedule": {"pickupAt": START_MS + 2 * DAY_MS},
    "tip": {"tipCents": 1},
    "reach_stop": {"stopIndex": 0},
    "reroute": {"dropoffLat": 40.8, "dropoffLon": -73.9},
}


def does(role, verb, **fields):
    named = NEEDED.get(verb, {})
    return lambda bench: bench.act("a", verb, **named | ACTORS[role] | fields)


def waits(ms):
    return lambda bench: bench.wait(ms)


def pings(status, after_ms):
    return lambda bench: bench.report("d1", status, at=START_MS + after_ms)


def proposes(ride_id, *drivers, **fields):
    return lambda bench: bench.propose(ride_id, *drivers, **fields)


def opens(bench):
    bench.open("a")


def asked(bench, ride_id):
    request = bench.request(ride_id)
    return {name: getattr(request, name) for name in ("stops", "dropoff_latitude", "dropoff_longitude")}


def asks(ride_id="a", **fields):
    return lambda bench: bench.open(ride_id, **asked(bench, ride_id) | fields)


def has_rules(**rules):
    return lambda bench: setattr(bench, "rules", Rules(**rules))


def allows_no_pickup(bench):
    bench.set_zone(policy="no_pickup")


def hears_nothing(bench):
    bench.send(DriverHeard("a", "d1", 1, 0, is_answer=True))


def comes_near(bench):
    bench.send(DriverNear("a", "d1", 1))


def suspends_the_other_driver(bench):
    bench.send(SetSuspension("d2", Suspension(True, "o1", "s", START_MS)))


def grants_are_slow(bench):
    bench.hold_back(Grant)


FOUND = proposes("a", "d1")
STAGES = {
    "Scheduled": ("assign", asks(pickup_at=START_MS + DAY_MS)),
    "Searching": ("assign", opens),
    "Offered": ("offer", FOUND),
    "Matched": ("assign", FOUND),
    "En route": ("assign", FOUND, does("driver", "enroute")),
    "Arrived": ("assign", FOUND, does("driver", "arrive"), waits(300_000)),
    "Started": ("assign", FOUND, does("driver", "start")),
    "Completed by ping": ("assign", FOUND, pings("ON_TRIP", 1), pings("AVAILABLE", 2)),
    "Completed by action": ("assign", FOUND, does("driver", "complete")),
    "Timed out": ("assign", FOUND, waits(1_800_000)),
    "Cancelled": ("assign", FOUND, does("rider", "cancel")),
    "Unmatched": ("assign", opens, waits(120_000)),
}
OTHER_STORIES = [
    ("assign", asks(pickup_at=START_MS + 40 * DAY_MS), waits(31 * DAY_MS)),
    ("assign", allows_no_pickup, opens),
    ("assign", asks(quote_id="forged")),
    ("assign", has_rules(max_active_rides_per_rider=1), asks("b", rider_id="rider-of-a"), opens),
    ("assign", has_rules(driver_silence_s=30), FOUND, waits(30_000), hears_nothing),
    ("assign", asks(excluded_driver_ids=["d2"]), does("operator", "assign")),
    ("assign", opens, waits(119_000), proposes("a"), waits(1000)),
    ("assign", proposes("b", "d1"), opens, waits(119_000), FOUND, waits(1000)),
    ("assign", proposes("a", unsearched="overloaded")),
    ("assign", grants_are_slow, FOUND, waits(120_000)),
    ("offer", FOUND, waits(120_000), does("driver", "accept")),
    ("assign", FOUND, does("driver", "start"), waits(21_600_000)),
    ("assign", FOUND, pings("OFFLINE", 1)),
    ("assign", FOUND, pings("ON_TRIP", -1)),
    ("assign", does("driver", "start")),
    ("assign", opens, does("rider", "cancel", riderId="someone")),
    ("assign", opens, proposes("b", "d2"), does("operator", "assign")),
    ("assign", opens, proposes("a", "d1"), comes_near),
    ("assign", opens, suspends_the_other_driver, does("operator", "assign")),
    ("assign", opens, grants_are_slow, does("operator", "assign"), does("operator", "assign")),
]


def played(mode, *steps):
    """Its ride has a stop. The bench has no matcher, so a new route is measured at once, by no road."""
    bench = Bench(mode=mode)
    bench.request("a", stops=[Waypoint(40.76, -73.98)], dropoff_latitude=40.77, dropoff_longitude=-73.98)
    for step in steps:
        step(bench)
    if bench.searches() and isinstance(bench.searches()[-1], RouteCall):
        bench.send(WayAhead("a", [], None))
    return bench


def tables(heading):
    """Those of a section, each as a list of rows, the header first."""
    section = re.split(r"^#+ ", MANUAL.read_text().partition(f"# {heading}\n")[2], flags=re.MULTILINE)[0]
    return [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if "---" not in line]
        for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE)
    ]


def names(cell):
    return re.findall(r"`(\w+)`", cell)


CELLS = {
    (who.lower(), verb, stage): cell
    for header, *rows in tables("Who may do what")
    for who, verbs, *cells in rows
    for verb in names(verbs)
    for stage, cell in zip(header[2:], cells, strict=True)
}
EVERY_CASE = list(product(get_args(Role), get_args(Verb), STAGES))


@cache
def everything_said():
    """Each topic's pairs of type and reason, over all the cases and stories."""
    stories = OTHER_STORIES + [(*STAGES[stage], does(role, verb)) for role, verb, stage in EVERY_CASE]
    benches = [played(*story) for story in stories]
    benches += [chains.starts_too_soon(), chains.overruns(), chains.is_cancelled()]
    benches += [chains.is_suspended(), chains.is_suspended(mode="offer")]
    benches += days.stories()
    return {
        topic: {(value["type"], value.get("reason")) for bench in benches for value in bench.values(topic)}
        for topic in (RIDE_EVENTS, DRIVER_INBOX)
    }


def documented(heading):
    """Pairs of a name in a table's first column and one in its second."""
    [[_, *rows]] = tables(heading)
    return {pair for first, second, *_ in rows for pair in product(names(first), names(second))}


def first_column(heading):
    [[_, *rows]] = tables(heading)
    return {name for row in rows for name in names(row[0])}


@pytest.mark.parametrize(("role", "verb", "stage"), EVERY_CASE)
def test_action_has_the_effect_that_the_table_gives(role, verb, stage):
    bench = played(*STAGES[stage], does(role, verb, actionId="x"))

    effects = [
        f"*{event['reason']}*" if event["type"] == "rejected" else f"`{event['type']}`"
        for event in bench.values(RIDE_EVENTS, actionId="x")
    ]
    assert ", ".join(effects) == CELLS.get((role, verb, stage), "*not_allowed*")


def test_table_has_no_cell_that_is_not_run():
    assert set(CELLS) <= set(EVERY_CASE)
    assert {stage for _, _, stage in CELLS} == set(STAGES)


def test_event_types_are_those_documented():
    assert {kind for kind, _ in everything_said()[RIDE_EVENTS]} == first_column("Events")


def test_reasons_of_events_are_those_documented():
    said = {
        (kind, reason) for kind, reason in everything_said()[RIDE_EVENTS] if reason and kind != "rejected"
    }
    assert said == documented("Of events")


def test_reasons_of_rejections_are_those_documented():
    said = {reason for kind, reason in everything_said()[RIDE_EVENTS] if kind == "rejected"}
    assert said == first_column("Of rejections")


def test_reasons_in_the_inbox_are_those_documented():
    assert {pair for pair in everything_said()[DRIVER_INBOX] if pair[1]} == documented("In the inbox")


def test_dispatcher_names_no_reason_that_the_stories_miss():
    givers = {
        "emit",
        "end",
        "end_unmatched",
        "part_with_driver",
        "reject",
        "reopen_search",
        "search_anew",
        "tell_driver",
    }
    literals = {
        part.value
        for path in Path(processors.dispatcher.__file__).parent.rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] in givers
        for argument in [*call.args, *(keyword.value for keyword in call.keywords)]
        for part in ([argument.body, argument.orelse] if isinstance(argument, ast.IfExp) else [argument])
        if isinstance(part, ast.Constant)
    }
    said = {word for pairs in everything_said().values() for pair in pairs for word in pair}
    literals |= {row.reason for row in TRANSITIONS if row.reason}
    assert {"assign_pending", "redispatched"} <= literals <= said

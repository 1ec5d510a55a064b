"""Which action is allowed when is in test_manual.py. This is what else an action does."""

import pytest
from msgspec.structs import replace

from processors.dispatcher.ride.state import MAX_REMEMBERED_ACTIONS
from processors.dispatcher.ride.unknown import MAX_KEPT_ACTIONS
from processors.schema.commands import Action, Claim, Grant
from processors.schema.drivers import CompletedTrip
from processors.schema.topics import DEAD_LETTERS, MATCHED_RIDES
from tests.processors.dispatcher.bench import START_MS, Bench, freed

RECEIPT = {
    "fareCents": 1250,
    "tipCents": 200,
    "tollsCents": 0,
    "tripDistanceM": 3200.5,
    "passengers": 2,
    "paymentType": "card",
}


@pytest.fixture
def bench():
    """Ride `a` is matched to `d1`."""
    bench = Bench()
    bench.propose("a", "d1")
    return bench


def receipt_of(event):
    return {name: event[name] for name in RECEIPT}


def test_driver_carries_the_trip_and_is_freed(bench):
    bench.act("a", "enroute", driverId="d1")
    bench.wait(1000)
    bench.act("a", "start", driverId="d1")
    bench.wait(1000)
    bench.act("a", "complete", driverId="d1", actionId="x", **RECEIPT)

    last = bench.events("a")[-1]
    assert bench.story("a") == ["requested", "matched", "enroute", "started", "completed"]
    assert (last["startedAt"], last["endedAt"]) == (START_MS + 1000, START_MS + 2000)
    assert receipt_of(last) == RECEIPT
    assert [last[name] for name in ("actionId", "action", "actorRole", "actorId")] == [
        "x",
        "complete",
        "driver",
        "d1",
    ]
    assert bench.driver("d1") == freed("d1", CompletedTrip("a", 1, START_MS + 2000))


def test_enroute_does_not_extend_the_pickups_time(bench):
    bench.wait(1_000_000)
    bench.act("a", "enroute", driverId="d1")
    bench.wait(800_000)
    assert bench.story("a")[-1] == "cancelled:pickup_timeout"


def test_trip_started_by_action_is_completed_by_pings(bench):
    bench.act("a", "start", driverId="d1")
    bench.report("d1", "ON_TRIP")
    bench.wait(1000)
    bench.report("d1", "AVAILABLE")
    assert bench.story("a") == ["requested", "matched", "started", "completed"]


@pytest.mark.parametrize(
    ("verb", "who", "reason"),
    [
        ("complete", {"driverId": "d2"}, "wrong_driver"),
        ("cancel", {"riderId": "someone"}, "wrong_rider"),
        ("assign", {"driverId": "d1"}, "not_allowed"),
    ],
)
def test_rejection_changes_nothing(bench, verb, who, reason):
    before = bench.ride("a")

    bench.act("a", verb, actionId="x", **who, **RECEIPT)

    assert bench.story("a")[2:] == [f"rejected:{reason}"]
    assert bench.ride("a") == replace(before, sequence=3, action_ids=["x"])
    assert (bench.ride_of("d1"), bench.inbox("d1")) == ("a", ["assigned"])


def test_drivers_cancel_leads_to_a_second_match_with_another(bench):
    bench.act("a", "cancel", driverId="d1")
    bench.propose("a", "d1", "d2")
    bench.act("a", "start", driverId="d1")

    assert bench.story("a")[2:] == ["requested:driver_cancelled", "matched", "rejected:wrong_driver"]
    assert [(m["driverId"], m["matchNumber"]) for m in bench.values(MATCHED_RIDES)] == [("d1", 1), ("d2", 2)]
    assert bench.driver("d1") == freed("d1")


def test_riders_cancel_frees_a_driver_whose_grant_is_on_its_way():
    bench = Bench()
    bench.hold_back(Grant)
    bench.propose("a", "d1")

    bench.cancel_as_rider("a")
    bench.let_through()

    assert (bench.driver("d1"), bench.matches(), bench.inbox("d1")) == (freed("d1"), [], [])


def test_only_the_latest_action_ids_are_remembered(bench):
    for number in range(MAX_REMEMBERED_ACTIONS + 1):
        bench.act("a", "start", driverId="d2", actionId=number)
    assert bench.ride("a").action_ids == [str(number + 1) for number in range(MAX_REMEMBERED_ACTIONS)]


def test_action_older_than_the_window_still_reaches_its_live_ride():
    bench = Bench(dedupe_window_s=300)
    bench.propose("a", "d1")
    bench.wait(600_000)

    bench.act("a", "complete", at=START_MS + 1000, driverId="d1")

    assert bench.story("a")[-1] == "completed"


def test_assign_that_names_no_driver_is_a_dead_letter(bench):
    bench.send(Action("a", "assign", "operator", "o1", "x", START_MS))
    [letter] = bench.topics[DEAD_LETTERS]
    assert dict(letter.headers)["reason"] == b"assign names no driver"


class TestAdjusted:
    def test_after_a_completion_by_ping(self, bench):
        bench.report("d1", "ON_TRIP")
        bench.wait(1000)
        bench.report("d1", "AVAILABLE")
        bench.wait(1000)

        bench.act("a", "complete", driverId="d1", **RECEIPT)

        last = bench.events("a")[-1]
        assert (last["type"], last["status"], last["endedAt"]) == ("adjusted", "completed", START_MS + 1000)
        assert receipt_of(last) == RECEIPT

    def test_after_a_timeout_it_leaves_the_drivers_next_ride_alone(self, bench):
        bench.wait(1_800_000)
        bench.propose("b", "d1")

        bench.act("a", "complete", driverId="d1", **RECEIPT)

        last = bench.events("a")[-1]
        assert (last["type"], last["status"], receipt_of(last)) == ("adjusted", "cancelled", RECEIPT)
        assert bench.ride_of("d1") == "b"

    def test_driver_gives_figures_once_and_an_operator_corrects_some(self, bench):
        bench.act("a", "complete", driverId="d1", **RECEIPT)
        bench.act("a", "complete", driverId="d1", fareCents=9999)
        bench.act("a", "complete", operatorId="o1", tipCents=0)

        assert bench.story("a")[2:] == ["completed", "rejected:already_completed", "adjusted"]
        assert receipt_of(bench.events("a")[-1]) == RECEIPT | {"tipCents": 0}


class TestBeforeTheRequest:
    def test_rejection_has_no_sequence_and_names_the_action(self):
        bench = Bench()
        bench.act("a", "cancel", driverId="d1", actionId="x")
        assert bench.events("a") == [
            {
                "type": "rejected",
                "at": START_MS,
                "reason": "unknown_ride",
                "rideId": "a",
                "status": None,
                "actionId": "x",
                "action": "cancel",
                "actorRole": "driver",
                "actorId": "d1",
            }
        ]

    def test_strangers_cancel_neither_ends_the_ride_nor_hides_the_riders(self):
        bench = Bench()
        bench.act("a", "cancel", riderId="someone")
        bench.cancel_as_rider("a")
        bench.open("a")
        assert bench.story("a") == ["requested", "rejected:wrong_rider", "cancelled:rider_cancelled"]

    def test_operators_cancel_is_kept_too(self):
        bench = Bench()
        bench.act("a", "cancel", operatorId="o1")
        bench.propose("a", "d1")
        assert bench.story("a") == ["requested", "cancelled:operator_cancelled"]
        assert bench.commands(Claim) == []

    def test_cancel_read_again_after_the_request_has_one_verdict(self):
        bench = Bench()
        record = bench.cancel_as_rider("a")
        bench.open("a")
        bench.route(record)
        bench.wait(120_000)
        assert bench.story("a") == ["requested", "cancelled:rider_cancelled"]

    def test_cancels_beyond_the_limit_are_rejected_at_once(self):
        bench = Bench()
        for _ in range(MAX_KEPT_ACTIONS + 1):
            bench.cancel_as_rider("a")

        assert bench.story("a") == ["rejected:unknown_ride"]
        bench.wait(120_000)
        assert bench.story("a") == ["rejected:unknown_ride"] * (MAX_KEPT_ACTIONS + 1)

"""An operator names the driver, and other things happen before the claim is answered."""

import pytest

from processors.schema.commands import Claim, Grant, Refusal
from processors.schema.topics import MATCHED_RIDES
from tests.processors.dispatcher.bench import Bench, freed

both_modes = pytest.mark.parametrize("mode", ["assign", "offer"])


def held_by(bench, *driver_ids):
    return [bench.ride_of(driver_id) for driver_id in driver_ids]


@both_modes
def test_named_driver_is_matched_with_no_offer_and_no_position(mode):
    bench = Bench(mode=mode)
    bench.open("a")

    bench.assign("a", "d1", actionId="x")

    [match] = bench.values(MATCHED_RIDES)
    assert [match[name] for name in ("driverId", "driverLatitude", "distanceM", "etaS")] == [
        "d1",
        None,
        None,
        None,
    ]
    assert (bench.story("a"), bench.events("a")[-1]["actionId"]) == (["requested", "matched"], "x")
    assert bench.inbox("d1") == ["assigned"]


def test_matched_ride_changes_driver():
    bench = Bench()
    bench.propose("a", "d1")

    bench.assign("a", "d2")

    assert bench.story("a")[2:] == ["requested:reassigned", "matched"]
    assert [(m["driverId"], m["matchNumber"]) for m in bench.values(MATCHED_RIDES)] == [("d1", 1), ("d2", 2)]
    assert (held_by(bench, "d1", "d2"), bench.searches()) == ([None, "a"], [])


def test_offer_to_another_is_withdrawn_and_does_not_lapse_later():
    bench = Bench(mode="offer")
    bench.propose("a", "d1")

    bench.assign("a", "d2")
    bench.wait(15_000)

    assert bench.story("a") == ["requested", "offered", "matched"]
    assert (held_by(bench, "d1", "d2"), bench.inbox("d1")) == ([None, "a"], ["offer", "withdrawn:reassigned"])


@pytest.mark.parametrize(("mode", "verdict"), [("offer", "matched"), ("assign", "rejected:already_matched")])
def test_rides_own_driver_is_named(mode, verdict):
    bench = Bench(mode=mode)
    bench.propose("a", "d1")

    bench.assign("a", "d1")

    assert bench.story("a")[2:] == [verdict]
    assert (bench.matches(), bench.driver("d1").last_token) == ([("a", "d1")], 1)


def test_busy_driver_is_refused_and_both_rides_keep_theirs():
    bench = Bench()
    bench.propose("a", "d1")
    bench.propose("b", "d2")

    bench.assign("a", "d2")

    assert bench.story("a")[2:] == ["rejected:driver_busy"]
    assert held_by(bench, "d1", "d2") == ["a", "b"]


def test_driver_who_declined_may_be_named():
    bench = Bench(mode="offer")
    bench.propose("a", "d1")
    bench.act("a", "decline", driverId="d1")

    bench.assign("a", "d1")

    assert (bench.matches(), bench.driver("d1").last_token) == ([("a", "d1")], 2)


def test_second_assign_is_rejected_while_the_first_is_pending():
    bench = Bench()
    bench.open("a")
    bench.hold_back(Claim)
    bench.assign("a", "d1", actionId="x")
    bench.assign("a", "d2", actionId="y")

    bench.let_through()

    assert bench.story("a")[1:] == ["rejected:assign_pending", "matched"]
    assert [event["actionId"] for event in bench.events("a")[1:]] == ["y", "x"]
    assert held_by(bench, "d1", "d2") == ["a", None]


@pytest.mark.parametrize(
    ("mode", "story"),
    [("offer", ["offered", "matched"]), ("assign", ["matched", "rejected:already_matched"])],
)
def test_search_claims_the_same_driver_first(mode, story):
    bench = Bench(mode=mode)
    bench.hold_back(Claim)
    bench.propose("a", "d1")
    bench.assign("a", "d1")

    bench.let_through()

    assert (bench.story("a")[1:], bench.matches(), held_by(bench, "d1")) == (story, [("a", "d1")], ["a"])


@both_modes
def test_search_claims_another_driver_first(mode):
    bench = Bench(mode=mode)
    bench.hold_back(Claim)
    bench.propose("a", "d1")
    bench.assign("a", "d2")

    bench.let_through()

    assert (bench.status("a"), held_by(bench, "d1", "d2")) == ("matched", [None, "a"])


@both_modes
@pytest.mark.parametrize("next_candidate", ["d2", "d3"])
def test_search_claims_its_next_candidate_after_the_operator(mode, next_candidate):
    bench = Bench(mode=mode)
    bench.propose("b", "d1")
    bench.hold_back(Grant, Refusal)
    bench.propose("a", "d1", next_candidate)
    bench.assign("a", "d2")

    bench.let_through()

    assert [claim.driver_id for claim in bench.commands(Claim)[1:]] == ["d1", "d2", next_candidate]
    assert (bench.story("a"), held_by(bench, "d2", "d3")) == (["requested", "matched"], ["a", None])


@pytest.mark.parametrize(
    ("verb", "who", "story", "holds"),
    [
        ("start", {"driverId": "d1"}, ["started", "rejected:already_started"], ["a", None]),
        ("complete", {"driverId": "d1"}, ["completed", "rejected:already_completed"], [None, None]),
        ("enroute", {"driverId": "d1"}, ["enroute", "requested:reassigned", "matched"], [None, "a"]),
        ("cancel", {"driverId": "d1"}, ["requested:driver_cancelled", "matched"], [None, "a"]),
        (
            "cancel",
            {"riderId": "rider-of-a"},
            ["cancelled:rider_cancelled", "rejected:already_cancelled"],
            [None, None],
        ),
    ],
)
def test_ride_moves_on_before_the_grant(verb, who, story, holds):
    bench = Bench()
    bench.propose("a", "d1")
    bench.hold_back(Grant)
    bench.assign("a", "d2")
    bench.act("a", verb, **who)

    bench.let_through()

    assert (bench.story("a")[2:], held_by(bench, "d1", "d2")) == (story, holds)


def test_offer_is_accepted_before_the_grant():
    bench = Bench(mode="offer")
    bench.propose("a", "d1")
    bench.hold_back(Grant)
    bench.assign("a", "d2")
    bench.act("a", "accept", driverId="d1")

    bench.let_through()

    assert bench.inbox("d1") == ["offer", "assigned", "cancelled:reassigned"]
    assert held_by(bench, "d1", "d2") == [None, "a"]


@pytest.mark.parametrize("late_ms", [120_000, 420_000], ids=["ended", "purged"])
def test_ride_gives_up_before_the_grant(late_ms):
    bench = Bench(dedupe_window_s=300)
    bench.open("a")
    bench.hold_back(Grant)
    bench.assign("a", "d1")
    bench.wait(late_ms)

    bench.let_through()

    assert bench.story("a")[1:] == ["unmatched:not_searched", "rejected:already_unmatched"]
    assert bench.driver("d1") == freed("d1")


def test_grant_read_twice_does_not_free_the_driver():
    bench = Bench()
    bench.open("a")
    bench.assign("a", "d1")

    bench.send(*bench.commands(Grant))

    assert (bench.story("a"), held_by(bench, "d1")) == (["requested", "matched"], ["a"])

import pytest

from processors.schema.commands import Timeout
from processors.schema.topics import MATCHED_RIDES
from tests.processors.dispatcher.bench import START_MS, Bench, freed


@pytest.fixture
def bench():
    """Ride `a` is offered to `d1`."""
    bench = Bench(mode="offer")
    bench.propose("a", "d1", "d2")
    return bench


def test_offer_holds_the_driver_and_is_no_match(bench):
    offered = bench.events("a")[-1]
    assert (offered["type"], offered["status"], offered["driverId"]) == ("offered", "requested", "d1")
    assert offered["offerExpiresAt"] == START_MS + 15_000
    assert (bench.ride_of("d1"), bench.ride_of("d2"), bench.matches()) == ("a", None, [])


def test_driver_with_an_offer_gets_no_other(bench):
    bench.propose("b", "d1")
    assert (bench.story("b"), bench.inbox("d1")) == (["requested"], ["offer"])


def test_accept_makes_the_match_at_its_own_time(bench):
    bench.wait(14_999)
    bench.act("a", "accept", driverId="d1")
    bench.wait(60_000)

    [match] = bench.values(MATCHED_RIDES)
    assert (match["driverId"], match["driverVersion"], match["matchedAt"]) == ("d1", 1, START_MS + 14_999)
    assert bench.story("a") == ["requested", "offered", "matched"]
    assert bench.events("a")[-1]["offerExpiresAt"] is None


def test_accept_twice_is_one_match(bench):
    bench.act("a", "accept", driverId="d1")
    bench.act("a", "accept", driverId="d1")

    assert bench.matches() == [("a", "d1")]
    assert bench.story("a")[2:] == ["matched", "rejected:already_matched"]


def test_accept_after_the_offer_lapsed_is_rejected_and_the_next_driver_keeps_the_ride(bench):
    bench.wait(15_000)
    bench.propose("a", "d2")

    bench.act("a", "accept", driverId="d1")
    bench.act("a", "accept", driverId="d2")

    assert bench.story("a")[2:] == ["offer_expired", "offered", "rejected:offer_expired", "matched"]
    assert (bench.matches(), bench.driver("d1")) == ([("a", "d2")], freed("d1"))


def test_late_accept_is_rejected_although_the_timer_has_not_fired(bench):
    bench.stall(15_001)
    bench.act("a", "accept", driverId="d1", actionId="x")

    assert bench.story("a")[2:] == ["offer_expired", "rejected:offer_expired"]
    assert [event["actionId"] for event in bench.events("a")[2:]] == [None, "x"]


def test_accept_sent_in_time_wins_if_it_is_read_before_the_timeout(bench):
    bench.hold_back(Timeout)
    bench.wait(20_000)

    bench.act("a", "accept", at=START_MS + 14_000, driverId="d1")
    bench.let_through()

    assert bench.story("a") == ["requested", "offered", "matched"]


@pytest.mark.parametrize("verb", ["decline", "cancel"])
def test_decline_frees_the_driver_and_searches_again_at_once(bench, verb):
    bench.act("a", verb, driverId="d1")

    declined = bench.events("a")[-1]
    assert (declined["type"], declined["driverId"]) == ("declined", "d1")
    assert bench.driver("d1") == freed("d1")
    assert [search.excluded for search in bench.searches()] == [["d1"]]


def test_decline_leaves_the_match_number_at_one(bench):
    bench.act("a", "decline", driverId="d1")
    bench.propose("a", "d2")
    bench.act("a", "accept", driverId="d2")
    assert [match["matchNumber"] for match in bench.values(MATCHED_RIDES)] == [1]


def test_riders_cancel_frees_the_driver_whose_accept_then_fails(bench):
    bench.cancel_as_rider("a")
    bench.act("a", "accept", driverId="d1")

    assert bench.story("a")[2:] == ["cancelled:rider_cancelled", "rejected:wrong_driver"]
    assert (bench.driver("d1"), bench.matches()) == (freed("d1"), [])


def test_pings_move_nothing(bench):
    bench.report("d1", "OFFLINE")
    bench.act("a", "accept", driverId="d1")
    bench.report("d1", "ON_TRIP")
    assert bench.story("a") == ["requested", "offered", "matched"]


def test_offer_runs_its_whole_time_past_the_searchs():
    bench = Bench(mode="offer", search_timeout_s=10)
    bench.propose("a", "d1")
    bench.wait(14_999)

    bench.act("a", "accept", driverId="d1")

    assert bench.matches() == [("a", "d1")]


def test_not_accepted_when_the_offer_lapses_after_the_search_time():
    bench = Bench(mode="offer", search_timeout_s=10)
    bench.propose("a", "d1")
    bench.wait(15_000)

    assert bench.story("a")[2:] == ["offer_expired", "unmatched:not_accepted"]
    assert bench.driver("d1") == freed("d1")


def test_not_accepted_when_no_search_is_answered_after_the_decline(bench):
    bench.act("a", "decline", driverId="d1")
    bench.wait(120_000)
    assert bench.story("a")[2:] == ["declined", "unmatched:not_accepted"]


def test_no_driver_when_the_search_after_the_decline_finds_none(bench):
    bench.act("a", "decline", driverId="d1")
    bench.wait(119_000)
    bench.propose("a", excluded=1)
    bench.wait(1000)
    assert bench.story("a")[2:] == ["declined", "unmatched:no_driver"]

from itertools import pairwise

import pytest

from processors.schema.commands import (
    Claim,
    Grant,
    Refusal,
    Timeout,
)
from processors.schema.drivers import Driver
from processors.schema.searches import Search
from processors.schema.topics import RIDE_SEARCHES
from tests.processors.dispatcher.bench import START_MS, Bench, fetching, freed

NOBODY = {"candidates": 0, "busy": 0, "stale": 0, "otherProduct": 0, "excluded": 0}


def test_best_candidate_is_matched_and_no_other_is_claimed():
    bench = Bench()
    bench.open("a")
    bench.propose("a", "d1", "d2")
    bench.wait(60_000)

    assert bench.matches() == [("a", "d1")]
    assert (bench.driver("d1"), bench.driver("d2")) == (fetching("d1", "a"), Driver("d2"))
    assert bench.searches() == []


def test_one_driver_and_two_requests_make_one_match_and_the_other_keeps_searching():
    bench = Bench()
    bench.hold_back(Claim)
    bench.propose("a", "d1")
    bench.propose("b", "d1")
    bench.let_through()
    assert bench.matches() == [("a", "d1")]
    assert bench.story("b") == ["requested"]

    bench.wait(10_000)
    bench.propose("b", "d2")
    assert bench.matches() == [("a", "d1"), ("b", "d2")]


def test_crowd_with_one_list_of_candidates_gets_a_driver_each():
    bench = Bench()
    drivers = [f"d{n}" for n in range(8)]
    bench.hold_back(Claim)
    for n in range(8):
        bench.propose(f"ride{n}", *drivers)
    bench.let_through()

    assert bench.matches() == [(f"ride{n}", f"d{n}") for n in range(8)]
    assert bench.counts["refused_claims"] == sum(range(8))


def test_request_twice_is_one_ride_with_one_match():
    bench = Bench()
    for driver_id in ("d1", "d2"):
        bench.open("a")
        bench.propose("a", driver_id)

    assert bench.story("a") == ["requested", "matched"]
    assert bench.matches() == [("a", "d1")]
    assert bench.driver("d2") == Driver("d2")


def test_open_after_the_proposal_changes_nothing():
    bench = Bench()
    bench.propose("a")
    before = dict(bench.state)
    bench.stall(50)

    bench.open("a")

    assert bench.state == before
    assert bench.story("a") == ["requested"]


def test_repeat_does_not_revive_an_unmatched_ride():
    bench = Bench()
    bench.open("a")
    bench.wait(120_000)

    bench.open("a", received_at=bench.now_ms)
    bench.propose("a", "d1")

    assert bench.story("a") == ["requested", "unmatched:not_searched"]
    assert bench.commands(Claim) == []


@pytest.mark.parametrize("change", [{"latitude": 40.9}, {"longitude": -73.7}, {"product": "xl"}])
def test_drivers_found_for_a_differing_repeat_are_not_used(change):
    bench = Bench()
    bench.open("a")

    bench.propose("a", "d1", request=bench.request("a", **change))

    assert bench.commands(Claim) == []


def test_refusal_of_another_claim_does_not_skip_a_candidate():
    bench = Bench()
    bench.hold_back(Claim)
    bench.propose("a", "d1", "d2")

    bench.send(Refusal("a", "d1", 7), Refusal("a", "d2", 1))
    bench.let_through()

    assert bench.matches() == [("a", "d1")]


def test_grant_read_twice_does_not_free_the_rides_own_driver():
    bench = Bench()
    bench.propose("a", "d1")

    bench.send(*bench.commands(Grant))

    assert bench.driver("d1") == fetching("d1", "a")
    assert bench.matches() == [("a", "d1")]


def test_empty_answers_back_off_from_100_ms_to_two_seconds():
    bench = Bench()
    for asked, pause_ms in enumerate([100, 200, 400, 800, 1600, 2000, 2000]):
        bench.propose("a")
        bench.wait(pause_ms - 1)
        assert len(bench.searches()) == asked
        bench.wait(1)
        assert len(bench.searches()) == asked + 1


def test_silent_matcher_is_asked_less_often():
    bench = Bench()
    bench.open("a")
    bench.wait(40_000)

    times = [START_MS] + [timeout.due_at for timeout in bench.commands(Timeout)]
    assert [later - earlier for earlier, later in pairwise(times)] == [2000, 2000, 4000, 6000, 8000, 10_000]
    assert len(bench.searches()) == 6


def test_search_carries_the_request_to_the_pickups_partition():
    bench = Bench()
    bench.propose("a")
    bench.wait(100)

    request = bench.request("a")
    home = bench.partitioner.cell_to_partition(request.h3_cell)
    assert bench.searches() == [Search(request, home, [], is_priced=True, terms={})]
    assert [(r.key, r.partition) for r in bench.topics[RIDE_SEARCHES]] == [(request.h3_key.encode(), home)]


def test_no_driver_comes_with_the_last_searchs_counts():
    bench = Bench()
    bench.propose("a", busy=9)
    bench.wait(119_000)
    bench.propose("a", busy=1, stale=2, other_product=3, excluded=4)
    bench.wait(1000)

    assert bench.story("a") == ["requested", "unmatched:no_driver"]
    last = bench.events("a")[-1]
    assert last["lastSearch"] == {"candidates": 0, "busy": 1, "stale": 2, "otherProduct": 3, "excluded": 4}
    assert (last["searches"], last["at"], last["driverId"]) == (2, START_MS + 120_000, None)


def test_drivers_taken_when_every_candidate_refused():
    bench = Bench()
    bench.propose("other", "d1")
    bench.open("a")
    bench.wait(119_000)
    bench.propose("a", "d1")
    bench.wait(1000)

    assert bench.story("a") == ["requested", "unmatched:drivers_taken"]
    assert bench.events("a")[-1]["lastSearch"] == NOBODY | {"candidates": 1}


def test_not_searched_when_no_matcher_answered():
    bench = Bench()
    bench.open("a")
    bench.wait(120_000)

    assert bench.story("a") == ["requested", "unmatched:not_searched"]
    assert (bench.events("a")[-1]["lastSearch"], bench.events("a")[-1]["searches"]) == (None, 0)


@pytest.mark.parametrize("standing", [False, True])
def test_not_searched_when_the_last_answer_is_outdated_by_repeats_that_got_none(standing):
    bench = Bench()
    bench.propose("a", standing=standing)
    bench.wait(120_000)

    assert bench.story("a") == ["requested", "unmatched:not_searched"]


def test_not_searched_when_no_matcher_answered_since_the_driver_cancelled():
    bench = Bench()
    bench.propose("a", "d1")
    bench.report("d1", "OFFLINE")
    bench.wait(120_000)

    assert bench.story("a")[-1] == "unmatched:not_searched"


def test_no_driver_when_the_only_one_proposed_has_cancelled():
    bench = Bench()
    bench.propose("a", "d1")
    bench.report("d1", "OFFLINE")
    bench.wait(119_000)
    bench.propose("a", "d1")
    bench.wait(1000)

    assert bench.story("a")[-1] == "unmatched:no_driver"
    assert bench.events("a")[-1]["lastSearch"] == NOBODY | {"excluded": 1}


def test_expired_when_the_request_is_read_after_its_search_time():
    bench = Bench()

    bench.propose("a", "d1", request=bench.request("a", received_at=START_MS - 120_000))

    assert bench.story("a") == ["requested", "unmatched:expired"]
    assert bench.events("a")[-1]["lastSearch"] is None
    assert bench.commands(Claim) == []


@pytest.mark.parametrize(("drivers", "reason"), [(["d1"], "expired"), ([], "no_driver")])
def test_proposal_read_after_the_deadline_claims_nobody(drivers, reason):
    bench = Bench()
    bench.open("a")
    bench.stall(120_000)

    bench.propose("a", *drivers)

    assert bench.story("a") == ["requested", f"unmatched:{reason}"]
    assert bench.events("a")[-1]["lastSearch"] == NOBODY | {"candidates": len(drivers)}
    assert bench.commands(Claim) == []


@pytest.mark.parametrize("pass_time", [Bench.wait, Bench.stall])
def test_expired_when_the_grant_comes_too_late(pass_time):
    bench = Bench()
    bench.hold_back(Grant)
    bench.propose("a", "d1")
    pass_time(bench, 120_000)
    bench.let_through()

    assert bench.story("a") == ["requested", "unmatched:expired"]
    assert bench.driver("d1") == freed("d1")


def test_search_time_is_counted_from_the_record_not_from_the_riders_clock():
    bench = Bench()
    bench.open("a", requested_at=START_MS - 3_600_000, received_at=START_MS - 20_000)

    bench.wait(99_999)
    assert bench.story("a") == ["requested"]
    bench.wait(1)
    assert bench.status("a") == "unmatched"

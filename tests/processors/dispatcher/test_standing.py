"""A ride whose search stands at a matcher, or is shed there."""

import pytest

from processors.schema.commands import Open
from processors.schema.searches import Search, Withdrawal
from tests.processors.dispatcher.bench import START_MS, Bench


def withdrawals(bench):
    return [search.request.ride_id for search in bench.searches() if isinstance(search, Withdrawal)]


def test_two_minutes_of_waiting_take_ten_renewals_and_the_last_confirms_the_reason():
    bench, renewed_s = Bench(), []
    bench.propose("a", standing=True)
    for _ in range(119):
        bench.wait(1000)
        if sum(type(each) is Search for each in bench.searches()) > len(renewed_s):
            renewed_s.append((bench.now_ms - START_MS) // 1000)
            bench.propose("a", standing=True)
    bench.wait(1000)

    assert renewed_s == [5, 10, 20, 35, 50, 65, 80, 95, 110, 116]
    assert bench.story("a") == ["requested", "unmatched:no_driver"]
    assert withdrawals(bench) == ["a"]


def test_unasked_proposal_matches_and_leaves_nothing_to_withdraw():
    bench = Bench()
    bench.propose("a", standing=True)
    bench.wait(3000)
    bench.propose("a", "d1")

    assert (bench.matches(), bench.searches()) == ([("a", "d1")], [])


@pytest.mark.parametrize("end", [Bench.cancel_as_rider, lambda bench, ride_id: bench.assign(ride_id, "d1")])
@pytest.mark.parametrize("stands_first", [True, False])
def test_search_is_withdrawn_when_the_ride_needs_no_driver_any_more(end, stands_first):
    bench = Bench()
    bench.open("a")
    steps = [lambda: bench.propose("a", standing=True), lambda: end(bench, "a")]
    for step in steps if stands_first else steps[::-1]:
        step()

    # An unanswered search is withdrawn at the end, and again when its answer says that it stands.
    assert withdrawals(bench) == (["a"] if stands_first else ["a", "a"])


@pytest.mark.parametrize(
    ("end", "is_no_demand"), [(Bench.cancel_as_rider, True), (lambda bench, _: bench.wait(120_000), False)]
)
def test_a_cancelled_ride_is_no_demand_and_one_that_found_nobody_is(end, is_no_demand):
    bench = Bench()
    bench.propose("a", standing=True)
    end(bench, "a")

    assert [search.is_no_demand for search in bench.searches() if isinstance(search, Withdrawal)] == [
        is_no_demand
    ]


def test_search_that_is_handed_back_is_asked_for_at_once_and_does_not_count():
    bench = Bench()
    bench.propose("a", standing=True, busy=2)
    bench.propose("a", unsearched="handed_back")

    assert [type(search) for search in bench.searches()] == [Search]
    assert (bench.ride("a").searches, bench.ride("a").last_search.busy) == (1, 2)


def test_shed_request_ends_overloaded_once():
    bench = Bench()
    for _ in range(2):
        bench.propose("a", unsearched="overloaded")
        bench.open("a")
    bench.wait(120_000)

    assert (bench.story("a"), bench.searches()) == (["requested", "unmatched:overloaded"], [])


@pytest.mark.parametrize("is_repeat", [False, True])
def test_request_that_the_gate_has_shed_ends_overloaded_unless_it_repeats_an_admitted_one(is_repeat):
    bench = Bench()
    if is_repeat:
        bench.open("a")
    bench.send(Open("a", bench.request("a"), 0, overloaded=True))
    bench.propose("a", "d1")

    assert bench.story("a") == ["requested", "matched" if is_repeat else "unmatched:overloaded"]


def test_shed_repeat_does_not_end_a_ride_that_was_admitted():
    bench = Bench()
    bench.propose("a", standing=True)
    bench.propose("a", unsearched="overloaded")
    bench.propose("a", "d1")

    assert bench.story("a") == ["requested", "matched"]

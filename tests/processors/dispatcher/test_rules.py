"""Each test here closes one hole in the protocol, and fails if its rule is taken out."""

import pytest

from processors.schema.commands import (
    Claim,
    Grant,
    Refusal,
    Release,
)
from tests.processors.dispatcher.bench import (
    PING_AGE_MS,
    START_MS,
    Bench,
    carrying,
    claim,
    freed,
)


def claimed(bench):
    return [(each.driver_id, each.wanted.ride_id) for each in bench.commands(Claim)]


class TestGrantThatNobodyWaitsForIsReleased:
    """Or a driver is held forever."""

    def test_ride_gave_up_meanwhile(self):
        bench = Bench()
        bench.hold_back(Grant)
        bench.propose("a", "d1")
        bench.wait(120_000)
        assert bench.status("a") == "unmatched"
        assert bench.ride_of("d1") == "a"

        bench.let_through()

        assert bench.driver("d1") == freed("d1")
        assert bench.matches() == []

    def test_ride_was_purged_meanwhile(self):
        bench = Bench(dedupe_window_s=300)
        bench.hold_back(Grant)
        bench.propose("a", "d1")
        bench.wait(420_000)
        assert bench.ride("a") is None

        bench.let_through()

        assert bench.driver("d1") == freed("d1")
        assert bench.ride("a") is None

    def test_ride_was_cancelled_after_an_operators_claim(self):
        bench = Bench()
        bench.open("a")
        bench.hold_back(Grant)
        bench.assign("a", "d1")
        bench.cancel_as_rider("a")

        bench.let_through()

        assert bench.driver("d1") == freed("d1")

    def test_ride_has_another_driver(self):
        bench = Bench()
        bench.propose("a", "d1")

        bench.send(claim("d2", "a"))

        assert bench.driver("d2") == freed("d2")
        assert bench.ride_of("d1") == "a"
        assert bench.matches() == [("a", "d1")]

    @pytest.mark.parametrize(("driver_id", "claim_number"), [("d1", 7), ("d2", 1)])
    def test_ride_waits_for_another_claim(self, driver_id, claim_number):
        bench = Bench()
        bench.hold_back(Claim)
        bench.propose("a", "d1")

        bench.send(Grant("a", driver_id, claim_number, token=9))

        assert bench.commands(Release) == [Release(driver_id, 9)]
        assert bench.matches() == []


class TestProposalIsIgnoredWhileAClaimIsOutstanding:
    """Or a ride loses to its own claim."""

    def test_same_driver_proposed_again(self):
        bench = Bench()
        bench.hold_back(Grant, Refusal)
        bench.propose("a", "d1", "d2")
        bench.propose("a", "d1", "d2")

        bench.let_through()

        assert claimed(bench) == [("d1", "a")]
        assert bench.matches() == [("a", "d1")]

    def test_empty_proposal_because_of_its_own_hold(self):
        bench = Bench()
        bench.hold_back(Grant)
        bench.propose("a", "d1")
        bench.propose("a", busy=1)

        bench.let_through()

        assert bench.matches() == [("a", "d1")]


class TestProposalIsIgnoredWhileAnOfferIsOutstanding:
    """Or a ride takes a second driver, and leaks the first."""

    def test_another_driver_is_proposed(self):
        bench = Bench(mode="offer")
        bench.propose("a", "d1")

        bench.propose("a", "d2")

        assert claimed(bench) == [("d1", "a")]
        assert bench.story("a") == ["requested", "offered"]


class TestProposalIsIgnoredWhileAnOperatorsClaimIsOutstanding:
    """Or a driver gets a ride only to lose it at once."""

    def test_another_driver_is_proposed(self):
        bench = Bench()
        bench.open("a")
        bench.hold_back(Grant)
        bench.assign("a", "d1")

        bench.propose("a", "d2")

        assert claimed(bench) == [("d1", "a")]


class TestSearchingRideAlwaysHasARetryDeadline:
    """Or a lost proposal strands it."""

    def test_first_proposal_is_lost(self):
        bench = Bench()
        bench.open("a")
        bench.wait(2000)
        assert len(bench.searches()) == 1

    def test_answer_to_a_retry_is_lost(self):
        bench = Bench()
        bench.open("a")
        bench.wait(4000)
        assert len(bench.searches()) == 2

    def test_proposal_is_empty(self):
        bench = Bench()
        bench.propose("a")
        bench.wait(100)
        assert len(bench.searches()) == 1

    def test_every_candidate_refuses(self):
        bench = Bench()
        bench.propose("a", "d1")
        bench.propose("b", "d1")
        bench.wait(100)
        assert [search.request.ride_id for search in bench.searches()] == ["b"]

    def test_search_after_a_drivers_cancel_is_lost(self):
        bench = Bench()
        bench.propose("a", "d1")
        bench.report("d1", "OFFLINE")
        bench.wait(2000)
        assert len(bench.searches()) == 2

    def test_search_after_a_decline_is_lost(self):
        bench = Bench(mode="offer")
        bench.propose("a", "d1")
        bench.act("a", "decline", driverId="d1")
        bench.wait(2000)
        assert len(bench.searches()) == 2

    def test_operators_claim_is_refused(self):
        bench = Bench()
        bench.propose("b", "d1")
        bench.open("a")
        bench.assign("a", "d1")
        bench.wait(2000)
        assert len(bench.searches()) == 1


class TestFreshnessIsJudgedByTheMatcher:
    """Or, once lag passes the TTL, nothing matches again."""

    def test_proposal_that_waited_four_ttls_still_matches(self):
        bench = Bench(driver_ttl_s=15)
        bench.open("a")
        fresh_then = bench.candidate("d1")
        bench.stall(60_000)

        bench.propose("a", fresh_then)

        assert bench.matches() == [("a", "d1")]


class TestDriverWhoCancelled:
    """Or the ride gets the same driver again, or is unmatched at once."""

    def test_is_passed_over_even_if_proposed(self):
        bench = Bench()
        bench.propose("a", "d1")
        bench.report("d1", "OFFLINE")

        bench.propose("a", "d1", "d2")

        assert bench.matches() == [("a", "d1"), ("a", "d2")]

    def test_restarts_the_search_time(self):
        bench = Bench()
        bench.propose("a", "d1")
        bench.wait(600_000)
        bench.report("d1", "OFFLINE")

        bench.wait(119_999)
        assert bench.status("a") == "requested"
        bench.wait(1)
        assert bench.status("a") == "unmatched"


class TestDriverWhoDidNotAccept:
    """Or the ride is offered to the same driver again."""

    def test_is_passed_over_after_a_decline(self):
        bench = Bench(mode="offer")
        bench.propose("a", "d1")
        bench.act("a", "decline", driverId="d1")

        bench.propose("a", "d1", "d2")

        assert (bench.inbox("d1"), bench.inbox("d2")) == (["offer", "withdrawn:declined"], ["offer"])

    def test_is_passed_over_after_a_lapse(self):
        bench = Bench(mode="offer")
        bench.propose("a", "d1")
        bench.wait(15_000)

        bench.propose("a", "d1", "d2")

        assert (bench.inbox("d1"), bench.inbox("d2")) == (["offer", "withdrawn:offer_expired"], ["offer"])


class TestReportsAreOrderedByPingTime:
    """Or a driver is freed with a rider aboard."""

    @pytest.mark.parametrize("status", ["OFFLINE", "ON_TRIP"])
    @pytest.mark.parametrize("older_ms", [0, 1])
    def test_ping_no_newer_than_the_claimed_one_is_ignored(self, status, older_ms):
        bench = Bench()
        bench.propose("a", "d1")

        bench.report("d1", status, at=START_MS - PING_AGE_MS - older_ms)

        assert bench.story("a") == ["requested", "matched"]
        assert bench.ride_of("d1") == "a"

    def test_available_before_any_on_trip_does_not_complete(self):
        bench = Bench()
        bench.propose("a", "d1")
        bench.wait(5000)

        bench.report("d1", "AVAILABLE")

        assert bench.story("a") == ["requested", "matched"]

    @pytest.mark.parametrize("earlier_ms", [0, 1])
    def test_available_timed_no_later_than_on_trip_does_not_complete(self, earlier_ms):
        bench = Bench()
        bench.propose("a", "d1")
        bench.wait(5000)
        bench.report("d1", "ON_TRIP")
        bench.wait(5000)

        bench.report("d1", "AVAILABLE", at=START_MS + 5000 - earlier_ms)

        assert bench.driver("d1") == carrying("d1", "a")


class TestOnlyFinalRidesArePurged:
    """Or a request is answered twice, or a driver is leaked."""

    def test_live_ride_outlasts_the_window(self):
        bench = Bench(dedupe_window_s=300)
        bench.propose("a", "d1")

        bench.wait(1_799_999)
        assert bench.status("a") == "matched"
        bench.wait(1)
        assert bench.ride_of("d1") is None

    def test_window_is_counted_from_the_end(self):
        bench = Bench(dedupe_window_s=300)
        bench.open("a")

        bench.wait(120_000 + 299_999)
        assert bench.status("a") == "unmatched"
        bench.wait(1)
        assert bench.ride("a") is None

    def test_open_and_proposal_of_a_purged_ride_are_dropped_and_counted(self):
        bench = Bench(dedupe_window_s=300)
        bench.open("a")
        bench.wait(420_000)

        bench.open("a")
        bench.propose("a", "d1")

        assert bench.story("a") == ["requested", "unmatched:not_searched"]
        assert bench.counts["too_old_commands"] == 2
        assert bench.state == {}

    def test_ride_that_ended_as_it_came_is_not_reopened_at_the_instant_of_its_purge(self):
        bench = Bench(dedupe_window_s=300)
        bench.propose("a", "d1")
        bench.report("d1", "ON_TRIP")
        bench.report("d1", "AVAILABLE", at=START_MS + 1)
        bench.wait(300_000)
        assert bench.ride("a") is None

        bench.open("a")

        assert bench.story("a") == ["requested", "matched", "started", "completed"]

    def test_ride_that_ended_by_a_clock_behind_kafkas_is_not_reopened(self):
        bench = Bench(dedupe_window_s=300)
        bench.cancel_as_rider("a")
        bench.open("a", received_at=START_MS + 400)
        bench.wait(300_100)

        bench.open("a", received_at=START_MS + 400)

        assert bench.story("a") == ["requested", "cancelled:rider_cancelled"]


class TestActionsAreDeduplicated:
    """Or a gate's restart brings false rejections."""

    def test_by_their_id(self):
        bench = Bench(mode="offer")
        bench.propose("a", "d1")

        bench.act("a", "accept", driverId="d1", actionId="x")
        bench.act("a", "accept", driverId="d1", actionId="x")

        assert bench.story("a") == ["requested", "offered", "matched"]

    def test_by_their_offset_if_they_have_none(self):
        bench = Bench(mode="offer")
        bench.propose("a", "d1")

        bench.route(bench.act("a", "accept", driverId="d1"))

        assert bench.story("a") == ["requested", "offered", "matched"]

    @pytest.mark.parametrize("verb", ["start", "cancel", "complete"])
    @pytest.mark.parametrize("later_ms", [0, 120_000, 299_999, 300_000, 900_000])
    def test_for_an_unknown_ride(self, verb, later_ms):
        bench = Bench(dedupe_window_s=300)
        record = bench.act("a", verb, riderId="r1")
        bench.wait(later_ms)

        bench.route(record)
        bench.wait(900_000)

        assert bench.story("a") == ["rejected:unknown_ride"]
        assert bench.state == {}

    def test_across_the_opening_of_the_ride(self):
        bench = Bench()
        record = bench.act("a", "start", driverId="d1")
        bench.propose("a", "d1")

        bench.route(record)

        assert bench.story("a") == ["rejected:unknown_ride", "requested", "matched"]

    def test_across_the_purge_of_the_ride(self):
        bench = Bench(dedupe_window_s=300)
        bench.open("a")
        early = bench.cancel_as_rider("a")
        bench.wait(299_000)
        late = bench.cancel_as_rider("a")
        bench.wait(2000)

        bench.route(early)
        bench.route(late)
        bench.wait(900_000)

        assert bench.story("a") == ["requested", "cancelled:rider_cancelled", "rejected:already_cancelled"]
        assert (bench.counts["too_old_commands"], bench.state) == (1, {})

    def test_across_a_new_use_of_the_rides_id(self):
        bench = Bench(dedupe_window_s=300)
        bench.open("a")
        record = bench.cancel_as_rider("a")
        bench.wait(301_000)
        bench.open("a", product="xl")

        bench.route(record)

        assert bench.story("a") == ["requested", "cancelled:rider_cancelled", "requested"]


class TestCancelOfAnUnknownRideIsKept:
    """Or a cancelled ride gets a car."""

    def test_until_its_request_comes(self):
        bench = Bench()
        bench.cancel_as_rider("a")
        bench.wait(119_999)

        bench.propose("a", "d1")

        assert bench.story("a") == ["requested", "cancelled:rider_cancelled"]
        assert bench.commands(Claim) == []

    def test_for_the_search_time(self):
        bench = Bench()
        bench.cancel_as_rider("a")

        bench.wait(119_999)
        assert bench.story("a") == []
        bench.wait(1)
        assert bench.story("a") == ["rejected:unknown_ride"]

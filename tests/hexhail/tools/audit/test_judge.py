from collections import Counter

import pytest

from hexhail.tools.audit.judge import Breach, Judge, Limits
from processors.schema.topics import MATCHED_RIDES, RIDE_EVENTS
from tests.processors.dispatcher.bench import Bench

LIMITS = Limits(
    search_ms=120_000, pickup_ms=1_800_000, trip_ms=21_600_000, dedupe_ms=86_400_000, grace_ms=5000
)
SOON = 100_000


class History:
    """Writes the public topics by hand, rightly unless a test overrides a field."""

    def __init__(self, since_ms=0, limits=LIMITS):
        self.judge = Judge(limits, since_ms)
        self._rides = {}
        self._offset = 0

    def ask(self, ride_id, at=0):
        source, self._offset = f"0:{self._offset}", self._offset + 1
        self.judge.see_input(source, at)
        self.judge.see_enriched({"rideId": ride_id, "receivedAt": at}, source, at)

    def open(self, ride_id, at=0):
        self.ask(ride_id, at)
        self._rides[ride_id] = {"rideId": ride_id, "receivedAt": at, "sequence": 0, "matchNumber": 0}
        self.event(ride_id, "requested", at)

    def event(self, ride_id, kind, at, **fields):
        ride = self._rides[ride_id]
        ride |= {"type": kind, "status": kind, "at": at, "sequence": ride["sequence"] + 1} | fields
        self.judge.see_event(dict(ride))

    def match(self, ride_id, driver_id, version, at, records=1, **fields):
        if ride_id not in self._rides:
            self.open(ride_id, at)
        match = {"driverId": driver_id, "driverVersion": version, "matchedAt": at}
        for _ in range(records):
            self.judge.see_match({"rideId": ride_id} | match)
        match["matchNumber"] = self._rides[ride_id]["matchNumber"] + 1
        self.event(ride_id, "matched", at, **match | fields)

    def offer(self, ride_id, driver_id, version, at):
        if ride_id not in self._rides:
            self.open(ride_id, at)
        offer = {"driverId": driver_id, "driverVersion": version, "actionId": None}
        self.event(ride_id, "offered", at, status="requested", **offer)

    def breaches(self, now_ms=SOON):
        return [f"{promise}: {detail}" for promise, detail in self.judge.verdict(now_ms).breaches]


@pytest.fixture
def history():
    return History()


class TestCleanHistories:
    def test_nothing_happened(self, history):
        assert history.breaches() == []

    def test_every_kind_of_outcome_is_counted(self, history):
        history.match("a", "d1", 1, at=0)
        history.ask("a")
        history.event("a", "started", 10_000)
        history.event("a", "completed", 20_000)
        history.match("b", "d1", 2, at=20_001)
        history.open("c")
        history.event("c", "unmatched", 90_000)
        history.ask("not opened yet", 99_000)
        history.judge.see_input("1:0", 0)
        history.judge.see_dead_letter("1:0")
        history.judge.see_dead_letter("1:0")

        verdict = history.judge.verdict(SOON)

        assert verdict.breaches == []
        assert verdict.rides == Counter(completed=1, matched=1, unmatched=1, requested=1)
        assert (verdict.requests, verdict.dead_letters, verdict.matches, verdict.drivers) == (6, 1, 2, 1)

    def test_driver_cancels_and_both_are_matched_anew(self, history):
        history.match("a", "d1", 1, at=0)
        history.event("a", "requested", 5000, driverId=None, driverVersion=None)
        history.match("a", "d2", 1, at=6000)
        history.match("b", "d1", 2, at=6000)
        assert history.breaches() == []

    def test_partitions_are_read_in_any_order_and_versions_may_skip(self, history):
        history.match("b", "d1", 5, at=30_000)
        history.match("a", "d1", 1, at=0)
        history.event("a", "completed", 20_000)
        assert history.breaches() == []

    def test_offers_rejections_and_adjustments(self, history):
        history.open("a")
        history.event("a", "offered", 1, status="requested", driverId="d1", driverVersion=1)
        history.event("a", "declined", 2000, status="requested")
        history.event("a", "offered", 3000, status="requested", driverId="d2", driverVersion=1)
        history.event("a", "rejected", 4000, status="requested")
        history.match("a", "d2", 1, at=5000)
        history.match("b", "d1", 2, at=5000)
        history.event("a", "completed", 6000)
        history.event("a", "adjusted", 7000, status="completed")
        history.judge.see_event({"rideId": "unknown", "type": "rejected"})
        assert history.breaches() == []

    def test_ride_id_used_again_after_the_window(self, history):
        history.open("a")
        history.event("a", "unmatched", 120_000)
        history.open("a", 120_000 + LIMITS.dedupe_ms)
        assert history.breaches(120_000 + LIMITS.dedupe_ms) == []

    def test_request_older_than_the_window_needs_no_answer(self, history):
        history.judge.see_input("0:0", 0)
        history.judge.see_enriched({"rideId": "a", "receivedAt": 0}, "0:0", LIMITS.dedupe_ms)

        verdict = history.judge.verdict(2 * LIMITS.dedupe_ms)

        assert (verdict.breaches, verdict.too_old) == ([], 1)

    def test_ride_whose_beginning_is_past_retention(self):
        judge = Judge(LIMITS, since_ms=50_000)
        ride = {"rideId": "a", "receivedAt": 0, "driverId": "d1", "driverVersion": 1, "matchNumber": 2}
        judge.see_event(
            ride | {"type": "matched", "status": "matched", "sequence": 4, "at": 9, "matchedAt": 9}
        )
        judge.see_event(ride | {"type": "completed", "status": "completed", "sequence": 5, "at": 60_000})
        assert judge.verdict(SOON).breaches == []

    def test_second_round_completes_the_first_and_is_not_judged_itself(self, history):
        history.match("a", "d1", 1, at=0, records=0)
        history.match("b", "d1", 2, at=20_000)
        history.judge.judging = False
        history.judge.see_match({"rideId": "a", "driverId": "d1", "driverVersion": 1, "matchedAt": 0})
        history.event("a", "completed", 19_000)
        history.match("c", "d1", 3, at=SOON + 1, records=0)

        verdict = history.judge.verdict(SOON)

        assert (verdict.breaches, verdict.requests) == ([], 2)

    def test_what_the_real_dispatcher_writes(self):
        bench = Bench()
        bench.propose("a", "d1")
        bench.propose("b", "d1", "d2")
        bench.propose("c", "d2")
        bench.wait(5000)
        bench.report("d1", "OFFLINE")
        bench.report("d2", "ON_TRIP")
        bench.wait(5000)
        bench.report("d2", "AVAILABLE")
        bench.propose("a", "d2")
        bench.wait(LIMITS.pickup_ms)
        judge = Judge(LIMITS)
        for match in bench.values(MATCHED_RIDES):
            judge.see_match(match)
        for event in bench.values(RIDE_EVENTS):
            judge.see_event(event)

        verdict = judge.verdict(bench.now_ms + LIMITS.trip_ms)

        assert (verdict.breaches, verdict.matches, verdict.drivers) == ([], 3, 2)


class TestExclusive:
    DOUBLE = "exclusive: driver d1 was in rides a and b at once"

    def test_second_ride_while_the_first_goes_on(self, history):
        history.match("a", "d1", 1, at=0)
        history.match("b", "d1", 2, at=10_000)
        assert history.breaches() == [self.DOUBLE]

    @pytest.mark.parametrize(("overlap_ms", "breaches"), [(1000, []), (1001, [DOUBLE])])
    def test_overlap_beyond_what_clocks_explain(self, history, overlap_ms, breaches):
        history.match("a", "d1", 1, at=0)
        history.match("b", "d1", 2, at=10_000)
        history.event("a", "completed", 10_000 + overlap_ms)
        assert history.breaches() == breaches

    def test_one_version_given_to_two_rides(self, history):
        history.match("a", "d1", 1, at=0)
        history.event("a", "completed", 5000)
        history.match("b", "d1", 1, at=10_000)
        assert history.breaches() == [self.DOUBLE]

    def test_offer_to_a_driver_on_a_ride(self, history):
        history.match("a", "d1", 1, at=0)
        history.open("b")
        history.event("b", "offered", 10_000, status="requested", driverId="d1", driverVersion=2)
        assert history.breaches() == [self.DOUBLE]

    def test_ride_changes_driver_without_freeing_the_first(self, history):
        history.match("a", "d1", 1, at=0)
        history.event("a", "started", 5000, driverId="d2")
        assert history.breaches() == ["exclusive: ride a took a second driver without freeing the first"]


class TestOffers:
    DOUBLE = TestExclusive.DOUBLE
    SECOND_DRIVER = "exclusive: ride a took a second driver without freeing the first"

    def test_two_offers_to_one_driver_at_once(self, history):
        history.offer("a", "d1", 1, at=0)
        history.offer("b", "d1", 2, at=5000)
        assert history.breaches() == [self.DOUBLE]

    @pytest.mark.parametrize(
        ("kind", "status", "breaches"),
        [
            ("declined", "requested", []),
            ("offer_expired", "requested", []),
            ("cancelled", "cancelled", []),
            ("rejected", "requested", [DOUBLE]),
        ],
    )
    def test_what_ends_an_offer(self, history, kind, status, breaches):
        history.offer("a", "d1", 1, at=0)
        history.event("a", kind, 4000, status=status)
        history.offer("b", "d1", 2, at=5000)
        assert history.breaches() == breaches

    def test_offer_during_another_ride_counts_although_its_match_is_read_first(self, history):
        history.judge.see_match({"rideId": "b", "driverId": "d1", "driverVersion": 2, "matchedAt": 20_000})
        history.match("a", "d1", 1, at=0)
        history.offer("b", "d1", 2, at=10_000)
        history.event("a", "completed", 15_000)
        history.match("b", "d1", 2, at=20_000, records=0)
        assert history.breaches() == [self.DOUBLE]

    def test_ride_is_offered_to_two_drivers_at_once(self, history):
        history.offer("a", "d1", 1, at=0)
        history.offer("a", "d2", 1, at=1000)
        assert history.breaches() == [self.SECOND_DRIVER]

    @pytest.mark.parametrize(("action_id", "breaches"), [("x", []), (None, [SECOND_DRIVER, DOUBLE])])
    def test_only_an_action_replaces_an_offer_with_another_driver(self, history, action_id, breaches):
        history.offer("a", "d1", 1, at=0)
        history.match("a", "d2", 1, at=1000, actionId=action_id)
        history.offer("b", "d1", 2, at=2000)
        assert history.breaches() == breaches

    def test_last_offer_may_run_past_the_search_time(self):
        for now_ms, breaches in [
            (140_000, []),
            (140_001, ["answered: ride a is still unanswered after 140 s"]),
        ]:
            history = History(limits=LIMITS._replace(offer_ms=15_000))
            history.open("a")
            history.offer("a", "d1", 1, at=119_999)
            assert history.breaches(now_ms) == breaches


class TestAnswered:
    @pytest.mark.parametrize(
        ("happen", "detail"),
        [
            (
                lambda history: history.judge.see_input("3:17", 0),
                "the request at 3:17 became neither a ride nor a dead letter",
            ),
            (lambda history: history.ask("a"), "ride a was never opened, so it is unanswered"),
            (lambda history: history.open("a"), "ride a is still unanswered after 125 s"),
        ],
    )
    def test_request_is_unanswered_once_the_search_time_and_the_grace_are_over(self, happen, detail):
        for now_ms, breaches in [(125_000, []), (125_001, [Breach("answered", detail)])]:
            history = History()
            happen(history)
            assert history.judge.verdict(now_ms).breaches == breaches

    @pytest.mark.parametrize(("status", "seconds"), [("matched", 1805), ("started", 21_605)])
    def test_driver_is_left_held(self, status, seconds):
        held = f"answered: ride a is still {status}, and holds its driver, after {seconds} s"
        for late_ms, breaches in [(0, []), (1, [held])]:
            history = History()
            history.match("a", "d1", 1, at=0)
            if status == "started":
                history.event("a", "started", 0)
            assert history.breaches(seconds * 1000 + late_ms) == breaches

    def test_matched_after_unmatched(self, history):
        history.open("a")
        history.event("a", "unmatched", 1000)
        history.match("a", "d1", 1, at=2000)
        assert history.breaches() == ["answered: ride a was matched after it was unmatched"]

    def test_unmatched_twice(self, history):
        history.open("a")
        history.event("a", "unmatched", 1000)
        history.event("a", "unmatched", 2000)
        assert history.breaches() == ["answered: ride a was unmatched after it was unmatched"]

    def test_matched_twice(self, history):
        history.match("a", "d1", 1, at=0)
        history.match("a", "d2", 1, at=1000)
        assert history.breaches() == [
            "answered: ride a was matched after it was matched",
            "exclusive: ride a took a second driver without freeing the first",
        ]

    def test_reopened_within_the_window(self, history):
        history.open("a")
        history.event("a", "unmatched", 1000)
        history.open("a", 2000)
        assert history.breaches() == [
            "answered: ride a has event 1 after event 2",
            "answered: ride a was requested after it was unmatched",
        ]

    @pytest.mark.parametrize("records", [0, 2])
    def test_match_record_is_missing_or_doubled(self, history, records):
        history.match("a", "d1", 1, at=0, records=records)
        assert history.breaches() == [
            f"answered: the match of ride a to d1 has {records} records on matched-rides and 1 on ride-events"
        ]

    def test_match_that_the_ledger_does_not_know(self, history):
        history.judge.see_match({"rideId": "a", "driverId": "d1", "driverVersion": 1, "matchedAt": 0})
        assert history.breaches() == [
            "answered: the match of ride a to d1 has 1 records on matched-rides and 0 on ride-events"
        ]

    def test_event_is_missing(self, history):
        history.match("a", "d1", 1, at=0)
        history.event("a", "completed", 1000, sequence=4)
        assert history.breaches() == ["answered: ride a has event 4 after event 2"]

    def test_first_event_is_missing(self, history):
        history.judge.see_event(
            {
                "rideId": "a",
                "type": "unmatched",
                "status": "unmatched",
                "sequence": 2,
                "at": 9,
                "receivedAt": 0,
            }
        )
        assert history.breaches() == ["answered: ride a begins with unmatched 2"]

    def test_match_is_misnumbered(self, history):
        history.match("a", "d1", 1, at=0, matchNumber=2)
        assert history.breaches() == ["answered: match 1 of ride a is numbered 2"]


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ("start a, match b, complete a, start b", None),
        ("start a, match b, cancel b, match c, complete a", None),
        ("match b", "was in rides a and b at once"),
        ("start a, match b, match c", "was in rides b and c at once"),
        ("start a, match b, start b, complete a", "began ride b before ride a had ended"),
    ],
)
def test_a_next_ride_may_wait_behind_a_trip_alone_and_not_start(history, steps, fault):
    history.match("a", "d", 1, 0)
    for number, (verb, ride_id) in enumerate(map(str.split, steps.split(",")), 2):
        if verb == "match":
            history.match(ride_id, "d", number, 5000 * number, records=0, afterRideId="a")
            history.judge.see_match(history._rides[ride_id])
        else:
            kind = {"start": "started", "complete": "completed", "cancel": "cancelled"}[verb]
            history.event(ride_id, kind, 5000 * number)

    assert history.breaches() == ([f"exclusive: driver d {fault}"] if fault else [])

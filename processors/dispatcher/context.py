"""A ride while it handles one command, and the moves that its steps are made of."""

from collections import Counter, deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from partitioners.regions import Partitioner
from processors.dispatcher import pricing, trip_ends
from processors.dispatcher.outputs import event_record, inbox_record, match_record
from processors.dispatcher.ride import (
    LEFT_FOR_A_SOONER_DRIVER,
    LOOKING,
    Ride,
    State,
    bars_driver,
    remember_driver,
)
from processors.policy.policy import Policy
from processors.pricing.meter import read_meter
from processors.rules import Rules, to_ms
from processors.schema.commands import (
    LONGEST_RENEWAL_MS,
    SEARCH,
    Action,
    CallQueue,
    Candidate,
    Claim,
    Command,
    Forfeit,
    LeaveLine,
    MarkStarted,
    Release,
    RemoveRide,
    Search,
    Watch,
)
from processors.schema.events import EventType, InboxType, RideStatus
from processors.schema.records import Outgoing
from processors.schema.topics import RIDE_SEARCHES

ANSWER_WAIT_MS = 2000
"""How long a search may go unanswered before the ride asks again."""
_LONGEST_ANSWER_WAIT_MS = 15_000
_FIRST_BACKOFF_MS = 100
_LONGEST_BACKOFF_MS = 2000
_SHORTEST_BATCH_BACKOFF_MS = 250
_SHORTEST_RENEWAL_MS = 5000
_BLAMELESS = (
    *("rider_cancelled", "operator_cancelled", "reassigned", "redispatched", "no_show"),
    *LEFT_FOR_A_SOONER_DRIVER,
)
"""A driver who loses a ride for one of these, before its start, keeps any place in a queue."""
_REFUSALS = "no_pickup_zone", "invalid_quote", "rider_busy"
"""A request that ends for one of these was never going to take a car."""
_LAST_RENEWAL_MS = 2 * ANSWER_WAIT_MS
"""Before the search's end: time enough to ask twice, and so to tell that no matcher answers."""


def watch_of(rules: Rules) -> Watch:
    return Watch(rules.pings_carry_trips, to_ms(rules.silence_limit_s) or None)


@dataclass(slots=True)
class Effects:
    records: list[Outgoing] = field(default_factory=list)
    """For the transaction."""
    commands: deque[Command] = field(default_factory=deque)
    """For another machine."""
    searches: list[Outgoing] = field(default_factory=list)
    """For after the commit."""
    counts: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class RideContext:
    ride: Ride
    now_ms: int
    rules: Rules
    """As they were when it opened."""
    policy: Policy
    """As it is now."""
    partitioner: Partitioner
    effects: Effects
    cause: Action | None = None
    """The action that the events answer."""

    def tell(self, command: Command) -> None:
        self.effects.commands.append(command)

    def emit(self, kind: EventType, reason: str | None = None) -> None:
        self.ride.sequence += 1
        self.effects.records.append(
            event_record(self.ride, self.rules, kind, self.now_ms, reason, self.cause)
        )
        self.effects.counts[f"rides_{kind}"] += 1

    def tell_driver(self, kind: InboxType, reason: str | None = None) -> None:
        self.effects.records.append(inbox_record(self.ride, kind, self.now_ms, reason))

    def reject(self, reason: str) -> None:
        self.emit("rejected", reason)

    def reject_out_of_turn(self) -> None:
        status = self.ride.status
        self.reject({"scheduled": "too_early", "requested": "not_matched"}.get(status, f"already_{status}"))

    def enter(self, state: State, status: RideStatus, lasts_s: float, reason: str | None = None) -> None:
        ride = self.ride
        ride.state, ride.status, ride.reason = state, status, reason
        ride.deadline_at = self.now_ms + to_ms(lasts_s)
        self.emit(status, reason)

    def await_answer(self, wait_ms: int) -> None:
        self.ride.retry_at = self.now_ms + self.rules.batch_window_ms + wait_ms

    def await_driver(self) -> None:
        """Leaves a standing search alone until its renewal. The last is timed to confirm the reason."""
        ride = self.ride
        waited_ms = self.now_ms - ride.request.received_at
        wait_ms = min(max(waited_ms, _SHORTEST_RENEWAL_MS), LONGEST_RENEWAL_MS)
        last_at = ride.deadline_at - min(_LAST_RENEWAL_MS, to_ms(self.rules.search_timeout_s / 2))
        ride.retry_at = min(self.now_ms + wait_ms, last_at) if self.now_ms < last_at else ride.deadline_at
        ride.retries = 0

    def ask_matcher(self) -> None:
        ride = self.ride
        ride.retries += 1
        # Silence may mean overload, which asking at a fixed rate would keep up.
        self.await_answer(min(ANSWER_WAIT_MS * (1 + ride.unanswered), _LONGEST_ANSWER_WAIT_MS))
        ride.unanswered += 1
        self._send(Search(ride.request, ride.partition, ride.excluded, ride.priced, terms=ride.terms))

    def call_roll(self) -> None:
        ride = self.ride
        assert ride.driver is not None and ride.driver_version is not None  # noqa: PT018
        ride.retry_at, held = self.now_ms + ANSWER_WAIT_MS, (ride.driver.driver_id, ride.driver_version)
        self._send(Search(ride.request, ride.partition, [], priced=True, withdrawn=True, roll_call=held))

    def ask_for_sooner_driver(self) -> None:
        ride = self.ride
        self._send(
            Search(
                ride.request, ride.partition, ride.excluded, True, terms=ride.terms, has_driver=ride.driver_id
            )
        )

    def withdraw_search(self, is_no_demand: bool = False) -> None:
        ride = self.ride
        ride.standing = False
        self._send(Search(ride.request, ride.partition, [], True, withdrawn=True, is_no_demand=is_no_demand))

    def _send(self, search: Search) -> None:
        request, value = search.request, SEARCH.encode(search)
        partition = self.partitioner.cell_to_partition(request.h3_cell, request.rider_id)
        self.effects.searches.append(Outgoing(RIDE_SEARCHES, request.h3_key.encode(), value, partition))

    @property
    def watch(self) -> Watch:
        return watch_of(self.rules)

    def call_queue(self) -> None:
        ride, request = self.ride, self.ride.request
        ride.state, ride.awaits, ride.retry_at, ride.is_in_line = State.CALLING, "queue", None, True
        ride.claim_number += 1
        wanted = request.product, request.requires or [], request.min_seats or 0
        excluded = [*ride.excluded, *(request.excluded_driver_ids or ())]
        times = to_ms(self.rules.driver_ttl_s), ride.deadline_at
        self.tell(
            CallQueue(
                request.zone or "", request.ride_id, ride.claim_number, *wanted, excluded, self.watch, *times
            )
        )

    def claim(self, candidate: Candidate) -> None:
        ride = self.ride
        ride.state, ride.claiming, ride.retry_at = State.CLAIMING, candidate, None
        ride.claim_number += 1
        claim = Claim(candidate.driver_id, ride.request.ride_id, ride.claim_number, self.watch)
        if prior := ride.prior_trips.get(candidate.driver_id):
            claim.after_version = prior.version
        self.tell(claim)

    def claim_next(self) -> None:
        ride = self.ride
        if ride.candidates:
            self.claim(ride.candidates.pop(0))
        else:
            ride.state, ride.claiming = State.SEARCHING, None
            backoff_ms = min(_FIRST_BACKOFF_MS << min(ride.retries, 8), _LONGEST_BACKOFF_MS)
            if window_ms := self.rules.batch_window_ms:
                # In time for the next batch, or those who have waited longest would take part least.
                backoff_ms = min(backoff_ms, max(window_ms // 2, _SHORTEST_BATCH_BACKOFF_MS))
            ride.retry_at = self.now_ms + backoff_ms

    def stop_searching(self, is_no_demand: bool = False, was_shed: bool = False) -> None:
        ride = self.ride
        # A search with no answer yet may be waiting in a batch, where it would take another ride's car.
        is_unanswered = ride.state in LOOKING and (ride.unanswered or not ride.searches) and not was_shed
        # A proposal that it has not acted on has left a driver reserved.
        if is_no_demand or is_unanswered or ride.standing or (ride.awaits and ride.candidates):
            self.withdraw_search(is_no_demand)
        self._leave_line()
        ride.claiming = ride.retry_at = ride.awaits = None
        ride.candidates, ride.prior_trips = [], {}

    def follow_policy(self) -> None:
        """Has the ride ask the queue that serves its pickup now. The one that it opened with may be gone."""
        ride, locality = self.ride, self.policy.at(self.ride.request.pickup)
        has_queue = locality.zone_policy == "fifo"
        zone = locality.zone if has_queue else ride.request.zone
        if (has_queue, zone) != (ride.has_queue, ride.request.zone):
            self._leave_line()
            ride.has_queue, ride.request, ride.queue_turn = has_queue, replace(ride.request, zone=zone), None

    def _leave_line(self) -> None:
        if self.ride.is_in_line:
            self.ride.is_in_line = False
            self.tell(LeaveLine(self.ride.request.zone or "", self.ride.request.ride_id))

    def hear_driver(self, at: int) -> None:
        if silence_ms := self.watch.silence_ms:
            self.ride.heard_at = at = min(at, self.now_ms)
            self.ride.retry_at = max(at + silence_ms, self.ride.excused_until)

    def _until_pickup_s(self) -> float:
        return max(0, (self.ride.request.pickup_at or 0) - self.now_ms) / 1000

    def match(self) -> None:
        ride = self.ride
        pricing.lock(ride, self.rules)
        ride.match_number += 1
        ride.matched_at, ride.offer_expires_at = self.now_ms, None
        self.effects.records.append(match_record(ride))
        self.tell_driver("assigned")
        if ride.chain and ride.chain.awaits_turn:
            state, ride.retry_at = State.NEXT, ride.chain.free_at + trip_ends.slack_ms(self.rules)
        else:
            state = State.MATCHED
            # A driver whom an operator named may work by radio. By default a first ping begins the watch.
            if self.rules.driver_silence_s or (ride.driver and ride.driver.latitude is not None):
                self.hear_driver(self.now_ms)
        self.enter(state, "matched", self._until_pickup_s() + self.rules.pickup_timeout_s)

    def start(self, boarded_at: int) -> None:
        ride = self.ride
        ride.started_at, ride.boarded_at, ride.retry_at = self.now_ms, boarded_at, None
        trip_end = trip_ends.end_of(ride, self.rules)
        if trip_end or ride.chain or self.watch.silence_ms:
            self.tell(MarkStarted(ride.driver_id or "", ride.driver_version or 0, trip_end))
        self.enter(State.STARTED, "started", self.rules.trip_timeout_s)

    def release(self, forfeit: Forfeit | None, trip_ended_at: int = 0) -> None:
        ride = self.ride
        if ride.driver is not None and ride.driver_version is not None:
            by_ping = bool(trip_ended_at and read_meter(ride.marks).freed)
            release = Release(ride.driver.driver_id, ride.driver_version, trip_ended_at, forfeit, by_ping)
            release.zone = ride.request.zone
            if self.rules.chain_within_s and ride.boarded_at is not None:
                release.ended_at = self.now_ms if ride.trip_ms is None else ride.boarded_at + ride.trip_ms
            self.tell(release)

    def part_with_driver(self, reason: str | None) -> None:
        ride = self.ride
        assert ride.driver is not None
        if bars_driver(reason):
            remember_driver(ride.excluded, ride.driver.driver_id)
        self.tell_driver("withdrawn" if ride.state is State.OFFERED else "cancelled", reason)
        self.release(None if reason in _BLAMELESS else "declined")
        ride.offer_expires_at = ride.chain = None
        ride.driver = ride.driver_version = ride.matched_at = ride.on_trip_ping_at = None
        ride.retry_at = ride.arrived_at = ride.waiting_since = ride.queue_turn = None
        ride.retries, ride.excused_until, ride.marks = 0, 0, []

    def search_anew(self, reason: str) -> None:
        self.part_with_driver(reason)
        self.begin_search(reason)
        self.ask_matcher()

    def begin_search(self, reason: str | None) -> None:
        """After a driver is lost the search gets its whole time again."""
        self.ride.last_search, self.ride.not_accepted = None, False
        self.enter(
            State.SEARCHING, "requested", max(self._until_pickup_s(), self.rules.search_timeout_s), reason
        )

    def end_unmatched(self, reason: str) -> None:
        self.end(State.CLOSED, "unmatched", reason)

    def end(
        self, state: State, status: RideStatus, reason: str | None = None, trip_ended_at: int = 0
    ) -> None:
        self.stop_searching(status == "cancelled" or reason in _REFUSALS, was_shed=reason == "overloaded")
        if self.ride.state is State.OFFERED:
            self.part_with_driver(reason)
        # Only an end that the driver did not bring about has a reason, and so is news to them.
        elif self.ride.driver is not None and reason is not None:
            self.tell_driver("cancelled", reason)
        has_driven = status == "completed" or self.ride.started_at is not None
        self.release("trip" if has_driven else None if reason in _BLAMELESS else "declined", trip_ended_at)
        if self.ride.is_counted:
            self.tell(RemoveRide(self.ride.request.rider_id, self.ride.request.ride_id))
        self.ride.ended_at = self.now_ms
        self.effects.counts[f"outcome/{self.ride.request.city or ''}/{status}/{reason or ''}"] += 1
        # By a clock that is behind Kafka's, the request must still be too old once its ride is purged.
        early_s = max(0, self.ride.request.received_at - self.now_ms) / 1000
        self.enter(state, status, early_s + self.rules.dedupe_window_s, reason)

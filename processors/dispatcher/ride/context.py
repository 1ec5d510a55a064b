"""A ride while it handles one command, and the ways in which it speaks."""

from math import inf

from msgspec import Struct

from processors.dispatcher.machine import Scope
from processors.dispatcher.ride.outputs import event_record, inbox_record
from processors.dispatcher.ride.stages import Assignment, Searching, Stage, assignment_of, status_of
from processors.dispatcher.ride.state import Ride, Timer
from processors.rules import Rules, to_ms
from processors.schema.commands import Action, Candidate, Command
from processors.schema.drivers import Watch
from processors.schema.events import OFFER_ENDED, EventType, InboxType
from processors.schema.records import Outgoing
from processors.schema.searches import QUESTION, Question
from processors.schema.topics import RIDE_SEARCHES


def watch_of(rules: Rules) -> Watch:
    silence_ms, approaching_ms = to_ms(rules.silence_limit_s), to_ms(rules.approaching_s or 0)
    return Watch(rules.pings_carry_trips, silence_ms or None, approaching_ms or None)


class Context(Struct, gc=False):
    ride: Ride
    now_ms: int
    rules: Rules
    """As they were when the ride opened."""
    scope: Scope
    cause: Action | None = None
    """The action that the events answer."""

    def tell(self, command: Command) -> None:
        self.scope.commands.append(command)

    def ask(self, question: Question) -> None:
        request = self.ride.request
        partition = self.scope.partitioner.cell_to_partition(request.h3_cell, request.rider_id)
        key, value = request.h3_key.encode(), QUESTION.encode(question)
        self.scope.searches.append(Outgoing(RIDE_SEARCHES, key, value, partition))

    def emit(self, stage: Stage, kind: EventType, reason: str | None = None, **details: object) -> None:
        """The event shows the ride in that stage. `details` are fields that only this event has."""
        self.ride.sequence += 1
        if _changes_status_or_driver(stage, kind, reason):
            self.ride.changed_in = self.ride.sequence
        event = event_record(self.ride, stage, self.rules, kind, self.now_ms, reason, self.cause, details)
        self.scope.records.append(event)
        self.scope.counts[f"rides_{kind}"] += 1

    def tell_driver(self, driver: Assignment | Candidate, kind: InboxType, reason: str | None = None) -> None:
        """A driver with a broadcast or a reservation has no assignment."""
        if self.rules.mode != "shadow":
            expires_at = self.ride.timers[Timer.OFFER_TIMEOUT] if kind == "offer" else None
            self.scope.records.append(inbox_record(self.ride, driver, kind, self.now_ms, reason, expires_at))

    def reject(self, reason: str, **details: object) -> None:
        self.emit(self.ride.stage, "rejected", reason, **details)

    def reject_out_of_turn(self) -> None:
        status = status_of(self.ride.stage)
        self.reject({"scheduled": "too_early", "requested": "not_matched"}.get(status, f"already_{status}"))

    def set_timer(self, timer: Timer, after_s: float) -> None:
        self.ride.timers[timer] = self.now_ms + to_ms(after_s)

    @property
    def until_pickup_s(self) -> float:
        return max(0, (self.ride.request.pickup_at or 0) - self.now_ms) / 1000

    @property
    def is_search_over(self) -> bool:
        return self.now_ms >= self.ride.timers[Timer.SEARCH_TIMEOUT]

    @property
    def broadcasts_at(self) -> float:
        after_s = self.rules.broadcast_after_s
        return inf if after_s is None or self.rules.mode != "offer" else self._after_searching_for(after_s)

    @property
    def widens_at(self) -> float:
        is_wider = self.rules.widest_m > self.rules.max_pickup_m
        return self._after_searching_for(self.rules.widen_after_s) if is_wider else inf

    @property
    def broadcast_size(self) -> int:
        """0 until it is time for a broadcast."""
        return self.rules.broadcast_size if self.now_ms >= self.broadcasts_at else 0

    @property
    def barred(self) -> list[str]:
        """The drivers whom a search now passes over, besides those that the request excludes."""
        unfit = stage.unfit if isinstance(stage := self.ride.stage, Searching) else []
        return (self.ride.excluded if self.broadcast_size else self.ride.tried) + unfit

    def _after_searching_for(self, seconds: float) -> int:
        return (self.ride.searching_since or self.ride.request.received_at) + to_ms(seconds)


def _changes_status_or_driver(stage: Stage, kind: EventType, reason: str | None) -> bool:
    if kind in OFFER_ENDED:
        return assignment_of(stage) is not None
    is_change = kind in (status_of(stage), "offered", "reserved", "unreserved")
    return is_change and reason not in ("reminder", "moved")

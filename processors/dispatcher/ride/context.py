"""A ride while it handles one command, and the ways in which it speaks."""

from dataclasses import dataclass

from processors.dispatcher.machine import Scope
from processors.dispatcher.ride.outputs import event_record, inbox_record
from processors.dispatcher.ride.stages import Assignment, Stage, status_of
from processors.dispatcher.ride.state import Ride, Timer
from processors.rules import Rules, to_ms
from processors.schema.commands import Action, Command
from processors.schema.drivers import Watch
from processors.schema.events import EventType, InboxType
from processors.schema.records import Outgoing
from processors.schema.searches import QUESTION, Question
from processors.schema.topics import RIDE_SEARCHES


def watch_of(rules: Rules) -> Watch:
    return Watch(rules.pings_carry_trips, to_ms(rules.silence_limit_s) or None)


@dataclass(slots=True)
class Context:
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

    def emit(self, stage: Stage, kind: EventType, reason: str | None = None) -> None:
        """The event shows the ride in that stage."""
        self.ride.sequence += 1
        event = event_record(self.ride, stage, self.rules, kind, self.now_ms, reason, self.cause)
        self.scope.records.append(event)
        self.scope.counts[f"rides_{kind}"] += 1

    def tell_driver(self, assignment: Assignment, kind: InboxType, reason: str | None = None) -> None:
        expires_at = self.ride.timers[Timer.OFFER_TIMEOUT] if kind == "offer" else None
        self.scope.records.append(inbox_record(self.ride, assignment, kind, self.now_ms, reason, expires_at))

    def reject(self, reason: str) -> None:
        self.emit(self.ride.stage, "rejected", reason)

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

"""A ride's whole state, which is also a value of `ride-state`."""

from typing import Literal

from msgspec import field

from processors.fares import Leg, Tariff
from processors.messages import (
    Action,
    Candidate,
    Receipt,
    Request,
    Role,
    SearchCounts,
)
from processors.wire import Record, RecordCodec

RideStatus = Literal["requested", "matched", "enroute", "started", "completed", "cancelled", "unmatched"]
FINAL = frozenset({"completed", "cancelled", "unmatched"})
MAX_REMEMBERED_ACTIONS = 100


class Ride(Record):
    request: Request
    partition: int
    deadline_at: int
    """When the present status runs out: the search, the pickup, the trip, or a final ride's storage."""
    status: RideStatus = "requested"
    reason: str | None = None
    sequence: int = 0

    retry_at: int | None = None
    """Set whenever the ride is searching and has nothing outstanding."""
    retries: int = 0
    unanswered: int = 0
    """How often it has asked since a matcher last answered."""
    standing: bool = False
    """A matcher holds its search, and will propose when a driver turns up."""
    searches: int = 0
    last_search: SearchCounts | None = None
    candidates: list[Candidate] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    claiming: Candidate | None = None
    claim_number: int = 0
    assigning: Action | None = None
    offer_expires_at: int | None = None
    lapsed: list[str] = field(default_factory=list)
    not_accepted: bool = False
    """An offer failed, and no search has been answered since."""
    action_ids: list[str] = field(default_factory=list)
    late_actions: int = 0
    """How many came after the end. Their ids outlive the ride."""

    driver: Candidate | None = None
    driver_version: int | None = None
    match_number: int = 0
    on_trip_ping_at: int | None = None
    matched_at: int | None = None
    started_at: int | None = None
    ended_at: int | None = None

    priced: bool = False
    surge: float = 1.0
    tariff: Tariff | None = None
    trip: Leg | None = None
    """As estimated for the quote."""
    quoted_fare_cents: int | None = None
    boarded_at: int | None = None
    """When the ping or action that started the trip was sent. A backlog must not change a fare."""
    trip_ms: int | None = None
    receipt: Receipt | None = None
    """Set by the first `complete`, even one with no figures."""
    fare_given_by: Role = "driver"

    @property
    def driver_id(self) -> str | None:
        return None if self.driver is None else self.driver.driver_id

    @property
    def due_at(self) -> int:
        """When the ride next needs waking. An offer runs its whole time, even past the search's."""
        if self.offer_expires_at is not None:
            return self.offer_expires_at
        return self.deadline_at if self.retry_at is None else min(self.retry_at, self.deadline_at)


class Unopened(Record):
    """Stands in for a ride that has actions to remember, and is not yet opened or already purged."""

    due_at: int
    cancels: list[Action] = field(default_factory=list)
    action_ids: list[str] = field(default_factory=list)
    status: Literal["unopened"] = "unopened"


RIDE = RecordCodec[Ride | Unopened](Ride, Unopened)


def remember_action(action_ids: list[str], action: Action) -> bool:
    """False for a repeat."""
    if action.action_id in action_ids:
        return False
    action_ids.append(action.action_id)
    del action_ids[:-MAX_REMEMBERED_ACTIONS]
    return True

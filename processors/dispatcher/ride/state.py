"""All that the dispatcher knows of a ride, which is also a value of `ride-state`."""

from enum import StrEnum, auto
from typing import ClassVar, Literal

from msgspec import field

from processors.pricing.fares import Quote
from processors.schema.commands import Action, Candidate, Receipt
from processors.schema.events import QueueTurn, RideStatus, Role, SearchCounts
from processors.schema.local_rules import Terms
from processors.schema.marks import StatusMark
from processors.schema.requests import Request
from processors.schema.wire import Part, Record, RecordCodec

MAX_REMEMBERED_ACTIONS = 100
MAX_DRIVERS_TRIED = 250
"""A ride remembers each driver who turned it down, and must fit in one record. After so many it gives up."""
Delay = Literal["previous_trip_overran", "previous_trip_cancelled"]
"""Why a chained ride looks for a sooner driver."""


class Timer(StrEnum):
    """Of several that are due, the first here fires first."""

    PURGE = auto()
    TRIP_TIMEOUT = auto()
    PICKUP_TIMEOUT = auto()
    OFFER_TIMEOUT = auto()
    SEARCH_TIMEOUT = auto()
    LEAD_BEGINS = auto()
    EARLY_ACTIONS = auto()
    OVERRUN = auto()
    ROLL_CALL = auto()
    ASK_AGAIN = auto()
    REMINDER = auto()


class Purpose(StrEnum):
    """Why a ride has claimed a driver."""

    SEARCH = auto()
    QUEUE = auto()
    """Its zone's queue picks the driver. With nobody there, the claim stands until a driver joins."""
    OPERATOR = auto()
    SOONER = auto()
    """A chained ride has found a free driver who would come before its own."""


class PendingClaim(Part, omit_defaults=True):
    number: int
    candidate: Candidate | None = None
    """None for a queue's."""
    action: Action | None = None
    """The operator's `assign`, which gets its verdict with the answer."""
    is_standing: bool = False
    """No answer is on its way."""


class Chain(Part, omit_defaults=True):
    """Of a ride whose driver was on another trip when granted."""

    after_ride_id: str
    expected_free_at: int
    previous_trip_ended_at: int | None = None
    delay: Delay | None = None


class Assignment(Part, omit_defaults=True):
    """The driver whom a ride holds."""

    driver: Candidate
    token: int
    queue_turn: QueueTurn | None = None
    chain: Chain | None = None
    matched_at: int | None = None

    @property
    def is_in_hand(self) -> bool:
        return self.chain is None or self.chain.previous_trip_ended_at is not None

    @property
    def in_hand_since(self) -> int:
        """The match, or the end of the trip that the driver had to finish first."""
        return max(self.matched_at or 0, (self.chain and self.chain.previous_trip_ended_at) or 0)


class Meter(Part, omit_defaults=True):
    marks: list[StatusMark] = field(default_factory=list)
    """The statuses that the driver has pinged since the match."""
    arrived_at: int | None = None
    waiting_since: int | None = None
    """When the phone says that it arrived, or the booked time if that is later."""
    started_at: int | None = None
    boarded_at: int | None = None
    """When the ping or action that started the trip was sent. A backlog must not change a fare."""
    boarded_by_ping: bool = False
    trip_ms: int | None = None


class Stage(Part, tag=str.lower, omit_defaults=True):
    """Where a ride is in its life. Each has only the fields that mean something there."""

    status: ClassVar[RideStatus] = "requested"


class New(Stage):
    """It has had no event yet. It is never stored."""


class Scheduled(Stage):
    status = "scheduled"


class Looking(Stage):
    candidates: list[Candidate] = field(default_factory=list)
    """Those of the last proposal that it has yet to claim."""
    queue_turn: QueueTurn | None = None
    """The answer of a queue that had nobody."""
    asks: int = 0
    """How often it has asked a matcher since it last had to wait for a driver to turn up."""
    unanswered: int = 0
    """How often it has asked since a matcher last answered."""
    is_standing: bool = False
    """A matcher keeps its search, and will propose when a driver turns up."""
    has_reservation: bool = False
    """A matcher has reserved a candidate whom it has not claimed."""
    was_turned_down: bool = False
    """An offer failed, and no search has been answered since."""


class Admitting(Looking):
    """It searches, but claims nobody until its rider's machine allows another ride."""


class Searching(Looking):
    pass


class Held(Stage):
    assignment: Assignment


class Offered(Held):
    expires_at: int
    search_ends_at: int
    """The search goes on until then if the driver says no."""


class Next(Held):
    """Matched to a driver who has yet to end another trip."""

    status = "matched"
    early_actions: list[Action] = field(default_factory=list)
    """Its driver's steps that may only have overtaken the end of that trip."""


class PickingUp(Held):
    meter: Meter
    heard_at: int = 0
    """Of the driver's last ping."""
    excused_until: int = 0
    """Before then silence does not lose the ride."""


class Matched(PickingUp):
    status = "matched"


class Enroute(PickingUp):
    status = "enroute"


class Arrived(PickingUp):
    status = "arrived"


class Started(Held):
    status = "started"
    meter: Meter


class Ended(Stage):
    outcome: Literal["completed", "cancelled", "unmatched"]
    ended_at: int
    assignment: Assignment | None
    meter: Meter
    receipt: Receipt = field(default_factory=Receipt)
    fare_given_by: Role = "driver"
    fee_cents: int | None = None
    cancel_reason: str | None = None
    late_actions: int = 0
    """How many came after the end. Their ids outlive the ride."""


class Unsettled(Ended):
    """Completed by a ping, or timed out. Its driver may still send the fare."""


class Settled(Ended):
    """It has had its `complete`. Only an operator can change the figures."""


class Closed(Ended):
    """Unmatched, or cancelled by someone."""


class Purged(Stage):
    """It ended `dedupe_window_s` ago. It is never stored."""

    late_actions: int = 0


AnyStage = (
    New | Scheduled | Admitting | Searching | Offered | Next | Matched | Enroute | Arrived | Started
) | (Unsettled | Settled | Closed | Purged)


class Price(Part, omit_defaults=True):
    quote: Quote
    """The tariff that the ride opened with. The surge and the trip count only once it is locked."""
    currency: str | None
    is_locked: bool = False
    quoted_fare_cents: int | None = None
    is_for_later: bool = False
    """It is from a `quoteId` for the ride's `pickupAt`, and so has no surge."""


class Ride(Record, tag="ride"):
    request: Request
    partition: int
    """That of the enriched request, to which the match goes."""
    terms: Terms
    price: Price
    stage: AnyStage
    timers: dict[Timer, int] = field(default_factory=dict)
    claims: dict[Purpose, PendingClaim] = field(default_factory=dict)
    claims_made: int = 0
    sequence: int = 0
    """Of its last event."""
    action_ids: list[str] = field(default_factory=list)
    search_at: int | None = None
    """When a pre-booking's search begins."""
    is_counted: bool = False
    """Its rider's machine may have it among the live rides."""
    searches: int = 0
    last_search: SearchCounts | None = None
    matches: int = 0
    excluded: list[str] = field(default_factory=list)
    """Drivers who have declined or left it."""
    lapsed: list[str] = field(default_factory=list)
    """Drivers whose offer ran out."""

    @property
    def assignment(self) -> Assignment | None:
        return assignment_of(self.stage)

    @property
    def driver_id(self) -> str | None:
        return assignment.driver.driver_id if (assignment := self.assignment) else None

    def holds(self, driver_id: str, token: int) -> bool:
        """Or held when it ended."""
        return (own := self.assignment) is not None and (own.driver.driver_id, own.token) == (
            driver_id,
            token,
        )


class UnknownRide(Record, tag="unknown"):
    """Stands in for a ride that has actions to remember, and is not yet opened or already purged."""

    timers: dict[Timer, int] = field(default_factory=dict)
    cancels: list[Action] = field(default_factory=list)
    action_ids: list[str] = field(default_factory=list)

    def has_seen(self, action: Action) -> bool:
        return action.is_among([*self.action_ids, *(kept.identity for kept in self.cancels)])


RIDE = RecordCodec[Ride | UnknownRide](Ride | UnknownRide)


def status_of(stage: Stage) -> RideStatus:
    return stage.outcome if isinstance(stage, Ended) else stage.status


def assignment_of(stage: Stage) -> Assignment | None:
    return stage.assignment if isinstance(stage, (Held, Ended)) else None


def meter_of(stage: Stage) -> Meter | None:
    return stage.meter if isinstance(stage, (PickingUp, Started, Ended)) else None


def remember(names: list[str], name: str, most: int) -> None:
    names.append(name)
    del names[:-most]

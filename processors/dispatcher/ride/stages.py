"""Where a ride can be in its life, and what it knows there."""

from typing import ClassVar, Literal

from msgspec import field

from processors.pricing.meter import Meter
from processors.schema.commands import Action, Candidate, Receipt
from processors.schema.events import (
    Attention,
    FareLine,
    FareSource,
    Outcome,
    PublicProfile,
    QueueTurn,
    RideStatus,
    Role,
)
from processors.schema.wire import Part

Delay = Literal["previous_trip_overran", "previous_trip_cancelled", "previous_trip_rerouted"]
"""Why a chained ride looks for a sooner driver."""


class Chain(Part, omit_defaults=True):
    """Of a ride whose driver was on another trip when granted."""

    after_ride_id: str
    expected_free_at: int
    previous_trip_ended_at: int | None = None
    delay: Delay | None = None


class Pooled(Part, omit_defaults=True):
    """Of a shared ride whose driver takes several parties at once."""

    seats: int
    stop_order: list[str]
    """As in its `Grant`."""
    revision: int = 0
    """Of the plan whose times it last heard."""


class Assignment(Part, omit_defaults=True):
    """The driver whom a ride holds."""

    driver: Candidate
    token: int
    queue_turn: QueueTurn | None = None
    chain: Chain | None = None
    matched_at: int | None = None
    track: bytes = b""
    """The car's fixes. An ended ride keeps them only if late pings may yet fill a hole."""
    profile: PublicProfile | None = None
    pooled: Pooled | None = None
    has_approached: bool = False

    @property
    def driver_id(self) -> str:
        return self.driver.driver_id

    @property
    def is_in_hand(self) -> bool:
        return self.chain is None or self.chain.previous_trip_ended_at is not None

    @property
    def in_hand_since(self) -> int:
        """The match, or the end of the trip that the driver had to finish first."""
        return max(self.matched_at or 0, (self.chain and self.chain.previous_trip_ended_at) or 0)


class Fare(Part):
    lines: list[FareLine]
    source: FareSource


class Stage(Part, tag=str.lower, omit_defaults=True):
    """Where a ride is in its life. Each has only the fields that mean something there."""

    status: ClassVar[RideStatus] = "requested"


class New(Stage):
    """It has had no event yet. It is never stored."""


class Scheduled(Stage):
    status = "scheduled"


class Hailing(Stage):
    """A street hail whose driver has yet to be granted. It has had no event."""

    early_actions: list[Action] = field(default_factory=list)


class Round(Part, omit_defaults=True):
    """A question to the matchers of several partitions, of which some have yet to answer."""

    began_at: int
    awaited: list[int]
    candidates: list[Candidate] = field(default_factory=list)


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
    has_earmark: bool = False
    """A matcher has earmarked a candidate whom it has not claimed."""
    was_turned_down: bool = False
    """An offer failed, and no search has been answered since."""


class Admitting(Looking):
    """It searches, but claims nobody until its rider's machine allows another ride."""


class Searching(Looking):
    round: Round | None = None
    unfit: list[str] = field(default_factory=list)
    """Drivers who were claimed, and whose licence or reservation keeps them from this ride."""


class Broadcast(Stage):
    """Offered to several drivers at once, of whom it holds none."""

    offers: list[Candidate]
    expires_at: int
    search_ends_at: int
    queue_turn: QueueTurn | None = None
    early_actions: list[Action] = field(default_factory=list)
    """The accepts, in their order. The first one's driver is being claimed."""

    def offer_to(self, driver_id: str) -> Candidate | None:
        return next((each for each in self.offers if each.driver_id == driver_id), None)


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


class Metering(Held):
    """The trip is over, and the ride waits for the rest of its track. Users see no change yet."""

    meter: Meter
    former_status: RideStatus
    action: Action | None = None
    """The `complete`. None if a ping ended the trip."""
    freed_at: int = 0
    """The time of that ping."""
    early_actions: list[Action] = field(default_factory=list)


class Ended(Stage):
    outcome: Outcome
    ended_at: int
    assignment: Assignment | None
    meter: Meter
    receipt: Receipt = field(default_factory=Receipt)
    fare_given_by: Role = "driver"
    fee_cents: int | None = None
    cancel_reason: str | None = None
    late_actions: int = 0
    """How many came after the end. Their ids outlive the ride."""
    attention: Attention | None = None
    is_checked: bool = False
    """An operator has sent `complete`, so the ride needs no more attention."""
    has_riders_tip: bool = False
    fare: Fare | None = None
    """As the ledger gave it to a repair, which cannot know the ride's own tariff."""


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
    New | Scheduled | Hailing | Admitting | Searching | Broadcast | Offered | Next | Matched | Enroute
) | (Arrived | Started | Metering | Unsettled | Settled | Closed | Purged)


def status_of(stage: Stage) -> RideStatus:
    if isinstance(stage, Metering):
        return stage.former_status
    return stage.outcome if isinstance(stage, Ended) else stage.status


def assignment_of(stage: Stage) -> Assignment | None:
    return stage.assignment if isinstance(stage, (Held, Ended)) else None


def meter_of(stage: Stage) -> Meter | None:
    return stage.meter if isinstance(stage, (PickingUp, Started, Metering, Ended)) else None


def early_actions_of(stage: Stage) -> list[Action]:
    return stage.early_actions if isinstance(stage, (Hailing, Broadcast, Next, Metering)) else []

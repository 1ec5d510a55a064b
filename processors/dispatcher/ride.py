"""All that the dispatcher knows of a ride, which is also a value of `ride-state`."""

import re
from enum import StrEnum, auto
from typing import Literal, get_args

from msgspec import field

from processors.policy.local_rules import Terms
from processors.pricing.meter import StatusMark
from processors.pricing.tariffs import Extras, Leg, Tariff
from processors.schema.commands import Action, Candidate, PriorTrip, Receipt, Request
from processors.schema.events import QueueTurn, RideStatus, Role, SearchCounts
from processors.schema.wire import Part, Record, RecordCodec

MAX_REMEMBERED_ACTIONS = 100
MAX_DRIVERS_TRIED = 250
"""A ride remembers each driver who turned it down, and must fit in one record. After so many it gives up."""
Doubt = Literal["previous_trip_overran", "previous_trip_cancelled"]
LEFT_FOR_A_SOONER_DRIVER = get_args(Doubt)
_FROM_AN_OFFSET = re.compile(r":\d+:\d+@-?\d+$")
TIMEOUTS = ("pickup_timeout", "trip_timeout")


def bars_driver(reason: str | None) -> bool:
    """Whether a driver who loses a ride for this reason is not asked for it again.

    One who was left for a sooner driver may be the best after all, if that one declines.
    """
    return reason not in LEFT_FOR_A_SOONER_DRIVER


class State(StrEnum):
    """Where a ride is in its life. `transitions.py` has every move. Users see the coarser `status`."""

    SCHEDULED = auto()
    """A pre-booking that waits for its search to begin."""
    ADMITTING = auto()
    """Has asked its rider's machine whether the rider may have another ride."""
    SEARCHING = auto()
    """Waits for a matcher's proposal, or for the time to ask again."""
    CALLING = auto()
    """Has asked its zone's queue for a driver, before it tries those that the search found."""
    CLAIMING = auto()
    """Has asked for one candidate, and waits for the grant or the refusal."""
    OFFERED = auto()
    """Holds a driver, who has yet to accept."""
    NEXT = auto()
    """Matched to a driver who has yet to end another trip."""
    MATCHED = auto()
    ENROUTE = auto()
    ARRIVED = auto()
    STARTED = auto()
    UNSETTLED = auto()
    """Completed by a ping, or timed out. Its driver may still send the fare."""
    SETTLED = auto()
    """Has had its `complete`. Only an operator can change the figures."""
    CLOSED = auto()
    """Unmatched, or cancelled by someone."""
    PURGED = auto()
    """Ended `dedupe_window_s` ago. It is never stored."""
    UNSTATED = auto()
    """Only while a record of the first release is read, which has no `state`."""


LOOKING = [State.ADMITTING, State.SEARCHING, State.CALLING, State.CLAIMING]


class Chain(Part):
    """Of a ride whose driver was on another trip when granted."""

    after_ride_id: str
    free_at: int
    """When that trip was expected to end."""
    awaits_turn: bool = True
    is_in_handover: bool = False
    """No ping has yet said that that trip is over."""
    doubt: Doubt | None = None
    """Why it has asked for a sooner driver."""
    rival: Candidate | None = None
    """Such a driver, while the claim is out."""
    ended_at: int = 0
    """When that trip did."""
    ended_by_ping: bool = False
    available_at: int = 0
    """Of the first `AVAILABLE` after it. Pings up to then are not this ride's."""


class Ride(Record):
    """The fields are flat because the stored format is. Each group says in which states it has a meaning."""

    request: Request
    partition: int
    deadline_at: int
    """When the search, the pickup, the trip, or an ended ride's storage runs out."""
    state: State = State.UNSTATED
    status: RideStatus = "requested"
    reason: str | None = None
    sequence: int = 0

    # The policy that it opened with, beside its tariff.
    terms: Terms | None = None
    has_queue: bool = False

    # In any state: users' actions.
    action_ids: list[str] = field(default_factory=list)
    late_actions: int = 0
    """How many came after the end. Their ids outlive the ride."""
    assigning: Action | None = None
    """An operator's `assign`, while its claim is out."""

    cancel_reason: str | None = None

    # From the beginning of the search.
    search_at: int | None = None
    """When a pre-booking's does."""
    awaits: Literal["rider", "queue"] | None = None
    """The machine that it has asked, while admitting or calling."""
    is_counted: bool = False
    """Its rider's machine may have it among the live rides."""
    is_in_line: bool = False
    """Its zone's queue will claim a driver for it when one joins."""
    queue_turn: QueueTurn | None = None

    # Searching and claiming.
    retry_at: int | None = None
    """When to ask again. Always set while searching, or a lost proposal would strand the ride.

    Also when to remind the ledger of a pre-booking, and to look for a matched driver who is silent.
    """
    retries: int = 0
    unanswered: int = 0
    """How often it has asked since a matcher last answered."""
    standing: bool = False
    """A matcher holds its search, and will propose when a driver turns up."""
    searches: int = 0
    last_search: SearchCounts | None = None
    candidates: list[Candidate] = field(default_factory=list)
    prior_trips: dict[str, PriorTrip] = field(default_factory=dict)
    claiming: Candidate | None = None
    claim_number: int = 0
    excluded: list[str] = field(default_factory=list)
    """Drivers who have declined or left it."""
    lapsed: list[str] = field(default_factory=list)
    """Drivers whose offer ran out."""
    not_accepted: bool = False
    """An offer failed, and no search has been answered since."""

    # From the offer on.
    driver: Candidate | None = None
    driver_version: int | None = None
    chain: Chain | None = None
    early_actions: list[Action] = field(default_factory=list)
    """Its driver's steps that came before its turn, and may have overtaken the end of the trip before."""
    offer_expires_at: int | None = None
    match_number: int = 0
    matched_at: int | None = None
    marks: list[StatusMark] = field(default_factory=list)
    """The statuses that the driver has pinged since the match, for the meter."""
    heard_at: int = 0
    """Of the driver's last ping, where silence loses the ride."""
    excused_until: int = 0
    """Before then silence does not lose the ride: the driver is on the way."""
    arrived_at: int | None = None
    waiting_since: int | None = None
    """For the meter: when the phone says that it arrived, or the booked time if that is later."""

    # From the start on.
    on_trip_ping_at: int | None = None
    started_at: int | None = None
    boarded_at: int | None = None
    """When the ping or action that started the trip was sent. A backlog must not change a fare."""
    boarded_by_ping: bool = False

    # The quote, from the first search on.
    priced: bool = False
    surge: float = 1.0
    tariff: Tariff | None = None
    extras: Extras | None = None
    trip: Leg | None = None
    """As estimated for the quote."""
    quoted_fare_cents: int | None = None
    is_quoted_for_later: bool = False
    """Its `quoteId` was for its `pickupAt`, and so had no surge."""
    untariffed_currency: str | None = None
    """For a product with no tariff: the currency of a fare that someone states."""

    # After the end.
    ended_at: int | None = None
    trip_ms: int | None = None
    receipt: Receipt | None = None
    """Set by the first `complete`, even one with no figures."""
    fare_given_by: Role = "driver"
    fee_cents: int | None = None

    def __post_init__(self) -> None:
        if self.state is State.UNSTATED:
            self.state = implied_state(self)

    @property
    def driver_id(self) -> str | None:
        return None if self.driver is None else self.driver.driver_id

    @property
    def awaits_turn(self) -> bool:
        return self.chain is not None and self.chain.awaits_turn

    @property
    def has_driver_since(self) -> int:
        """The match, or the end of the trip that the driver had to finish first."""
        return max(self.matched_at or 0, self.chain.ended_at if self.chain else 0)

    @property
    def due_at(self) -> int:
        """When the ride next needs waking. An offer runs its whole time, even past the search's."""
        if self.offer_expires_at is not None:
            return self.offer_expires_at
        return self.deadline_at if self.retry_at is None else min(self.retry_at, self.deadline_at)


def implied_state(ride: Ride) -> State:
    """What the other fields say. They must agree with `state`, since the first release reads only them."""
    if ride.status == "requested":
        if ride.offer_expires_at is not None:
            return State.OFFERED
        if ride.awaits:
            return State.ADMITTING if ride.awaits == "rider" else State.CALLING
        return State.SEARCHING if ride.claiming is None else State.CLAIMING
    if ride.status == "matched" and ride.awaits_turn:
        return State.NEXT
    if ride.status == "completed" or ride.reason in TIMEOUTS:
        return State.UNSETTLED if ride.receipt is None else State.SETTLED
    return State.CLOSED if ride.status in ("cancelled", "unmatched") else State(ride.status)


class PendingActions(Record):
    """Stands in for a ride that has actions to remember, and is not yet opened or already purged."""

    due_at: int
    cancels: list[Action] = field(default_factory=list)
    action_ids: list[str] = field(default_factory=list)
    status: Literal["unopened"] = "unopened"


RIDE = RecordCodec[Ride | PendingActions](Ride, PendingActions)


def is_repeat(identities: list[str], action: Action) -> bool:
    """The first release's dispatcher keeps the bare id, and its gate sends no record time."""
    if action.identity in identities or action.action_id in identities:
        return True
    return action.record_time is None and any(
        each.rpartition("@")[0] == action.action_id and _FROM_AN_OFFSET.search(each) for each in identities
    )


def remember_driver(driver_ids: list[str], driver_id: str) -> None:
    """Only an operator's `assign` can take a ride past the limit, and no search follows then."""
    driver_ids.append(driver_id)
    del driver_ids[:-MAX_DRIVERS_TRIED]


def remember_action(action_ids: list[str], action: Action) -> bool:
    """False for a repeat."""
    if is_repeat(action_ids, action):
        return False
    action_ids.append(action.identity)
    del action_ids[:-MAX_REMEMBERED_ACTIONS]
    return True

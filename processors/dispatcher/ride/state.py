"""All that the dispatcher knows of a ride, which is also a value of `ride-state`."""

from enum import StrEnum, auto

from msgspec import field

from processors.dispatcher.ride.stages import AnyStage, Assignment, Broadcast, assignment_of
from processors.pricing.fares import Quote
from processors.schema.commands import Action, Candidate
from processors.schema.drivers import Slot
from processors.schema.events import FareLine, SearchCounts
from processors.schema.local_rules import Terms
from processors.schema.requests import Request
from processors.schema.wire import Part, Record, RecordCodec

MAX_REMEMBERED_ACTIONS = 100
MAX_WAITING_ACTIONS = 5
MAX_DRIVERS_TRIED = 250
"""A ride remembers each driver who turned it down, and must fit in one record. After so many it gives up."""


class Timer(StrEnum):
    """Of several that are due, the first here fires first."""

    ROUTE_TIMEOUT = auto()
    PURGE = auto()
    METER_TIMEOUT = auto()
    FLICKER = auto()
    TRIP_TIMEOUT = auto()
    PICKUP_TIMEOUT = auto()
    OFFER_TIMEOUT = auto()
    SEARCH_TIMEOUT = auto()
    LEAD_BEGINS = auto()
    EARLY_ACTIONS = auto()
    OVERRUN = auto()
    ROLL_CALL = auto()
    ROUND_TIMEOUT = auto()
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
    BROADCAST = auto()
    """The driver has accepted a broadcast."""
    RESERVATION = auto()
    """A pre-booking wants the driver promised, and not yet held."""
    RESERVED = auto()
    """Its lead has begun, and it wants the driver who was promised."""
    HAIL = auto()


class PendingClaim(Part, omit_defaults=True):
    number: int
    candidate: Candidate | None = None
    """None for a queue's."""
    action: Action | None = None
    """The operator's `assign`, which gets its verdict with the answer."""
    is_standing: bool = False
    """No answer is on its way."""
    slot: Slot | None = None


class Reserved(Part):
    """The driver who is promised to a pre-booking."""

    driver_id: str
    claim_number: int
    slot: Slot | None
    """As the driver's machine has it. None if a repair has found that it does not."""


class Price(Part, omit_defaults=True):
    quote: Quote
    """The tariff that the ride opened with. The surge and the trip count only once it is locked."""
    currency: str | None
    is_locked: bool = False
    quoted_lines: list[FareLine] | None = None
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
    """Drivers whose offer ran out. Only a broadcast asks them again."""
    changed_in: int = 0
    """The sequence of the last event that changed its status or its driver."""
    searching_since: int | None = None
    """None if that is since its request."""
    reserved: Reserved | None = None
    stop_times: list[int | None] = field(default_factory=list)
    """When each stop that lies behind was reached. None for one that was passed over."""
    reroute: Action | None = None
    """It gets its verdict once the new route is measured."""
    is_rerouted: bool = False

    @property
    def tried(self) -> list[str]:
        return self.excluded + self.lapsed

    def note_tried(self, driver_id: str, has_lapsed: bool = False) -> None:
        """Past the limit, the longer list forgets its first driver."""
        self.excluded = [each for each in self.excluded if each != driver_id]
        self.lapsed = [each for each in self.lapsed if each != driver_id]
        (self.lapsed if has_lapsed else self.excluded).append(driver_id)
        if len(self.excluded) + len(self.lapsed) > MAX_DRIVERS_TRIED:
            del max(self.excluded, self.lapsed, key=len)[0]

    def listens_to(self, driver_id: str) -> bool:
        """Whether the driver has the ride, an offer of it, or its reservation."""
        if isinstance(self.stage, Broadcast):
            return self.stage.offer_to(driver_id) is not None
        return driver_id in (self.driver_id, self.reserved and self.reserved.driver_id)

    @property
    def assignment(self) -> Assignment | None:
        return assignment_of(self.stage)

    @property
    def driver_id(self) -> str | None:
        return own.driver_id if (own := self.assignment) else None

    def holds(self, driver_id: str, token: int) -> bool:
        """Or held when it ended."""
        return (own := self.assignment) is not None and (own.driver_id, own.token) == (driver_id, token)


class UnknownRide(Record, tag="unknown"):
    """Stands in for a ride that has actions to remember, and is not yet opened or already purged."""

    timers: dict[Timer, int] = field(default_factory=dict)
    waiting: list[Action] = field(default_factory=list)
    action_ids: list[str] = field(default_factory=list)

    def has_seen(self, action: Action) -> bool:
        return action.is_among([*self.action_ids, *(kept.identity for kept in self.waiting)])


RIDE = RecordCodec[Ride | UnknownRide](Ride | UnknownRide)


def remember(names: list[str], name: str, most: int) -> None:
    names.append(name)
    del names[:-most]

"""What the stages tell each other."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from partitioners.cells import Point
from processors.fares import Leg
from processors.fields import Status, Verb
from processors.records import DISPATCH_COMMANDS, Outgoing
from processors.wire import CamelCase, Codec

STALE_SEARCH_MS = 10_000
"""A matcher drops a search this old: its ride has asked again, or has ended."""

Phase = Literal["pickup", "trip"]
"""What a held driver's pings have shown: `trip` once one of them said `ON_TRIP`."""
Role = Literal["driver", "rider", "operator"]
EtaSource = Literal["straight_line", "road"]


@dataclass(slots=True)
class Request(CamelCase):
    """A value of `enriched-rider-requests`."""

    ride_id: str
    rider_id: str
    request_id: str | None
    product: str
    latitude: float
    longitude: float
    h3_cell: int
    h3_key: str
    dropoff_latitude: float | None
    dropoff_longitude: float | None
    requested_at: int
    received_at: int
    metadata: dict[str, Any] | None

    @property
    def dropoff(self) -> Point | None:
        if self.dropoff_latitude is None or self.dropoff_longitude is None:
            return None
        return self.dropoff_latitude, self.dropoff_longitude


class Candidate(NamedTuple):
    """One that an operator named has no known position."""

    driver_id: str
    latitude: float | None
    longitude: float | None
    distance_m: float | None
    eta_s: int | None
    ping_at: int
    eta_source: EtaSource = "straight_line"


CandidateRow = (
    tuple[str, float | None, float | None, float | None, int | None, int]
    | tuple[str, float | None, float | None, float | None, int | None, int, EtaSource]
)
"""Most candidates are never claimed, and a bare tuple costs a fifth as much to make and to read."""


@dataclass(slots=True)
class SearchCounts(CamelCase):
    """The candidates found, and the drivers in range that the search passed over before it stopped."""

    candidates: int = 0
    busy: int = 0
    stale: int = 0
    other_product: int = 0
    excluded: int = 0


@dataclass(slots=True)
class Versioned(CamelCase):
    v: Literal[1] = field(default=1, kw_only=True)


@dataclass(slots=True)
class Search(Versioned):
    """A value of `ride-searches`. `partition` is that of the enriched request, here and below."""

    request: Request
    partition: int
    excluded: list[str]
    priced: bool = False


@dataclass(slots=True)
class Hold(Versioned):
    """A driver's whole state, and a value of `driver-holds`."""

    driver_id: str
    ride_id: str | None = None
    version: int = 0
    phase: Phase | None = None
    trip_ended_at: int = 0
    """An `ON_TRIP` ping up to this time belongs to a completed trip, and says nothing of a later hold."""


@dataclass(slots=True)
class ToRide(Versioned):
    ride_id: str


@dataclass(slots=True)
class Open(ToRide):
    request: Request
    partition: int
    type: Literal["open"] = "open"


@dataclass(slots=True)
class Proposal(ToRide):
    request: Request
    partition: int
    candidates: list[CandidateRow]
    counts: SearchCounts
    surge: float = 1.0
    trip: Leg | None = None
    """From pickup to drop-off, by road."""
    type: Literal["proposal"] = "proposal"


@dataclass(slots=True)
class Grant(ToRide):
    driver_id: str
    claim_number: int
    version: int
    type: Literal["grant"] = "grant"


@dataclass(slots=True)
class Refusal(ToRide):
    driver_id: str
    claim_number: int
    type: Literal["refusal"] = "refusal"


@dataclass(slots=True)
class Report(ToRide):
    """A held driver's ping disagreed with the hold's phase."""

    driver_id: str
    version: int
    status: Status
    ping_at: int
    type: Literal["report"] = "report"


@dataclass(slots=True)
class Timeout(ToRide):
    due_at: int
    type: Literal["timeout"] = "timeout"


@dataclass(slots=True)
class Receipt(CamelCase):
    fare_cents: int | None = None
    tip_cents: int | None = None
    tolls_cents: int | None = None
    trip_distance_m: float | None = None
    passengers: int | None = None
    payment_type: str | None = None


@dataclass(slots=True)
class Action(ToRide):
    verb: Verb
    role: Role
    actor_id: str
    action_id: str
    received_at: int
    driver_id: str | None = None
    """Whom to assign."""
    receipt: Receipt = field(default_factory=Receipt)
    type: Literal["action"] = "action"


@dataclass(slots=True)
class ToDriver(Versioned):
    driver_id: str


@dataclass(slots=True)
class Claim(ToDriver):
    ride_id: str
    claim_number: int
    type: Literal["claim"] = "claim"


@dataclass(slots=True)
class Board(ToDriver):
    """Moves the hold to the phase `trip`."""

    version: int
    type: Literal["board"] = "board"


@dataclass(slots=True)
class Release(ToDriver):
    version: int
    trip_ended_at: int = 0
    type: Literal["release"] = "release"


RideCommand = Open | Proposal | Grant | Refusal | Report | Timeout | Action
DriverCommand = Claim | Board | Release
Command = RideCommand | DriverCommand

REQUEST = Codec[Request](Request)
SEARCH = Codec[Search](Search)
HOLD = Codec[Hold](Hold)
COMMAND = Codec[Command](Annotated[Command, Field(discriminator="type")])


def addressee(command: Command) -> bytes:
    return (command.driver_id if isinstance(command, ToDriver) else command.ride_id).encode()


def command_record(command: Command) -> Outgoing:
    return Outgoing(DISPATCH_COMMANDS, addressee(command), COMMAND.encode(command))

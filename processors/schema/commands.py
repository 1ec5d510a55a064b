"""What the stages tell each other."""

from typing import Any, Literal, NamedTuple, Self

from msgspec import Raw, field
from msgspec.structs import replace

from partitioners.cells import CELL_RESOLUTION, Point, cell_to_resolution, is_cell
from processors.policy.local_rules import Terms
from processors.pricing.meter import StatusMark
from processors.pricing.tariffs import Leg
from processors.schema.events import EtaSource, QueueTurn, Role, SearchCounts
from processors.schema.fields import Status, Verb, check_passable
from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.topics import DISPATCH_COMMANDS
from processors.schema.wire import Part, Record, RecordCodec

OPEN_DELAY_MS = 250
"""A ride's first proposal opens it too, so its `Open` is a safeguard that the gate can keep this long."""
LONGEST_RENEWAL_MS = 15_000
"""A ride asks at least this often while its search stands, since a matcher that crashes forgets it."""
_LATEST_MS = 1 << 62

Phase = Literal["handover", "pickup", "trip"]
"""What a held driver's pings have shown: `trip` once one of them said `ON_TRIP`. A chained ride is in
`handover` until one says `AVAILABLE`, since up to then `ON_TRIP` may mean the trip before."""
Forfeit = Literal["trip", "declined", "declined elsewhere"]
"""Why a released driver gets no place in a queue back. Turning down a pickup elsewhere costs no place."""
ZONE_KEY, RIDER_KEY = b"\xffz", b"\xffr"
"""Begin the keys of those machines. No ride's or driver's id does, since it is UTF-8."""


class Request(Part, omit_defaults=True):
    """A value of `enriched-rider-requests`. `RideEvent` has each of its fields too."""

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
    city: str | None = None
    zone: str | None = None
    pickup_at: int | None = None
    requires: list[str] | None = None
    min_seats: int | None = None
    excluded_driver_ids: list[str] | None = None
    quote_id: str | None = None
    booked_by: str | None = None

    @property
    def pickup(self) -> Point:
        return self.latitude, self.longitude

    @property
    def needs(self) -> tuple[list[str], int] | None:
        return (self.requires or [], self.min_seats or 0) if self.requires or self.min_seats else None

    @property
    def dropoff(self) -> Point | None:
        if self.dropoff_latitude is None or self.dropoff_longitude is None:
            return None
        return self.dropoff_latitude, self.dropoff_longitude

    def check(self) -> None:
        """Raises `InvalidRecordError` for one that no gate wrote, and that would stop a stage at each try."""
        dropoff = self.dropoff or (0, 0)
        if not (
            abs(self.latitude) <= 90 >= abs(dropoff[0]) and abs(self.longitude) <= 180 >= abs(dropoff[1])
        ):
            raise InvalidRecordError("the pickup or the drop-off is not a position")
        if not (0 <= self.received_at < _LATEST_MS and abs(self.requested_at) < _LATEST_MS):
            raise InvalidRecordError("receivedAt or requestedAt is not a time")
        if not (0 <= (self.pickup_at or 0) < _LATEST_MS and 0 <= (self.min_seats or 0) < _LATEST_MS):
            raise InvalidRecordError("pickupAt or minSeats is out of range")
        if not (is_cell(self.h3_cell) and cell_to_resolution(self.h3_cell) == CELL_RESOLUTION):
            raise InvalidRecordError(f"h3Cell {self.h3_cell} is not a pickup's cell")
        if self.metadata:
            try:
                check_passable(self.metadata, 1)
            except ValueError as error:
                raise InvalidRecordError(f"metadata {error}") from None


class Candidate(NamedTuple):
    """A driver whom a ride may claim. Its position is None if an operator named it.

    Stored as a list, so an older release cannot read one with more fields.
    """

    driver_id: str
    latitude: float | None
    longitude: float | None
    distance_m: float | None
    eta_s: int | None
    ping_at: int
    eta_source: EtaSource = "straight_line"


class Search(Record):
    """A value of `ride-searches`. `partition` is that of the enriched request, here and below."""

    request: Request
    partition: int
    excluded: list[str]
    priced: bool = False
    withdrawn: bool = False
    """The ride no longer searches, so its standing search can go."""
    is_no_demand: bool = False
    """With `withdrawn`: the ride was cancelled or refused, so it must not raise the surge of other riders."""
    terms: Terms | None = None
    """None takes those of the pickup."""
    roll_call: tuple[str, int] | None = None
    """Asks only when this driver, held under this version, was last heard."""
    has_driver: str | None = None
    """A chained ride's, who may come later than promised. It asks whether a free driver would be sooner."""

    def waiting_since(self, usual_lead_s: float) -> float:
        """A pre-booking's rider waits from when its search begins."""
        lead_s = float((self.terms or {}).get("schedule_lead_s", usual_lead_s) or 0)
        return max(self.request.received_at, (self.request.pickup_at or 0) - 1000 * lead_s)


class Watch(NamedTuple):
    """What a ride wants to hear of its driver's pings."""

    statuses: bool
    silence_ms: int | None = None


class Suspension(Part):
    """An operator's last word on whether a driver may get rides."""

    is_on: bool
    operator_id: str
    action_id: str
    at: int


class TripEnd(Part):
    """Where a trip ends, for a driver who may be given a next ride."""

    dropoff: Point
    within_m: float
    seconds_per_m: float
    """The pace of the trip's estimate, by straight line."""


class NextRide(Part):
    """A second hold on a driver, which becomes the first when that ends."""

    ride_id: str
    version: int
    watch: Watch | None


class PriorTrip(Part):
    """What a candidate must finish first."""

    version: int
    left_s: int


class Hold(Record):
    """A driver's whole state, and a value of `driver-holds`."""

    driver_id: str
    ride_id: str | None = None
    version: int = 0
    phase: Phase | None = None
    trip_ended_at: int = 0
    """An `ON_TRIP` ping up to this time belongs to a completed trip, and says nothing of a later hold."""
    last_trip: tuple[str, int] | None = None
    """That trip's ride and version, since a phone's buffer may yet correct its time."""
    watch: Watch | None = None
    """None in a hold of the first release, for which the settings say."""
    zones: tuple[str, ...] = ()
    """Those with a queue that remember the driver. They hear of each change."""
    suspension: Suspension | None = None
    trip_end: TripEnd | None = None
    next_ride: NextRide | None = None
    granted: int = 0
    """The last version that a next ride got, which no other may get even if that ride is given up."""

    @property
    def ride_ids(self) -> list[str]:
        if self.ride_id is None:
            return []
        return [self.ride_id, self.next_ride.ride_id] if self.next_ride else [self.ride_id]

    @property
    def takes_next(self) -> bool:
        return self.trip_end is not None and self.next_ride is None and not self.is_suspended

    @property
    def last_version(self) -> int:
        return max(self.version, self.granted)

    def without_rides(self) -> Self:
        return replace(self, ride_id=None, phase=None, watch=None, trip_end=None, next_ride=None)

    @property
    def is_suspended(self) -> bool:
        return self.suspension is not None and self.suspension.is_on


class ToRide(Record, tag=str.lower):
    """A command for a ride's machine. Its field `type` is its class's name in lower case, or its `tag`."""

    ride_id: str


class Open(ToRide):
    request: Request
    partition: int
    overloaded: bool = False
    """The gate has shed the request, so no matcher will search for it."""
    first_received_at: int | None = None
    """Set if a repair has renewed the request. Its quote is judged by this time."""


class Proposal(ToRide):
    request: Request
    partition: int
    candidates: list[Candidate]
    counts: SearchCounts
    surge: float = 1.0
    trip: Leg | None = None
    """From pickup to drop-off, by road."""
    standing: bool = False
    """There is no candidate, and the matcher will propose again unasked when a driver turns up."""
    unsearched: Literal["overloaded", "handed_back"] | None = None
    """Why there was no search: the request is shed, or its standing search is now another matcher's."""
    prior_trips: dict[str, PriorTrip] = field(default_factory=dict)
    """By candidate, of those on a trip."""


class Alternative(ToRide):
    """Answers a search that `has_driver`: the soonest free driver, and the ride's own by the same measure."""

    driver_id: str
    eta_s: int | None
    """None if the driver is offline, long silent or out of range."""
    candidate: Candidate


class Called(Part):
    """A driver whose turn has come in a zone's queue."""

    zone: str
    latitude: float
    longitude: float
    ping_at: int
    turn: QueueTurn


class Grant(ToRide):
    driver_id: str
    claim_number: int
    version: int
    called: Called | None = None
    after_ride_id: str | None = None


class TurnCame(ToRide):
    """The driver's trip has ended, and the next ride is now the one in hand."""

    driver_id: str
    version: int
    available_at: int | None
    """Of the ping that ended that trip, if one did."""
    was_cancelled: bool = False
    ended_at: int = 0
    """When that trip did. Only the first telling has it."""


class TurnLost(ToRide):
    """The driver has been suspended before the next ride's turn."""

    driver_id: str
    version: int


class Refusal(ToRide):
    driver_id: str
    claim_number: int
    is_suspended: bool = False


class QueueEmpty(ToRide):
    """The queue has nobody for the ride, and will claim a driver for it unasked when one joins."""

    claim_number: int
    turn: QueueTurn


class RiderAnswer(ToRide):
    has_room: bool


class DriverHeard(ToRide):
    driver_id: str
    version: int
    at: int
    is_answer: bool = False
    """To a roll call. So a matcher is at work, and silence is the driver's."""


class DriverStatusChanged(ToRide, tag="report"):
    """A held driver's ping disagreed with the hold's phase, or with the ping before it."""

    driver_id: str
    version: int
    status: Status
    ping_at: int
    sequence: int = 0
    clock_offset_ms: int = 0
    is_late: bool = False
    """It is from a phone's buffer, so it says what was and not what is."""

    @classmethod
    def of(cls, ride_id: str, driver_id: str, version: int, mark: StatusMark, is_late: bool = False) -> Self:
        ping_at, sequence, status, clock_offset_ms = mark
        return cls(ride_id, driver_id, version, status, ping_at, sequence, clock_offset_ms, is_late)

    @property
    def mark(self) -> StatusMark:
        return StatusMark(self.ping_at, self.sequence, self.status, self.clock_offset_ms)


class Timeout(ToRide):
    due_at: int


class Receipt(Part):
    fare_cents: int | None = None
    tip_cents: int | None = None
    tolls_cents: int | None = None
    trip_distance_m: float | None = None
    passengers: int | None = None
    payment_type: str | None = None


class Action(ToRide):
    verb: Verb
    role: Role
    actor_id: str
    action_id: str
    received_at: int
    driver_id: str | None = None
    """Whom to assign."""
    receipt: Receipt = field(default_factory=Receipt)
    occurred_at: int | None = None
    pickup_at: int | None = None
    cancel_reason: str | None = None
    record_time: int | None = None
    """Set if the id is the record's offset, which comes again when a topic is made anew."""

    @property
    def identity(self) -> str:
        """What a repeat has in common with it."""
        return self.action_id if self.record_time is None else f"{self.action_id}@{self.record_time}"


class ToDriver(Record, tag=str.lower):
    driver_id: str


class Claim(ToDriver):
    ride_id: str
    claim_number: int
    watch: Watch | None = None
    called: Called | None = None
    after_version: int | None = None
    """A driver who is still on the trip with this version may be given as the next."""


class MarkStarted(ToDriver):
    """Ends the watch for silence, and any handover."""

    version: int
    trip_end: TripEnd | None = None


class MarkAvailable(ToDriver):
    """Ends a handover."""

    version: int


class AskTurn(ToDriver):
    """Has the driver's machine say `TurnCame` again if it is so, since that can overtake its grant."""

    version: int


class Enlist(ToDriver):
    """Has the driver's machine tell a zone of its hold, now and after each change; or no longer."""

    zone: str
    is_over: bool = False


class MarkOnTrip(ToDriver, tag="board"):
    """Moves the hold to the phase `trip`."""

    version: int


class Release(ToDriver):
    version: int
    trip_ended_at: int = 0
    forfeit: Forfeit | None = None
    by_ping: bool = False
    """An `AVAILABLE` ended the trip."""
    ended_at: int = 0
    """By the meter, if a next ride may follow."""
    zone: str | None = None
    """Of the ride's pickup."""


class SetSuspension(ToDriver):
    suspension: Suspension


class LateStatuses(ToDriver):
    """From a phone's buffer. Matchers see its pings in any order, or if they were overtaken, not at all."""

    marks: list[StatusMark]
    after_version: int | None = None
    """They were given to the trip with this version, which had ended by then."""


class ToZone(Record, tag=str.lower):
    zone: str
    """Its name. A zone with no queue has several machines, and this ends with `#` and a number."""


class Sighting(NamedTuple):
    driver_id: str
    first_sent_at: int
    """Of the first of the unbroken run of pings in the zone that this one belongs to."""
    first_received_at: int
    sent_at: int
    received_at: int
    is_inside: bool | None
    """None if the fix is too coarse to tell."""
    ping: Raw
    """A value of `driver-locations`."""


class Sightings(ToZone):
    seen: list[Sighting]
    grace_ms: int
    after_gap: bool = False
    """Pings were lately lost, so the silence before these may not have been the drivers'."""
    gap_until: int | None = None
    """When that ended. None is just now."""


class CallQueue(ToZone):
    """Has the zone claim for a ride the fit, free driver who has waited longest."""

    ride_id: str
    claim_number: int
    product: str
    requires: list[str]
    min_seats: int
    excluded: list[str]
    watch: Watch
    ttl_ms: int
    until: int


class LeaveLine(ToZone):
    """The ride no longer waits for a driver to join."""

    ride_id: str


class HoldChanged(ToZone):
    driver_id: str
    version: int
    is_held: bool
    forfeit: Forfeit | None = None
    is_suspended: bool = False


class Dismiss(ToZone):
    """The driver has since been in so many other queues that this one will hear no more of the hold."""

    driver_id: str


class ZoneTimeout(ToZone):
    due_at: int


class ToRider(Record, tag=str.lower):
    rider_id: str
    ride_id: str


class AddRide(ToRider):
    most: int


class RemoveRide(ToRider):
    pass


RideCommand = (
    Open
    | Proposal
    | Alternative
    | Grant
    | TurnCame
    | TurnLost
    | Refusal
    | QueueEmpty
    | RiderAnswer
    | DriverStatusChanged
    | DriverHeard
    | Timeout
    | Action
)
DriverCommand = (
    Claim
    | AskTurn
    | MarkAvailable
    | MarkStarted
    | MarkOnTrip
    | Release
    | Enlist
    | SetSuspension
    | LateStatuses
)
ZoneCommand = Sightings | CallQueue | LeaveLine | HoldChanged | Dismiss | ZoneTimeout
RiderCommand = AddRide | RemoveRide
Command = RideCommand | DriverCommand | ZoneCommand | RiderCommand

REQUEST = RecordCodec[Request](Request)
SEARCH = RecordCodec[Search](Search)
HOLD = RecordCodec[Hold](Hold)
COMMAND = RecordCodec[Command](Command)


def addressee(command: Command) -> bytes:
    """The key of the command, and of its machine's state."""
    if isinstance(command, ToRide):
        return command.ride_id.encode()
    if isinstance(command, ToDriver):
        return command.driver_id.encode()
    return (
        ZONE_KEY + command.zone.encode()
        if isinstance(command, ToZone)
        else RIDER_KEY + command.rider_id.encode()
    )


def command_record(command: Command) -> Outgoing:
    return Outgoing(DISPATCH_COMMANDS, addressee(command), COMMAND.encode(command))

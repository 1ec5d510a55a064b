"""The values of `dispatch-commands`. Each is for one ride's, driver's, zone's, rider's or alarm's machine."""

from typing import Literal

from msgspec import Raw, field

from partitioners.cells import Point
from processors.schema.drivers import (
    BookingState,
    Hindrance,
    Registration,
    SetOut,
    Share,
    Slot,
    Stop,
    Suspension,
    TripEnd,
    Watch,
)
from processors.schema.events import (
    EtaSource,
    FareLine,
    PublicProfile,
    QueueTurn,
    Role,
    SearchCounts,
    Waypoint,
)
from processors.schema.fields import Verb
from processors.schema.marks import StatusMark
from processors.schema.records import Outgoing
from processors.schema.requests import Request
from processors.schema.tariffs import Leg
from processors.schema.topics import DISPATCH_COMMANDS
from processors.schema.wire import Part, Record, RecordCodec

OPEN_DELAY_MS = 250
"""A ride's first proposal opens it too, so its `Open` is a safeguard that the gate can keep this long."""
ZONE_KEY, RIDER_KEY, ALARM_KEY = b"\xffz", b"\xffr", b"\xffa"
"""Begin the keys of those machines. No ride's or driver's id does, since it is UTF-8."""

Forfeit = Literal["trip", "declined", "declined elsewhere"]
"""Why a released driver gets no place in a queue back. Turning down a pickup elsewhere costs no place."""


class TripAhead(Part):
    """What a candidate must finish first."""

    revision: int
    """Of the driver's plan, as the matcher saw it."""
    left_s: int


class Promise(Part):
    """The latest times of a shared ride's pickup and drop-off."""

    pickup_by: int
    dropoff_by: int
    pickup_at: int
    """The estimate on which they rest."""


class Placement(Part):
    """Where a matcher would put a shared ride in the plan of a driver who takes several parties at once."""

    seats: int
    revision: int | None
    """Of the plan, as the matcher saw it. None for an empty one."""
    pickup_index: int
    dropoff_index: int
    """Each counts the plan's own stops that come before the new one."""
    legs_ms: list[int]
    """For each stop of the new plan."""
    set_out: SetOut


class Candidate(Part, omit_defaults=True):
    """A driver whom a ride may claim. One whom an operator named has no place and no ETA."""

    driver_id: str
    ping_at: int
    latitude: float | None = None
    longitude: float | None = None
    distance_m: float | None = None
    eta_s: int | None = None
    eta_source: EtaSource = "straight_line"
    trip_ahead: TripAhead | None = None
    dropoff_eta_s: int | None = None
    promise: Promise | None = None
    placement: Placement | None = None

    @property
    def place(self) -> Point | None:
        return None if self.latitude is None or self.longitude is None else (self.latitude, self.longitude)

    @property
    def is_free(self) -> bool:
        return self.trip_ahead is None and (self.placement is None or self.placement.revision is None)


class Called(Part):
    """A driver whose turn has come in a zone's queue."""

    zone: str
    latitude: float
    longitude: float
    ping_at: int
    turn: QueueTurn


class Wanted(Part, omit_defaults=True):
    """The booking that a ride wants of a driver."""

    ride_id: str
    claim_number: int
    """Names one of the ride's pending claims. The answer repeats it."""
    state: BookingState
    stops: list[Stop]
    """A migrated claim has none, and the driver's machine then asks the ride for them."""
    watch: Watch
    pickup_at: int = 0
    """A pre-booking's trip begins no earlier."""
    slot: Slot | None = None
    """Set if the ride wants a reservation, and no booking yet."""
    is_shadow: bool = False
    """The ride wants only the answer, and no booking."""
    is_test: bool = False
    """The ride is of a test product, whose drivers need no licence."""
    party: int = 1


class RouteNews(Part, omit_defaults=True):
    """From a ride that has stops or was rerouted. Its driver's inbox hears of the plan."""

    sequence: int
    """Of the ride's last event."""
    car_at: Point | None = None
    left_s: int | None = None
    """Set if the trip under way has a new route. A chained ride then hears of its new time."""


class NewRoute(Part, omit_defaults=True):
    """What a `reroute` changes. None leaves that part as it is."""

    dropoff: Point | None = None
    stops: list[Waypoint] | None = None
    dropoff_address: str | None = None
    """That of a new drop-off. The former address goes in any case."""


class Receipt(Part, omit_defaults=True):
    fare_cents: int | None = None
    tip_cents: int | None = None
    tolls_cents: int | None = None
    trip_distance_m: float | None = None
    passengers: int | None = None
    payment_type: str | None = None
    fare_lines: list[FareLine] | None = None
    """They add up to `fare_cents`."""


class ToRide(Record, tag=str.lower):
    """The field `type` of this and every other command is its class's name in lower case."""

    ride_id: str


class Open(ToRide):
    request: Request
    partition: int
    """That of the enriched request, to which the match will go."""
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
    is_for_broadcast: bool = False


class WideFind(ToRide):
    """One matcher's answer to a `WideSearch`."""

    partitions: list[int]
    """Those of the partitions that were asked for which it answers."""
    candidates: list[Candidate]
    driver_id: str | None = None
    """As in the question."""
    is_on_trip: bool = False
    """That driver pings `ON_TRIP`, and so is no candidate."""


class WayAhead(ToRide):
    """The answer to a `RouteCall`."""

    points: list[Point]
    by_road: Leg | None


class Alternative(ToRide):
    """The soonest free driver for a chained ride, and its own driver's ETA by the same measure."""

    current_driver_id: str
    current_eta_s: int | None
    """None if that driver is offline, long silent or out of range."""
    candidate: Candidate


class Grant(ToRide):
    driver_id: str
    claim_number: int
    token: int
    """0 for a reservation, which has no booking."""
    called: Called | None = None
    after_ride_id: str | None = None
    """The ride before this one in the driver's plan."""
    profile: PublicProfile | None = None
    share: Share | None = None
    stop_order: list[str] = field(default_factory=list)
    """For a ride that shares the car: the ride of each stop in the new plan."""


class Refusal(ToRide):
    driver_id: str
    claim_number: int
    reason: Hindrance = "driver_busy"
    conflict_ride_id: str | None = None
    """The reservation that stands in the way."""


class QueueEmpty(ToRide):
    """The queue has nobody for the ride, and will claim a driver for it unasked when one joins."""

    claim_number: int
    turn: QueueTurn


class RiderAnswer(ToRide):
    has_room: bool


class OfBooking(ToRide):
    """News of the ride's driver. The ride ignores it once it has lost the booking with this token."""

    driver_id: str
    token: int


class NowInHand(OfBooking):
    """The trip before has ended, and the ride is now the first in the driver's plan."""

    previous_trip_ended_at: int
    was_cancelled: bool = False


class TripAheadChanged(OfBooking):
    """The trip before has a new route."""

    left_s: int
    dropoff: Point


class NewTimes(OfBooking):
    """The plan of a shared car has changed."""

    revision: int
    pickup_at: int | None
    """None once the rider is aboard."""
    dropoff_at: int


class BookingLost(OfBooking):
    """The driver has been suspended before the ride was in hand."""


class DriverNear(OfBooking):
    """The car is within `approaching_s` of the pickup."""


class DriverHeard(OfBooking):
    at: int
    is_answer: bool = False
    """It answers a roll call, and other drivers' pings are coming. So any silence is the driver's own."""


class StatusReport(OfBooking):
    mark: StatusMark
    is_late: bool = False
    """The ping is from a phone's buffer, so it says what was and not what is."""


class TrackReport(OfBooking):
    """Some of the driver's fixes. Reports may overlap, repeat and come in any order."""

    track: bytes
    is_last: bool = False
    """It answers `Booking.awaits_track`, and the car is in this matcher's partitions."""


class Retell(ToRide):
    """Has the ride tell its driver's machine again how far it is, after that may have been lost."""


class Timeout(ToRide):
    due_at: int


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
    stop_index: int | None = None
    route: NewRoute | None = None
    if_sequence: int | None = None

    @property
    def identity(self) -> str:
        """What a repeat has in common with it."""
        return self.action_id if self.record_time is None else f"{self.action_id}@{self.record_time}"

    def is_among(self, remembered: list[str]) -> bool:
        """Whether it is a repeat. After a repair a ride has only the plain ids, which the ledger gives."""
        return self.identity in remembered or self.action_id in remembered


class ToDriver(Record, tag=str.lower):
    driver_id: str


class Claim(ToDriver):
    """Asks for a booking or a reservation. The answer is a `Grant` or a `Refusal`."""

    wanted: Wanted
    found_at: int = 0
    seen_revision: int | None = None
    """Set if the ride may follow the driver's trip: see `Driver.can_take`."""
    called: Called | None = None
    eta_s: int = 0
    """To the pickup, if that is known."""
    placement: Placement | None = None
    """Without one, the booking goes at the end of the plan."""


class Progress(ToDriver):
    """The booking has moved on, and these of its stops are still ahead."""

    token: int
    state: BookingState
    stops: list[Stop]
    has_pinged_on_trip: bool = False
    trip_end: TripEnd | None = None
    awaits_track: bool = False
    route: RouteNews | None = None
    has_arrived: bool = False
    """The car waits at the pickup of a ride that shares it."""


class Release(ToDriver):
    token: int
    forfeit: Forfeit | None = None
    zone: str | None = None
    """Of the ride's pickup."""
    completed_at: int = 0
    """The time of the ping or action that completed the trip. 0 if the ride ended otherwise."""
    completed_by_ping: bool = False
    meter_stopped_at: int = 0


class Unreserve(ToDriver):
    ride_id: str
    claim_number: int


class LiveStatus(ToDriver):
    """A matcher has read a ping whose status is news to the booking with this token."""

    token: int
    mark: StatusMark
    track: bytes = b""
    """The fixes that the matcher had yet to report."""


class LateStatuses(ToDriver):
    """From a phone's buffer. Matchers see its pings in any order, or if they were overtaken, not at all."""

    marks: list[StatusMark]
    after_token: int | None = None
    """The trip with this token has handed them back, since it had ended by their time."""
    track: bytes = b""
    oldest_at: int = 0
    """The time of the buffer's first ping."""


class Enlist(ToDriver):
    """Has the driver's machine tell a zone whether the driver is free, now and after each change."""

    zone: str


class Discharge(ToDriver):
    """The zone has forgotten the driver, and wants to hear no more."""

    zone: str


class SetSuspension(ToDriver):
    suspension: Suspension


class EndSuspension(ToDriver):
    """Lifts a suspension that was to last no longer than this."""

    due_at: int


class SetProfile(ToDriver):
    registration: Registration


class ToAlarm(Record, tag=str.lower):
    """A driver's machine has no timers. Its alarm wakes it when a suspension ends."""

    driver_id: str
    due_at: int


class SetAlarm(ToAlarm):
    pass


class AlarmTimeout(ToAlarm):
    pass


class ToZone(Record, tag=str.lower):
    zone: str
    """Its name. A zone with no queue has several machines, and this ends with `#` and a number."""


class Sighting(Part):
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
    gap_until: int = 0
    """Pings were lately lost up to this time, so the silence before it may not have been the drivers'."""


class CallQueue(ToZone):
    """Has the zone claim for a ride the fit, free driver who has waited longest."""

    wanted: Wanted
    product: str
    requires: list[str]
    min_seats: int
    excluded: list[str]
    ttl_ms: int
    until: int


class LeaveLine(ToZone):
    """The ride no longer waits for a driver to join."""

    ride_id: str


class DriverChanged(ToZone):
    driver_id: str
    revision: int
    is_held: bool
    is_suspended: bool = False
    forfeit: Forfeit | None = None


class Dismiss(ToZone):
    """The driver has since been in so many other queues that this one will hear no more of them."""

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
    | WideFind
    | WayAhead
    | Alternative
    | Grant
    | Refusal
    | QueueEmpty
    | RiderAnswer
    | NowInHand
    | TripAheadChanged
    | NewTimes
    | BookingLost
    | DriverHeard
    | DriverNear
    | StatusReport
    | TrackReport
    | Retell
    | Timeout
    | Action
)
DriverCommand = (Claim | Progress | Release | Unreserve | LiveStatus | LateStatuses | Enlist | Discharge) | (
    SetSuspension | EndSuspension | SetProfile
)
ZoneCommand = Sightings | CallQueue | LeaveLine | DriverChanged | Dismiss | ZoneTimeout
RiderCommand = AddRide | RemoveRide
AlarmCommand = SetAlarm | AlarmTimeout
Command = RideCommand | DriverCommand | ZoneCommand | RiderCommand | AlarmCommand

COMMAND = RecordCodec[Command](Command)


def addressee(command: Command) -> bytes:
    """The key of the command, and of its machine's state."""
    if isinstance(command, ToRide):
        return command.ride_id.encode()
    if isinstance(command, ToDriver):
        return command.driver_id.encode()
    if isinstance(command, ToZone):
        return ZONE_KEY + command.zone.encode()
    if isinstance(command, ToAlarm):
        return ALARM_KEY + command.driver_id.encode()
    return RIDER_KEY + command.rider_id.encode()


def undoing(grant: Grant) -> Release | Unreserve:
    """What gives back a grant that its ride does not want."""
    if grant.token:
        return Release(grant.driver_id, grant.token)
    return Unreserve(grant.driver_id, grant.ride_id, grant.claim_number)


def command_record(command: Command) -> Outgoing:
    return Outgoing(DISPATCH_COMMANDS, addressee(command), COMMAND.encode(command))

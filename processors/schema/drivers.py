"""A driver's plan: the value of `driver-holds`. The dispatcher writes it; matchers and the API read it."""

from typing import Literal, get_args

from msgspec import field

from partitioners.cells import Point
from processors.schema.events import PublicProfile, StopKind
from processors.schema.wire import Part, Record, RecordCodec

BookingState = Literal["offered", "committed", "aboard"]
_STATES_IN_ORDER = get_args(BookingState)
Hindrance = Literal[
    "driver_busy",
    "driver_suspended",
    "driver_unlicensed",
    "driver_reserved",
    "reservation_conflict",
    "too_many_reservations",
]
"""Why a driver's machine refuses a claim."""
MAX_RESERVATIONS = 200
MAX_SHARED_RIDES = 8
"""In one plan."""


def is_before(state: BookingState, other: BookingState) -> bool:
    return _STATES_IN_ORDER.index(state) < _STATES_IN_ORDER.index(other)


class Stop(Part, omit_defaults=True):
    """Only the stops of rides that share a car have times."""

    ride_id: str
    kind: StopKind
    latitude: float
    longitude: float
    earliest_at: int = 0
    latest_at: int = 0
    leg_ms: int = 0
    """The estimated drive from the stop before, or else from `Driver.set_out`."""

    @property
    def point(self) -> Point:
        return self.latitude, self.longitude

    @property
    def is_shared(self) -> bool:
        return self.latest_at > 0


class Watch(Part, omit_defaults=True):
    """What a ride wants to hear of its driver's pings."""

    statuses: bool = False
    silence_ms: int | None = None
    """The ride wants to know that pings still come, since it leaves a driver who is silent for so long."""
    approaching_ms: int | None = None
    """The ride wants to know when the car is so near its pickup."""


class TripEnd(Part):
    """Where a trip ends, and how near to there its driver may be given a next ride."""

    dropoff: Point
    within_m: float
    seconds_per_m: float
    """The pace of the trip's estimate, by straight line."""


class Handover(Part):
    """How the trip before a chained ride ended. Until an `AVAILABLE` comes, `ON_TRIP` may mean that trip."""

    ended_at: int
    was_cancelled: bool = False
    ended_by_ping: bool = False
    available_at: int | None = None
    """The time of that ping. Pings up to then belong to the trip before."""


class Share(Part):
    """A ride's part of a car that it may share."""

    party: int
    seats: int
    """All of the car's."""


class SetOut(Part):
    """Where and when a car was last known to head for its first stop."""

    place: Point
    at: int


class Booking(Part, omit_defaults=True):
    """One ride's hold on the driver."""

    ride_id: str
    token: int
    """Rises with each booking of this driver. Only a command with this token can change the booking."""
    state: BookingState
    watch: Watch
    found_at: int = 0
    """The time of the ping by which the driver was found."""
    has_pinged_on_trip: bool = False
    trip_end: TripEnd | None = None
    handover: Handover | None = None
    awaits_track: bool = False
    """The trip is over, and its meter waits for the fixes that matchers have yet to report."""
    route_sequence: int = 0
    """That of the last `RouteNews`. Unless it is 0, the driver's inbox hears of each change of the plan."""
    share: Share | None = None
    """Either all of a driver's bookings have one, or none has."""


class Slot(Part):
    """The time that a pre-booking needs of its driver."""

    pickup: Point
    end: Point
    guarded_from: int
    """From then on the driver gets no ride that may make them late."""
    search_at: int
    """The driver must be free by then, to be given the ride."""
    pickup_at: int
    ends_at: int


class Reservation(Part):
    """A pre-booking that is promised to the driver. Unlike a booking, it is no hold."""

    ride_id: str
    claim_number: int
    slot: Slot


class CompletedTrip(Part):
    """A phone's buffer may yet correct this trip's time."""

    ride_id: str
    token: int
    completed_at: int
    """Pings up to then belong to this trip or an earlier one."""


class Profile(PublicProfile):
    licensed_until: str | None = None
    """The licence's last day, as in 2027-03-31."""

    @property
    def public(self) -> PublicProfile:
        return PublicProfile(self.name, self.plate, self.vehicle)


class Registration(Part):
    """An operator's last word on who a driver is."""

    profile: Profile | None
    action_id: str
    at: int


class Suspension(Part):
    """An operator's last word on whether a driver may get rides."""

    is_on: bool
    operator_id: str
    action_id: str
    at: int
    reason: str | None = None
    until: int | None = None


class Driver(Record):
    driver_id: str
    revision: int = 0
    """Rises with each change of the bookings, the stops, the reservations, the profile or the suspension."""
    bookings: list[Booking] = field(default_factory=list)
    """In the order in which the driver serves them. Shared rides are in the order of their tokens."""
    stops: list[Stop] = field(default_factory=list)
    """Those that lie ahead, in order."""
    suspension: Suspension | None = None
    last_token: int = 0
    last_trip: CompletedTrip | None = None
    queues: list[str] = field(default_factory=list)
    """The zones whose queues remember the driver. They hear of each change."""
    reservations: list[Reservation] = field(default_factory=list)
    """In the order of their pickups."""
    registration: Registration | None = None
    set_out: SetOut | None = None

    @property
    def profile(self) -> Profile | None:
        return self.registration.profile if self.registration else None

    @property
    def accepted_stops(self) -> list[Stop]:
        """An offer is not yet work."""
        accepted = {booking.ride_id for booking in self.bookings if booking.state != "offered"}
        return [stop for stop in self.stops if stop.ride_id in accepted]

    @property
    def in_hand(self) -> Booking | None:
        return self.bookings[0] if self.bookings else None

    @property
    def is_pooled(self) -> bool:
        """Whether the driver's rides share the car."""
        return bool(self.bookings) and self.bookings[0].share is not None

    @property
    def in_service(self) -> list[Booking]:
        """The bookings that need not wait for another to end."""
        return self.bookings[:1] if len(self.bookings) > 1 and not self.is_pooled else self.bookings

    @property
    def is_suspended(self) -> bool:
        return self.suspension is not None and self.suspension.is_on

    @property
    def open_end(self) -> TripEnd | None:
        """The end of the driver's trip, if a next ride may follow it."""
        return self.bookings[0].trip_end if len(self.bookings) == 1 and not self.is_suspended else None

    @property
    def is_open_to_sharing(self) -> bool:
        """After a repair, a plan is not open until each ride has told its stops again."""
        if not self.is_pooled or self.is_suspended:
            return False
        return sum(each.kind == "dropoff" for each in self.stops) == len(self.bookings) < MAX_SHARED_RIDES

    def can_take(self, seen_revision: int | None, shares: bool = False) -> bool:
        """Whether the plan is open to one more ride. Matchers and the driver's machine both go by this.

        A ride can follow or join others only if its matcher saw this very plan. None asks for an empty plan.
        """
        if not self.bookings:
            return not self.is_suspended
        return seen_revision == self.revision and (
            self.is_open_to_sharing if shares else self.open_end is not None
        )

    def booking_with(self, token: int) -> Booking | None:
        return next((each for each in self.bookings if each.token == token), None)


DRIVER = RecordCodec[Driver](Driver)

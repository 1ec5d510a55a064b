"""What Hexhail tells its users: the values of the output topics.

The dispatcher and the matcher write these types. The API and the warehouse read them, and the API's OpenAPI
document is derived from them. A field is never removed, and a new one needs a default. A field that not
everyone may read, or that is personal data, has a mark from `processors.schema.audiences`.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

from partitioners.cells import Point
from processors.schema.audiences import About, Audience
from processors.schema.fields import Verb
from processors.schema.wire import Part, RecordCodec

Outcome = Literal["completed", "cancelled", "unmatched"]
RideStatus = Literal["scheduled", "requested", "matched", "enroute", "arrived", "started", Outcome]
FINAL = frozenset(get_args(Outcome))
EventType = Literal[
    RideStatus,
    "offered",
    "broadcast",
    "declined",
    "offer_expired",
    "rescheduled",
    "reserved",
    "unreserved",
    "rerouted",
    "stop_reached",
    "eta_changed",
    "approaching",
    "adjusted",
    "rejected",
]
OFFER_ENDED = ("declined", "offer_expired")
"""These events still name the driver who has just lost the ride."""
InboxType = Literal["offer", "assigned", "withdrawn", "cancelled", "reserved"]
StopKind = Literal["pickup", "via", "dropoff"]
Role = Literal["driver", "rider", "operator"]
EtaSource = Literal["straight_line", "road"]
FareSource = Literal[Role, "tariff", "quote", "fee"]
DistanceSource = Literal["driver", "pings", "estimate"]
Attention = Literal["never_at_pickup", "unusual_fare", "pings_stopped"]
"""Why an operator should check a completed ride's fare."""
METER_WAIT_S = 2
"""The longest that a `completed` event waits for the trip's last pings."""
PassedOver = Literal["busy", "silent", "unfit", "excluded"]
Left = Literal["away", "silent", "offline", "trip", "declined", "suspended"]


class FareLine(Part):
    """One line of a receipt."""

    name: str
    cents: int
    """In the currency's minor unit. A correction or a rounding may be negative."""


def total_cents(lines: Iterable[FareLine]) -> int:
    return sum(line.cents for line in lines)


def lines_of(cents: int | None, lines: list[FareLine] | None) -> list[FareLine] | None:
    """An amount that came without lines is one line."""
    return lines or (None if cents is None else [FareLine("fare", cents)])


class Waypoint(Part):
    """A stop between a ride's pickup and its drop-off, or a corner of the route that it took."""

    latitude: float
    longitude: float

    @property
    def point(self) -> Point:
        return self.latitude, self.longitude


class PublicProfile(Part):
    """What a matched rider sees of the driver."""

    name: str | None = None
    plate: str | None = None
    vehicle: str | None = None


class SearchCounts(Part):
    """The candidates found, and the drivers in range that the search passed over before it stopped."""

    candidates: int = 0
    busy: int = 0
    stale: int = 0
    other_product: int = 0
    excluded: int = 0


class QueueTurn(Part):
    """How a zone's queue answered a ride."""

    revision: int
    """The revision of the zone's last event before this answer."""
    since: int | None
    """Since when the driver whom the queue called had waited. None if the queue had nobody to call."""
    passed_over: dict[str, PassedOver]
    """The first `MAX_PASSED_OVER` drivers ahead in the queue, and why each was not called."""


MAX_PASSED_OVER = 50
_CarDegrees = Annotated[float | None, Audience.DRIVER_AND_MATCHED_RIDER, About.DRIVER, About.RIDER]
"""The car was near the pickup, so its position also tells where the rider was."""


class Match(Part, kw_only=True):
    """A value of `matched-rides`. The other outputs have these fields too, null until they are known.

    Drivers read these fields in their inbox, so a field that is not for drivers belongs in `RideEvent`.
    """

    ride_id: str
    rider_id: Annotated[str | None, About.RIDER]
    request_id: Annotated[str | None, About.RIDER] = None
    driver_id: Annotated[str | None, Audience.DRIVER_AND_MATCHED_RIDER, About.DRIVER] = None
    driver_version: Annotated[int | None, Audience.DRIVER_AND_MATCHED_RIDER] = None
    match_number: int
    product: str
    latitude: Annotated[float, About.RIDER]
    longitude: Annotated[float, About.RIDER]
    h3_cell: Annotated[int, About.RIDER]
    h3_key: Annotated[str, About.RIDER]
    dropoff_latitude: Annotated[float | None, About.RIDER] = None
    dropoff_longitude: Annotated[float | None, About.RIDER] = None
    driver_latitude: _CarDegrees = None
    driver_longitude: _CarDegrees = None
    distance_m: float | None = None
    eta_s: int | None = None
    eta_source: EtaSource | None = None
    surge: float = 1.0
    quoted_fare_cents: int | None = None
    currency: str | None = None
    requested_at: int
    received_at: int
    matched_at: int | None = None
    metadata: Annotated[dict[str, Any] | None, About.RIDER] = None
    city: str | None = None
    zone: str | None = None
    pickup_at: int | None = None
    requires: Annotated[list[str] | None, About.RIDER] = None
    min_seats: int | None = None
    after_ride_id: Annotated[str | None, Audience.DRIVER] = None
    quoted_fare_lines: list[FareLine] | None = None
    stops: Annotated[list[Waypoint] | None, About.RIDER] = None
    hailed_driver_id: Annotated[str | None, About.DRIVER] = None
    driver_profile: Annotated[PublicProfile | None, Audience.DRIVER_AND_MATCHED_RIDER, About.DRIVER] = None
    shared: bool | None = None
    passengers: int | None = None
    shared_seats: Annotated[int | None, Audience.DRIVER_AND_MATCHED_RIDER] = None
    promised_pickup_at: Annotated[int | None, Audience.DRIVER_AND_MATCHED_RIDER] = None
    promised_dropoff_at: Annotated[int | None, Audience.DRIVER_AND_MATCHED_RIDER] = None
    dropoff_eta_s: Annotated[int | None, Audience.DRIVER_AND_MATCHED_RIDER] = None
    pickup_address: Annotated[str | None, About.RIDER] = None
    dropoff_address: Annotated[str | None, About.RIDER] = None
    note: Annotated[str | None, About.RIDER] = None

    @property
    def quoted_lines(self) -> list[FareLine] | None:
        return lines_of(self.quoted_fare_cents, self.quoted_fare_lines)


class InboxMessage(Match):
    """A value of `driver-inbox`."""

    type: InboxType
    at: int
    reason: str | None = None
    expires_at: int | None = None
    broadcast: bool = False


class PlannedStop(Part):
    ride_id: str
    kind: StopKind
    latitude: float
    longitude: float
    eta_s: int | None


class PlanMessage(Part):
    """Another value of `driver-inbox`: the driver's whole plan, after it has changed."""

    type: Literal["plan"]
    driver_id: str
    at: int
    revision: int
    stops: list[PlannedStop]
    ride_id: None = None


class Reposition(Part):
    """Another value of `driver-inbox`: advice to a free driver on where to wait. It binds nobody."""

    type: Literal["reposition"]
    driver_id: str
    at: int
    latitude: float
    longitude: float
    expires_at: int
    product: str
    city: str | None = None
    ride_id: None = None


class RideEvent(Match):
    """A value of `ride-events`: what happened, and the whole ride after it."""

    type: EventType
    sequence: int
    at: int
    status: RideStatus
    reason: str | None = None
    action_id: Annotated[str | None, Audience.ACTOR, About.ACTOR] = None
    action: Verb | None = None
    actor_role: Role | None = None
    actor_id: Annotated[str | None, Audience.ACTOR, About.ACTOR] = None
    offer_expires_at: int | None = None
    started_at: int | None = None
    ended_at: int | None = None
    fare_cents: int | None = None
    fare_source: FareSource | None = None
    tip_cents: int | None = None
    tolls_cents: int | None = None
    trip_distance_m: float | None = None
    trip_duration_s: int | None = None
    payment_type: str | None = None
    searches: int = 0
    last_search: SearchCounts | None = None
    search_at: int | None = None
    arrived_at: int | None = None
    fee_cents: int | None = None
    cancel_reason: Annotated[str | None, Audience.ACTOR_IF_REJECTED, About.RIDER] = None
    excluded_driver_ids: Annotated[list[str] | None, Audience.RIDER_WHO_BOOKED, About.RIDER] = None
    quote_id: Annotated[str | None, Audience.RIDER, About.RIDER] = None
    booked_by: Annotated[str | None, Audience.OPERATORS] = None
    queue_turn: Annotated[QueueTurn | None, Audience.OPERATORS] = None
    fare_lines: list[FareLine] | None = None
    distance_source: DistanceSource | None = None
    attention: Annotated[Attention | None, Audience.OPERATORS] = None
    lead_s: float | None = None
    stops_reached: int = 0
    stop_index: int | None = None
    broadcast_to: Annotated[list[str] | None, Audience.OPERATORS] = None
    conflict_ride_id: Annotated[str | None, Audience.OPERATORS] = None
    stop_order: Annotated[list[str] | None, Audience.OPERATORS] = None
    route: Annotated[list[Waypoint] | None, About.RIDER, About.DRIVER] = None
    quoted_distance_m: int | None = None
    quoted_duration_s: int | None = None
    hailed_at: int | None = None

    @property
    def may_be_next(self) -> bool:
        """Whether the ride may still wait behind another trip. No event says when that trip has ended."""
        return self.after_ride_id is not None and self.status in ("requested", "matched")

    @property
    def held_driver(self) -> str | None:
        """The driver whom the ride holds after this event, by an offer or a match."""
        is_free = self.status in FINAL or self.status == "scheduled" or self.type in OFFER_ENDED
        return None if is_free else self.driver_id


class UnknownRideEvent(Part):
    """The other value of `ride-events`: the rejection of an action for a ride that does not exist."""

    type: Literal["rejected"]
    at: int
    reason: Literal["unknown_ride"]
    ride_id: str
    status: None
    action_id: str
    action: Verb
    actor_role: Role
    actor_id: str


class SurgePrice(Part):
    """A value of `surge-prices`."""

    h3_key: str
    multiplier: float
    demand: int = 0
    supply: int = 0
    at: int = 0


class ZoneEvent(Part):
    """A value of `zone-events`."""

    driver_id: str
    zone: str
    type: Literal["entered", "left"]
    at: int
    reason: Left | None = None
    since: int | None = None
    """The time that gives the driver's place in the queue. None in a zone with no queue."""
    revision: int = 0


ZONE_EVENT = RecordCodec[ZoneEvent](ZoneEvent)
MATCH = RecordCodec[Match](Match)
INBOX_MESSAGE = RecordCodec[InboxMessage | Reposition | PlanMessage](InboxMessage, Reposition, PlanMessage)
RIDE_EVENT = RecordCodec[RideEvent | UnknownRideEvent](RideEvent, UnknownRideEvent)
SURGE_PRICE = RecordCodec[SurgePrice](SurgePrice)

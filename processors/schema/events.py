"""What Hexhail tells its users: the values of the output topics.

The dispatcher and the matcher write these types. The API and the warehouse read them, and the API's OpenAPI
document is derived from them. A field is never removed, and a new one needs a default.
"""

from typing import Any, Literal

from processors.schema.fields import Verb
from processors.schema.wire import Part, RecordCodec

RideStatus = Literal[
    "scheduled",
    "requested",
    "matched",
    "enroute",
    "arrived",
    "started",
    "completed",
    "cancelled",
    "unmatched",
]
FINAL = frozenset({"completed", "cancelled", "unmatched"})
EventType = Literal[RideStatus, "offered", "declined", "offer_expired", "rescheduled", "adjusted", "rejected"]
OFFER_ENDED = ("declined", "offer_expired")
"""These events still name the driver who has just lost the ride."""
InboxType = Literal["offer", "assigned", "withdrawn", "cancelled"]
Role = Literal["driver", "rider", "operator"]
EtaSource = Literal["straight_line", "road"]
FareSource = Literal[Role, "tariff", "quote", "fee"]
PassedOver = Literal["busy", "silent", "unfit", "excluded"]
Left = Literal["away", "silent", "offline", "trip", "declined", "suspended"]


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
    """That of the zone's last event before."""
    since: int | None
    """How long the driver whom it called had waited. None if it had nobody."""
    passed_over: dict[str, PassedOver]
    """The first `MAX_PASSED_OVER` of those ahead, and why each was not called."""


MAX_PASSED_OVER = 50


class Match(Part, kw_only=True):
    """A value of `matched-rides`. The other outputs have these fields too, null until they are known."""

    ride_id: str
    rider_id: str
    request_id: str | None = None
    driver_id: str | None = None
    driver_version: int | None = None
    match_number: int
    product: str
    latitude: float
    longitude: float
    h3_cell: int
    h3_key: str
    dropoff_latitude: float | None = None
    dropoff_longitude: float | None = None
    driver_latitude: float | None = None
    driver_longitude: float | None = None
    distance_m: float | None = None
    eta_s: int | None = None
    eta_source: EtaSource | None = None
    surge: float = 1.0
    quoted_fare_cents: int | None = None
    currency: str | None = None
    requested_at: int
    received_at: int
    matched_at: int | None = None
    metadata: dict[str, Any] | None = None
    city: str | None = None
    zone: str | None = None
    pickup_at: int | None = None
    requires: list[str] | None = None
    min_seats: int | None = None
    after_ride_id: str | None = None


class InboxMessage(Match):
    """A value of `driver-inbox`."""

    type: InboxType
    at: int
    reason: str | None = None
    expires_at: int | None = None


class Reposition(Part):
    """The other value of `driver-inbox`: advice to a free driver on where to wait. It binds nobody."""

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
    action_id: str | None = None
    action: Verb | None = None
    actor_role: Role | None = None
    actor_id: str | None = None
    offer_expires_at: int | None = None
    started_at: int | None = None
    ended_at: int | None = None
    fare_cents: int | None = None
    fare_source: FareSource | None = None
    tip_cents: int | None = None
    tolls_cents: int | None = None
    trip_distance_m: float | None = None
    trip_duration_s: int | None = None
    passengers: int | None = None
    payment_type: str | None = None
    searches: int = 0
    last_search: SearchCounts | None = None
    search_at: int | None = None
    arrived_at: int | None = None
    fee_cents: int | None = None
    cancel_reason: str | None = None
    excluded_driver_ids: list[str] | None = None
    quote_id: str | None = None
    booked_by: str | None = None
    queue_turn: QueueTurn | None = None

    @property
    def may_be_next(self) -> bool:
        """No event says when a chained ride's turn has come."""
        return self.after_ride_id is not None and self.status in ("requested", "matched")

    @property
    def held_driver(self) -> str | None:
        """Whom the ride holds after this event, by an offer or a match."""
        return None if self.status in FINAL or self.type in OFFER_ENDED else self.driver_id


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
    """The driver's place in the queue. None in a zone that has none."""
    revision: int = 0


ZONE_EVENT = RecordCodec[ZoneEvent](ZoneEvent)
MATCH = RecordCodec[Match](Match)
INBOX_MESSAGE = RecordCodec[InboxMessage | Reposition](InboxMessage, Reposition)
RIDE_EVENT = RecordCodec[RideEvent | UnknownRideEvent](RideEvent, UnknownRideEvent)
SURGE_PRICE = RecordCodec[SurgePrice](SurgePrice)

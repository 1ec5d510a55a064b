"""The shapes in the OpenAPI document. Those of bodies and rides are derived from `processors.schema`."""

from collections.abc import Container
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import fields
from pydantic import BaseModel, ConfigDict, TypeAdapter, create_model
from pydantic.alias_generators import to_camel

from hexhail.api.rides import OF_THE_EVENT
from hexhail.api.tracking import TRACKED_FIELDS
from processors.schema.audiences import About, fields_marked
from processors.schema.events import EtaSource, FareSource, RideEvent, StopKind, SurgePrice
from processors.schema.fields import Status

_REFUSALS = {
    401: "No valid token.",
    403: "Not this caller's to do.",
    404: "Unknown, or not this caller's to see.",
    408: "The body came too slowly.",
    409: "Refused: see `reason`.",
    410: "The tracking link has ended.",
    413: "The body is too large.",
    422: "Not valid: see `detail`.",
    429: "Too many calls or streams.",
    503: "Kafka or a stage does not answer, or this replica is catching up.",
    504: "Stored, but the dispatcher has given no verdict yet. Repeat it with the same `actionId`.",
}


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class Refusal(_Shape):
    reason: str
    detail: str


class _Located(_Shape):
    latitude: float
    longitude: float


class FareLine(_Shape):
    """One line of a receipt. Like every amount, `cents` is in the currency's minor unit by ISO 4217."""

    name: str
    cents: int


class PublicProfile(_Shape):
    name: str | None
    plate: str | None
    vehicle: str | None


class Profile(PublicProfile):
    """A rider gets no `licensedUntil`."""

    driver_id: str
    licensed_until: str | None = None


def _shape_of(record: type[Struct], always: str, leave_out: Container[str] = (), **types: Any) -> Any:
    """The fields of a public event. Those in `always` are in every answer, and `types` overrides a type."""
    erasable = {name for person in About for name in fields_marked(record, person)}
    shape: dict[str, Any] = {}
    for each in fields(record):
        kind = types.get(each.name, each.type | None if each.encode_name in erasable else each.type)
        if each.encode_name not in leave_out:
            shape[each.name] = kind, ... if each.name in always.split() else None
    return create_model(record.__name__ + "Fields", __base__=_Shape, **shape)


_ALWAYS_IN_A_RIDE = """latitude longitude ride_id rider_id status reason sequence product driver_id eta_s
    surge quoted_fare_cents quoted_fare_lines fare_cents fare_lines currency received_at"""


class Ride(
    _shape_of(  # type: ignore[misc]
        RideEvent,
        _ALWAYS_IN_A_RIDE,
        OF_THE_EVENT,
        surge=float | None,
        searches=int | None,
        last_search=dict[str, int] | None,
        queue_turn=dict[str, Any] | None,
        quoted_fare_lines=list[FareLine] | None,
        fare_lines=list[FareLine] | None,
        stops=list[_Located] | None,
        route=list[_Located] | None,
        driver_profile=PublicProfile | None,
    )
):
    """A ride as its last event left it. Until a dispatcher has opened it, only required fields are sure."""


class Link(_Shape):
    url: str
    expires_at: int


class SignInLink(_Shape):
    """`qrCode` is an SVG image as a data URL. `expiresAt` is null if the API needs no tokens."""

    url: str
    expires_at: int | None
    qr_code: str


class OwnPlace(_Shape):
    zone: str | None
    position: int | None
    since: int | None


class Tiles(_Shape):
    address: str
    attribution: str
    needs_consent: bool


class Eligibility(_Shape):
    """`licenceTrouble` is null unless the city of the driver's last ping requires a licence."""

    suspended: bool
    suspended_until: int | None
    licence_trouble: Literal["lapsed", "missing"] | None


class Display(_Shape):
    """The server's time, the decimals of currencies, and the map's tiles."""

    now: int
    exponents: dict[str, int]
    usual_exponent: int
    tiles: Tiles | None


class TrackedCar(_Located):
    heading: float | None
    at: int | None
    eta_s: int | None


class TrackedRide(
    _shape_of(  # type: ignore[misc]
        RideEvent,
        "status",
        {each.encode_name for each in fields(RideEvent)} - {*TRACKED_FIELDS},
        quoted_fare_lines=list[FareLine] | None,
        fare_lines=list[FareLine] | None,
        stops=list[_Located] | None,
        stops_reached=int | None,
        driver_profile=PublicProfile | None,
    )
):
    """What a tracking link shows. `car` is null before the match, after the end, and with no fresh ping."""

    car: TrackedCar | None
    expires_at: int
    display: Display


class Rides(_Shape):
    results: list[Ride]
    next: str | None


class Driver(_Shape):
    """The fields that come from a ping are null if this replica has no ping of the driver."""

    driver_id: str
    latitude: float | None
    longitude: float | None
    heading: float | None
    status: Status | None
    timestamp: int | None
    stale: bool
    products: list[str] | None
    seats: int | None
    attributes: list[str] | None
    ride_id: str | None
    suspended: bool | None
    suspended_by: str | None
    suspended_at: int | None
    suspension_reason: str | None
    suspended_until: int | None
    profile: Profile | None


class ListedDriver(Profile):
    suspended: bool


class Drivers(_Shape):
    results: list[ListedDriver]
    next: str | None


class Reservation(_Located):
    ride_id: str
    pickup_at: int


class Stop(_Located):
    ride_id: str
    kind: StopKind
    eta_s: int | None


class Plan(_Shape):
    """`etaS` counts from the driver's last position, by way of the stops before. It is null without one."""

    revision: int
    stops: list[Stop]
    reservations: list[Reservation]


class Earning(_Shape):
    ride_id: str
    ended_at: int
    currency: str | None
    fare_cents: int | None
    fare_lines: list[FareLine] | None
    fare_source: FareSource | None
    tip_cents: int | None
    tolls_cents: int | None


class Total(_Shape):
    currency: str | None
    rides: int
    fare_cents: int
    tip_cents: int
    tolls_cents: int


class Earnings(_Shape):
    totals: list[Total]
    results: list[Earning]
    next: str | None


class Rejected(_Shape):
    index: int
    reason: str


class Stored(_Shape):
    stored: int
    stale: int
    rejected: list[Rejected] = []


class Quote(_Shape):
    product: str
    eta_s: int | None
    eta_source: EtaSource | None
    surge: float
    quoted_fare_cents: int | None
    quoted_fare_lines: list[FareLine] | None
    currency: str | None
    city: str | None
    zone: str | None
    quote_id: str
    expires_at: int


class QueuePlace(_Shape):
    driver_id: str
    position: int
    since: int


class Queue(_Shape):
    results: list[QueuePlace]


class Price(_shape_of(SurgePrice, "h3_key multiplier")):  # type: ignore[misc]
    pass


class Prices(_Shape):
    results: list[Price]


class NearbyDriver(_Located):
    driver_id: str | None = None
    distance_m: float
    heading: float | None


class NearbyDrivers(_Shape):
    results: list[NearbyDriver]
    partial: bool


class Place(_Located):
    place_id: str
    category: str | None
    name: str | None
    address: str | None = None
    other_names: list[str] | None = None
    metadata: dict[str, Any] | None


class NearbyPlace(Place):
    distance_m: float


class NearbyPlaces(_Shape):
    results: list[NearbyPlace]
    partial: Literal[False]


class MatchingPlace(Place):
    """`distanceM` is null if the search named no position."""

    distance_m: float | None


class MatchingPlaces(_Shape):
    results: list[MatchingPlace]


EVENT_STREAM: dict[int | str, dict[str, Any]] = {
    200: {"description": "Server-sent events.", "content": {"text/event-stream": {}}}
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal, "description": _REFUSALS[status]} for status in statuses}


def record_schema(record: type, *known: str, without: Container[str] = ()) -> dict[str, Any]:
    """`known` are the fields that the path or the token can give."""
    schema = TypeAdapter[Any](record).json_schema()
    schema["properties"] = {name: each for name, each in schema["properties"].items() if name not in without}
    return schema | {"required": [name for name in schema["required"] if name not in known]}


def body(schema: dict[str, Any], example: object) -> dict[str, Any]:
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": schema.get("required") != [], "content": content}}


def leave_ids_to_the_token(document: dict[str, Any]) -> None:
    """Takes `driverId` out of the examples, since a token's holder may name nobody else."""
    for operations in document["paths"].values():
        for operation in operations.values():
            for content in operation.get("requestBody", {}).get("content", {}).values():
                example = content["example"]
                content["example"] = {k: v for k, v in example.items() if k != "driverId"}

"""Reads users' records into their canonical spelling, or names what is wrong with them."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, NotRequired, TypeVar

from pydantic import AliasChoices, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_snake
from typing_extensions import TypedDict

from processors import kernel
from processors.schema.events import Role
from processors.schema.fields import (
    Amount,
    AnyCaseProfileVerb,
    AnyCaseSuspensionVerb,
    AnyCaseVerb,
    Attributes,
    Date,
    DriverIds,
    FareLines,
    Flag,
    Identifier,
    Label,
    Latitude,
    Lead,
    Longitude,
    Maybe,
    MaybeNumber,
    Metadata,
    Note,
    Party,
    Product,
    Stops,
    Text,
    TimeMs,
    WholeAmount,
)
from processors.schema.records import InvalidRecordError

MAX_VALUE_BYTES = 16 * 1024
DEFAULT_PRODUCT = "standard"
_LONGEST_AHEAD_MS = 90 * 86_400_000
_OLDEST_HAIL_MS = 86_400_000
_LONGEST_PAST_MS = 3_600_000

_Record = TypeVar("_Record")


def named(*names: str) -> Any:
    """Each name in camelCase or snake_case. Where a record has several, the first counts."""
    spellings = dict.fromkeys(spelling for name in names for spelling in (name, to_snake(name)))
    return Field(validation_alias=AliasChoices(*spellings))


LATITUDES = ("latitude", "lat", "pickupLat", "pickupLatitude")
LONGITUDES = ("longitude", "lon", "lng", "pickupLon", "pickupLng", "pickupLongitude")
_TIMES = ("timestamp", "ts", "timestampMs")


class RawRoute(TypedDict):
    """Where a ride goes from its pickup."""

    dropoffLatitude: NotRequired[Annotated[MaybeNumber[Latitude], named("dropoffLatitude", "dropoffLat")]]
    dropoffLongitude: NotRequired[
        Annotated[MaybeNumber[Longitude], named("dropoffLongitude", "dropoffLon", "dropoffLng")]
    ]
    dropoffAddress: NotRequired[Annotated[Maybe[Label], named("dropoffAddress")]]
    stops: NotRequired[Maybe[Stops]]


class RawRequest(RawRoute):
    riderId: NotRequired[Annotated[Maybe[Identifier], named("riderId")]]
    latitude: Annotated[Latitude, named(*LATITUDES)]
    longitude: Annotated[Longitude, named(*LONGITUDES)]
    requestedAt: NotRequired[Annotated[Maybe[TimeMs], named("requestedAt", *_TIMES)]]
    requestId: NotRequired[Annotated[Maybe[Identifier], named("requestId")]]
    rideId: NotRequired[Annotated[Maybe[Identifier], named("rideId")]]
    product: NotRequired[Maybe[Product]]
    metadata: NotRequired[Maybe[Metadata]]
    pickupAt: NotRequired[Annotated[Maybe[TimeMs], named("pickupAt")]]
    requires: NotRequired[Maybe[Attributes]]
    minSeats: NotRequired[Annotated[MaybeNumber[WholeAmount], named("minSeats")]]
    excludedDriverIds: NotRequired[Annotated[Maybe[DriverIds], named("excludedDriverIds")]]
    quoteId: NotRequired[Annotated[Maybe[Text], named("quoteId")]]
    bookedBy: NotRequired[Annotated[Maybe[Identifier], named("bookedBy")]]
    leadS: NotRequired[Annotated[MaybeNumber[Lead], named("leadS")]]
    hailedDriverId: NotRequired[Annotated[Maybe[Identifier], named("hailedDriverId")]]
    hailedAt: NotRequired[Annotated[Maybe[TimeMs], named("hailedAt")]]
    shared: NotRequired[Maybe[Flag]]
    passengers: NotRequired[MaybeNumber[Party]]
    pickupAddress: NotRequired[Annotated[Maybe[Label], named("pickupAddress")]]
    note: NotRequired[Maybe[Note]]


class RawAction(RawRoute):
    rideId: Annotated[Identifier, named("rideId")]
    action: AnyCaseVerb
    actionId: NotRequired[Annotated[Maybe[Identifier], named("actionId")]]
    driverId: NotRequired[Annotated[Maybe[Identifier], named("driverId")]]
    riderId: NotRequired[Annotated[Maybe[Identifier], named("riderId")]]
    operatorId: NotRequired[Annotated[Maybe[Identifier], named("operatorId")]]
    occurredAt: NotRequired[Annotated[Maybe[TimeMs], named("occurredAt")]]
    fareCents: NotRequired[Annotated[MaybeNumber[WholeAmount], named("fareCents")]]
    fareLines: NotRequired[Annotated[Maybe[FareLines], named("fareLines")]]
    tipCents: NotRequired[Annotated[MaybeNumber[WholeAmount], named("tipCents")]]
    tollsCents: NotRequired[Annotated[MaybeNumber[WholeAmount], named("tollsCents")]]
    tripDistanceM: NotRequired[Annotated[MaybeNumber[Amount], named("tripDistanceM")]]
    passengers: NotRequired[MaybeNumber[WholeAmount]]
    paymentType: NotRequired[Annotated[Maybe[Identifier], named("paymentType")]]
    pickupAt: NotRequired[Annotated[Maybe[TimeMs], named("pickupAt")]]
    cancelReason: NotRequired[Annotated[Maybe[Text], named("cancelReason")]]
    stopIndex: NotRequired[Annotated[MaybeNumber[WholeAmount], named("stopIndex")]]
    ifSequence: NotRequired[Annotated[MaybeNumber[WholeAmount], named("ifSequence")]]


class _AboutADriver(TypedDict):
    """The other values of `ride-actions` concern a driver and no ride."""

    driverId: Annotated[Identifier, named("driverId")]
    operatorId: Annotated[Identifier, named("operatorId")]
    actionId: NotRequired[Annotated[Maybe[Identifier], named("actionId")]]


class RawSuspension(_AboutADriver):
    action: AnyCaseSuspensionVerb
    reason: NotRequired[Maybe[Label]]
    until: NotRequired[Maybe[TimeMs]]


class RawProfile(_AboutADriver):
    action: AnyCaseProfileVerb
    name: NotRequired[Maybe[Label]]
    plate: NotRequired[Maybe[Label]]
    vehicle: NotRequired[Maybe[Label]]
    licensedUntil: NotRequired[Annotated[Maybe[Date], named("licensedUntil")]]


class _WithVerb(TypedDict):
    action: Text


def _reason(error: ValidationError) -> str:
    # A field's last error is its function's; see `processors.schema.fields`.
    by_field = {problem["loc"][:1]: problem for problem in error.errors(include_url=False)}
    reasons = []
    for location, problem in by_field.items():
        if problem["type"] == "json_invalid":
            reasons.append(f"not JSON: {problem['ctx']['error']}")
        elif not location:
            reasons.append("not a JSON object")
        elif problem["type"] == "missing" or problem["input"] is None:
            reasons.append(f"{location[0]} is missing")
        else:
            reasons.append(f"{location[0]} {problem['msg'].removeprefix('Value error, ')}")
    return "; ".join(reasons)


def check_size(value: bytes) -> None:
    if len(value) > MAX_VALUE_BYTES:
        raise InvalidRecordError(f"value of {len(value)} bytes is over the 16 KiB limit")


def reader(shape: type[_Record]) -> Callable[[bytes | None], _Record]:
    validate = TypeAdapter(shape).validator.validate_json

    def read(value: bytes | None) -> _Record:
        try:
            record: _Record = validate(kernel.unframed(value))
        except ValidationError as error:
            raise InvalidRecordError(_reason(error)) from None
        except ValueError as error:
            raise InvalidRecordError(str(error)) from None
        return record

    return read


read_suspension, read_profile = reader(RawSuspension), reader(RawProfile)
_read_action, _read_request, _read_verb = reader(RawAction), reader(RawRequest), reader(_WithVerb)


def read_action(value: bytes | None) -> RawAction:
    """Where the action has `fareLines`, its `fareCents` is their sum."""
    action = _read_action(value)
    if action["action"] == "tip" and action.get("tipCents") is None:
        raise InvalidRecordError("tipCents is missing: tip needs the amount")
    if action["action"] == "reach_stop" and action.get("stopIndex") is None:
        raise InvalidRecordError("stopIndex is missing: reach_stop needs the stop's number, from 0")
    if action["action"] == "reroute" and not _has_dropoff(action) and action.get("stops") is None:
        raise InvalidRecordError("reroute needs a new drop-off, or stops")
    if lines := action.get("fareLines"):
        total = sum(line["cents"] for line in lines)
        if (stated := action.get("fareCents")) not in (None, total):
            raise InvalidRecordError(f"fareCents is {stated}, but fareLines add up to {total}")
        action["fareCents"] = total
    return action


def verb_of(value: bytes | None) -> str | None:
    """The `action` of a value that may be invalid otherwise."""
    try:
        return _read_verb(value)["action"].strip().lower()
    except InvalidRecordError:
        return None


def position_problem(latitude: float | None, longitude: float | None, of: str = "") -> str | None:
    if latitude is None or longitude is None:
        name = "latitude" if latitude is None else "longitude"
        return f"{of}{name.title() if of else name} is missing"
    if latitude == 0 and longitude == 0:
        return f"{of} position is 0, 0: a receiver without a fix".lstrip()
    return None


def check_pickup_at(pickup_at: int | None, received_at: int) -> None:
    """One that has just passed means now. Further back, it is a wrong date that should send no car."""
    if pickup_at is not None and pickup_at - received_at > _LONGEST_AHEAD_MS:
        raise InvalidRecordError("pickupAt is over 90 days ahead")
    if pickup_at is not None and received_at - pickup_at > _LONGEST_PAST_MS:
        raise InvalidRecordError("pickupAt is over an hour ago")


def check_request_times(request: Mapping[str, Any], received_at: int) -> None:
    """The checks that `read_request` cannot make, since they depend on when the request came."""
    check_pickup_at(request.get("pickupAt"), received_at)
    # The meter would count the time from a wrong date.
    if (hailed_at := request.get("hailedAt")) is not None and received_at - hailed_at > _OLDEST_HAIL_MS:
        raise InvalidRecordError("hailedAt is over a day ago")


def actor_of(raw: RawAction) -> tuple[Role, str]:
    """The role and id of whoever sent the action. Raises `InvalidRecordError`."""
    rider_id, driver_id = raw.get("riderId"), raw.get("driverId")
    if raw["action"] == "assign" and not driver_id:
        raise InvalidRecordError("driverId is missing: assign needs the driver to claim")
    if operator_id := raw.get("operatorId"):
        return "operator", operator_id
    if rider_id and driver_id and raw["action"] == "cancel":
        raise InvalidRecordError("cancel has both riderId and driverId: give only that of who cancels")
    if driver_id and not (rider_id and raw["action"] in ("tip", "reroute")):
        return "driver", driver_id
    if rider_id:
        return "rider", rider_id
    raise InvalidRecordError("driverId, riderId or operatorId is missing")


def new_pickup_time(raw: RawAction, received_at: int) -> int | None:
    """The time that a `reschedule` asks for, or None for any other action. Raises `InvalidRecordError`."""
    if raw["action"] != "reschedule":
        return None
    if (pickup_at := raw.get("pickupAt")) is None:
        raise InvalidRecordError("pickupAt is missing: reschedule needs the new time")
    check_pickup_at(pickup_at, received_at)
    return pickup_at


def read_request(value: bytes | None) -> RawRequest:
    request = _read_request(value)
    if not (request.get("riderId") or request.get("hailedDriverId")):
        raise InvalidRecordError("riderId is missing")
    if problem := position_problem(request["latitude"], request["longitude"]):
        raise InvalidRecordError(problem)
    if not _has_dropoff(request) and request.get("stops"):
        raise InvalidRecordError("stops need a drop-off: give the last place as the drop-off")
    if request.get("hailedDriverId") and request.get("pickupAt"):
        raise InvalidRecordError("a street hail has no pickupAt: to reserve a driver, book and then assign")
    if request.get("hailedAt") and not request.get("hailedDriverId"):
        raise InvalidRecordError("hailedAt needs hailedDriverId: only a street hail has it")
    if request.get("shared") and request.get("hailedDriverId"):
        raise InvalidRecordError("a street hail cannot be shared")
    if request.get("shared") and (problem := sharing_problem(_has_dropoff(request), request.get("stops"))):
        raise InvalidRecordError(problem)
    return request


def sharing_problem(has_dropoff: bool, stops: object) -> str | None:
    if stops:
        return "a shared ride can have no stops"
    return None if has_dropoff else "a shared ride needs a drop-off"


def _has_dropoff(route: RawRoute) -> bool:
    """Raises `InvalidRecordError` for half of one."""
    dropoff = route.get("dropoffLatitude"), route.get("dropoffLongitude")
    if dropoff == (0, 0):
        # A pair of numbers that was never set.
        dropoff = route["dropoffLatitude"], route["dropoffLongitude"] = None, None
    if dropoff != (None, None) and (problem := position_problem(*dropoff, of="dropoff")):
        raise InvalidRecordError(problem)
    return dropoff != (None, None)

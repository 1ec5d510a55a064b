"""Requesting a ride, and recording a street hail."""

import re
import time
import uuid
from typing import Any

import orjson
from fastapi import APIRouter, Response
from pydantic.alias_generators import to_snake

from hexhail.api import spec
from hexhail.api.bodies import must_agree, read_json, to_record
from hexhail.api.calls import AdmittedCall, Call
from hexhail.api.parameters import Id, IdempotencyKey, as_path_part
from hexhail.api.refusals import RefusalError, forbidden, invalid
from hexhail.api.responses import json_response
from hexhail.api.rides import find_ride, shown_to, unopened_ride, what_was_asked
from hexhail.api.routes.prices import quote_key_of
from hexhail.api.writer import in_shadow
from hexhail.readmodels.rides import Record, RideReadModel
from hexhail.readmodels.views import FINGERPRINT_HEADER
from partitioners.cells import Point
from processors.pricing import quote_ids
from processors.schema.inputs import LATITUDES, LONGITUDES, RawRequest, check_request_times, read_request
from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.ride_ids import stated_ride_id
from processors.schema.topics import RIDE_ACTIONS, RIDER_REQUESTS
from topology.clock import now_ms

_WAIT_S = 0.9
_ME = "me"
"""As a rider's own `riderId`, it stands for the id in the token. So one example suits every caller."""
_NOT_OF_A_HAIL = "hailedDriverId", "pickupAt", "leadS", "bookedBy", "shared"
_POSITION_NAMES = [spelling for name in (*LATITUDES, *LONGITUDES) for spelling in (name, to_snake(name))]
_DERIVED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-5[0-9a-f-]{21}")

router = APIRouter(tags=["rides"])


@router.post(
    "/rides",
    status_code=202,
    response_model=spec.Ride,
    responses=spec.refusals(408, 409, 413),
    openapi_extra=spec.body(
        spec.record_schema(RawRequest, "riderId"), {"riderId": _ME, "latitude": 40.757, "longitude": -73.986}
    ),
)
async def request_ride(call: Call, key: IdempotencyKey = None) -> Response:
    """Stores the request, and gives the ride as far as it is known within a second.

    With a rider's token, a `riderId` that is `me` or left out means that rider.
    """
    answer_at = time.monotonic() + _WAIT_S
    return _accepted(call, await _store(call, await _read(call, key), key, answer_at))


@router.post(
    "/drivers/{id}/hails",
    status_code=202,
    response_model=spec.Ride,
    responses=spec.refusals(404, 408, 409, 413),
    openapi_extra=spec.body(
        spec.record_schema(RawRequest, "latitude", "longitude", without=_NOT_OF_A_HAIL),
        {"latitude": 40.757, "longitude": -73.986},
    ),
)
async def hail(call: Call, id: Id, key: IdempotencyKey = None) -> Response:
    """Starts a ride whose rider has hailed this car. With no position it starts at the last ping."""
    answer_at = time.monotonic() + call.backend.settings.api_timeout_s
    ride = await _store(call, await _read_hail(call, id, key), key, answer_at)
    if ride["reason"] in ("driver_suspended", "driver_unlicensed"):
        detail = f"the dispatcher refused the hail: {ride['reason'].replace('_', ' ')}"
        raise RefusalError(409, ride["reason"], detail, rideId=ride["rideId"])
    return _accepted(call, ride)


def _accepted(call: AdmittedCall, ride: Record) -> Response:
    where = {"Location": f"/rides/{as_path_part(ride['rideId'])}"}
    return json_response(shown_to(call.caller, ride), 202, where)


async def _store(call: AdmittedCall, request: Record, key: str | None, answer_at: float) -> Record:
    backend, caller, _ = call
    ride_id, rides = request["rideId"], backend.rides
    fingerprint = orjson.dumps([caller.role, caller.id, key] if key else [ride_id])
    if not _is_repeat(rides, fingerprint, request):
        if (
            backend.follower.policy().city_at((request["latitude"], request["longitude"])).rules.mode
            == "shadow"
        ):
            raise in_shadow()
        _check_in_time(call, request)
        record = Outgoing(
            RIDER_REQUESTS,
            ride_id.encode(),
            orjson.dumps(request),
            headers=[(FINGERPRINT_HEADER, fingerprint)],
        )
        # Read the request again, since its canonical spelling may have grown past the gate's limit.
        to_record(read_request, request, {})
        # Two requests may be sent at once, even to two replicas. The topic decides which came first.
        await backend.store_and_show(record, backend.ride_updater)
        await _cancel_if_second(call, fingerprint, request)
        _is_repeat(rides, fingerprint, request)

    def has_news() -> bool:
        return (event := rides.ride(ride_id)) is not None and (
            event["sequence"] > 1 or event["status"] != "requested"
        )

    await backend.signals.until(("ride", ride_id), has_news, answer_at - time.monotonic())
    ride = find_ride(rides, ride_id) or unopened_ride(request | {"receivedAt": now_ms()})
    _check_same(_as_asked(rides, ride), request)
    return ride


async def _read(call: AdmittedCall, key: str | None) -> Record:
    caller = call.caller
    caller.must_be("rider")
    body, own = await read_json(call.request), {"riderId": caller.id} if caller.role == "rider" else {}
    if isinstance(body, dict) and body.get("riderId") == _ME:
        body |= own
    raw = _to_request(call, body, key, own)
    if caller.role == "rider":
        caller.must_be("rider", raw["riderId"])
        _refuse_fields(call, raw, "leadS", "hailedDriverId")
    return raw


async def _read_hail(call: AdmittedCall, driver_id: str, key: str | None) -> Record:
    call.caller.must_be("driver", driver_id)
    body, known = await read_json(call.request), {"hailedDriverId": driver_id}
    is_placed = not isinstance(body, dict) or any(body.get(name) is not None for name in _POSITION_NAMES)
    # The position is filled in below, once the ride's id is known.
    raw = _to_request(call, body if is_placed else body | {"latitude": 1, "longitude": 1}, key, known)
    if call.caller.role == "driver":
        call.caller.must_be("driver", raw["hailedDriverId"])
        _refuse_fields(call, raw, "riderId", "quoteId")
        if raw.get("product") in call.backend.settings.test_products:
            raise forbidden("a driver cannot record a hail with a test product, which needs no licence")
    must_agree(raw, hailedDriverId=driver_id)
    if not is_placed:
        raw["latitude"], raw["longitude"] = await _place_of_hail(call, raw["rideId"], driver_id)
    return raw


async def _place_of_hail(call: AdmittedCall, ride_id: str, driver_id: str) -> Point:
    """A repeat has the place of the first, though the car has moved since."""
    backend = call.backend
    if (ride := find_ride(backend.rides, ride_id)) and ride.get("hailedDriverId") == driver_id:
        return ride["latitude"], ride["longitude"]
    await backend.positions.catch_up()
    ping = backend.positions.of(driver_id)
    if ping is None or ping.latitude is None or ping.longitude is None:
        raise invalid("latitude and longitude are missing, and the driver has no fresh ping")
    return ping.latitude, ping.longitude


def _to_request(call: AdmittedCall, body: object, key: str | None, defaults: dict[str, str]) -> Record:
    caller = call.caller
    defaults = defaults | ({"bookedBy": caller.id} if caller.role == "operator" else {})
    if isinstance(body, dict):
        body |= {"bookedBy": None, "booked_by": None}  # Only the token says that.
    raw: Any = to_record(read_request, body, defaults | ({"requestId": key} if key else {}))
    if caller.role != "operator" and _DERIVED_ID.fullmatch(raw.get("rideId") or ""):
        raise forbidden("a rideId of this form could be that of another rider's next ride")
    return {**raw, "rideId": stated_ride_id(raw) or str(uuid.uuid4())}


def _refuse_fields(call: AdmittedCall, raw: Record, *names: str) -> None:
    for name in names:
        if raw.get(name) is not None:
            raise forbidden(f"a {call.caller.role} cannot set {name}")


def _check_in_time(call: AdmittedCall, request: Record) -> None:
    """Checks the times and the quote. A repeat skips this, since they may have expired meanwhile."""
    try:
        check_request_times(request, now_ms())
    except InvalidRecordError as error:
        raise invalid(str(error)) from None
    if (quote_id := request.get("quoteId")) is None:
        return
    asked = what_was_asked(request)
    dropoff = asked["dropoffLatitude"], asked["dropoffLongitude"]
    pickup = asked["latitude"], asked["longitude"]
    subject = quote_ids.Subject(
        pickup,
        None if None in dropoff else dropoff,
        asked["product"],
        asked["riderId"],
        request.get("pickupAt"),
        [(stop["latitude"], stop["longitude"]) for stop in asked["stops"] or ()],
        bool(asked["shared"]),
    )
    if not quote_ids.redeem(quote_key_of(call.backend), subject, quote_id, now_ms()):
        detail = (
            "the quote has expired, or is for another rider, route, product, pickupAt or choice of sharing"
        )
        raise RefusalError(409, "invalid_quote", detail)


async def _cancel_if_second(call: AdmittedCall, fingerprint: bytes, request: Record) -> None:
    """Cancels the ride if another ride took its key first. The call is refused, so no car must come."""
    rides, ride_id = call.backend.rides, request["rideId"]
    first, stored = rides.request_with(fingerprint), rides.request_of(ride_id)
    # The view keeps one request for each key, so one that it has with this ride id is someone else's.
    if first and first["rideId"] != ride_id and not stored:
        # Cancel as an operator, so that the rider pays no fee.
        cancel = {
            "rideId": ride_id,
            "action": "cancel",
            "operatorId": "hexhail",
            "cancelReason": "different_request",
        }
        await call.backend.writer.store([Outgoing(RIDE_ACTIONS, ride_id.encode(), orjson.dumps(cancel))])


def _is_repeat(rides: RideReadModel, fingerprint: bytes, request: Record) -> bool:
    if first := rides.request_with(fingerprint):
        _check_same(first, request)
    if ride := find_ride(rides, request["rideId"]):
        _check_same(_as_asked(rides, ride), request)
    return ride is not None


def _as_asked(rides: RideReadModel, ride: Record) -> Record:
    """Its first event, since it may have been rerouted."""
    return next(iter(rides.events(ride, 0, 1)), ride)


def _check_same(first: Record, request: Record) -> None:
    # Compare the time only with a stored request, since a ride may have been rescheduled.
    is_same_time = "sequence" in first or first.get("pickupAt") == request.get("pickupAt")
    # A `complete` may have corrected the passengers.
    is_same_party = first.get("endedAt") or (first.get("passengers") or 1) == (request.get("passengers") or 1)
    if not (is_same_time and is_same_party) or what_was_asked(first) != what_was_asked(request):
        detail = "this Idempotency-Key, requestId or rideId was used for a different request"
        raise RefusalError(409, "different_request", detail)

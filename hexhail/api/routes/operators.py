"""Looking drivers up, their profiles, and their suspensions."""

import uuid
from collections.abc import Callable
from heapq import nsmallest
from math import inf
from operator import attrgetter
from typing import Any

import orjson
from fastapi import APIRouter, Response
from pydantic.alias_generators import to_snake

from hexhail.api import spec
from hexhail.api.backend import Backend
from hexhail.api.bodies import must_agree, read_json, to_record
from hexhail.api.calls import AdmittedCall, Call
from hexhail.api.drivers import describe_driver, find_driver, profile_of
from hexhail.api.parameters import Id, Limit, MaybeId
from hexhail.api.refusals import RefusalError, invalid, not_found, unavailable
from hexhail.api.responses import json_response
from hexhail.readmodels.rides import Record
from processors.schema.drivers import Driver, Registration, Suspension
from processors.schema.inputs import RawProfile, RawSuspension, read_profile, read_suspension
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_HOLDS, RIDE_ACTIONS
from topology.clock import now_ms

_OF_THE_CALL = "action", "driverId", "operatorId", "actionId"
_A_PROFILE = {
    "name": "Driver 1",
    "plate": "1AB 2345",
    "vehicle": "Grey estate",
    "licensedUntil": "2030-03-31",
}

router = APIRouter(tags=["operators"], responses=spec.refusals(404))


@router.get("/drivers/{id}", response_model=spec.Driver)
async def get_driver(call: Call, id: Id) -> Response:
    """The last ping, the ride that holds the driver, the profile and any suspension."""
    call.caller.must_be("operator")
    if driver := await find_driver(call.backend, id):
        return json_response(driver)
    raise (
        not_found("driver")
        if call.backend.positions.is_current
        else unavailable("the pings are still being read")
    )


@router.put(
    "/drivers/{id}/suspension",
    response_model=spec.Driver,
    responses=spec.refusals(408, 409, 413, 504),
    openapi_extra=spec.body(
        spec.record_schema(RawSuspension, *_OF_THE_CALL, without=_OF_THE_CALL), {"reason": "No insurance"}
    ),
)
async def suspend(call: Call, id: Id) -> Response:
    """The driver finishes the ride in hand, and gets no other. Answers once the dispatcher has it."""
    action = await _read_word(call, read_suspension, id, "suspend")
    if (action.get("until") or inf) <= now_ms():
        raise invalid("until has passed")
    await _store_word(call, action, attrgetter("suspension"))
    return json_response(await describe_driver(call.backend, id))


@router.delete("/drivers/{id}/suspension", response_model=spec.Driver, responses=spec.refusals(409, 504))
async def reinstate(call: Call, id: Id) -> Response:
    """The driver can get rides again."""
    await _store_word(call, _word(call, id, "reinstate"), attrgetter("suspension"))
    return json_response(await describe_driver(call.backend, id))


@router.put(
    "/drivers/{id}/profile",
    response_model=spec.Profile,
    responses=spec.refusals(408, 409, 413, 504),
    openapi_extra=spec.body(spec.record_schema(RawProfile, *_OF_THE_CALL, without=_OF_THE_CALL), _A_PROFILE),
)
async def put_profile(call: Call, id: Id) -> Response:
    """Replaces the whole profile. Answers once the dispatcher has it."""
    action = await _read_word(call, _read_whole_profile, id, "set_profile")
    await _store_word(call, action, attrgetter("registration"))
    return json_response({"driverId": id} | {name: action.get(name) for name in _A_PROFILE})


@router.get("/drivers/{id}/profile", response_model=spec.Profile)
async def get_profile(call: Call, id: Id) -> Response:
    """For an operator, that driver, or a rider who is matched with the driver now."""
    backend, caller, _ = call
    if caller.role != "rider":
        caller.must_be("driver", id)
    _require_records(backend)
    rides = filter(None, map(backend.rides.ride, backend.free_drivers.nearby.rides_of(id)))
    may_read = caller.role != "rider" or any(
        each["riderId"] == caller.id and each["matchedAt"] for each in rides
    )
    if not (may_read and (profile := profile_of(backend, id))):
        raise not_found("profile")
    if caller.role == "rider":
        del profile["licensedUntil"]
    return json_response(profile)


@router.delete("/drivers/{id}/profile", status_code=204, responses=spec.refusals(409, 504))
async def delete_profile(call: Call, id: Id) -> Response:
    await _store_word(call, _word(call, id, "delete_profile"), attrgetter("registration"))
    return Response(status_code=204)


@router.get("/drivers", response_model=spec.Drivers)
async def list_drivers(call: Call, after: MaybeId = None, limit: Limit = 100) -> Response:
    """The drivers who have a profile, by id. Give the answer's `next` as `after` for the next page."""
    backend, caller, _ = call
    caller.must_be("operator")
    _require_records(backend)
    ids = nsmallest(limit + 1, (each for each in backend.drivers.with_profiles if each > (after or "")))
    results = [
        (profile_of(backend, each) or {}) | {"suspended": backend.drivers.of(each).is_suspended}
        for each in ids[:limit]
    ]
    return json_response({"results": results, "next": ids[limit - 1] if len(ids) > limit else None})


def _require_records(backend: Backend) -> None:
    if not backend.drivers.is_readable:
        raise unavailable(
            f"for suspensions and profiles, let the API read {DRIVER_HOLDS}, and start it again"
        )


def _word(call: AdmittedCall, driver_id: str, verb: str) -> Record:
    call.caller.must_be("operator")
    return dict(zip(_OF_THE_CALL, (verb, driver_id, call.caller.id, str(uuid.uuid4())), strict=True))


def _read_whole_profile(value: bytes) -> object:
    """Unlike the gate, it refuses an unknown field. A misspelt one would empty the field that was meant."""
    profile = read_profile(value)
    known = {*_A_PROFILE, *_OF_THE_CALL, "suspended"}
    if unknown := orjson.loads(value).keys() - known - {*map(to_snake, known)}:
        raise invalid(f"a profile has {', '.join(_A_PROFILE)}, and no {min(unknown)[:100]}")
    return profile


async def _read_word(call: AdmittedCall, read: Callable[[bytes], Any], driver_id: str, verb: str) -> Record:
    own, body = _word(call, driver_id, verb), await read_json(call.request)
    if isinstance(body, dict):
        # What a GET gave may be sent back.
        must_agree({"driverId": body.get("driverId") or driver_id}, driverId=driver_id)
        body |= own
    return dict(to_record(read, body, {}))


async def _store_word(
    call: AdmittedCall, action: Record, last_of: Callable[[Driver], Suspension | Registration | None]
) -> None:
    backend, driver_id = call.backend, action["driverId"]
    _require_records(backend)
    report = await backend.writer.store([Outgoing(RIDE_ACTIONS, driver_id.encode(), orjson.dumps(action))])

    def is_judged() -> bool:
        """Whether the dispatcher has stored this change, or a later one."""
        last = last_of(backend.drivers.of(driver_id))
        return last is not None and (last.action_id == action["actionId"] or last.at >= report.timestamp()[1])

    if not await backend.signals.until(("driver", driver_id), is_judged, backend.settings.api_timeout_s):
        raise RefusalError(504, "no_verdict", "it is stored, but the dispatcher has not answered: repeat it")

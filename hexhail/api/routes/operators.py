"""Looking a driver up, and suspending one."""

import uuid

import orjson
from fastapi import APIRouter, Response

from hexhail.api import spec
from hexhail.api.calls import AdmittedCall, Call
from hexhail.api.drivers import describe_driver, find_driver
from hexhail.api.parameters import Id
from hexhail.api.refusals import RefusalError, not_found, unavailable
from hexhail.api.responses import json_response
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_HOLDS, RIDE_ACTIONS

router = APIRouter(tags=["operators"], responses=spec.refusals(404))


@router.get("/drivers/{id}", response_model=spec.Driver)
async def get_driver(call: Call, id: Id) -> Response:
    """The last ping, the ride that holds the driver, and any suspension."""
    call.caller.must_be("operator")
    if driver := await find_driver(call.backend, id):
        return json_response(driver)
    raise (
        not_found("driver")
        if call.backend.positions.is_current
        else unavailable("the pings are still being read")
    )


@router.put("/drivers/{id}/suspension", response_model=spec.Driver, responses=spec.refusals(504))
async def suspend(call: Call, id: Id) -> Response:
    """The driver finishes the ride in hand, and gets no other. Answers once the dispatcher has it."""
    return await _set_suspension(call, id, "suspend")


@router.delete("/drivers/{id}/suspension", response_model=spec.Driver, responses=spec.refusals(504))
async def reinstate(call: Call, id: Id) -> Response:
    """The driver can get rides again."""
    return await _set_suspension(call, id, "reinstate")


async def _set_suspension(call: AdmittedCall, driver_id: str, verb: str) -> Response:
    backend, caller, _ = call
    caller.must_be("operator")
    if not backend.drivers.is_readable:
        raise unavailable(f"to suspend drivers, let the API read {DRIVER_HOLDS}, and start it again")
    action_id = str(uuid.uuid4())
    action = {"action": verb, "driverId": driver_id, "operatorId": caller.id, "actionId": action_id}
    report = await backend.writer.store([Outgoing(RIDE_ACTIONS, driver_id.encode(), orjson.dumps(action))])

    def is_judged() -> bool:
        """Whether the dispatcher has stored this change, or a later one."""
        last = backend.drivers.of(driver_id).suspension
        return last is not None and (last.action_id == action_id or last.at >= report.timestamp()[1])

    if not await backend.signals.until(("driver", driver_id), is_judged, backend.settings.api_timeout_s):
        raise RefusalError(504, "no_verdict", "it is stored, but the dispatcher has not answered: repeat it")
    return json_response(await describe_driver(backend, driver_id))

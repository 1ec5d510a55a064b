"""Zones' queues."""

from fastapi import APIRouter, Response

from hexhail.api import spec
from hexhail.api.backend import Backend
from hexhail.api.calls import Call
from hexhail.api.parameters import Id
from hexhail.api.queue_places import places_in
from hexhail.api.refusals import not_found, unavailable
from hexhail.api.responses import json_response

router = APIRouter(tags=["zones"], responses=spec.refusals(404))


@router.get("/zones/{id}/queue", response_model=spec.Queue)
async def get_queue(call: Call, id: Id) -> Response:
    """The free drivers who wait, in their order. A driver sees only their own place."""
    backend, caller, _ = call
    caller.must_be("driver")
    if (zone := backend.follower.policy().plan.zones.get(id)) is None:
        raise not_found("zone")
    if zone.policy == "fifo":
        _check_is_current(backend)
    places = [
        {"driverId": driver_id, "position": position, "since": since}
        for driver_id, position, since in places_in(backend, id)
        if caller.role == "operator" or driver_id == caller.id
    ]
    return json_response({"results": places})


@router.get("/drivers/{id}/queue", response_model=spec.OwnPlace)
async def get_place_in_queue(call: Call, id: Id) -> Response:
    """The zone in whose queue the driver waits, and their place. All is null for a driver in no queue."""
    call.caller.must_be("driver", id)
    backend = call.backend
    zones = [name for name, zone in backend.follower.policy().plan.zones.items() if zone.policy == "fifo"]
    if zones:
        _check_is_current(backend)
    for zone in (each for each in zones if backend.queues.has(each, id)):
        for driver_id, position, since in places_in(backend, zone):
            if driver_id == id:
                return json_response({"zone": zone, "position": position, "since": since})
    return json_response({"zone": None, "position": None, "since": None})


def _check_is_current(backend: Backend) -> None:
    if not backend.queues.is_current:
        raise unavailable("this replica has yet to read the queues")

"""Registering, moving and removing places."""

from fastapi import APIRouter, Response

from hexhail.api import spec
from hexhail.api.bodies import must_agree, read_json, to_record
from hexhail.api.calls import Call
from hexhail.api.parameters import Id
from hexhail.api.refusals import not_found
from hexhail.api.responses import json_response
from processors.places.place import Place, place_record, read_new_place, removal_record

_EXAMPLE = {"latitude": 40.7527, "longitude": -73.9772, "category": "station", "name": "Grand Central"}

router = APIRouter(tags=["places"], responses=spec.refusals(404))


@router.put(
    "/places/{id}",
    response_model=spec.Place,
    responses=spec.refusals(408, 413),
    openapi_extra=spec.body(spec.record_schema(Place, "placeId"), _EXAMPLE),
)
async def put_place(call: Call, id: Id) -> Response:
    """Registers the place, or replaces it whole."""
    call.caller.must_be("operator")
    place = to_record(read_new_place, await read_json(call.request), {"placeId": id})
    must_agree(place, placeId=id)
    await call.backend.store_place(place_record(place))
    return json_response(place)


@router.get("/places/{id}", response_model=spec.Place)
async def get_place(call: Call, id: Id) -> Response:
    if (place := call.backend.places.get(id)) is None:
        raise not_found("place")
    return json_response(place)


@router.delete("/places/{id}", status_code=204)
async def remove_place(call: Call, id: Id) -> None:
    """Also succeeds if there is none."""
    call.caller.must_be("operator")
    await call.backend.store_place(removal_record(id))

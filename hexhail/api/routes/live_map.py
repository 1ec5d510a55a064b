"""The control room's page, and what it asks for. These routes may change in any release."""

from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response

from hexhail.api.calls import AdmittedCall, Call
from hexhail.api.control.attention import attention
from hexhail.api.control.booking import bookings_of, has_places_around, pickup_at
from hexhail.api.control.cars import cars_for
from hexhail.api.control.deadlines import deadlines_of
from hexhail.api.control.drivers import card_of, named
from hexhail.api.control.finding import MOST_PLACES, drivers_called, place_choices
from hexhail.api.control.setting import setting_of
from hexhail.api.control.snapshot import Bounds, snapshot_of
from hexhail.api.control.story import story_of
from hexhail.api.drivers import find_driver
from hexhail.api.pages import file_response, page_response
from hexhail.api.parameters import (
    CityName,
    Latitude,
    Longitude,
    MaybeLatitude,
    MaybeLongitude,
    Party,
    SearchText,
    to_point,
)
from hexhail.api.places import matching_places
from hexhail.api.refusals import not_found
from hexhail.api.responses import json_response
from hexhail.api.rides import find_ride
from hexhail.api.routes.rides import own_ride
from hexhail.api.routes.zones import get_queue
from processors.schema.fields import LAST_MS
from topology.clock import now_ms

Degrees = Annotated[float, Query(allow_inf_nan=False)]

router = APIRouter()


async def _only_operators(call: Call) -> AdmittedCall:
    call.caller.must_be("operator")
    return call


OperatorCall = Annotated[AdmittedCall, Depends(_only_operators)]


@router.get("/")
async def page(request: Request) -> Response:
    return page_response(request, "index.html")


@router.get("/map/static/{name}")
async def static(name: str) -> Response:
    return file_response(name)


@router.get("/map/setting")
async def setting(call: OperatorCall) -> Response:
    return json_response(setting_of(call.backend, call.caller, now_ms()))


@router.get("/map/snapshot")
async def snapshot(
    call: OperatorCall, south: Degrees, west: Degrees, north: Degrees, east: Degrees
) -> Response:
    return json_response(await snapshot_of(call.backend, Bounds(south, west, north, east), now_ms()))


@router.get("/map/attention")
async def needs_attention(call: OperatorCall, city: CityName = None) -> Response:
    return json_response(await attention(call.backend, city, now_ms()))


@router.get("/map/find")
async def find(call: OperatorCall, id: str) -> Response:
    """Which kinds of thing have the id."""
    backend = call.backend
    found = {
        "ride": find_ride(backend.rides, id),
        "rider": backend.rides.rides_of("rider", id, (LAST_MS, ""), 1),
        "driver": await find_driver(backend, id),
        "zone": id in backend.follower.policy().plan.zones,
    }
    return json_response([kind for kind, it in found.items() if it])


@router.get("/map/drivers")
async def drivers(call: OperatorCall, text: str) -> Response:
    return json_response(await drivers_called(call.backend, text))


@router.get("/map/story")
async def story(call: OperatorCall, rideId: str) -> Response:
    backend, ride = call.backend, await own_ride(call, rideId)
    return json_response(await story_of(backend, ride, now_ms()) | {"deadlines": deadlines_of(backend, ride)})


@router.get("/map/driver")
async def driver(call: OperatorCall, driverId: str) -> Response:
    """More than `/drivers/{id}`, and also for an id that is no path, such as `nearby`."""
    if found := await find_driver(call.backend, driverId):
        return json_response(card_of(call.backend, found, now_ms()))
    raise not_found("driver")


@router.get("/map/queue")
async def queue(call: OperatorCall, zone: str) -> Response:
    """As `/zones/{id}/queue`, with each driver's name."""
    places = orjson.loads((await get_queue(call, zone)).body)["results"]
    return json_response({"results": [each | named(call.backend, each["driverId"]) for each in places]})


@router.get("/map/cars")
async def cars(call: OperatorCall, rideId: str, driverId: str | None = None) -> Response:
    return json_response(await cars_for(call.backend, await own_ride(call, rideId), driverId, now_ms()))


@router.get("/map/pickup")
async def pickup(
    call: OperatorCall,
    latitude: Latitude,
    longitude: Longitude,
    dropoffLatitude: MaybeLatitude = None,
    dropoffLongitude: MaybeLongitude = None,
    seats: Party = 0,
    earlierRideId: str | None = None,
) -> Response:
    """Takes both ends of the booking form, and refuses a drop-off that a booking would."""
    if (dropoffLatitude, dropoffLongitude) != (None, None):
        to_point(dropoffLatitude, dropoffLongitude, of="dropoff")
    earlier = find_ride(call.backend.rides, earlierRideId) if earlierRideId else None
    return json_response(await pickup_at(call.backend, (latitude, longitude), seats, earlier or {}))


@router.get("/map/bookings")
async def bookings(call: OperatorCall, riderId: str) -> Response:
    return json_response(await bookings_of(call.backend, riderId))


@router.get("/map/places/search")
async def choices(call: OperatorCall, q: SearchText, latitude: Latitude, longitude: Longitude) -> Response:
    """As `/places/search`, but an address comes before its tenants."""
    found = await matching_places(call.backend, q, to_point(latitude, longitude), MOST_PLACES)
    return json_response({"results": place_choices(q, found)})


@router.get("/map/places")
async def places(call: OperatorCall, latitude: Latitude, longitude: Longitude) -> Response:
    """Tells a search that matched nothing from one that had nothing to match."""
    return json_response({"areLoaded": has_places_around(call.backend, (latitude, longitude))})

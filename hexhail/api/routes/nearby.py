"""What is near a point, and the places that match a name or an address."""

from fastapi import APIRouter, Response

from hexhail.api import spec
from hexhail.api.calls import Call
from hexhail.api.parameters import (
    Kind,
    Latitude,
    Limit,
    Longitude,
    MatchLimit,
    MaybeLatitude,
    MaybeLongitude,
    Radius,
    SearchText,
    to_point,
)
from hexhail.api.places import matching_places
from hexhail.api.query_route import QueryRoute
from hexhail.api.responses import json_response
from processors import plans
from processors.kernel import Found
from processors.places.search import nearest_places
from topology.clock import now_ms

router = APIRouter(tags=["nearby"], route_class=QueryRoute)


@router.get("/drivers/nearby", response_model=spec.NearbyDrivers)
async def nearby_drivers(
    call: Call,
    latitude: Latitude,
    longitude: Longitude,
    radiusM: Radius = 1000,
    limit: Limit = 20,
    product: Kind = None,
) -> Response:
    """Free drivers, nearest first. Only operators get their ids. `partial` means that some may be missing."""
    drivers, point = call.backend.free_drivers, to_point(latitude, longitude)
    partial = not await drivers.is_current()
    locality, now = call.backend.follower.policy().city_at(point), now_ms()

    def is_licensed(found: Found) -> bool:
        return plans.is_licensed(call.backend.drivers.of(found.driver_id).profile, locality, now)

    is_checked = plans.needs_licence(product, locality.rules) and call.backend.drivers.is_readable
    fits = is_licensed if is_checked else None
    results = [
        {
            "driverId": found.driver_id,
            "distanceM": round(found.metres, 1),
            "latitude": found.latitude,
            "longitude": found.longitude,
            "heading": (heading := found.heading) and round(heading, 1),
        }
        for found in drivers.nearby.find(point, product, radiusM, limit, now, fits)
    ]
    if call.caller.role != "operator":
        for result in results:
            del result["driverId"]
    return json_response({"results": results, "partial": partial})


@router.get("/places/nearby", response_model=spec.NearbyPlaces)
async def nearby_places(
    call: Call,
    latitude: Latitude,
    longitude: Longitude,
    radiusM: Radius = 1000,
    limit: Limit = 20,
    category: Kind = None,
) -> Response:
    """Nearest first."""
    found = nearest_places(
        call.backend.places.scanner(category), to_point(latitude, longitude), radiusM, limit
    )
    results = [{**place, "distanceM": round(metres, 1)} for metres, place in found.places]
    return json_response({"results": results, "partial": False})


@router.get("/places/search", response_model=spec.MatchingPlaces)
async def search_places(
    call: Call,
    q: SearchText,
    latitude: MaybeLatitude = None,
    longitude: MaybeLongitude = None,
    limit: MatchLimit = 10,
) -> Response:
    """Places by name or address, best match first. With a position, the nearest comes first among equals."""
    point = None if latitude is None and longitude is None else to_point(latitude, longitude)
    return json_response({"results": await matching_places(call.backend, q, point, limit)})

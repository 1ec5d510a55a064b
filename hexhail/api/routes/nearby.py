"""What is near a point."""

from fastapi import APIRouter, Response

from hexhail.api import spec
from hexhail.api.calls import Call
from hexhail.api.parameters import Kind, Latitude, Limit, Longitude, Radius, to_point
from hexhail.api.responses import json_response
from processors.inquiries import Inquiry, merge
from processors.places.search import nearest_places

router = APIRouter(tags=["nearby"])


@router.get("/drivers/nearby", response_model=spec.NearbyDrivers)
async def nearby_drivers(
    call: Call,
    latitude: Latitude,
    longitude: Longitude,
    radiusM: Radius = 1000,
    limit: Limit = 20,
    product: Kind = None,
) -> Response:
    """Free drivers, nearest first. Only operators get their ids. `partial` means that a matcher was late."""
    matchers = call.backend.matchers
    inquiry = Inquiry(matchers.reply_to, to_point(latitude, longitude), product, radiusM, limit)
    replies, partial = await matchers.ask(inquiry)
    results = [
        {
            "driverId": driver,
            "distanceM": round(metres, 1),
            "latitude": north,
            "longitude": east,
            "heading": heading,
        }
        for metres, driver, north, east, _, heading in merge(replies, limit)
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
    found = nearest_places(call.backend.places, to_point(latitude, longitude), radiusM, limit, category)
    results = [{**place, "distanceM": round(metres, 1)} for metres, place in found.places]
    return json_response({"results": results, "partial": False})

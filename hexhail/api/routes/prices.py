"""Quotes and surge."""

from fastapi import APIRouter, Response
from msgspec import to_builtins

from hexhail.api import spec
from hexhail.api.backend import Backend
from hexhail.api.calls import Call
from hexhail.api.parameters import (
    Kind,
    Latitude,
    Longitude,
    MaybeLatitude,
    MaybeLongitude,
    Party,
    Stops,
    Time,
    to_point,
    to_via,
)
from hexhail.api.queue_places import places_in
from hexhail.api.refusals import invalid, unavailable
from hexhail.api.responses import json_response
from partitioners.cells import AREA_RESOLUTION, Point, cell_to_ancestor, distance_m, point_to_cell
from processors.pricing import fares, quote_ids
from processors.rules import to_ms
from processors.schema.inputs import DEFAULT_PRODUCT, check_pickup_at, sharing_problem
from processors.schema.inquiries import QuoteInquiry, QuoteReply
from processors.schema.records import InvalidRecordError
from topology.clock import now_ms

router = APIRouter(tags=["prices"])


@router.get("/quote", response_model=spec.Quote)
async def quote(
    call: Call,
    latitude: Latitude,
    longitude: Longitude,
    dropoffLatitude: MaybeLatitude = None,
    dropoffLongitude: MaybeLongitude = None,
    product: Kind = None,
    pickupAt: Time = None,
    stops: Stops = None,
    shared: bool = False,
    passengers: Party = 0,
) -> Response:
    """The price and ETA for now, or for `pickupAt`. Its `quoteId` binds the price. It raises no surge."""
    (backend, caller, _), inquirer, product = call, call.backend.inquirer, product or DEFAULT_PRODUCT
    pickup, end = to_point(latitude, longitude), (dropoffLatitude, dropoffLongitude)
    dropoff = None if end == (None, None) else to_point(*end, of="dropoff")
    if (via := to_via(stops)) and dropoff is None:
        raise invalid("stops need a drop-off")
    if shared and (problem := sharing_problem(dropoff is not None, via)):
        raise invalid(problem)
    try:
        check_pickup_at(pickupAt, now_ms())
    except InvalidRecordError as error:
        raise invalid(str(error)) from None
    rider_id = caller.id if caller.role == "rider" else None
    reply = await inquirer.ask(
        QuoteInquiry(inquirer.reply_to, pickup, product, dropoff, rider_id, tuple(via), passengers),
        QuoteReply,
    )
    locality = backend.follower.policy().at(pickup)
    if pickupAt is not None and pickupAt - now_ms() > to_ms(locality.rules.schedule_lead_s):
        # The cars and riders of the present say nothing of that time.
        reply.surge, reply.eta_s, reply.eta_source = 1.0, None, None
    elif locality.zone_policy == "fifo" and (
        head := await _head_of_queue(backend, locality.zone or "", product, passengers)
    ):
        reply.eta_s = round(distance_m(pickup, head) * locality.rules.seconds_per_m)
        reply.eta_source = "straight_line"
    pickup_at = max(pickupAt or 0, now_ms())
    quoted = fares.quote(locality, product, pickup, dropoff, reply.surge, reply.trip, pickup_at, via)
    quoted.is_shared = shared
    subject = quote_ids.Subject(pickup, dropoff, product, rider_id, pickupAt, via, shared)
    expires_at, is_served = now_ms() + to_ms(locality.rules.quote_ttl_s), locality.zone_policy != "no_pickup"
    return json_response(
        {
            "product": product,
            "etaS": reply.eta_s if is_served else None,
            "etaSource": reply.eta_source if is_served else None,
            "surge": reply.surge,
            "quotedFareCents": quoted.fare_cents,
            "quotedFareLines": to_builtins(quoted.lines),
            "currency": quoted.tariff and quoted.tariff.currency,
            "city": locality.city,
            "zone": locality.zone,
            "quoteId": quote_ids.sign(quote_key_of(backend), subject, quoted, expires_at),
            "expiresAt": expires_at,
        }
    )


def quote_key_of(backend: Backend) -> bytes:
    backend.follower.poll()
    if trouble := backend.follower.why_no_quote_key:
        raise unavailable(trouble)
    return backend.follower.published.quote_key


async def _head_of_queue(backend: Backend, zone: str, product: str, passengers: int) -> Point | None:
    """The position of the first free driver in the zone's queue with the product and the seats."""
    if backend.queues.of(zone):
        await backend.positions.catch_up()
    for place in places_in(backend, zone):
        ping = backend.positions.of(place.driver_id)
        if ping and product in (ping.products or ()) and ping.seats >= passengers:
            return ping.latitude or 0, ping.longitude or 0
    return None


@router.get("/surge", response_model=spec.Prices)
async def surge(call: Call, latitude: MaybeLatitude = None, longitude: MaybeLongitude = None) -> Response:
    """Every area above 1.0, highest first; or, given a point, its area whatever the multiplier."""
    raised = call.backend.surge.raised
    if (latitude, longitude) == (None, None):
        highest_first = sorted(raised.values(), key=lambda price: -price.multiplier)
        return json_response({"results": to_builtins(highest_first)})
    area = cell_to_ancestor(point_to_cell(*to_point(latitude, longitude)), AREA_RESOLUTION)
    return json_response(
        {"results": [to_builtins(raised.get(area, {"h3Key": str(area), "multiplier": 1.0}))]}
    )

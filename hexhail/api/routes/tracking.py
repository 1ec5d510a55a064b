"""Making a tracking link, its page, and the one route that its token opens."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from hexhail.api import spec
from hexhail.api.backend import Backend
from hexhail.api.calls import Call, RateLimit, check_can_serve
from hexhail.api.link_tokens import LinkedRide, read_link, sign_link
from hexhail.api.pages import display_of, page_response, page_url
from hexhail.api.parameters import Id
from hexhail.api.refusals import RefusalError, not_found, unavailable
from hexhail.api.responses import json_response
from hexhail.api.rides import may_read
from hexhail.api.routes.prices import quote_key_of
from hexhail.api.routes.rides import REPLICA_LAG_S, own_ride
from hexhail.api.tracking import has_car, link_expires_at, tracked
from hexhail.readmodels.rides import Record
from topology.clock import now_ms

LinkToken = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBearer(scheme_name="link", auto_error=False))
]
_rate_limit = RateLimit()

router = APIRouter(tags=["tracking"], responses=spec.refusals(410))


def _secret_of(backend: Backend) -> bytes:
    """All replicas share it. A new `api_key` or `quote_key` revokes every link."""
    return quote_key_of(backend) + backend.link_secret.get()


def _ended() -> RefusalError:
    return RefusalError(410, "link_ended", "a tracking link ends an hour after its ride")


def _last_event(backend: Backend, linked: LinkedRide) -> Record:
    event = backend.rides.ride(linked.ride_id)
    if event is None or event["receivedAt"] != linked.received_at:
        raise _ended()
    is_erased = event["latitude"] is None
    if is_erased or link_expires_at(event) <= now_ms():
        raise _ended()
    return event


@router.post("/rides/{id}/link", response_model=spec.Link, responses=spec.refusals(404))
async def make_tracking_link(call: Call, id: Id) -> Response:
    """The address of a page that shows this one ride to whoever has it, and can change nothing."""
    backend, caller, request = call
    caller.must_be("rider")
    await own_ride(call, id)
    opened = await backend.signals.until(
        ("ride", id), lambda: backend.rides.ride(id), backend.settings.api_timeout_s
    )
    if opened is None:
        raise unavailable("no dispatcher has opened the ride yet")
    # The caller may have owned only a request, while someone else's opened the ride under this id.
    if not may_read(caller, opened):
        raise not_found("ride")
    linked = LinkedRide(id, opened["receivedAt"])
    url = page_url(request, "track", sign_link(linked, _secret_of(backend)))
    return json_response({"url": url, "expiresAt": link_expires_at(_last_event(backend, linked))})


@router.get("/track/ride", response_model=spec.TrackedRide)
async def get_tracked_ride(request: Request, token: LinkToken) -> Response:
    """The ride of a tracking link. The token is what follows the `#` in the link."""
    backend: Backend = request.app.state.backend
    check_can_serve(request)
    linked = read_link(token.credentials if token else "", _secret_of(backend))
    _rate_limit.count("link", linked.ride_id, backend.settings.api_rate_limit)
    await backend.signals.until(
        ("ride", linked.ride_id), lambda: backend.rides.ride(linked.ride_id), REPLICA_LAG_S
    )
    if has_car(_last_event(backend, linked)):
        await backend.positions.catch_up()
    # Read the ride again, since it may have ended while the positions came in.
    event = _last_event(backend, linked)
    display = display_of(backend.settings, filter(None, [event["currency"]]))
    return json_response(tracked(backend, event) | {"expiresAt": link_expires_at(event), "display": display})


@router.get("/track", include_in_schema=False)
async def tracking_page(request: Request) -> Response:
    return page_response(request, "track.html")

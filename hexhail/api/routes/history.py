"""Lists of rides and earnings, newest first."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Response

from hexhail.api import spec
from hexhail.api.calls import AdmittedCall, Call
from hexhail.api.parameters import CityName, Cursor, Id, MaybeId, Statuses, Time
from hexhail.api.responses import json_response
from hexhail.api.rides import event_to_ride, shown_to
from hexhail.readmodels.ride_lists import Wanted
from hexhail.readmodels.rides import Position, Record
from processors.schema.events import RideStatus
from processors.schema.fields import LAST_MS

PageSize = Annotated[int, Query(ge=1, le=200)]
NeedsAttention = Annotated[bool | None, Query(description="Whether the ride's `attention` is set.")]
_MOST_SPELLINGS = 20
_EARNED = ("rideId", "endedAt", "currency", "fareCents", "fareLines", "fareSource", "tipCents", "tollsCents")

router = APIRouter(tags=["history"], responses=spec.refusals(404))


def _position(cursor: str | None, until: int) -> Position:
    if cursor is None:
        return until, ""
    at, _, ride_id = cursor.partition("_")
    return min((int(at), bytes.fromhex(ride_id).decode(errors="replace")), (until, ""))


def _page(records: list[Record], limit: int, by: str) -> Record:
    """Takes one record more than the limit, if there is one."""
    last = records[limit - 1] if len(records) > limit else None
    return {"results": records[:limit], "next": last and f"{last[by]}_{last['rideId'].encode().hex()}"}


def _rides(
    call: AdmittedCall, role: Literal["rider", "driver"], who: str, limit: int, cursor: str | None
) -> Response:
    call.caller.must_be(role, who)
    events = call.backend.rides.rides_of(role, who, _position(cursor, LAST_MS), limit + 1)
    return json_response(
        _page([shown_to(call.caller, event_to_ride(e)) for e in events], limit, "receivedAt")
    )


@router.get("/rides", response_model=spec.Rides, tags=["operators"])
async def list_rides(
    call: Call,
    status: Statuses = None,
    city: CityName = None,
    riderId: MaybeId = None,
    driverId: MaybeId = None,
    needsAttention: NeedsAttention = None,
    since: Time = None,
    until: Time = None,
    limit: PageSize = 20,
    cursor: Cursor = None,
) -> Response:
    """Anyone's rides that were received from `since` and before `until`."""
    call.caller.must_be("operator")
    wanted = Wanted(status or get_args(RideStatus), city, riderId, driverId, since or 0, needsAttention)
    events = await call.backend.ride_lists.page(wanted, _position(cursor, until or LAST_MS), limit + 1)
    return json_response(_page([*map(event_to_ride, events)], limit, "receivedAt"))


@router.get("/riders/{id}/rides", response_model=spec.Rides)
async def rides_of_rider(call: Call, id: Id, limit: PageSize = 20, cursor: Cursor = None) -> Response:
    return _rides(call, "rider", id, limit, cursor)


@router.get("/map/riders", include_in_schema=False)
async def riders_with_number(call: Call, number: str) -> Response:
    """For the control room's search: the ids that spell this phone number."""
    call.caller.must_be("operator")
    return json_response(await call.backend.ride_lists.riders_with_number(number, _MOST_SPELLINGS))


@router.get("/drivers/{id}/rides", response_model=spec.Rides)
async def rides_of_driver(call: Call, id: Id, limit: PageSize = 20, cursor: Cursor = None) -> Response:
    """Those matched to the driver, and not since given to another."""
    return _rides(call, "driver", id, limit, cursor)


@router.get("/drivers/{id}/earnings", response_model=spec.Earnings)
async def earnings(
    call: Call, id: Id, since: Time = None, until: Time = None, limit: PageSize = 20, cursor: Cursor = None
) -> Response:
    """Rides with a fare that ended from `since` and before `until`. The totals cover all pages."""
    call.caller.must_be("driver", id)
    rides, since, until = call.backend.rides, since or 0, until or LAST_MS
    paid = map(event_to_ride, rides.paid_rides(id, since, _position(cursor, until), limit + 1))
    page = _page([{name: ride[name] for name in _EARNED} for ride in paid], limit, "endedAt")
    return json_response({"totals": rides.totals(id, since, until), **page})

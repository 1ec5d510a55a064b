"""What a driver's app sends and hears."""

import orjson
from fastapi import APIRouter, Response

from hexhail.api import spec
from hexhail.api.bodies import must_agree, read_json, to_record
from hexhail.api.calls import Call
from hexhail.api.eligibility import eligibility_of
from hexhail.api.parameters import Id, LastEventId, to_point
from hexhail.api.plans import plan_of
from hexhail.api.refusals import RefusalError, invalid
from hexhail.api.responses import json_response
from hexhail.api.resuming import inbox_start
from hexhail.api.streams import Stream, inbox_stream
from processors.rules import to_ms
from processors.schema.pings import RawPing, read_ping
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_EVENTS
from topology.clock import now_ms

MAX_BATCH = 500
MAX_BATCH_BYTES = 256 << 10
_PING = spec.record_schema(RawPing, "driverId")
_BATCH = {"type": "array", "items": _PING, "minItems": 1, "maxItems": MAX_BATCH}

router = APIRouter(tags=["drivers"])


@router.post(
    "/drivers/{id}/location",
    status_code=202,
    response_model=spec.Stored,
    responses=spec.refusals(404, 408, 413),
    openapi_extra=spec.body({"anyOf": [_PING, _BATCH]}, {"latitude": 40.758, "longitude": -73.9855}),
)
async def send_pings(call: Call, id: Id, skipInvalid: bool = False) -> Response:
    """One ping or a list. If any is not valid, none is stored, unless `skipInvalid` is set."""
    call.caller.must_be("driver", id)
    pings, rejected = _read_pings(await read_json(call.request, MAX_BATCH_BYTES), id, skipInvalid)
    if pings:
        await call.backend.writer.store(
            [Outgoing(DRIVER_EVENTS, id.encode(), orjson.dumps(p)) for p in pings]
        )
    fresh_since = now_ms() - to_ms(call.backend.settings.driver_ttl_s)
    stale = sum((ping.get("timestamp") or fresh_since) < fresh_since for ping in pings)
    answer = {"stored": len(pings), "stale": stale}
    return json_response({**answer, "rejected": rejected} if skipInvalid else answer, 202)


def _read_ping(given: object, driver_id: str) -> RawPing:
    ping = to_record(read_ping, given, {"driverId": driver_id})
    must_agree(ping, driverId=driver_id)
    point = ping.get("latitude"), ping.get("longitude")
    if not (ping.get("status") == "OFFLINE" and point == (None, None)):
        to_point(*point)
    return ping


def _read_pings(given: object, driver_id: str, skips: bool) -> tuple[list[RawPing], list[dict[str, object]]]:
    batch = given if isinstance(given, list) else [given]
    if not 1 <= len(batch) <= MAX_BATCH:
        raise invalid(f"a batch has 1 to {MAX_BATCH} pings, not {len(batch)}")
    pings, rejected = [], []
    for index, each in enumerate(batch):
        try:
            pings.append(_read_ping(each, driver_id))
        except RefusalError as error:
            if not skips:
                raise invalid(f"ping {index + 1}: {error}" if batch is given else str(error)) from None
            rejected.append({"index": index, "reason": str(error)})
    return pings, rejected


@router.get("/drivers/{id}/plan", response_model=spec.Plan, responses=spec.refusals(404))
async def get_plan(call: Call, id: Id) -> Response:
    """The stops ahead of the driver, in order. A ride that is only offered has none yet."""
    call.caller.must_be("driver", id)
    return json_response(await plan_of(call.backend, id))


@router.get("/drivers/{id}/eligibility", response_model=spec.Eligibility, responses=spec.refusals(404))
async def get_eligibility(call: Call, id: Id) -> Response:
    """Whether a suspension or a licence keeps new rides from the driver."""
    call.caller.must_be("driver", id)
    return json_response(await eligibility_of(call.backend, id))


@router.get("/drivers/{id}/inbox", response_class=Response, responses=spec.EVENT_STREAM | spec.refusals(404))
async def follow_inbox(call: Call, id: Id, after: LastEventId = None) -> Response:
    """The events `offer`, `withdrawn`, `assigned`, `cancelled`, `reserved`, `plan` and `reposition`."""
    call.caller.must_be("driver", id)
    return Stream(call, inbox_stream(call, id, await inbox_start(call.backend, id, after)))

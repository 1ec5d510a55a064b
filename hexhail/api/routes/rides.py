"""Reading a ride, following it, and acting on it."""

import uuid
from typing import cast

import orjson
from fastapi import APIRouter, Response

from hexhail.api import spec
from hexhail.api.bodies import must_agree, read_json, to_record
from hexhail.api.calls import AdmittedCall, Call
from hexhail.api.parameters import Id, IdempotencyKey, LastEventId
from hexhail.api.refusals import RefusalError, forbidden, invalid, not_found
from hexhail.api.responses import json_response
from hexhail.api.resuming import ride_start
from hexhail.api.rides import event_to_ride, find_ride, may_read, shown_to
from hexhail.api.streams import Stream, ride_stream
from hexhail.readmodels.rides import Record
from processors.schema.events import FINAL, METER_WAIT_S
from processors.schema.fields import Verb
from processors.schema.inputs import RawAction, actor_of, new_pickup_time, read_action
from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.topics import RIDE_ACTIONS
from topology.clock import now_ms

REPLICA_LAG_S = 0.5
"""How long a call waits for an unknown ride, which another replica may have just accepted."""

router = APIRouter(tags=["rides"], responses=spec.refusals(404))


async def own_ride(call: AdmittedCall, ride_id: str, formerly: bool = False) -> Record:
    """Someone else's ride gives 404 too. With `formerly`, any driver who was ever offered it gets it."""
    rides, caller = call.backend.rides, call.caller

    def look() -> Record | None:
        if (ride := find_ride(rides, ride_id)) is None or may_read(caller, ride):
            return ride
        if not (formerly and caller.role == "driver"):
            return None
        return ride if rides.has_involved(ride, caller.id) or rides.has_offered(ride, caller.id) else None

    if ride := await call.backend.signals.until(("ride", ride_id), look, REPLICA_LAG_S):
        return ride
    raise not_found("ride")


@router.get("/rides/{id}", response_model=spec.Ride)
async def get_ride(call: Call, id: Id) -> Response:
    return json_response(shown_to(call.caller, await own_ride(call, id)))


@router.get(
    "/rides/{id}/events",
    response_class=Response,
    responses=spec.EVENT_STREAM | {204: {"description": "The ride has ended, and nothing is left to send."}},
)
async def follow_ride(call: Call, id: Id, after: LastEventId = None) -> Response:
    """Each change as the event `ride`, and the matched car's pings as `position`. Ends with the ride."""
    ride = await own_ride(call, id)
    after = await ride_start(call.backend, ride, after)
    if ride["status"] in FINAL and not call.backend.rides.events(ride, after, 1):
        # Only this status stops a browser from connecting again.
        return Response(status_code=204)
    return Stream(call, ride_stream(call, id, after))


@router.post(
    "/rides/{id}/{action}",
    response_model=spec.Ride,
    responses=spec.refusals(408, 409, 413, 504),
    openapi_extra=spec.body(spec.record_schema(RawAction, "rideId", "action"), {"driverId": "d1"}),
)
async def act(call: Call, id: Id, action: Verb, key: IdempotencyKey = None) -> Response:
    """Gives the dispatcher's verdict. A repeat of an `actionId` or an `Idempotency-Key` gets it again."""
    backend, caller, _ = call
    given = await read_json(call.request)
    # All who act on a ride share its action ids, but a key is the caller's own.
    own_id = uuid.uuid5(uuid.NAMESPACE_OID, repr((caller.role, caller.id, key))) if key else uuid.uuid4()
    raw = to_record(read_action, given, {"rideId": id, "action": action, "actionId": str(own_id)})
    must_agree(raw, rideId=id, action=action)
    actor, action_id = _name_actor(call, raw), raw["actionId"] or ""
    # Keep only the ride's identity while the call waits, since its metadata may be large.
    ride = {"rideId": id, "receivedAt": (await own_ride(call, id, formerly=True))["receivedAt"]}

    def verdict() -> Record | None:
        event = backend.rides.verdict(ride, action_id)
        # An assign that replaces a driver has a second event to come.
        return None if event and event["reason"] == "reassigned" else event

    if not verdict():
        try:
            new_pickup_time(raw, now_ms())
        except InvalidRecordError as error:
            raise invalid(str(error)) from None
        await backend.writer.store([Outgoing(RIDE_ACTIONS, id.encode(), orjson.dumps(raw))])
    patience_s = backend.settings.api_timeout_s + (METER_WAIT_S if action in ("complete", "reroute") else 0)
    event = await backend.signals.until(("ride", id), verdict, patience_s)
    if event is None:
        detail = "the action is stored, but the dispatcher has not answered: repeat it with this actionId"
        raise RefusalError(504, "no_verdict", detail, actionId=action_id)
    if (event["action"], event["actorRole"], event["actorId"]) != (action, *actor):
        raise RefusalError(409, "different_request", "this actionId was used for a different action")
    if event["type"] == "rejected":
        detail = f"the dispatcher refused to {action}: {event['reason'].replace('_', ' ')}"
        conflict = {"conflictRideId": other} if (other := event.get("conflictRideId")) else {}
        raise RefusalError(409, event["reason"], detail, actionId=action_id, **conflict)
    return json_response(shown_to(caller, event_to_ride(event)) | {"actionId": action_id})


def _name_actor(call: AdmittedCall, raw: RawAction) -> tuple[str, str]:
    """Names the caller as the action's sender, unless an operator stands in for a driver or a rider."""
    caller, fields = call.caller, cast(dict[str, str], raw)
    named = {role: who for role in ("operator", "driver", "rider") if (who := fields.get(f"{role}Id"))}
    if caller.role != "operator":
        if raw["action"] == "assign" or named not in ({}, {caller.role: caller.id}):
            raise forbidden(f"a {caller.role} acts only as themselves, and cannot assign")
    elif call.backend.settings.has_login and named.get("operator", caller.id) != caller.id:
        raise forbidden("an operator cannot act as another operator")
    if not named or (raw["action"] == "assign" and "operator" not in named):
        fields[f"{caller.role}Id"] = caller.id
    try:
        return actor_of(raw)
    except InvalidRecordError as error:
        raise invalid(str(error)) from None

"""Server-sent events: how many may be open, and what each kind sends."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing, suppress

import orjson
from fastapi.sse import EventSourceResponse, format_sse_event
from msgspec import to_builtins
from starlette.types import Receive, Scope, Send

from hexhail.api.calls import AdmittedCall
from hexhail.api.refusals import RefusalError
from hexhail.api.responses import refusal_response
from hexhail.api.rides import find_ride, may_read, shown_to
from hexhail.readmodels.rides import Record
from processors.schema.events import FINAL
from topology.clock import now_ms

MAX_PER_CALLER = 8
_HEARTBEAT_S = 15
_HEARTBEAT = b":\n\n"
_RECENT_MESSAGES = 50
"""Among which is the ride in hand, however many next ones were offered since."""
_SLICE = 100

Chunks = AsyncGenerator[bytes]


class Stream(EventSourceResponse):
    def __init__(self, call: AdmittedCall, chunks: Chunks) -> None:
        super().__init__(chunks, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self._call, self._chunks = call, chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        backend, caller, request = self._call
        streams: Counter[object] = request.app.state.streams
        problem = None
        if streams[None] >= backend.settings.api_max_streams:
            problem = f"this replica has its {streams[None]} streams open"
        elif caller.role != "operator" and streams[caller[:2]] >= MAX_PER_CALLER:
            problem = f"a {caller.role} may have {MAX_PER_CALLER} streams open"
        if problem:
            return await refusal_response(RefusalError(429, "too_many_streams", problem))(
                scope, receive, send
            )
        streams.update([None, caller[:2]])
        try:
            async with aclosing(self._chunks):
                return await super().__call__(scope, receive, send)
        finally:
            streams.subtract([None, caller[:2]])
            if not streams[caller[:2]]:
                del streams[caller[:2]]


def _event(name: str, value: Record, number: int | None = None) -> bytes:
    data = orjson.dumps(value).decode()
    return format_sse_event(data_str=data, event=name, id=None if number is None else str(number))


def _may_go_on(call: AdmittedCall) -> bool:
    return not call.backend.stopping and call.caller.expires_at_s > time.time()


async def _changes(call: AdmittedCall, changed: asyncio.Event) -> bool:
    """Waits, until a heartbeat is due at most."""
    with suppress(TimeoutError):
        async with asyncio.timeout(min(_HEARTBEAT_S, min(call.caller.expires_at_s, 1e12) - time.time())):
            return await changed.wait()
    return False


async def ride_stream(call: AdmittedCall, ride_id: str, after: int) -> Chunks:
    """Until the ride has ended, or is no longer the driver's."""
    (backend, caller, _), changed, pinged_at = call, asyncio.Event(), None
    yield _HEARTBEAT
    with backend.signals.listening(("ride", ride_id), changed):
        while _may_go_on(call):
            changed.clear()
            if (ride := find_ride(backend.rides, ride_id)) is None:
                return
            while events := backend.rides.events(ride, after, _SLICE):
                after = events[-1]["sequence"]
                for event in events:
                    if may_read(caller, event):
                        yield _event("ride", shown_to(caller, event), event["sequence"])
            if changed.is_set():
                continue
            if ride["status"] in FINAL or not may_read(caller, ride):
                return
            with ExitStack() as watching:
                if ride["matchedAt"]:
                    backend.positions.want()
                    watching.enter_context(backend.signals.listening(("position", ride["driverId"]), changed))
                    if (ping := backend.positions.of(ride["driverId"])) and ping.timestamp != pinged_at:
                        pinged_at = ping.timestamp
                        place = {
                            "latitude": ping.latitude,
                            "longitude": ping.longitude,
                            "heading": ping.heading,
                        }
                        yield _event(
                            "position",
                            {"type": "position", "driverId": ping.driver_id, **place, "at": pinged_at},
                        )
                if not await _changes(call, changed):
                    yield _HEARTBEAT


async def inbox_stream(call: AdmittedCall, driver_id: str, after: int | None) -> Chunks:
    """A new stream begins with the offers, assignments and advice that still stand."""
    backend, changed, standing = call.backend, asyncio.Event(), []
    if after is None:
        recent = backend.rides.last_in_inbox(driver_id, _RECENT_MESSAGES)
        last_by_ride = {message["rideId"]: offset for offset, message in recent}
        standing = [
            each for each in recent if each[0] in last_by_ride.values() and _still_stands(call, each[1])
        ]
        after = recent[-1][0] if recent else -1
    yield _HEARTBEAT
    for offset, message in standing:
        yield _event(message["type"], message, offset)
    with backend.signals.listening(("inbox", driver_id), changed):
        while _may_go_on(call):
            changed.clear()
            while messages := backend.rides.inbox(driver_id, after, _SLICE):
                for after, message in messages:
                    yield _event(message["type"], message, after)
            if (advised := backend.advice.of(driver_id, now_ms())) and advised.offset > after:
                after = advised.offset
                yield _event("reposition", to_builtins(advised.advice), after)
            if not await _changes(call, changed):
                yield _HEARTBEAT


def _still_stands(call: AdmittedCall, message: Record) -> bool:
    if message["type"] == "offer":
        return bool(message["expiresAt"] > now_ms())
    ride = call.backend.rides.ride(message["rideId"])
    return message["type"] == "assigned" and not (ride and ride["status"] in FINAL)

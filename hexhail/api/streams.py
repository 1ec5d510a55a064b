"""Server-sent events: how many may be open, and what each kind sends.

A stream stands still at a `yield` for as long as its client does not read. So it takes one record at a time
from the view, and keeps only bytes there: parsed, a ride's `metadata` can take twenty times its size.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing, suppress
from typing import NamedTuple

import orjson
from fastapi.sse import EventSourceResponse, format_sse_event
from msgspec import to_builtins
from starlette.types import Message, Receive, Scope, Send

from hexhail.api.calls import AdmittedCall
from hexhail.api.open_streams import OpenStreams
from hexhail.api.plans import car_of
from hexhail.api.refusals import RefusalError
from hexhail.api.responses import refusal_response
from hexhail.api.resuming import InboxStart
from hexhail.api.rides import find_ride, may_read, shown_to
from hexhail.readmodels.rides import Record
from processors.schema.events import FINAL
from topology.clock import now_ms

MAX_PER_CALLER = 8
_HEARTBEAT_S = 15
_HEARTBEAT = b":\n\n"

Chunks = AsyncGenerator[bytes]


class Stream(EventSourceResponse):
    def __init__(self, call: AdmittedCall, chunks: Chunks) -> None:
        super().__init__(chunks, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self._call, self._chunks = call, chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _, caller, request = self._call
        streams: OpenStreams = request.app.state.streams
        problem = None
        if streams.total >= request.app.state.connections.capacity.streams:
            problem = f"this replica has its {streams.total} streams open"
        elif caller.role != "operator" and streams.of(caller) >= MAX_PER_CALLER:
            problem = f"a {caller.role} may have {MAX_PER_CALLER} streams open"
        if problem:
            return await refusal_response(RefusalError(429, "too_many_streams", problem))(
                scope, receive, send
            )

        async def send_in_turn(message: Message) -> None:
            await send(message)
            # A stream with much to catch up on would otherwise keep the loop from all other calls.
            await asyncio.sleep(0)

        with streams.counting(caller):
            async with aclosing(self._chunks):
                return await super().__call__(scope, receive, send_in_turn)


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


class _RideStep(NamedTuple):
    """What a ride's stream does next."""

    sequence: int | None = None
    """Of the next event, if there is one."""
    chunk: bytes = b""
    """Empty if that event is not the caller's to read."""
    is_last: bool = False
    matched_driver: str | None = None
    has_started: bool = False


def _next_step(call: AdmittedCall, ride_id: str, after: int) -> _RideStep:
    rides, caller = call.backend.rides, call.caller
    if (ride := find_ride(rides, ride_id)) is None:
        return _RideStep(is_last=True)
    for event in rides.events(ride, after, 1):
        chunk = _event("ride", shown_to(caller, event), event["sequence"]) if may_read(caller, event) else b""
        return _RideStep(event["sequence"], chunk)
    is_last = ride["status"] in FINAL or not may_read(caller, ride)
    driver_id = ride["driverId"] if ride["matchedAt"] else None
    return _RideStep(is_last=is_last, matched_driver=driver_id, has_started=ride["status"] == "started")


async def ride_stream(call: AdmittedCall, ride_id: str, after: int) -> Chunks:
    """Until the ride has ended, or is no longer the driver's."""
    backend, changed, sent = call.backend, asyncio.Event(), None
    yield _HEARTBEAT
    with backend.signals.listening(("ride", ride_id), changed):
        while _may_go_on(call):
            changed.clear()
            if (step := _next_step(call, ride_id, after)).is_last:
                return
            if step.sequence is not None:
                after = step.sequence
                yield step.chunk
                continue
            with ExitStack() as watching:
                if driver_id := step.matched_driver:
                    backend.positions.want()
                    watching.enter_context(backend.signals.listening(("position", driver_id), changed))
                    watching.enter_context(backend.signals.listening(("driver", driver_id), changed))
                    if ping := backend.positions.of(driver_id):
                        car = car_of(backend, ride_id, step.has_started, ping)
                        if (position := {"type": "position", "driverId": ping.driver_id, **car}) != sent:
                            sent = position
                            yield _event("position", position)
                if not await _changes(call, changed):
                    yield _HEARTBEAT


def _next_message(call: AdmittedCall, driver_id: str, after: int) -> tuple[int, bytes] | None:
    """Its offset, and the event."""
    for offset, message in call.backend.rides.inbox(driver_id, after, 1):
        return offset, _event(message["type"], message, offset)
    if (advised := call.backend.advice.of(driver_id, now_ms())) and advised.offset > after:
        return advised.offset, _event("reposition", to_builtins(advised.advice), advised.offset)
    return None


async def inbox_stream(call: AdmittedCall, driver_id: str, start: InboxStart) -> Chunks:
    changed, (standing, after) = asyncio.Event(), start
    yield _HEARTBEAT
    for offset in standing:
        # It may have been erased meanwhile.
        if (found := _next_message(call, driver_id, offset - 1)) and found[0] == offset:
            yield found[1]
    with call.backend.signals.listening(("inbox", driver_id), changed):
        while _may_go_on(call):
            changed.clear()
            if found := _next_message(call, driver_id, after):
                after, chunk = found
                yield chunk
            elif not await _changes(call, changed):
                yield _HEARTBEAT

"""How long a dispatcher takes to serve, with many rides stored."""

import time
from collections.abc import Iterator

import orjson

from harness.rig import Rig, memory_mb
from processors.dispatcher.batch import Batch
from processors.gate.actions import route_action
from processors.gate.requests import route_request
from processors.published import Published
from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import RIDE_STATE
from topology.clock import now_ms
from topology.kafka.sender import Sender
from topology.memory.stores import MemoryRideStore

_PLACEHOLDER = b"00000000-0000-0000-0000-000000000000"


def _ended_ride(rig: Rig) -> bytes:
    """A value of `ride-state`, as the dispatcher writes it."""
    now, published, ride_id = now_ms(), Published(rig.settings), _PLACEHOLDER.decode()
    request = {"rideId": ride_id, "riderId": "rider", "lat": 40.757, "lon": -73.986}
    cancel = {"rideId": ride_id, "riderId": "rider", "action": "cancel"}
    batch = Batch(published, now, MemoryRideStore())
    for command, *_ in (
        route_request(Incoming("", 0, 0, now, None, orjson.dumps(request)), published, now),
        route_action(Incoming("", 0, 0, now, None, orjson.dumps(cancel)), now),
    ):
        batch.handle(Incoming("", 0, 0, now, command.key, command.value))
    (change,) = batch.changes()
    assert change.value is not None
    return change.value


def restart(rig: Rig, rides: int) -> Iterator[str]:
    template, sender = _ended_ride(rig), Sender(rig.settings)
    keys = (b"%036d" % number for number in range(rides))
    sender.send(Outgoing(RIDE_STATE, key, template.replace(_PLACEHOLDER, key)) for key in keys)
    sender.flush(120)
    for state in ("empty", "kept"):
        began = time.monotonic()
        worker = rig.launch("dispatcher", rig.folder / "state").await_ready()
        took_s = time.monotonic() - began
        yield f"{rides:>9,} rides, state {state}: ready in {took_s:.1f} s, {memory_mb(worker.pid):.0f} MB"
        rig.stop(worker, kill=True)

"""What cities, zones and pre-bookings cost."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any

import orjson

from benchmarks.load import Load, World
from harness.rig import PATIENT, Rig, memory_mb, paused, wait_for
from harness.territory import write_shape
from hexhail.local.broker import LocalBroker
from hexhail.tools.audit.reader import audit, verdict_lines
from partitioners.cells import point_at
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_LOCATIONS, RIDER_REQUESTS, SURGE_PRICES
from topology.clock import now_ms
from topology.kafka.sender import Sender

_DRIVERS, _BACKLOG, _ROUNDS = 100_000, 1_000_000, 5
_ZONE_RADIUS_M, _ZONE_CORNERS, _ZONES_APART_M = 200, 32, 1100
_DAY_MS = 86_400_000


def _zones(world: World, folder: Path) -> dict[str, Any]:
    """A hundred zones in each of ten cities, covering 6% of where the cars drive. One in ten has a queue."""
    zones = {}
    for city, centre in enumerate(world.centres):
        for number in range(100):
            north_m, east_m = ((step - 4.5) * _ZONES_APART_M for step in divmod(number, 10))
            middle, name = point_at(point_at(centre, 0, north_m), 90, east_m), f"z{city}-{number}"
            ring = [
                point_at(middle, 360 * n / _ZONE_CORNERS, _ZONE_RADIUS_M)[::-1] for n in range(_ZONE_CORNERS)
            ]
            file = write_shape(folder / f"{name}.geojson", [[*ring, ring[0]]])
            zones[name] = {"boundary": file, "policy": "nearest" if number % 10 else "fifo"}
    return zones


def ping_costs(brokers: list[LocalBroker]) -> Iterator[str]:
    """Each policy has stages of its own, and they take the same backlogs by turns."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        rural = {"timezone": "UTC", "centre": (-70, 0), "radius_km": 40, "max_pickup_m": 15_000}
        policies: dict[str, dict[str, Any]] = {
            "No city or zone": {},
            "1,000 zones": {"zones": _zones(World(_DRIVERS), Path(scratch))},
            "A city with 15 km": {"cities": {"rural": rural}},
            "15 km everywhere": {"max_pickup_m": 15_000},
        }
        contenders = {}
        for name, settings in policies.items():
            rig = running.enter_context(Rig(brokers, **PATIENT, **settings))
            rig.start()
            contenders[name] = rig, running.enter_context(closing(Load(rig.settings, World(_DRIVERS))))
        rounds = [{name: _cost_us(*each) for name, each in contenders.items()} for _ in range(1 + _ROUNDS)][
            1:
        ]
        for name, (rig, load) in contenders.items():
            costs = ", ".join(
                f"{part} {median(each[name][part] for each in rounds):.1f}" for part in rounds[0][name]
            )
            own, whole = (
                median(_sum(each[name], parts) / _sum(each["No city or zone"], parts) for each in rounds)
                for parts in (("gate", "matcher"), rounds[0][name])
            )
            copies = rig.end_of(DRIVER_LOCATIONS) / load.outcome.pings
            yield f"{name:<18} {copies:.2f} records a ping; µs a ping: {costs}"
            yield f"{'':<18} gate and matcher {own:.2f} x, all {whole:.2f} x"


def _sum(costs_us: dict[str, float], parts: Iterable[str]) -> float:
    return sum(costs_us[part] for part in parts)


def _cost_us(rig: Rig, load: Load) -> dict[str, float]:
    with paused(worker.pid for worker in rig.workers):
        load.ping(_BACKLOG)
        load.flush()
        before = rig.cpu_s()
    wait_for(lambda: rig.has_indexed(load.outcome.pings), "the backlog", 280, every_s=0.1)
    wait_for(lambda: not rig.metric("dispatcher", "lag_records"), "the zones", every_s=0.1)
    return {
        name: (now - before[name]) / _BACKLOG * 1e6 for name, now in rig.cpu_s().items() if name != "stolen"
    }


def pre_bookings(rig: Rig, count: int) -> Iterator[str]:
    """Booked for the next 90 days, all in one place."""
    _, matcher, dispatcher = rig.start()
    yield f"With none: {_idle(rig)}"
    sender = Sender(rig.settings)
    for first in range(0, count, 5000):
        for number in range(first, first + 5000):
            pickup_at = now_ms() + _DAY_MS + number * 88 * _DAY_MS // count
            request = {
                "rideId": number,
                "riderId": number,
                "lat": 40.757,
                "lon": -73.986,
                "pickupAt": pickup_at,
            }
            sender.send([Outgoing(RIDER_REQUESTS, b"%d" % number, orjson.dumps(request))])
        sender.flush(60)
        _await_events(rig, first + 5000)
    yield f"With {count:,}: {_idle(rig)}"
    yield f"{matcher.metric('searches_total'):.0f} searches, {rig.end_of(SURGE_PRICES)} surge prices"
    for state in ("kept", "empty"):
        rig.stop(dispatcher, kill=True)
        began = time.monotonic()
        dispatcher = rig.launch("dispatcher", dispatcher.settings.state_dir if state == "kept" else None)
        dispatcher.await_ready()
        took_s = time.monotonic() - began
        yield f"After kill -9, state {state}: ready in {took_s:.1f} s, {memory_mb(dispatcher.pid):.0f} MB"
    yield from verdict_lines(audit(rig.settings))


def _await_events(rig: Rig, count: int) -> None:
    wait_for(lambda: rig.metric("dispatcher", "ride_events_total") >= count, "the bookings", every_s=0.1)


def _idle(rig: Rig, seconds: int = 20) -> str:
    time.sleep(5)
    before = rig.cpu_s()
    time.sleep(seconds)
    return rig.cores_since(before, seconds)

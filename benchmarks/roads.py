"""What a search costs when it is ranked by road."""

import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import orjson
import psutil  # type: ignore[import-untyped]

from harness.rig import Rig, cpu_s, wait_for
from hexhail.tools.roads.calibration import drive_all
from hexhail.trips.demand import Trip, read_demand
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_EVENTS, RIDER_REQUESTS
from topology.kafka.sender import Sender

_CARS = 1500
_TRIPS = 4000
_TURNS_PER_S = 50
_PING_EVERY_S = 4


def _ping(car: int, trip: Trip, number: int) -> Outgoing:
    place = {"lat": trip.dropoff_latitude + number * 1e-9, "lon": trip.dropoff_longitude}
    ping = {"driverId": car, "heading": number * 7 % 360} | place
    return Outgoing(DRIVER_EVENTS, b"%d" % car, orjson.dumps(ping))


def road_searches(rig: Rig, folder: Path, file: Path, per_s: int, seconds: int) -> Iterator[str]:
    """Cars are at drop-offs, and no two pings are alike. Each request's trip is routed too."""
    trips = [each.trip for each in drive_all(folder, read_demand(file).trips[:_TRIPS])]
    _, matcher = rig.start("gate", "matcher")
    pids = [matcher.pid, *(child.pid for child in psutil.Process(matcher.pid).children())]
    sender = Sender(rig.settings)
    cars = trips[:_CARS]
    pings = (_ping(n % len(cars), trip, n) for n, trip in enumerate(cycle(cars)))
    sender.send(islice(pings, len(cars)))
    wait_for(lambda: rig.has_indexed(len(cars)), "the cars")
    requests = (
        {"riderId": n, "lat": trip.latitude, "lon": trip.longitude}
        | {"dropoffLatitude": trip.dropoff_latitude, "dropoffLongitude": trip.dropoff_longitude}
        for n, trip in enumerate(cycle(trips))
    )
    before, began, asked, pinged = [*map(cpu_s, pids)], time.monotonic(), 0, 0
    while (passed := time.monotonic() - began) < seconds:
        due = int(passed * len(cars) / _PING_EVERY_S) - pinged
        sender.send(islice(pings, due))
        pinged += due
        due = int(passed * per_s) - asked
        sender.send(Outgoing(RIDER_REQUESTS, None, orjson.dumps(each)) for each in islice(requests, due))
        asked += due
        time.sleep(1 / _TURNS_PER_S)
    wait_for(lambda: matcher.metric("searches_total") >= asked, "the searches", 30, 0.2)
    own_s, *children_s = (cpu_s(pid) - was for pid, was in zip(pids, before, strict=True))
    ranked = matcher.metric("road_searches_total")
    yield f"{ranked:,.0f} of {asked:,} searches ranked by road, at {per_s} a second"
    others = ("slow_road", "failed_road", "off_map")
    yield "fell back: " + ", ".join(
        f"{name} {matcher.metric(f'{name}_searches_total'):,.0f}" for name in others
    )
    own_ms, osrm_ms = 1000 * own_s / ranked, 1000 * sum(children_s) / ranked
    yield f"each takes {own_ms:.2f} ms in the matcher and {osrm_ms:.2f} ms in OSRM's processes"
    yield f"{1000 / (own_ms + osrm_ms):,.0f} road-ranked searches a second per core"

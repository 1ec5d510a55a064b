"""What the map shows of one view, at one moment."""

from collections import defaultdict
from functools import lru_cache
from itertools import chain, islice
from math import cos, radians
from typing import Any, NamedTuple

from hexhail.api.backend import Backend
from hexhail.api.control.unanswered import unanswered
from hexhail.percentile import percentile
from hexhail.readmodels.positions import RATE_WINDOW_S, is_on_the_road
from hexhail.readmodels.rides import Record
from partitioners.cells import AREA_RESOLUTION, Point, cell_to_ancestor, cell_to_boundary, cell_to_point
from processors.schema.events import Reposition
from processors.schema.pings import Ping

MAX_CARS_SHOWN = 20_000
MAX_RIDES_SHOWN = 10_000
MAX_HEXAGONS_SHOWN = 1500
_MATCHES_SHOWN, _MATCHES_SHOWN_MS = 50, 300_000
_OF_A_MATCH = (
    *("rideId", "riderId", "driverId", "driverProfile", "etaS"),
    *("latitude", "longitude", "pickupAddress", "dropoffAddress", "note"),
)
_CAR_STATES = {"matched": "fetching", "enroute": "fetching", "arrived": "fetching", "started": "carrying"}
_AREA_REACH_DEGREES = 0.006
"""Of latitude, from an area's centre to its furthest corner."""

_area_of = lru_cache(maxsize=100_000)(lambda cell: cell_to_ancestor(cell, AREA_RESOLUTION))


class Bounds(NamedTuple):
    south: float
    west: float
    north: float
    east: float

    def hold(self, latitude: Any, longitude: Any) -> bool:
        return bool(
            self.south <= latitude <= self.north and (longitude - self.west) % 360 <= self.east - self.west
        )

    def widened(self, degrees: float) -> "Bounds":
        across = degrees / max(0.01, cos(radians(min(90, max(abs(self.south), abs(self.north))))))
        return Bounds(self.south - degrees, self.west - across, self.north + degrees, self.east + across)


@lru_cache(maxsize=16_384)
def _outline(cell: int) -> list[Point]:
    """In one piece, also across the date line."""
    middle = cell_to_point(cell)[1]
    return [
        (round(north, 5), round(middle + (east - middle + 180) % 360 - 180, 5))
        for north, east in cell_to_boundary(cell)
    ]


async def snapshot_of(backend: Backend, bounds: Bounds, now_ms: int) -> Record:
    positions, stalled = backend.positions, backend.stage_watch.stalled()
    positions.want()
    is_loading, riders = not positions.is_current or stalled is None, []
    ride_of: dict[str, tuple[str, str]] = {}
    async for rides in backend.pacer.slices(await backend.ride_lists.live(MAX_RIDES_SHOWN)):
        for ride in rides:
            # Of a driver's two rides, the trip is shown.
            if ride.matched_driver and (ride.status == "started" or ride.matched_driver not in ride_of):
                ride_of[ride.matched_driver] = _CAR_STATES[ride.status], ride.ride_id
        riders += [r[:4] for r in rides if r.status != "started" and bounds.hold(r.latitude, r.longitude)]
    cars, in_view, sample, areas, owners = list[object](), 0, [], set[int](), dict[int, int]()
    advised: list[Reposition] = []
    everyone, partitioner = positions.all(), backend.follower.partitioner()
    async for pings in backend.pacer.slices(everyone):
        since_ms = positions.fresh_since_ms
        on_the_road = [ping for ping in pings if is_on_the_road(ping, since_ms)]
        sample += on_the_road[:: len(everyone) // 500 + 1]
        shown = [ping for ping in on_the_road if bounds.hold(ping.latitude, ping.longitude)]
        in_view, shown = in_view + len(shown), shown[: MAX_CARS_SHOWN - len(cars)]
        cars += [_car(backend, ping, ride_of.get(ping.driver_id)) for ping in shown]
        advised += (each.advice for ping in shown if (each := backend.advice.of(ping.driver_id, now_ms)))
        cells = {ping.h3_cell or 0 for ping in shown}
        areas.update(map(_area_of, cells))
        owners |= {partitioner.cell_to_piece(cell): cell for cell in cells}
    around = bounds.widened(_AREA_REACH_DEGREES)
    surging = [
        (area, price) for area, price in backend.surge.raised.items() if around.hold(*cell_to_point(area))
    ]
    matches = await backend.ride_lists.matches_since(now_ms - _MATCHES_SHOWN_MS, _MATCHES_SHOWN)
    waited_for = {each.last_stage for each in await unanswered(backend, now_ms)}
    return {
        "cars": cars,
        "carsInView": in_view,
        "riders": riders,
        "advice": [(each.driver_id, each.latitude, each.longitude) for each in advised],
        "matches": [{name: match.get(name) for name in _OF_A_MATCH} for match in matches if match["riderId"]],
        "areas": [*map(_outline, islice(areas, MAX_HEXAGONS_SHOWN))],
        "surge": [(price.multiplier, _outline(area)) for area, price in surging[:MAX_HEXAGONS_SHOWN]],
        "regions": [
            (partitioner.cell_to_owners(cell), _outline(piece))
            for piece, cell in islice(owners.items(), MAX_HEXAGONS_SHOWN)
        ],
        "rates": await _rates(backend, now_ms),
        "home": _home(sample),
        "isLoading": is_loading,
        "stalled": sorted(waited_for.union(stalled or ())),
        "kafkaSilentMs": round(backend.kafka_silent_s * 1000),
        "policyAt": backend.follower.published.policy_at,
        "now": now_ms,
    }


def _car(backend: Backend, ping: Ping, busy: tuple[str, str] | None) -> tuple[object, ...]:
    """Its driver, place, state and ride."""
    if busy is None:
        is_suspended = backend.free_drivers.nearby.is_suspended(ping.driver_id)
        state = "carrying" if ping.status == "ON_TRIP" else "suspended" if is_suspended else "free"
    return ping.driver_id, ping.latitude, ping.longitude, *(busy or (state, None))


async def _rates(backend: Backend, now_ms: int) -> Record:
    lists, since = backend.ride_lists, now_ms - RATE_WINDOW_S * 1000
    counts, waits_ms = await lists.counts_since(since), await lists.match_waits_since(since)
    return {
        "pings": backend.positions.pings_per_s(),
        **{kind: counts.get(kind, 0) / RATE_WINDOW_S for kind in ("requested", "matched", "unmatched")},
        "p50": percentile(waits_ms, 0.5) if waits_ms else None,
        "p99": percentile(waits_ms, 0.99) if waits_ms else None,
    }


def _home(pings: list[Ping]) -> list[Point] | None:
    """Two corners around most cars of the busiest city."""
    by_city: defaultdict[int, list[Point]] = defaultdict(list)
    for ping in pings:
        by_city[cell_to_ancestor(ping.h3_cell or 0, 3)].append((ping.latitude or 0, ping.longitude or 0))
    if not by_city:
        return None
    middle_north, middle_east = max(by_city.values(), key=len)[0]
    near = [
        (north, east)
        for north, east in chain(*by_city.values())
        if abs(north - middle_north) < 0.5 and abs(east - middle_east) < 0.5
    ]
    norths, easts = zip(*near, strict=True)
    return [(percentile(norths, share), percentile(easts, share)) for share in (0.02, 0.98)]

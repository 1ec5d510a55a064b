"""What the map shows of one view, at one moment."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from hexhail.api.backend import Backend
from hexhail.api.cars import RATE_WINDOW_S
from hexhail.api.ledger import Record
from hexhail.simulator.tally import percentile
from partitioners.cells import AREA_RESOLUTION, Point, cell_to_ancestor, cell_to_boundary, cell_to_point
from partitioners.regions import Router

MAX_CARS_SHOWN = 20_000
MAX_RIDES_SHOWN = 10_000
MAX_HEXAGONS_SHOWN = 1500
_MATCHES_SHOWN, _MATCHES_SHOWN_MS = 50, 300_000
_OF_A_MATCH = ("rideId", "riderId", "driverId", "latitude", "longitude", "etaS")
_CAR_STATES = {"matched": "fetching", "enroute": "fetching", "started": "carrying"}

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


@lru_cache(maxsize=16_384)
def _outline(cell: int) -> list[Point]:
    """In one piece, also across the date line."""
    middle = cell_to_point(cell)[1]
    return [
        (round(north, 5), round(middle + (east - middle + 180) % 360 - 180, 5))
        for north, east in cell_to_boundary(cell)
    ]


def draw_scene(backend: Backend, bounds: Bounds, now_ms: int) -> Record:
    settings, everyone = backend.settings, backend.cars.on_the_road()
    rides = backend.ledger.live_rides(MAX_RIDES_SHOWN)
    ride_of = {driver: (ride, _CAR_STATES[status]) for ride, _, _, driver, status in rides if driver}
    in_view = [ping for ping in everyone if bounds.hold(ping.latitude, ping.longitude)]
    cars = []
    for ping in in_view[:MAX_CARS_SHOWN]:
        ride, state = ride_of.get(ping.driver_id) or (
            None,
            "carrying" if ping.status == "ON_TRIP" else "free",
        )
        cars.append((ping.driver_id, ping.latitude, ping.longitude, state, ride))
    riders = [ride[:4] for ride in rides if ride[4] != "started" and bounds.hold(ride[1], ride[2])]
    matches = backend.ledger.matches_since(now_ms - _MATCHES_SHOWN_MS, _MATCHES_SHOWN)
    cells = {ping.h3_cell or 0 for ping in in_view[:MAX_CARS_SHOWN]}
    surging = [
        (area, price) for area, price in backend.surge.raised.items() if bounds.hold(*cell_to_point(area))
    ]
    products = Counter(product for ping in in_view[:1000] for product in ping.products or ())
    return {
        "cars": cars,
        "carsInView": len(in_view),
        "riders": riders,
        "matches": [{name: match[name] for name in _OF_A_MATCH} for match in matches],
        "areas": [*map(_outline, [*set(map(_area_of, cells))][:MAX_HEXAGONS_SHOWN])],
        "surge": [(price["multiplier"], _outline(area)) for area, price in surging[:MAX_HEXAGONS_SHOWN]],
        "regions": _regions(backend.matchers.shards.router(), cells),
        "products": [product for product, _ in products.most_common(20)],
        "rates": _rates(backend, now_ms),
        "home": _home(
            [
                (ping.latitude or 0, ping.longitude or 0, ping.h3_cell or 0)
                for ping in everyone[:: len(everyone) // 500 + 1]
            ]
        ),
        "tiles": None if settings.map_tiles == "none" else [settings.map_tiles, settings.map_attribution],
    }


def _regions(router: Router, cells: Iterable[int]) -> list[tuple[tuple[int, ...], list[Point]]]:
    """Those with a car in view, and their partitions."""
    owners = {router.cell_to_piece(cell): cell for cell in cells}
    return [
        (router.cell_to_owners(cell), _outline(piece))
        for piece, cell in [*owners.items()][:MAX_HEXAGONS_SHOWN]
    ]


def _rates(backend: Backend, now_ms: int) -> Record:
    since = now_ms - RATE_WINDOW_S * 1000
    counts, waits_ms = backend.ledger.counts_since(since), backend.ledger.match_waits_since(since)
    return {
        "pings": backend.cars.pings_per_s(),
        **{kind: counts.get(kind, 0) / RATE_WINDOW_S for kind in ("requested", "matched", "unmatched")},
        "p50": percentile(waits_ms, 0.5) if waits_ms else None,
        "p99": percentile(waits_ms, 0.99) if waits_ms else None,
    }


def _home(cars: list[tuple[float, float, int]]) -> list[Point] | None:
    """Two corners around most cars of the busiest city."""
    if not cars:
        return None
    city = Counter(cell_to_ancestor(cell, 3) for *_, cell in cars).most_common(1)[0][0]
    middle = next(car for car in cars if cell_to_ancestor(car[2], 3) == city)
    near = [car for car in cars if abs(car[0] - middle[0]) < 0.5 and abs(car[1] - middle[1]) < 0.5]
    norths, easts = [car[0] for car in near], [car[1] for car in near]
    return [(percentile(norths, share), percentile(easts, share)) for share in (0.02, 0.98)]

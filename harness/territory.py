"""Boundaries, and a policy for the simulated city that uses every kind of rule."""

from pathlib import Path
from typing import Any

import orjson

from hexhail.simulator.scenarios import MIDTOWN
from partitioners.cells import Point, point_at

Ring = list[tuple[float, float]]


def box(centre: Point, east_m: float, north_m: float | None = None) -> Ring:
    """A ring that reaches so far to each side."""
    north, south = (point_at(centre, bearing, north_m or east_m)[0] for bearing in (0, 180))
    east, west = (point_at(centre, bearing, east_m)[1] for bearing in (90, 270))
    return [(west, south), (east, south), (east, north), (west, north), (west, south)]


def write_shape(file: Path, *polygons: list[Ring]) -> str:
    file.write_bytes(orjson.dumps({"type": "MultiPolygon", "coordinates": polygons}))
    return str(file)


def busy_policy(folder: Path, base_cents: int = 300) -> dict[str, Any]:
    """Settings, whose boundaries it writes into the folder."""

    def area(name: str, bearing: float, away_m: float, east_m: float, north_m: float | None = None) -> str:
        return write_shape(
            folder / f"{name}.geojson", [box(point_at(MIDTOWN, bearing, away_m), east_m, north_m)]
        )

    def city(name: str, bearing: float, shift_m: float, currency: str, **rules: object) -> dict[str, object]:
        prices = {"currency": currency, "base_cents": base_cents, "cancellation_fee_cents": 500}
        outline = area(name, bearing, 10_000 + shift_m, 10_000, 20_000)
        brisk = {"max_active_rides_per_rider": 1, "no_show_wait_s": 1, "schedule_lead_s": 5}
        brisk |= {"chain_within_s": 300, "reposition": True, "require_profile": True}
        brisk |= {"broadcast_after_s": 2, "widen_after_s": 2, "widen_to_m": 8000, "reserve_before_s": 10}
        return {"timezone": "UTC", "boundary": outline, "tariffs": {"default": prices}} | brisk | rules

    airport = {"boundary": area("airport", 0, 1000, 200), "holding_area": area("lot", 90, 800, 300)}
    return {
        "cities": {
            "west": city("west", 270, -400, "USD", fare_policy="upfront", driver_silence_s=15),
            "east": city("east", 90, 410, "CZK", mode="assign", trips_follow_pings=False, max_pickup_m=4000),
        },
        "zones": {
            "airport": airport | {"policy": "fifo", "leave_grace_s": 10, "surcharge_cents": 250},
            "park": {"boundary": area("park", 180, 900, 150), "policy": "no_pickup"},
        },
    }

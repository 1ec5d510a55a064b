"""Two cities and three zones in a simulated town, with rules that a seed decides."""

from harness.territory import box
from hexhail.simulator.scenarios import MIDTOWN
from partitioners.cells import distance_m, point_at
from processors.policy.policy import Plan
from tests.shapes import is_in_box

WEST = box(point_at(MIDTOWN, 270, 400), 350, 600)
EAST = point_at(MIDTOWN, 90, 400), 300
ZONES = {
    "airport": box(point_at(MIDTOWN, 0, 250), 120, 80),
    "park": box(point_at(MIDTOWN, 180, 300), 90),
    "station": box(point_at(MIDTOWN, 100, 300), 100),
}
SHAPES = {"west": [[WEST]], "lot": [[box(point_at(MIDTOWN, 30, 90), 70)]]} | {
    name: [[ring]] for name, ring in ZONES.items()
}


def _prices(chance, currency):
    fees = {"cancellation_fee_cents": chance.choice([0, 400, 500]), "free_cancel_s": chance.choice([0, 1])}
    waiting = {"waiting_per_minute_cents": 600, "free_waiting_s": 1}
    return {
        "default": {
            "currency": currency,
            "base_cents": chance.randint(1, 900),
            "per_km_cents": 150,
            **fees,
            **waiting,
        }
    }


def _city(chance, currency):
    return {
        "timezone": "UTC",
        "mode": chance.choice(["assign", "offer"]),
        "max_pickup_m": chance.choice([300, 600, 1200]),
        "fare_policy": chance.choice(["metered", "upfront"]),
        "driver_silence_s": chance.choice([None, 0, 3, 9]),
        "max_active_rides_per_rider": chance.choice([None, 1, 2]),
        "batch_window_ms": chance.choice([0, 200]),
        "tariffs": _prices(chance, currency),
    }


def new_plan(chance):
    return Plan(
        cities={
            "west": _city(chance, "EUR") | {"boundary": "west"},
            "east": _city(chance, "CZK") | {"centre": EAST[0], "radius_km": EAST[1] / 1000},
        },
        zones={
            "airport": {
                "boundary": "airport",
                "holding_area": "lot",
                "policy": "fifo",
                "leave_grace_s": chance.choice([5, 60]),
                "surcharge_cents": 250,
            },
            "park": {"boundary": "park", "policy": "no_pickup"},
            "station": {"boundary": "station", "leave_grace_s": 5},
        },
        tariffs=_prices(chance, "USD"),
        shapes=SHAPES,
    )


def whereabouts(point):
    """The city and the zone, worked out apart from the product."""
    city = "west" if is_in_box(WEST, point) else "east" if distance_m(point, EAST[0]) <= EAST[1] else None
    return city, next((name for name, ring in ZONES.items() if is_in_box(ring, point)), None)

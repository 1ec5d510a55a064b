"""How many riders a small fleet serves by sharing, beside ridepy."""

import subprocess
from collections.abc import Iterator
from math import cos, radians
from pathlib import Path
from statistics import fmean, median

import orjson

from hexhail.simulator.car import USUAL_SEATS
from hexhail.simulator.fleet import OFF_ROAD_M_PER_S
from hexhail.simulator.habits import RELIABLE
from hexhail.simulator.offline import play
from hexhail.simulator.scenarios import from_taxi_trips
from hexhail.simulator.trial import Surprises, Trial
from hexhail.tools.roads.calibration import drive_all
from hexhail.trips.demand import read_demand
from partitioners.cells import EARTH_RADIUS_M, Point
from processors.pricing.tariffs import DETOUR
from processors.rules import Rules
from processors.sharing import allowed_detour
from topology.clock import now_ms

_PEER = Path(__file__).with_name("peers") / "ridepy_fleet.py"
_PING_MS = 10_000
_LONGEST_LULL_S = 60


def against_ridepy(folder: Path, file: Path, python: Path, cars: int, counted: int) -> Iterator[str]:
    """ridepy has neither parties nor traffic, so everyone rides as one, by straight line at one speed."""
    driven = [each for each in drive_all(folder, read_demand(file).trips) if each.straight_m]
    m_per_s = 1 / median(each.trip.duration_s / each.straight_m for each in driven)
    trips = [each.trip._replace(duration_s=each.straight_m / m_per_s, passengers=1) for each in driven]
    rules = Rules.model_validate({"pickup_speed_kmh": 3.6 * DETOUR * m_per_s})
    trial = Trial(Surprises([(m_per_s, OFF_ROAD_M_PER_S)]), _PING_MS)
    scenario = from_taxi_trips(trips, cars, 1, 1, _LONGEST_LULL_S)._replace(
        trial=trial, habits=RELIABLE._replace(share=1)
    )
    yield f"{cars:,} cars at {m_per_s:.1f} m/s; the last {counted:,} of {len(trips):,} riders count"

    def metres(point: Point) -> Point:
        degree_m = radians(EARTH_RADIUS_M)
        return point[0] * degree_m, point[1] * degree_m * cos(radians(trips[0].latitude))

    times, more_ms = allowed_detour(rules)
    task = {
        "starts": [*map(metres, scenario.starts)],
        "requests": [(trip.start_s, *map(metres, trip.ends)) for trip in scenario.trips],
        "m_per_s": m_per_s,
        "seats": USUAL_SEATS,
        "wait_s": rules.share_max_wait_s,
        "detour": (times, more_ms / 1000),
    }
    peer = subprocess.run([python, "-I", _PEER], input=orjson.dumps(task), stdout=subprocess.PIPE, check=True)
    yield f"ridepy serves {fmean(orjson.loads(peer.stdout)[-counted:]):.2%}"
    played = play(rules, scenario, None, now_ms(), len(trips) - counted)
    yield f"Hexhail serves {len(played.waits_s) / played.riders:.2%}"

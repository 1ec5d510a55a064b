"""Learns how much longer real drives take than OSRM expects."""

import random
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from hexhail.terminal.progress import progress_bar
from hexhail.tools.roads.congestion import fit_congestion
from hexhail.trips.demand import Trip
from partitioners.cells import Point, distance_m
from topology.errors import HexhailError
from topology.roads.correction import Correction, hour_of_week
from topology.roads.engines import FolderEngine
from topology.roads.eta import trip_by_road

FEWEST_TRIPS = 200
MOST_TRIPS = 100_000


class Driven(NamedTuple):
    trip: Trip
    osrm_s: float
    straight_m: float


def drive_all(folder: Path, trips: Sequence[Trip]) -> list[Driven]:
    """Routes the trips, and returns those that have both ends on the map."""
    engine, driven = FolderEngine(folder, free_flow=True), []
    with progress_bar("Routes", len(trips)) as show:
        for done, trip in enumerate(trips, 1):
            if leg := trip_by_road(engine, *trip.ends):
                driven.append(Driven(trip, leg[1], distance_m(*trip.ends)))
            show(done, "")
    return driven


def learn(
    driven: Sequence[Driven], began_at: datetime = datetime.min, timezone: str | None = None
) -> tuple[Correction, list[str]]:
    """Fitted to a random half of the trips, with a report of the error on the other half.

    The trips' times count from `began_at`. Without its `timezone`, all hours are alike.
    """
    usable = [each for each in driven if min(each.trip.duration_s, each.osrm_s, each.straight_m) > 0]
    if len(usable) < FEWEST_TRIPS:
        raise HexhailError(f"only {len(usable)} trips go anywhere on the map, and {FEWEST_TRIPS} are needed")
    random.Random(0).shuffle(usable)
    seen, unseen = (_Sample.of(half, began_at, timezone) for half in (usable[::2], usable[1::2]))
    factor, pace = np.median(seen.real_s / seen.osrm_s), np.median(seen.real_s / seen.straight_m)
    scale, power = _fit_curve(seen, float(factor))
    congestion = fit_congestion(seen.ends, seen.hours, seen.real_s / (scale * seen.osrm_s**power), timezone)
    correction = Correction(scale, power, float(scale * np.median(seen.osrm_s) ** (power - 1)), congestion)

    by_curve = scale * unseen.osrm_s**power
    local = [
        congestion.by_area(*ends) * congestion.hours.get(hour, 1)
        for ends, hour in zip(unseen.ends, unseen.hours, strict=True)
    ]
    estimates = {
        "OSRM as it is": unseen.osrm_s,
        "straight line, scaled": pace * unseen.straight_m,
        "OSRM, scaled": factor * unseen.osrm_s,
        "OSRM, by the curve": by_curve,
        "OSRM, corrected": by_curve * local,
    }
    errors = {name: np.median(np.abs(each / unseen.real_s - 1)) for name, each in estimates.items()}
    return correction, [
        f"A drive now takes {scale:.2f} x (OSRM's seconds) ^ {power:.3f}, by {len(seen.ends):,} trips.",
        f"It has factors for {len(congestion.areas):,} areas and {len(congestion.hours)} hours of the week."
        + ("" if timezone else " Hours need --timezone."),
        f"Median error on the other {len(unseen.ends):,}:",
        *(f"  {name:<23}{error:>6.1%}" for name, error in errors.items()),
    ]


class _Sample(NamedTuple):
    ends: list[tuple[Point, Point]]
    hours: list[int]
    real_s: np.ndarray
    osrm_s: np.ndarray
    straight_m: np.ndarray

    @classmethod
    def of(cls, driven: Sequence[Driven], began_at: datetime, timezone: str | None) -> "_Sample":
        hours = [hour_of_week(each.trip.wall_time(began_at, timezone)) for each in driven]
        columns = np.array([(each.trip.duration_s, each.osrm_s, each.straight_m) for each in driven]).T
        return cls([each.trip.ends for each in driven], hours, *columns)


def _fit_curve(sample: _Sample, factor: float) -> tuple[float, float]:
    """Fits the scale and power by the least absolute error of the logarithms, so outliers count little."""
    log_real, log_osrm = np.log(sample.real_s), np.log(sample.osrm_s)
    log_scale, power = minimize(
        lambda fit: np.abs(fit[0] + fit[1] * log_osrm - log_real).mean(),
        [np.log(factor), 1],
        method="Nelder-Mead",
    ).x
    if not (0.3 < power < 2 and 0.1 < factor < 10):
        raise HexhailError("the trips' times do not follow their routes: check the file's columns and times")
    return float(np.exp(log_scale)), float(power)

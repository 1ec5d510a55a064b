"""Ways to choose a driver, played on the same riders and the same roads."""

import multiprocessing
import os
import signal
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from hexhail.percentile import percentile
from hexhail.simulator.habits import RELIABLE, Habits
from hexhail.simulator.offline import play
from hexhail.simulator.scenarios import from_taxi_trips
from hexhail.simulator.trial import SELDOM_MS, Surprises, Trial
from hexhail.tools.roads.policies import POLICIES, TUNING, UNTUNED
from hexhail.trips.demand import Trip
from processors.rules import Rules
from topology.roads.engines import FolderEngine
from topology.roads.eta import trip_by_road

_LONGEST_LULL_S = 60
_TRIP_PING_MS = 10_000
_GRACE_S = 60
_MOST_SURPRISES = 20_000
DEFAULT_TUNING = {name: Rules.model_fields[name].default for name in TUNING}


class Run(NamedTuple):
    cars: int
    policy: str
    seed: int


class Outcome(NamedTuple):
    run: Run
    match_rate: float
    unserved: int
    mean_wait_s: float
    """The mean time from the request until the car arrives, among the riders who got a car."""
    p90_wait_s: float
    empty_km: float
    """The distance driven without a rider, divided by the riders who got a car."""
    ride_km: float
    detour_s: float
    on_time_rate: float
    """The share of shared rides that ended no more than a minute after their promise. NaN with none."""
    cpu_s: float


@dataclass(frozen=True)
class Comparison:
    rules: Rules
    """With every feature on. A policy turns off those that it lacks."""
    folder: Path
    trips: Sequence[Trip]
    began_ms: int
    """The moment from which the trips' `start_s` count."""
    surprises: Surprises
    uncounted: int = 0
    """How many of the first riders only warm the city up, and are left out of the results."""
    habits: Habits = RELIABLE

    def play_all(self, runs: Sequence[Run]) -> Iterator[Outcome]:
        workers = min(len(runs), os.cpu_count() or 1)
        with multiprocessing.get_context("spawn").Pool(
            workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)
        ) as pool:
            yield from pool.imap(self.play, runs)

    def play(self, run: Run) -> Outcome:
        began_s, engine, policy = time.process_time(), FolderEngine(self.folder), POLICIES[run.policy]
        given = self.rules.model_fields_set.difference(TUNING if run.policy == UNTUNED else ())
        rules = Rules.model_validate({name: getattr(self.rules, name) for name in given} | policy.without)
        scenario = from_taxi_trips(self.trips, run.cars, 1, run.seed, _LONGEST_LULL_S)
        trial = Trial(self.surprises, _TRIP_PING_MS if rules.chain_within_s or policy.shares else SELDOM_MS)
        habits = self.habits if policy.shares else self.habits._replace(share=0)
        scenario = scenario._replace(roads=engine, trial=trial, habits=habits)
        # Shortening the lulls shifts the trips. Keep the middle trip at its real time of day.
        middle = (self.uncounted + len(self.trips)) // 2
        cut_s = self.trips[middle].start_s - [*scenario.trips][middle].start_s
        start_ms = self.began_ms + round(1000 * cut_s)
        played = play(rules, scenario, engine if policy.by_road else None, start_ms, self.uncounted)
        riders, served, waits_s = played.riders, len(played.waits_s), played.waits_s or [nan]
        waits = fmean(waits_s), percentile(waits_s, 0.9)
        kilometres = played.empty_m / 1000 / max(served, 1), played.ride_m / 1000
        sharing = (
            fmean(played.detours_s or [nan]),
            fmean([each <= _GRACE_S for each in played.overdue_s] or [nan]),
        )
        return Outcome(
            run,
            served / riders,
            riders - served,
            *waits,
            *kilometres,
            *sharing,
            time.process_time() - began_s,
        )


def surprises_of(folder: Path, trips: Sequence[Trip], began_ms: int) -> Surprises:
    """The errors of the folder's own estimates."""
    engine, some = FolderEngine(folder), trips[:: -(-len(trips) // _MOST_SURPRISES)]
    legs = (trip_by_road(engine, *trip.ends, began_ms + round(1000 * trip.start_s)) for trip in some)
    return Surprises((leg[1], trip.duration_s) for trip, leg in zip(some, legs, strict=True) if leg)

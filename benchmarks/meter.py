"""How near the meter comes to what was driven, and what it costs."""

import random
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean, median

from benchmarks.load import Load, World
from benchmarks.rides import contenders
from harness.drives import START_MS, drive_all
from hexhail.local.broker import LocalBroker
from hexhail.percentile import percentile
from hexhail.simulator.streets import Way, find_way
from hexhail.trips.demand import read_demand
from processors.rules import Rules
from topology.roads.engines import FolderEngine

_SHORTEST_M = 300
_WITHIN = 0.03
_DRIVERS, _TRIPS, _PINGS_PER_S = 100_000, 50_000, 25_000
_TRIP_S = 900
_FILLING_PER_S = 900
_SETTLING_S, _OBSERVED_S = 15, 120


def ways_of(folder: Path, file: Path, count: int) -> list[Way]:
    """By road, for a seeded sample of the file's trips that lie on the map."""
    engine, trips, ways = FolderEngine(folder), [*read_demand(file).trips], list[Way]()
    random.Random(1).shuffle(trips)
    while trips and len(ways) < count:
        trip = trips.pop()
        ends = (trip.latitude, trip.longitude), (trip.dropoff_latitude, trip.dropoff_longitude)
        if (way := find_way(engine, ends[0], -1, ends[1], START_MS)) and way.marks_m[-1] >= _SHORTEST_M:
            ways.append(way)
    return ways


def accuracy(ways: Sequence[Way], seed: int) -> Iterator[str]:
    yield f"{len(ways):,} trips, of {median(way.marks_m[-1] for way in ways):,.0f} m at the median"
    for ping_s, crash_every_s in ((4, 0), (15, 0), (4, 300)):
        for carrier, mode in (("pings", "assign"), ("actions", "offer")):
            rules = Rules.model_validate(
                {"mode": mode, "region_resolution": 6, "driver_ttl_s": max(15, 2 * ping_s)}
            )
            drives = drive_all(ways, rules, ping_s, seed=seed, crash_every_s=crash_every_s)
            errors = [each.error for each in drives]
            crashes = f", a crash every {crash_every_s} s" if crash_every_s else ""
            yield (
                f"a ping every {ping_s} s, carried by {carrier}{crashes}: "
                f"{fmean(abs(each) <= _WITHIN for each in errors):.1%} within {_WITHIN:.0%}; "
                f"median {median(errors):+.1%}, p2.5 {percentile(errors, 0.025):+.1%}, "
                f"p97.5 {percentile(errors, 0.975):+.1%}, from {min(errors):+.1%} to {max(errors):+.1%}"
            )


def cost(brokers: list[LocalBroker]) -> Iterator[str]:
    """The release has no meter. Trips last a quarter of an hour, so they begin and end all the while."""
    cores = []
    for name, rig in contenders(brokers):
        with closing(Load(rig.settings, World(_DRIVERS), completes=False)) as load:
            trips = _Trips(load)
            load.run(20, 0, _DRIVERS / 8)
            load.run(2 * _TRIPS / _FILLING_PER_S, _FILLING_PER_S, _DRIVERS / 8, until=trips.fill)
            load.run(_SETTLING_S, _TRIPS / _TRIP_S, _PINGS_PER_S, until=trips.turn_over)
            before = rig.cpu_s()
            load.run(_OBSERVED_S, _TRIPS / _TRIP_S, _PINGS_PER_S, until=trips.turn_over)
            cores.append(sum(rig.cpu_s().values()) - sum(before.values()))
            yield f"{name}, {len(trips.under_way):,} trips under way: {rig.cores_since(before, _OBSERVED_S)}"
    yield f"{cores[0] / cores[1]:.2f} times the release's CPU in all"


class _Trips:
    def __init__(self, load: Load) -> None:
        self._load = load
        self.under_way = deque(load.open_matches)

    def fill(self) -> bool:
        """Starts each matched ride, and gives whether there are enough."""
        while self._load.open_matches:
            self.under_way.append(match := self._load.open_matches.popleft())
            self._load.act(match, "start")
        return len(self.under_way) >= _TRIPS

    def turn_over(self) -> bool:
        self.fill()
        while len(self.under_way) > _TRIPS:
            self._load.act(self.under_way.popleft(), "complete")
        return False

"""Segment speeds, from where cars have been."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from hexhail.tools.roads.speeds import Speeds
from partitioners.cells import Point, distance_m
from topology.roads.engines import FolderEngine

Fix = tuple[int, Point]
"""A time in milliseconds, and a place."""

FEWEST_CARS = 3
PARKED_MS = 120_000
"""A car that stays within `_STANDING_M` for so long is waiting for a rider, not for the traffic."""
_STANDING_M = 25
_LONGEST_GAP_MS = 60_000
_GPS_ACCURACY_M = 10
_SLOWEST_KMH, _FASTEST_KMH = 2, 150
_FIXES_PER_MATCH = 100


@dataclass(slots=True)
class _Seen:
    metres: float = 0
    seconds: float = 0
    cars: set[int] = field(default_factory=set)


def segment_speeds(
    engine: FolderEngine, tracks: Iterable[Sequence[Fix]], on_car: Callable[[int], object] = int
) -> Speeds:
    """Each segment's speed: the distance that all cars drove on it, divided by the time that they took."""
    seen: defaultdict[tuple[int, int], _Seen] = defaultdict(_Seen)
    for car, track in enumerate(tracks, 1):
        on_car(car)
        for drive in _drives(track):
            for start in range(0, len(drive) - 1, _FIXES_PER_MATCH - 1):
                for segment, metres, seconds in _stretches(engine, drive[start : start + _FIXES_PER_MATCH]):
                    total = seen[segment]
                    total.metres += metres
                    total.seconds += seconds
                    total.cars.add(car)
    return {
        segment: max(_SLOWEST_KMH, 3.6 * total.metres / total.seconds)
        for segment, total in seen.items()
        if len(total.cars) >= FEWEST_CARS
    }


def _drives(track: Sequence[Fix]) -> Iterator[list[Fix]]:
    """The track, cut where the car was parked or silent."""
    # OSRM takes times in whole seconds, and allows only one fix in each second.
    fixes = list({fix[0] // 1000: fix for fix in sorted(track)}.values())
    stands: list[list[Fix]] = []
    for fix in fixes:
        if stands and distance_m(stands[-1][0][1], fix[1]) <= _STANDING_M:
            stands[-1].append(fix)
        else:
            stands.append([fix])
    drive: list[Fix] = []
    # Skip the first and the last stand, since their real lengths are unknown.
    for stand in stands[1:-1]:
        for fix in stand if stand[-1][0] - stand[0][0] < PARKED_MS else ():
            if drive and fix[0] - drive[-1][0] > _LONGEST_GAP_MS:
                yield drive
                drive = []
            drive.append(fix)
    yield drive


def _stretches(engine: FolderEngine, fixes: Sequence[Fix]) -> Iterator[tuple[tuple[int, int], float, float]]:
    """A segment, the metres driven on it, and their share of the time between two fixes."""
    reply = engine.match([point for _, point in fixes], [at // 1000 for at, _ in fixes], _GPS_ACCURACY_M)
    if reply is None:
        return
    matched = [
        (at, found) for (at, _), found in zip(fixes, reply["tracepoints"], strict=True) if found is not None
    ]
    for (left_at, start), (came_at, end) in pairwise(matched):
        if start["matchings_index"] != end["matchings_index"]:
            continue
        leg = reply["matchings"][int(start["matchings_index"])]["legs"][int(start["waypoint_index"])][
            "annotation"
        ]
        lengths, seconds = list(leg["distance"]), (came_at - left_at) / 1000
        if 3.6 * sum(lengths) / seconds > _FASTEST_KMH:
            continue
        for segment, metres in zip(pairwise(map(int, leg["nodes"])), lengths, strict=False):
            if share := metres / sum(lengths) if any(lengths) else 1 / len(lengths):
                yield segment, metres, seconds * share

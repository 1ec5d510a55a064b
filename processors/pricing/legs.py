"""The way that a car drove, leg by leg where its track has holes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from partitioners.cells import Point, distance_m
from processors.kernel import Course
from processors.pricing.tariffs import DETOUR

End = tuple[int, Point | None]
"""A time, and where the car should have been then."""


class Way(NamedTuple):
    """As the kernel's `Distance`, for any number of legs."""

    metres: float
    bridged_m: float
    brisk_m: float
    brisk_s: float
    has_hole: bool
    ended_at: Point | None


def measure_way(course: Course, ends: Sequence[End], crawl_mps: float) -> Way | None:
    """None if the fixes say nothing of that time. A hole is bridged by way of the stops that fall in it."""
    whole = _measured(course, ends[0], ends[-1], crawl_mps)
    if whole is None or not whole.has_hole or len(ends) == 2:
        return whole
    legs = [_measured(course, *leg, crawl_mps) or _estimated(*leg, crawl_mps) for leg in pairwise(ends)]
    metres, bridged_m, brisk_m, brisk_s, _, places = zip(*legs, strict=True)
    return Way(sum(metres), sum(bridged_m), sum(brisk_m), sum(brisk_s), True, places[-1])


def _measured(course: Course, start: End, end: End, crawl_mps: float) -> Way | None:
    if (it := course.measure(start, end, DETOUR, crawl_mps)) is None:
        return None
    return Way(it.metres, it.bridged_m, it.brisk_m, it.brisk_s, it.has_hole, it.ended_at)


def _estimated(start: End, end: End, crawl_mps: float) -> Way:
    metres = DETOUR * distance_m(start[1], end[1]) if start[1] and end[1] else 0
    seconds = (end[0] - start[0]) / 1000
    brisk = (metres, seconds) if metres >= crawl_mps * seconds else (0, 0)
    return Way(metres, metres, brisk[0], brisk[1], True, end[1])

"""How much longer drives really take than OSRM expects: a curve, and factors by area and by hour."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import Field

from partitioners.cells import Point, point_to_area
from processors.schema.territories import TimeZoneName
from processors.schema.wire import CamelCase

WEEK_H = 7 * 24
STRETCHES = 4
"""The straight line between a drive's ends has so many, and each counts for the area of its middle."""

_Factor = Annotated[float, Field(gt=0, le=1000)]


class AreaFactors(NamedTuple):
    leaving: _Factor
    crossing: _Factor
    """For each stretch."""
    reaching: _Factor


_UNKNOWN_AREA = AreaFactors(1, 1, 1)


def areas_of(start: Point, end: Point) -> list[int]:
    """That of the start, of each stretch, and of the end."""
    if (first := point_to_area(*start)) == (last := point_to_area(*end)):
        return [first] * (STRETCHES + 2)
    north, east = (end[0] - start[0]) / STRETCHES, ((end[1] - start[1] + 180) % 360 - 180) / STRETCHES
    middles = ((start[0] + north * (n + 0.5), start[1] + east * (n + 0.5)) for n in range(STRETCHES))
    return [first, *(point_to_area(*middle) for middle in middles), last]


def hour_of_week(wall_time: datetime) -> int:
    """From Monday's first."""
    return 24 * wall_time.weekday() + wall_time.hour


@dataclass(slots=True)
class Congestion(CamelCase):
    """Multiplies the curve's seconds by where and when a drive is."""

    level: _Factor = 1.0
    areas: dict[int, AreaFactors] = field(default_factory=dict)
    hours: dict[Annotated[int, Field(ge=0, lt=WEEK_H)], _Factor] = field(default_factory=dict)
    timezone: TimeZoneName = "UTC"

    def by_area(self, start: Point, end: Point) -> float:
        first, *crossed, last = (self.areas.get(area, _UNKNOWN_AREA) for area in areas_of(start, end))
        factor = self.level * first.leaving * last.reaching
        for area in crossed:
            factor *= area.crossing
        return factor

    def by_hour(self, at_ms: int) -> float:
        if not self.hours:
            return 1.0
        return self.hours.get(hour_of_week(datetime.fromtimestamp(at_ms / 1000, ZoneInfo(self.timezone))), 1)


@dataclass(slots=True)
class Correction(CamelCase):
    """By the curve, a drive takes `scale` times OSRM's seconds to the `power`."""

    scale: _Factor = 1.0
    power: _Factor = 1.0
    typical: _Factor = 1.0
    """What the curve multiplies the median trip by."""
    congestion: Congestion | None = None

    def apply(self, seconds: float, start: Point, end: Point, at_ms: int) -> float:
        return self.toward(end, at_ms)(seconds, start)

    def toward(self, end: Point, at_ms: int) -> Callable[[float, Point], float]:
        """The same for many drives to one place. It takes OSRM's seconds and the start."""
        congestion = self.congestion
        scale = self.scale * congestion.by_hour(at_ms) if congestion else self.scale
        return lambda seconds, start: float(
            scale * seconds**self.power * (congestion.by_area(start, end) if congestion else 1)
        )

"""Ways along roads, for simulated cars."""

from bisect import bisect_right
from itertools import accumulate, pairwise
from math import atan2, cos, degrees, hypot, radians
from typing import NamedTuple

from partitioners.cells import EARTH_RADIUS_M, Point
from topology.roads.engines import Engine
from topology.roads.eta import HEADING_TRUSTED_M, route_on_map, to_bearing

_DEGREE_M = radians(EARTH_RADIUS_M)


class Way(NamedTuple):
    points: list[Point]
    marks_m: list[float]
    """How far along each point is."""
    seconds: float
    """As estimated."""

    def at(self, share: float) -> tuple[Point, float]:
        """The place and the heading."""
        metres = share * self.marks_m[-1]
        step = min(bisect_right(self.marks_m, metres), len(self.points) - 1)
        (latitude, longitude), end = self.points[step - 1 : step + 1]
        part = (metres - self.marks_m[step - 1]) / (self.marks_m[step] - self.marks_m[step - 1])
        north, east = end[0] - latitude, end[1] - longitude
        heading = degrees(atan2(east * cos(radians(latitude)), north)) % 360
        return (latitude + north * part, longitude + east * part), heading


def find_way(engine: Engine, start: Point, heading: float, end: Point, at_ms: int) -> Way | None:
    """None off the map. A heading of -1 is unknown."""
    reply = engine.route([start, end], [to_bearing(heading), None], with_path=True)
    if heading >= 0 and (reply is None or reply["waypoints"][0]["distance"] > HEADING_TRUSTED_M):
        return find_way(engine, start, -1, end, at_ms)
    if (route := route_on_map(reply)) is None:
        return None
    corners = [(corner[1], corner[0]) for corner in route["geometry"]["coordinates"]]
    points = corners[:1] + [after for before, after in pairwise(corners) if after != before]
    if len(points) < 2:
        return None
    # Within one route the Earth is flat enough.
    east_m = _DEGREE_M * cos(radians(start[0]))
    steps_m = (hypot((b[0] - a[0]) * _DEGREE_M, (b[1] - a[1]) * east_m) for a, b in pairwise(points))
    marks_m = [*accumulate(steps_m, initial=0.0)]
    return Way(points, marks_m, engine.correction.apply(route["duration"], start, end, at_ms))

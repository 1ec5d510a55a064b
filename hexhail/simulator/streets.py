"""Ways along roads, for simulated cars."""

from bisect import bisect_right
from itertools import accumulate, pairwise
from math import atan2, cos, degrees, radians
from typing import NamedTuple

from partitioners.cells import Point, distance_m
from topology.roads.engines import Engine
from topology.roads.eta import HEADING_TRUSTED_M, route_on_map, to_bearing


class Way(NamedTuple):
    points: list[Point]
    marks_m: list[float]
    """How far along each point is."""
    seconds: float

    def at(self, share: float) -> tuple[Point, float]:
        """The place and the heading."""
        metres = share * self.marks_m[-1]
        step = min(bisect_right(self.marks_m, metres), len(self.points) - 1)
        (latitude, longitude), end = self.points[step - 1 : step + 1]
        part = (metres - self.marks_m[step - 1]) / (self.marks_m[step] - self.marks_m[step - 1])
        north, east = end[0] - latitude, end[1] - longitude
        heading = degrees(atan2(east * cos(radians(latitude)), north)) % 360
        return (latitude + north * part, longitude + east * part), heading


def find_way(engine: Engine, start: Point, heading: float, end: Point) -> Way | None:
    """None off the map. A heading of -1 is unknown."""
    reply = engine.route([start, end], [to_bearing(heading), None], with_path=True)
    if heading >= 0 and (reply is None or reply["waypoints"][0]["distance"] > HEADING_TRUSTED_M):
        return find_way(engine, start, -1, end)
    if (route := route_on_map(reply)) is None:
        return None
    corners = [(corner[1], corner[0]) for corner in route["geometry"]["coordinates"]]
    points = corners[:1] + [after for before, after in pairwise(corners) if after != before]
    if len(points) < 2:
        return None
    marks_m = list(accumulate((distance_m(*step) for step in pairwise(points)), initial=0.0))
    return Way(points, marks_m, engine.correction.apply(route["duration"]))

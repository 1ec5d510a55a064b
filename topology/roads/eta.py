"""Seconds from each driver to a pickup, and the trip after it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from partitioners.cells import Point
from processors.matcher.roads import Origin, RoadQuery, RoadTimes
from processors.schema.tariffs import Leg
from topology.roads.engines import Engine

ON_MAP_M = 150
"""OSRM moves a point to the nearest road from any distance. One that it moved farther is off the map."""
_HEADING_TOLERANCE = 60
HEADING_TRUSTED_M = 30
"""With no road that way so near, the heading is wrong, or the driver is off the street."""
_MOST_ASTRAY = 50_000


def to_bearing(heading: float) -> tuple[int, int] | None:
    return (round(heading) % 360, _HEADING_TOLERANCE) if heading >= 0 else None


def answer(engine: Engine, query: RoadQuery) -> RoadTimes:
    pickup, origins, dropoff, at_ms, via, legs = query
    if (osrm_s := _to_pickup(engine, origins, pickup) if origins else []) is None:
        return RoadTimes(None)
    # With no car to time, nothing has yet shown whether the pickup is on the map.
    if legs and not origins and _to_pickup(engine, [(*pickup, -1)], pickup) is None:
        return RoadTimes(None)
    correct = engine.correction.toward(pickup, at_ms)
    pickup_s = [s and correct(s, origin[:2]) for origin, s in zip(origins, osrm_s, strict=True)]
    trip = dropoff and _legs_by_road(engine, [pickup, *via, dropoff], at_ms)
    return RoadTimes(pickup_s, trip, _time_each(engine, legs, at_ms))


def _time_each(engine: Engine, legs: Sequence[tuple[Point, Point]], at_ms: int) -> list[float | None]:
    """Legs with one start or one end share a table, in which a leg costs a fraction of a route."""
    starts, ends = Counter(start for start, _ in legs), Counter(end for _, end in legs)
    tables = defaultdict[tuple[Point | None, Point | None], list[tuple[Point, Point]]](list)
    for start, end in legs:
        tables[(start, None) if starts[start] > ends[end] else (None, end)].append((start, end))
    seconds = {}
    for table in tables.values():
        sources, targets = ([*dict.fromkeys(points)] for points in zip(*table, strict=True))
        reply = engine.table(sources, targets)
        rows = zip(sources, reply["sources"], reply["durations"], strict=True) if reply else ()
        for start, snapped_start, row in rows:
            for end, snapped_end, osrm_s in zip(targets, reply["destinations"], row, strict=True):
                if osrm_s is not None and max(snapped_start["distance"], snapped_end["distance"]) <= ON_MAP_M:
                    seconds[start, end] = engine.correction.apply(osrm_s, start, end, at_ms)
    return [seconds.get(leg) for leg in legs]


def _legs_by_road(engine: Engine, points: Sequence[Point], at_ms: int) -> Leg | None:
    """Each leg is routed alone, since a car may turn at a stop. None if any leg has no route."""
    metres = seconds = 0
    for start, end in pairwise(points):
        if (leg := trip_by_road(engine, start, end, at_ms + 1000 * seconds)) is None:
            return None
        metres, seconds = metres + leg[0], seconds + leg[1]
    return metres, seconds


def route_on_map(reply: Any) -> Any:
    """The route in an engine's reply, or None if there is none or an end is off the map."""
    if reply is None or any(waypoint["distance"] > ON_MAP_M for waypoint in reply["waypoints"]):
        return None
    return reply["routes"][0]


def trip_by_road(engine: Engine, start: Point, end: Point, at_ms: int = 0) -> Leg | None:
    if (route := route_on_map(engine.route([start, end]))) is None:
        return None
    return round(route["distance"]), round(engine.correction.apply(route["duration"], start, end, at_ms))


def _to_pickup(
    engine: Engine, origins: Sequence[Origin], pickup: Point, headed: bool = True
) -> list[float | None] | None:
    """OSRM's own seconds."""
    astray = engine.astray
    bearings = [to_bearing(origin[2]) if headed and origin not in astray else None for origin in origins]
    reply = engine.table([origin[:2] for origin in origins], [pickup], bearings)
    if reply is None:
        return _to_pickup(engine, origins, pickup, headed=False) if any(bearings) else None
    if reply["destinations"][0]["distance"] > ON_MAP_M:
        return None
    moved_m = [source["distance"] for source in reply["sources"]]
    seconds = [None if m > ON_MAP_M else row[0] for row, m in zip(reply["durations"], moved_m, strict=True)]
    if doubtful := {n: origins[n] for n, m in enumerate(moved_m) if bearings[n] and m > HEADING_TRUSTED_M}:
        if len(astray) > _MOST_ASTRAY:
            astray.clear()
        astray.update(doubtful.values())
        again = _to_pickup(engine, [*doubtful.values()], pickup, headed=False)
        for n, each in zip(doubtful, again or (), strict=False):
            seconds[n] = each
    return seconds

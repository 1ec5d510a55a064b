"""Measures a ride's new route. The answer may have to wait for the road router."""

from concurrent.futures import Future

from partitioners.cells import Point
from processors.matcher.roads import RoadQuery, RoadTimes, Routers
from processors.rules import Rules
from processors.schema.commands import WayAhead, command_record
from processors.schema.records import Outgoing

_MOST_AT_THE_ROUTER = 20
"""Any further route goes by straight line, so that these cannot keep the road router from searches."""


class Ways:
    def __init__(self, roads: Routers) -> None:
        self._roads = roads
        self._at_router: dict[Future[RoadTimes], tuple[WayAhead, range]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._at_router)

    def measure(self, ride_id: str, points: list[Point], rules: Rules, now_ms: int) -> list[Outgoing]:
        way = WayAhead(ride_id, points, None)
        if (roads := self._roads(rules)) is None or len(self._at_router) >= _MOST_AT_THE_ROUTER:
            return [command_record(way)]
        first, *via, last = points
        patience = range(now_ms, now_ms + rules.roads_timeout_ms)
        self._at_router[roads.ask(RoadQuery(first, [], last, now_ms, via))] = way, patience
        return []

    def turn(self, now_ms: int) -> list[Outgoing]:
        answers = []
        for future, (way, patience) in [*self._at_router.items()]:
            if future.done() or now_ms not in patience:
                way.by_road = future.result().trip if future.done() and not future.exception() else None
                answers.append(command_record(way))
                del self._at_router[future]
                future.cancel()
        return answers

"""What one search costs, in this process, on the matcher's own index and RocksDB store."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from statistics import median

import orjson
from msgspec.structs import replace

from benchmarks.load import World
from benchmarks.peers.redis import scratch_redis
from partitioners.cells import Point, point_to_cell
from processors.gate.stage import GateStage
from processors.kernel import DriverIndex, RecordBlock
from processors.matcher.searcher import Searcher
from processors.published import Published
from processors.rules import Rules
from processors.schema.drivers import Booking, Driver, Share, Stop, Watch
from processors.schema.events import StopKind
from processors.schema.records import Bulk, Incoming
from processors.schema.requests import Request
from processors.schema.searches import Search
from processors.schema.topics import DRIVER_EVENTS
from processors.sharing import ms_per_m, with_legs
from processors.stage import RecordList
from topology.clock import now_ms
from topology.memory.stores import MemoryCellStore
from topology.stores.cells import RocksCellStore

_MOST, _RADIUS_M = 20, 1000
_QUERIES, _ROUNDS = 5000, 9


def _index_of(pings: Iterable[bytes], resources: ExitStack) -> DriverIndex:
    folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="hexhail-")))
    return _fill(DriverIndex(resources.enter_context(closing(RocksCellStore(folder))), []), pings)


def _fill(index: DriverIndex, pings: Iterable[bytes]) -> DriverIndex:
    rules, rest = Rules.model_validate({"partitions": 1}), iter(pings)
    gate = GateStage(rules, Published(rules), Counter())
    while batch := [Incoming("", 0, 0, 0, None, value) for value in islice(rest, 5000)]:
        for routed in gate.take(RecordList(DRIVER_EVENTS, batch), now_ms()):
            assert isinstance(routed, Bulk)
            index.update(RecordBlock(Incoming("", 0, 0, 0, *record) for record in routed.run.records()))
    return index


def _search_us(index: DriverIndex, points: Sequence[Point], radius_m: float = _RADIUS_M) -> float:
    began_s = time.process_time()
    for point in points:
        index.nearest(point, "standard", radius_m, _MOST, 0)
    return (time.process_time() - began_s) / len(points) * 1e6


def _geosearch(point: Point) -> str:
    circle = f"FROMLONLAT {point[1]} {point[0]} BYRADIUS {_RADIUS_M} m"
    return f"GEOSEARCH drivers {circle} ASC COUNT {_MOST} WITHCOORD WITHDIST"


def against_redis(sizes: tuple[int, int]) -> Iterator[str]:
    """All contenders take turns, round after round, each time at new points."""
    with ExitStack() as resources:
        costs_us: dict[str, Callable[[], float]] = {}
        for size in sizes:
            world = World(size)
            pings = [value for _, value in world.pings(size)]
            index, redis = _index_of(pings, resources), resources.enter_context(scratch_redis())
            redis.cpu_s_for(
                f"GEOADD drivers {p['longitude']} {p['latitude']} {p['driverId']}"
                for p in map(orjson.loads, pings)
            )

            def points(world: World = world, queries: int = _QUERIES) -> list[Point]:
                return [world.place(number) for number in range(queries)]

            [sample] = points(queries=1)
            ours = {found.driver_id for found in index.nearest(sample, "standard", _RADIUS_M, _MOST, 0)[0]}
            agreed = len(ours.intersection(redis.ask(_geosearch(sample))))
            cold_us = _search_us(index, points(queries=size // 200))
            yield f"{size:,} drivers: {agreed} of {_MOST} agree with Redis; {cold_us:.0f} µs in new cells"
            _search_us(index, points(queries=size // 5))
            costs_us[f"Hexhail, {size:,}"] = lambda i=index, p=points: _search_us(i, p())  # type: ignore[misc]
            costs_us[f"Redis, {size:,}"] = lambda r=redis, p=points: (
                r.cpu_s_for(map(_geosearch, p())) / _QUERIES * 1e6
            )  # type: ignore[misc]
        rounds = [[cost_us() for cost_us in costs_us.values()] for _ in range(_ROUNDS)]
    few, _, many, by_redis = medians = [median(costs) for costs in zip(*rounds, strict=True)]
    yield from (f"{name:<20}{us:>6.1f} µs of CPU" for name, us in zip(costs_us, medians, strict=True))
    yield f"at the most: {many / by_redis:.2f} times Redis, {many / few:.2f} times the cost at the fewest"


def awkward() -> Iterator[str]:
    def pings(world: World, products: Callable[[int], list[str]]) -> Iterator[bytes]:
        for number in range(world.drivers):
            north, east = world.place(number)
            yield orjson.dumps({"driverId": number, "lat": north, "lon": east, "products": products(number)})

    crowd, spread, desert = (
        World(20_000, cities=1, radius_m=50),
        World(5000, cities=1, radius_m=1000),
        World(0, cities=1, radius_m=1e6),
    )
    with ExitStack() as resources:
        for name, world, index, radius_m in (
            (
                "20,000 drivers within 50 m",
                crowd,
                _index_of(pings(crowd, lambda _: ["standard"]), resources),
                2000,
            ),
            (
                "5,000 drivers, each of another product",
                spread,
                _index_of(pings(spread, lambda n: [f"p{n}"]), resources),
                2000,
            ),
            ("20 km with no driver", desert, _index_of([], resources), 20_000),
        ):
            cost_us = _search_us(index, [world.place(0) for _ in range(2000)], radius_m)
            yield f"{name}: {cost_us / 1000:.2f} ms"


def insertions(cars: int = 100) -> Iterator[str]:
    """Each car has three rides, and promises so loose that the kernel must try every place in its plan."""
    world, rules, now = World(cars, cities=1, radius_m=900), Rules.model_validate({}), now_ms()
    searcher = Searcher(Published(rules), MemoryCellStore(), Counter())
    pings = (
        orjson.dumps({"driverId": number, "lat": north, "lon": east, "attributes": ["sharing"]})
        for number, (north, east) in enumerate(map(world.place, range(cars)))
    )
    _fill(searcher.index, pings)
    for number in range(cars):
        bookings = [Booking(ride, 1, "committed", Watch(), share=Share(1, 4)) for ride in "abc"]
        kinds: tuple[StopKind, ...] = "pickup", "dropoff"
        stops = [Stop(ride, kind, *world.place(0), 0, 2 * now) for kind in kinds for ride in "abc"]
        driver = Driver(str(number), 1, bookings, with_legs(stops[0].point, stops, {}, ms_per_m(rules)))
        searcher.take_driver(driver)
    searches = []
    for number in range(2000):
        cell = point_to_cell(*(pickup := world.place(0)))
        request = Request(
            str(number), "r", None, "standard", *pickup, cell, str(cell), *world.place(0), now, now, None
        )
        searches.append(Search(replace(request, shared=True), 0, [], is_priced=True))
    began_s, joined = time.process_time(), 0
    for search in searches:
        (shortlist := searcher.shortlist(search, now)).settle()
        joined += bool(shortlist.answer() and shortlist.found)
    cost_ms = (time.process_time() - began_s) / len(searches) * 1000
    yield f"among {cars} cars with riders: {cost_ms:.2f} ms, and {joined / len(searches):.0%} find one"

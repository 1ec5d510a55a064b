"""The nearest 20 within a kilometre, over HTTP."""

import math
import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from benchmarks.calls import call_at_rate
from benchmarks.load import Load, World
from harness.rig import Rig, Worker, cpu_s, memory_mb, wait_for
from hexhail.percentile import percentile
from processors.places.place import Place, place_record
from topology.kafka.sender import Sender
from topology.settings import Settings

RATES = (800, 1667)
_SECONDS = 15
_PING_EVERY_S = 4
_PLACES_PER_CITY, _PLACE_CITY_RADIUS_M = 20_000, 5640
"""200 to the square kilometre."""


def _paths(kind: str, world: World) -> Iterator[str]:
    return (
        f"/{kind}/nearby?latitude=%.6f&longitude=%.6f&radiusM=1000&limit=20" % world.place(n) for n in count()
    )


def _is_whole(body: bytes) -> bool:
    return body.endswith(b'}],"partial":false}')


def at_rate(
    api: Worker,
    paths: Iterator[str],
    per_s: int,
    others: list[Worker],
    is_whole: Callable[[bytes], bool] = _is_whole,
) -> str:
    workers = [api, *others]
    before, began_at = [cpu_s(worker.pid) for worker in workers], time.monotonic()
    took_ms = call_at_rate(api.settings.api_port, paths, per_s, _SECONDS, is_whole)
    answered, lasted_s = sum(map(math.isfinite, took_ms)), time.monotonic() - began_at
    spent_s = [cpu_s(worker.pid) - was for worker, was in zip(workers, before, strict=True)]
    shares = ", ".join(f"{w.stage} {spent / lasted_s:.0%}" for w, spent in zip(workers, spent_s, strict=True))
    return (
        f"{per_s:>5,}/s: {answered / len(took_ms):.1%} answered, p50 {percentile(took_ms, 0.5):.1f} ms, "
        f"p99 {percentile(took_ms, 0.99):.0f} ms; "
        f"{1000 * spent_s[0] / max(1, answered):.2f} ms of the API each; of a core: {shares}"
    )


def _place(world: World, number: int) -> Place:
    latitude, longitude = world.place(number)
    names = f"place-{number}", f"category-{number % 13}", f"The name of place {number}"
    return Place(
        placeId=names[0],
        latitude=latitude,
        longitude=longitude,
        category=names[1],
        name=names[2],
        metadata=None,
    )


def places(rig: Rig, sizes: tuple[int, int]) -> Iterator[str]:
    """The same density in ever more cities. For each size a new API builds its store from the topic."""
    sender, stored = Sender(rig.settings), 0
    for size in sizes:
        cities = size // _PLACES_PER_CITY
        world = World(0, cities=cities, radius_m=_PLACE_CITY_RADIUS_M)
        # Send only the new cities' places. Worlds with the same seed begin with the same cities.
        sender.send(
            place_record(_place(world, number) | {"placeId": f"place-{size}-{number}"})
            for number in range(size)
            if number % cities >= stored // _PLACES_PER_CITY
        )
        sender.flush(60)
        stored, (api,) = size, rig.start("api")
        yield f"{size:,} places"
        yield from (at_rate(api, _paths("places", world), per_s, []) for per_s in RATES)
        disk_mb = sum(file.stat().st_size for file in api.settings.state_dir.rglob("places/*.sst")) / 1e6
        yield f"{memory_mb(api.pid):.0f} MB of memory; {disk_mb:.0f} MB in RocksDB's tables"
        rig.stop(api)


def _ping(settings: Settings, cars: int) -> None:
    Load(settings, World(cars)).run(3600, 0, cars / _PING_EVERY_S)


@contextmanager
def keep_pinging(rig: Rig, cars: int) -> Iterator[None]:
    pinging = multiprocessing.get_context("spawn").Process(target=_ping, args=(rig.settings, cars))
    pinging.start()
    try:
        yield
    finally:
        pinging.kill()


def drivers(rig: Rig, pings_per_s: int) -> Iterator[str]:
    api, *stages = rig.start("api", "gate", "matcher")
    with keep_pinging(rig, cars := _PING_EVERY_S * pings_per_s):
        wait_for(lambda: rig.metric("matcher", "drivers") >= cars, "the cars", every_s=0.5)
        yield f"{cars:,} cars, {pings_per_s:,} pings a second"
        paths = _paths("drivers", World(cars))
        # The first query has the API begin to read pings.
        call_at_rate(api.settings.api_port, paths, 10, 3, _is_whole)
        for per_s in RATES:
            before = rig.metric("gate", "pings_total")
            line = at_rate(api, paths, per_s, stages)
            yield f"{line}; {rig.metric('gate', 'pings_total') - before:,.0f} pings"

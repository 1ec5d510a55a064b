"""`python -m benchmarks`"""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click

from benchmarks import (
    addresses,
    decoding,
    distance,
    failover,
    fleet,
    live_map,
    meter,
    overload,
    pings,
    policies,
    proximity,
    restart,
    ride_lists,
    rides,
    roads,
    same_output,
    searches,
    shared_rides,
    soak,
    warehouse,
)
from benchmarks.hot_city import hot_city
from harness.chaos import run_chaos
from harness.network import Network
from harness.release import release_python
from harness.rig import PATIENT, Rig, scratch_kafka, stolen_s
from hexhail.local.broker import LocalBroker
from hexhail.local.children import interrupt_on_signals

Measure = Callable[[list[LocalBroker]], Iterable[str]]


def _on_rig(measure: Callable[[Rig], Iterable[str]], **settings: Any) -> Measure:
    def run(brokers: list[LocalBroker]) -> Iterable[str]:
        with Rig(brokers, **settings) as rig:
            yield from measure(rig)

    return run


_SPEED: dict[str, list[Measure]] = {
    "pings": [
        _on_rig(partial(pings.compare, backlog=2_000_000, rounds=3, short_pings=short), **PATIENT)
        for short in (False, True)
    ],
    "schemas": [decoding.ping_costs],
    "requests": [_on_rig(partial(rides.gate_requests, backlog=200_000, rounds=3), **PATIENT)],
    "matches": [rides.sustained_matches],
    "latency": [
        partial(rides.latency, requests_per_s=rate, pings_per_s=125 * rate, rounds=rounds)
        for rate, rounds in ((200, 3), (20, 1))
    ],
    "meter": [meter.cost],
    "shortage": [_on_rig(overload.shortage)],
    "distance": [lambda _: distance.heavy_requests(), lambda _: distance.steady_wait()],
    "scale": [_on_rig(partial(fleet.costs, drivers=size), **PATIENT) for size in (100_000, fleet.MILLION)],
    "searches": [lambda _: searches.against_redis((100_000, fleet.MILLION)), lambda _: searches.awkward()],
    "insertions": [lambda _: searches.insertions()],
    "zones": [policies.ping_costs],
    "bookings": [_on_rig(partial(policies.pre_bookings, count=100_000))],
    "idle": [_on_rig(partial(fleet.idle, seconds=20))],
    "places": [_on_rig(partial(proximity.places, sizes=(200_000, 2_000_000)))],
    "addresses": [_on_rig(partial(addresses.search, size=2_000_000))],
    "nearby": [_on_rig(partial(proximity.drivers, pings_per_s=24_000))],
    "map": [_on_rig(lambda rig: live_map.frames(rig, 10_000), map_tiles="none")],
    "lists": [_on_rig(partial(ride_lists.lists, sizes=(50_000, 1_000_000)))],
    # Two cores cannot make and take 250,000 pings a second, so each driver pings less often and lives longer.
    "memory": [_on_rig(partial(fleet.memory, minutes=2, pings_per_s=50_000), driver_ttl_s=30)],
}


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(line)


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Each run starts a scratch Kafka of its own. Settings come from the environment, as for any stage."""
    interrupt_on_signals()


@main.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_SPEED)))
def speed(names: list[str]) -> None:
    """The named measures, or all of them, which takes half an hour and 10 GB of disk."""
    click.echo(f"Python {platform.python_version()}, {os.cpu_count()} cores")
    with scratch_kafka(long_lived=True) as brokers:
        for name in names or _SPEED:
            click.secho(name, bold=True)
            for measure in _SPEED[name]:
                before_s, began = stolen_s(), time.monotonic()
                _show(f"  {line}" for line in measure(brokers))
                click.echo(f"  ({(stolen_s() - before_s) / (time.monotonic() - began):.0%} of a core stolen)")


@main.command()
@click.argument("trips", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--skew-percent", default=2.0)
def shards(trips: Path, skew_percent: float) -> None:
    """Request skew and the cost of a ping for a taxi file, with and without a shard map."""
    with scratch_kafka(long_lived=True) as brokers, Rig(brokers, **PATIENT) as rig:
        _show(hot_city(rig, trips, skew_percent))


@main.command("roads")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("trips", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--per-s", default=250)
def roads_command(folder: Path, trips: Path, per_s: int) -> None:
    """The cost of a road-ranked search, on a road folder and a taxi file."""
    with scratch_kafka() as brokers, Rig(brokers, roads=str(folder), **PATIENT) as rig:
        _show(roads.road_searches(rig, folder, trips, per_s, seconds=30))


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("trips", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("python", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--cars", default=2800)
@click.option("--counted", default=9576, help="How many of the last riders count.")
def ridepy(folder: Path, trips: Path, python: Path, cars: int, counted: int) -> None:
    """Shared rides beside ridepy, which PYTHON has installed, on the trips on the map. Needs no Kafka."""
    _show(shared_rides.against_ridepy(folder, trips, python, cars, counted))


@main.command("meter")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("trips", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--count", default=500)
@click.option("--seed", default=1)
def meter_command(folder: Path, trips: Path, count: int, seed: int) -> None:
    """The meter's errors, on a road folder and a taxi file. Needs no Kafka."""
    _show(meter.accuracy(meter.ways_of(folder, trips, count), seed))


@main.command()
@click.option(
    "--faults", default=50, help="On one broker. Two more follow on three, the last the loss of one."
)
@click.option("--mode", type=click.Choice(["offer", "assign"]), default="offer")
@click.option("--seed", default=1)
def chaos(faults: int, mode: str, seed: int) -> None:
    """Break things under traffic; exit 1 if a promise is broken."""
    problems: list[str] = []
    for nodes, count in ((1, faults), (3, 2)):
        # A trip that pings carry is missed if it passes while no matcher runs, and then ends by these.
        timeouts: dict[str, Any] = {"pickup_timeout_s": 60, "trip_timeout_s": 60, "offer_timeout_s": 5}
        network = Network() if nodes == 1 else None
        with (
            scratch_kafka(nodes, network=network) as brokers,
            Rig(
                brokers, network=network, mode=mode, region_resolution=7, test_products=(), **timeouts
            ) as rig,
        ):
            problems += (f"on {nodes} brokers: {each}" for each in run_chaos(rig, count, seed, click.echo))
    _show([*problems, "FAIL" if problems else "PASS"])
    sys.exit(bool(problems))


@main.command("same-output")
@click.option("--pings", default=2_000_000)
def same_output_command(pings: int) -> None:
    """Compare the gate's output with the last release's; exit 1 if it differs. Needs a JDK and `npm ci`."""
    former_python = release_python(is_optimised=True)
    with scratch_kafka() as brokers:
        problems = same_output.compare(brokers, former_python, pings, click.echo)
    _show([*problems, "FAIL" if problems else "PASS"])
    sys.exit(bool(problems))


@main.command("warehouse")
@click.option("--trips", default=10_000_000)
def warehouse_command(trips: int) -> None:
    """Load and refresh against DuckDB's bare read. Needs no Kafka, and 4 GB of disk."""
    _show(warehouse.load_and_refresh(trips))


@main.command("failover")
@click.option("--rounds", default=3)
def failover_command(rounds: int) -> None:
    """The gap in matching after kill -9 and after SIGTERM, per stage."""
    with scratch_kafka() as brokers, Rig(brokers) as rig:
        _show(failover.gaps(rig, rounds))


@main.command("overload")
@click.option("--capacity", default=1000, help="Matches a second that this machine sustains.")
@click.option("--times", default=3.0)
@click.option("--seconds", default=30)
@click.option("--drivers", default=20_000)
def overload_command(capacity: int, times: float, seconds: int, drivers: int) -> None:
    """A flood of requests: matches, answers, memory and recovery."""
    with scratch_kafka(long_lived=True) as brokers, Rig(brokers, driver_ttl_s=overload.ttl_s(drivers)) as rig:
        _show(overload.flood(rig, capacity, times, seconds, drivers))


@main.command("soak")
@click.option("--minutes", default=30)
def soak_command(minutes: int) -> None:
    """Each process's memory under steady traffic."""
    with scratch_kafka(long_lived=True) as brokers, Rig(brokers, mode="offer") as rig:
        _show(soak.memory_over_time(rig, minutes))


@main.command("restart")
def restart_command() -> None:
    """A dispatcher's start with 100,000 and 1,000,000 stored rides."""
    with scratch_kafka() as brokers:
        for stored in (100_000, 1_000_000):
            with Rig(brokers) as rig:
                _show(restart.restart(rig, stored))


if __name__ == "__main__":
    main()

"""`python -m benchmarks`"""

import os
import platform
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click

from benchmarks import failover, fleet, live_map, overload, pings, proximity, restart, rides, roads, warehouse
from benchmarks.chaos import run_chaos
from benchmarks.hot_city import hot_city
from benchmarks.rig import PATIENT, Rig, scratch_kafka
from hexhail.local.children import interrupt_on_signals

Measure = tuple[dict[str, Any], Callable[[Rig], Iterable[str]]]
_SPEED: dict[str, list[Measure]] = {
    "pings": [(PATIENT, lambda rig: pings.compare(rig, backlog=1_000_000, rounds=5))],
    "requests": [(PATIENT, lambda rig: rides.gate_requests(rig, backlog=200_000, rounds=3))],
    "matches": [({}, lambda rig: rides.sustained_matches(rig, seconds=20))],
    "latency": [({}, partial(rides.latency, seconds=40, pings_per_s=rate)) for rate in (5000, 25_000)],
    "scale": [
        (PATIENT, lambda rig: fleet.costs(rig, 100_000)),
        (PATIENT, lambda rig: fleet.costs(rig, fleet.MILLION)),
    ],
    "searches": [({}, fleet.crowd), ({}, fleet.desert)],
    "idle": [({}, lambda rig: fleet.idle(rig, seconds=20))],
    "places": [({}, lambda rig: proximity.places(rig, (200_000, 2_000_000)))],
    "nearby": [({}, partial(proximity.drivers, pings_per_s=rate)) for rate in (2400, 24_000)],
    "map": [({"map_tiles": "none"}, lambda rig: live_map.frames(rig, 10_000))],
    # Two cores cannot make and take 250,000 pings a second, so each driver pings less often and lives longer.
    "memory": [({"driver_ttl_s": 75}, lambda rig: fleet.memory(rig, minutes=10, pings_per_s=20_000))],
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
    """The named measures, or all of them, which takes most of an hour and 10 GB of disk."""
    click.echo(f"Python {platform.python_version()}, {os.cpu_count()} cores")
    with scratch_kafka(long_lived=True) as brokers:
        for name in names or _SPEED:
            click.secho(name, bold=True)
            for settings, measure in _SPEED[name]:
                with Rig(brokers, **settings) as rig:
                    _show(f"  {line}" for line in measure(rig))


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
@click.option("--per-s", default=100)
def roads_command(folder: Path, trips: Path, per_s: int) -> None:
    """The cost of a road-ranked search, on a road folder and a taxi file."""
    with scratch_kafka() as brokers, Rig(brokers, roads=str(folder), **PATIENT) as rig:
        _show(roads.road_searches(rig, folder, trips, per_s, seconds=30))


@main.command()
@click.option(
    "--faults", default=50, help="On one broker. Two more follow on three, the last the loss of one."
)
@click.option("--mode", type=click.Choice(["offer", "assign"]), default="offer")
@click.option("--seed", default=1)
def chaos(faults: int, mode: str, seed: int) -> None:
    """Break things under traffic; exit 1 if a promise is broken."""
    problems = []
    for nodes, count in ((1, faults), (3, 2)):
        # A trip that pings carry is missed if it passes while no matcher runs, and then ends by these.
        timeouts = {"pickup_timeout_s": 60, "trip_timeout_s": 60, "offer_timeout_s": 5}
        with scratch_kafka(nodes) as brokers, Rig(brokers, mode=mode, region_resolution=7, **timeouts) as rig:
            problems += run_chaos(rig, count, seed, click.echo)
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
@click.option("--seconds", default=60)
def overload_command(capacity: int, seconds: int) -> None:
    """Five times capacity: memory, answers and recovery."""
    with scratch_kafka() as brokers, Rig(brokers) as rig:
        _show(overload.overload(rig, capacity, seconds))


@main.command("restart")
def restart_command() -> None:
    """A dispatcher's start with 100,000 and 1,000,000 stored rides."""
    with scratch_kafka() as brokers:
        for stored in (100_000, 1_000_000):
            with Rig(brokers) as rig:
                _show(restart.restart(rig, stored))


if __name__ == "__main__":
    main()

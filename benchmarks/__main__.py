"""`python -m benchmarks`"""

import sys
from collections.abc import Iterable

import click

from benchmarks import failover, overload, restart
from benchmarks.chaos import run_chaos
from benchmarks.rig import Rig, scratch_kafka
from hexhail.local.children import interrupt_on_signals


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(line)


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Each run starts a scratch Kafka of its own. Settings come from the environment, as for any stage."""
    interrupt_on_signals()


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
        for rides in (100_000, 1_000_000):
            with Rig(brokers) as rig:
                _show(restart.restart(rig, rides))


main()

"""Commands that make traffic. They import the simulator late, so that a stage does not load DuckDB."""

import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hexhail.cli.checking import print_audit
from hexhail.cli.options import Positive, column_option, date_order_option, with_settings_for_traffic
from hexhail.local.api import with_local_api
from hexhail.local.broker import LocalBroker, free_port
from hexhail.local.children import noting_ctrl_c
from hexhail.local.supervisor import Supervisor
from hexhail.simulator.customs import middle_of
from hexhail.simulator.habits import RELIABLE, Habits
from hexhail.terminal.printable import printable
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.published import policy_in_force
from topology.kafka.topics import ensure_topics
from topology.settings import Settings

if TYPE_CHECKING:
    from hexhail.simulator.scenarios import Scenario
    from hexhail.simulator.tally import Tally

_Command = Callable[..., None]
_DRIVERS = click.IntRange(1, 1_000_000)
_seed = click.option("--seed", default=1, help="The same seed gives the same cars and riders.")


def _speed(default: float) -> Callable[[_Command], _Command]:
    return click.option(
        "--speed", type=Positive(10_000), default=default, help="Simulated seconds per real one."
    )


def _habits(defaults: Habits) -> Callable[[_Command], _Command]:
    """Passes `Habits` as the argument `habits`."""
    helps = (
        "Share of offers declined.",
        "Share of offers left to lapse.",
        "Share of matches that the driver cancels.",
        "Share of matches after which the car falls silent.",
        "Share of drivers whose phone has a wrong clock, tunnels and coarse fixes.",
        "Share of riders who book ahead.",
        "Share of riders who need six seats or a wheelchair. A third of the cars then have both.",
        "Share of riders who do not come. Drivers then say when they arrive.",
        "Share of advice to reposition that drivers follow.",
        "Share of rides that have a stop on the way.",
        "Share of riders who change the drop-off in the car.",
        "Share of riders who hail a car in the street.",
        "Share of pre-bookings for which an operator reserves a driver.",
        "Share of riders who will share a car. All drivers then follow a plan.",
    )

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            habits = Habits(*(given.pop(f"{name}_rate") for name in Habits._fields))
            if not (habits.decline + habits.ignore <= 1 and habits.cancel + habits.go_silent <= 1):
                raise click.UsageError("the two rates of offers, or the two of matches, add up to over 1")
            command(habits=habits, **given)

        decorated: _Command = run
        for name, default, text in reversed(list(zip(Habits._fields, defaults, helps, strict=True))):
            flag = f"--{name.replace('_', '-')}-rate"
            decorated = click.option(flag, type=click.FloatRange(0, 1), default=default, help=text)(decorated)
        return decorated

    return decorate


def _print_match(match: dict[str, Any]) -> None:
    """A visitor's ride is among them, with any id, and with no distance if an operator chose its car."""
    way = (
        "by an operator"
        if match["distanceM"] is None
        else f"{match['distanceM']:>5.0f} m away, ETA {match['etaS']:>3} s"
    )
    took = "booked ahead" if match["pickupAt"] else f"in {match['matchedAt'] - match['receivedAt']} ms"
    click.echo(printable(f"matched {match['riderId']:<18} to {match['driverId']:<17} {way}, {took}"))


def _report(tally: "Tally") -> None:
    click.echo("\n".join(tally.lines()))
    if tally.unanswered:
        raise HexhailError(f"{tally.unanswered:,} requests got no answer: see the stages' logs")


def _play(settings: Settings, scenario: "Scenario") -> "Tally":
    from hexhail.simulator.live import run_city
    from hexhail.terminal.progress import progress_bar

    with progress_bar("Requests", scenario.expected_trips) as show:

        def on_turn(tally: "Tally") -> None:
            show(tally.requests, f"{len(tally.latency_ms):,} matched, {tally.unanswered:,} waiting")

        return run_city(settings, scenario, on_turn)


@click.command()
@click.option(
    "--seconds",
    type=Positive(1e7),
    help="How long riders keep coming.  [default: on a terminal, until Ctrl-C; otherwise 20]",
)
@_seed
@with_settings_for_traffic
def demo(settings: Settings, seconds: float | None, seed: int) -> None:
    """Run a simulated city on a scratch Kafka, then audit it."""
    from hexhail.simulator.demo import CARS, VISITORS_PAGE, demo_scenario, demo_settings
    from hexhail.simulator.live import run_city

    seconds = seconds or (None if sys.stdout.isatty() else 20)
    with (
        tempfile.TemporaryDirectory(prefix="hexhail-demo-") as scratch,
        LocalBroker(free_port(), Path(scratch, "kafka")) as kafka,
    ):
        settings = demo_settings(kafka.client_settings(settings), Path(scratch))
        ensure_topics(connect(settings, 60), settings)
        api = with_local_api(settings)
        with Supervisor(settings, api) as stages:
            is_over = noting_ctrl_c() if seconds is None else lambda: False
            lasts = "until Ctrl-C" if seconds is None else f"for {seconds:g} s"
            click.echo(f"ready: {CARS} cars in Manhattan {lasts}, on Kafka at {kafka.bootstrap}")
            if api:
                click.echo(f"Live map: {api.api_url} (click it to book a ride)")
                click.echo(f"Driver's page: {api.api_url}{VISITORS_PAGE} (drive a car yourself)")
            # Without an end, the matches would soon push that address out of sight.
            on_match = _print_match if seconds or not api else lambda _: None
            tally = run_city(
                settings, demo_scenario(seconds, seed), lambda _: stages.check(), on_match, is_over
            )
            click.echo()
            _report(tally)
            print_audit(settings)
        kafka.stop(patience_s=0)


@click.command()
@click.option("--seconds", type=Positive(1e7), default=60, help="How long riders keep coming.")
@click.option("--drivers", type=_DRIVERS, default=500, help="Cars in the fleet.")
@click.option("--rate", type=Positive(100_000), default=5.0, help="Requests per real second.")
@click.option("--city", help="One of the policy's cities.  [default: Manhattan]")
@_speed(20)
@_seed
@_habits(Habits(decline=0.1, ignore=0.02, cancel=0.02, go_silent=0.005))
@with_settings_for_traffic
def simulate(
    settings: Settings,
    seconds: float,
    drivers: int,
    rate: float,
    city: str | None,
    speed: float,
    seed: int,
    habits: Habits,
) -> None:
    """Run a made-up city against a running system."""
    from hexhail.simulator.scenarios import MIDTOWN, made_up_city

    centre = MIDTOWN if city is None else middle_of(policy_in_force(settings), city)
    _report(
        _play(settings, made_up_city(drivers, rate, seconds, speed, seed, centre)._replace(habits=habits))
    )


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--drivers", type=_DRIVERS, help="Cars in the fleet.  [default: 1.3 times the most trips at once]"
)
@_speed(30)
@date_order_option
@column_option
@_seed
@_habits(RELIABLE)
@with_settings_for_traffic
def replay(
    settings: Settings,
    file: Path,
    drivers: int | None,
    speed: float,
    date_order: str | None,
    columns: dict[str, str],
    seed: int,
    habits: Habits,
) -> None:
    """Replay a taxi CSV or Parquet file as demand, then audit it."""
    from hexhail.simulator.scenarios import from_taxi_trips
    from hexhail.trips.demand import read_demand, typical_pickup
    from hexhail.warehouse.streams.cities import Cities

    locale = Cities(settings).of_pickup(typical_pickup(file, columns))
    demand = read_demand(file, date_order, columns, str(locale.zone))
    scenario = from_taxi_trips(demand.trips, drivers, speed, seed)._replace(habits=habits)
    click.echo(f"{len(demand.trips):,} trips to replay, {sum(demand.set_aside.values()):,} rows set aside")
    for reason, rows in demand.set_aside.items():
        click.echo(f"{rows:>9,} {reason}")
    click.echo(f"{len(scenario.starts):,} cars at {speed:g} times real speed")
    began_at = now_ms()
    _report(_play(settings, scenario))
    print_audit(settings, hours=(now_ms() - began_at + 1000) / 3_600_000)


COMMANDS = [demo, simulate, replay]

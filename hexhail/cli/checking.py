"""Commands that check a running system."""

import sys

import click

from hexhail.cli.options import Positive, with_settings, with_settings_for_traffic
from hexhail.terminal.printable import printable
from hexhail.tools.audit import reader
from hexhail.tools.explain.reader import explain as explain_ride
from hexhail.tools.verify import BrokenStageError
from hexhail.tools.verify import verify as run_verify
from topology.settings import Settings


def print_audit(
    settings: Settings, hours: float = reader.DEFAULT_HOURS, grace_s: float = reader.DEFAULT_GRACE_S
) -> None:
    """Exits with 1 on a breach."""
    verdict = reader.audit(settings, hours, grace_s)
    click.echo("\n".join(map(printable, reader.verdict_lines(verdict))))
    if verdict.breaches:
        sys.exit(1)


@click.command()
@click.option("--hours", type=Positive(1e6), default=reader.DEFAULT_HOURS, help="How far back to judge.")
@click.option(
    "--grace-s",
    type=click.IntRange(0),
    default=int(reader.DEFAULT_GRACE_S),
    help="How late an answer may be.",
)
@with_settings
def audit(settings: Settings, hours: float, grace_s: int) -> None:
    """Check Exclusive and Answered from the public topics; exit 1 on a breach."""
    print_audit(settings, hours, grace_s)


@click.command()
@click.option("--timeout-s", type=Positive(3600), default=20, help="How long each step may take.")
@with_settings_for_traffic
def verify(settings: Settings, timeout_s: float) -> None:
    """Smoke-test a running system with 100 planted rides."""
    try:
        run_verify(settings, timeout_s, click.echo)
    except BrokenStageError as error:
        click.echo(f"[VERIFY] FAIL {error}")
        sys.exit(1)
    click.echo("[VERIFY] PASS")


@click.command()
@click.argument("ride")
@click.option("--hours", type=Positive(1e6), default=7 * 24, help="How far back to look.")
@with_settings
def explain(settings: Settings, ride: str, hours: float) -> None:
    """Tell a ride's story, and why it got no car."""
    click.echo("\n".join(map(printable, explain_ride(settings, ride, hours))))


COMMANDS = [verify, audit, explain]

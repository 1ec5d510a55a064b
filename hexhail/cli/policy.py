"""`hexhail policy`"""

import sys

import click

from hexhail.cli.options import with_settings
from hexhail.tools.policy import describe, in_force, publish
from hexhail.tools.policy_changes import losses, queue_lengths
from processors.policy.policy import Plan
from processors.pricing.notices import currency_notices
from topology.settings import Settings
from topology.settings.boundaries import read_plan


@click.group()
def policy() -> None:
    """Change cities, zones and tariffs with no restart."""


_dry_run_option = click.option("--dry-run", is_flag=True, help="Only say what the change would lose.")
_yes_option = click.option("--yes", is_flag=True, help="Do not ask on a terminal before something is lost.")


def _may_change(settings: Settings, plan: Plan, dry_run: bool, yes: bool) -> bool:
    lost = [*losses(in_force(settings).policy.plan, plan, queue_lengths(settings))]
    for line in lost:
        click.echo(line)
    if dry_run:
        click.echo("Nothing was published." if lost else "Nothing would be lost. Nothing was published.")
    elif lost and not yes and sys.stdin.isatty() and sys.stdout.isatty():
        click.confirm("Go on?", abort=True)
    return not dry_run


@policy.command()
@_dry_run_option
@_yes_option
@with_settings
def apply(settings: Settings, dry_run: bool, yes: bool) -> None:
    """Check the settings' cities, zones and tariffs, say what would be lost, and publish them."""
    for notice in currency_notices(plan := read_plan(settings)):
        click.echo(notice)
    if _may_change(settings, plan, dry_run, yes):
        publish(settings, plan)
        areas = f" Fare areas: {len(plan.fare_areas):,}." if plan.fare_areas else ""
        click.echo(
            f"In force for new rides. Cities: {len(plan.cities):,}. Zones: {len(plan.zones):,}.{areas}"
        )


@policy.command()
@with_settings
def show(settings: Settings) -> None:
    """Print the cities, zones and tariffs in force."""
    click.echo(describe(in_force(settings)), nl=False)


@policy.command()
@_dry_run_option
@_yes_option
@with_settings
def clear(settings: Settings, dry_run: bool, yes: bool) -> None:
    """Leave each process to its own settings again."""
    if _may_change(settings, read_plan(settings), dry_run, yes):
        publish(settings, None)
        click.echo("No policy is published now.")


COMMANDS = [policy]

"""`hexhail drivers`"""

from datetime import date
from pathlib import Path

import click

from hexhail.cli.options import date_order_option, with_settings
from hexhail.terminal.printable import printable
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.settings import Settings


@click.group()
def drivers() -> None:
    """Drivers' profiles and licences."""


@drivers.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--id-column", help="The column with the id that a driver's pings have.")
@click.option("--name-column", help="The column with the whole name.")
@click.option("--first-name-column", help="The same for the first name.")
@click.option("--last-name-column", help="The same for the last name.")
@click.option("--plate-column", help="The same for the plate.")
@click.option("--vehicle-column", help="The same for the vehicle.")
@click.option("--licence-column", "--license-column", help="The same for the licence's last day.")
@date_order_option
@click.option("--dry-run", is_flag=True, help="Only say what would be loaded. Needs no Kafka.")
@with_settings
def load(settings: Settings, file: Path, date_order: str | None, dry_run: bool, **flags: str | None) -> None:
    """Set the profiles of the drivers in a CSV FILE. A driver's whole profile is replaced."""
    from hexhail.tools.drivers.files import read_drivers
    from hexhail.tools.drivers.loading import load_drivers

    chosen = {flag.removesuffix("_column").replace("_", "-"): name for flag, name in flags.items()}
    if chosen["name"] and (chosen["first-name"] or chosen["last-name"]):
        raise click.UsageError("give --name-column, or the columns of the first and last name, but not both")
    read = read_drivers(file, chosen, date_order)
    click.echo("\n".join(map(printable, read.report(date.fromtimestamp(now_ms() / 1000)))))
    if not read.profiles:
        raise HexhailError(f"no row of {file} is a driver")
    if dry_run:
        click.echo("Nothing was written.")
        return
    load_drivers(settings, read)
    click.echo(f"Wrote {len(read.profiles):,} profiles.")


COMMANDS = [drivers]

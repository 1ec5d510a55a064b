"""`hexhail fares`"""

from pathlib import Path

import click

from hexhail.cli.options import column_option, date_order_option, with_settings
from processors.policy.policy import Policy
from processors.schema.inputs import DEFAULT_PRODUCT
from topology.errors import HexhailError
from topology.settings import Settings
from topology.settings.boundaries import read_plan


@click.group()
def fares() -> None:
    """Try tariffs on past trips."""


def _read_extras(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = {extra: column for extra, _equals, column in (pair.partition("=") for pair in given)}
    if not all(pairs.values()):
        raise click.BadParameter("must be an extra's name, =, and its column, such as vat=Tax")
    return pairs


@fares.command()
@click.argument("trips", type=click.Path(path_type=Path))
@click.option("--product", default=DEFAULT_PRODUCT, help="Whose tariff prices the trips.")
@click.option(
    "--extra",
    "extras",
    multiple=True,
    metavar="NAME=COLUMN",
    callback=_read_extras,
    help="Which column holds an extra, such as vat=Tax. Repeat it for more.",
)
@click.option("--show", type=click.IntRange(0, 10_000), default=3, help="Trips to list for each amount.")
@date_order_option
@column_option
@with_settings
def check(
    settings: Settings,
    trips: Path,
    product: str,
    extras: dict[str, str],
    show: int,
    date_order: str | None,
    columns: dict[str, str],
) -> None:
    """Price a trip file under the settings, and show where that differs from what was charged."""
    # These import DuckDB, which no stage needs.
    from hexhail.tools.fares.comparison import Comparison, reasons
    from hexhail.tools.fares.receipts import ReceiptReader

    reader = ReceiptReader(Policy(settings, read_plan(settings)), product.strip().lower(), extras)
    comparison = Comparison(show)
    for receipt in reader.read(trips, date_order, columns):
        comparison.add(receipt)
    if not comparison.trips:
        cause = reasons(reader.set_aside) or "nothing follows the header"
        raise HexhailError(f"{trips} has no trip that can be priced ({cause})")
    for line in comparison.report(reader.set_aside):
        click.echo(line)


COMMANDS = [fares]

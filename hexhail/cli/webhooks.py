"""`hexhail webhooks`"""

from collections import Counter
from typing import TYPE_CHECKING

import click

from hexhail.cli.options import Positive, with_settings
from hexhail.terminal.printable import printable
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.settings import Settings

if TYPE_CHECKING:
    from hexhail.webhooks.events import Event
    from hexhail.webhooks.letters import GivenUp

_NONE_GIVEN_UP = "No event has been given up. Events that fail are still being retried."
_NONE_CHOSEN = (
    "No event to send. The ledger has none for these options, or `types` or `test_products` leaves them out."
)


@click.group()
def webhooks() -> None:
    """Endpoints that are sent ride events. `hexhail run webhooks` sends them."""


def _line(event: "Event") -> str:
    return printable(f"{event.webhook_id} {event.type} of ride {event.ride_id}")


@webhooks.command()
@click.argument("name")
@click.option("--hours", type=Positive(1e6), help="Send every event of so many past hours instead.")
@click.option("--ride", help="Send this ride's events instead.")
@click.option("--dry-run", is_flag=True, help="Only list the events.")
@with_settings
def resend(settings: Settings, name: str, hours: float | None, ride: str | None, dry_run: bool) -> None:
    """Send the webhook NAME the events that were given up after a day of tries."""
    from hexhail.webhooks.resending import Omission, Resender

    resender, counts = Resender(settings, name), Counter[str]()
    omitted, chosen = Counter[Omission](), None
    if hours is not None or ride is not None:
        chosen = resender.since(0 if hours is None else now_ms() - round(hours * 3_600_000), ride)

    def report(event: "Event", failure: str | None) -> None:
        counts["delivered" if failure is None else "failed"] += 1
        if failure is not None:
            click.echo(f"{_line(event)}: {failure}")

    def omit(letter: "GivenUp", why: Omission) -> None:
        omitted[why] += 1
        click.echo(printable(f"{letter.webhook_id} of ride {letter.ride_id}: {why.value}"))

    if dry_run:
        for event in chosen or resender.given_up(resender.open_letters(), omit):
            counts["listed"] += 1
            click.echo(_line(event))
    elif chosen is None:
        resender.send_given_up(report, omit)
    else:
        resender.send(chosen, report)
    if not (counts or omitted):
        if ride is not None and not resender.has_ride(ride):
            raise HexhailError(printable(f"there is no ride {ride} in the ledger"))
        click.echo(_NONE_GIVEN_UP if chosen is None else _NONE_CHOSEN)
        return
    if dry_run:
        click.echo(f"Events to send: {counts['listed']:,}. Nothing was sent.")
        return
    click.echo(f"Events delivered: {counts['delivered']:,} of {counts.total() + omitted.total():,}.")
    troubles = []
    if lost := omitted[Omission.LOST]:
        troubles.append(f"the ledger no longer has {lost:,} of the events, and no later run lists them")
    if counts["failed"]:
        troubles.append(f"webhook {name} did not take every event: run this again when it is mended")
    if troubles:
        raise HexhailError("; ".join(troubles))


COMMANDS = [webhooks]

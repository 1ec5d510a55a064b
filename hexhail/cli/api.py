"""Commands around the HTTP API. They import it late: it is an extra."""

import time
from contextlib import suppress
from pathlib import Path
from typing import get_args

import click

from hexhail.cli.options import Positive, with_settings
from hexhail.local.api import has_api
from processors.schema.events import Role
from processors.schema.fields import to_identifier
from topology.errors import HexhailError
from topology.settings import Settings


def _require_extra() -> None:
    if not has_api():
        raise HexhailError('this needs the extra api: pip install "hexhail[api]"')


@click.command()
@click.option("--port", type=click.IntRange(1, 65_535), help="The same as --api-port.")
@with_settings
def api(settings: Settings, port: int | None) -> None:
    """Serve the HTTP API and the live map."""
    _require_extra()
    from hexhail.api.server import run_api

    ports: dict[str, int | None] = {"api_port": port or settings.api_port}
    # Only the flag sets the API's metrics port. In a shared file, `metrics_port` belongs to the stages.
    if click.get_current_context().params["metrics_port"]:
        ports["api_metrics_port"] = settings.metrics_port
    with suppress(KeyboardInterrupt):
        run_api(settings.model_copy(update=ports))


@click.command()
@click.argument("role", type=click.Choice(get_args(Role)))
@click.argument("who", metavar="ID", type=to_identifier)
@click.option("--hours", type=Positive(24 * 366), default=12.0, help="How long it is valid.")
@with_settings
def token(settings: Settings, role: Role, who: str, hours: float) -> None:
    """Print a token for the API, signed with api_key."""
    _require_extra()
    from hexhail.api.tokens import Caller, sign

    if settings.api_key is None:
        raise HexhailError("set HEXHAIL_API_KEY to the API's key")
    caller = Caller(role, who, time.time() + hours * 3600)
    click.echo(sign(caller, settings.api_key.get_secret_value(), settings))


@click.group()
def places() -> None:
    """Places for the API to search."""


@places.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--id-column", help="The column or property with a place's id.")
@click.option("--category-column", help="The same for its category.")
@click.option("--name-column", help="The same for its name.")
@click.option("--address-column", help="The same for its address.")
@click.option("--latitude-column", help="The same for its latitude.")
@click.option("--longitude-column", help="The same for its longitude.")
@with_settings
def load(settings: Settings, file: Path, id_column: str | None, **others: str | None) -> None:
    """Register the places in a CSV, GeoJSON or OpenStreetMap (.osm.pbf) FILE. A known id is replaced."""
    from hexhail.tools.places.loading import load_places, open_places

    chosen = {flag.removesuffix("_column"): name for flag, name in others.items()}
    opened = open_places(file, {"placeId": id_column, **chosen})
    load_places(settings, opened)
    click.echo("\n".join(opened.report()))
    if not opened.loaded:
        raise HexhailError(f"no row of {file} is a place")


COMMANDS = [api, token, places]

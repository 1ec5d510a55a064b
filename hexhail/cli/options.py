"""The flags that commands share."""

import functools
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from confluent_kafka import KafkaException

from hexhail.client import refuse_in_shadow
from hexhail.trips.columns import to_canonical
from processors.schema.wire import NewerFormatError
from topology.errors import DamagedStateError, HexhailError
from topology.settings import Settings
from topology.settings.loading import environment_warnings, load_settings
from topology.telemetry.logs import log, set_up_logging

_FLAGS = {
    "bootstrap": "Kafka's host:port.",
    "topic_prefix": "Goes before topic, group and transaction names.",
    "partitions": "Of every topic but the inputs.",
    "state_dir": "Folder for local state.",
    "mode": "How a driver is matched.",
    "region_resolution": "H3 resolution of the regions that partitions own.",
    "max_pickup_m": "Search radius.",
    "driver_ttl_s": "How long a ping stays matchable.",
    "search_timeout_s": "How long a ride searches.",
    "roads": "A built road folder, or an OSRM server's URL.",
    "batch_window_ms": "How long requests gather to be assigned together.",
    "metrics_port": "HTTP port for metrics and probes.",
    "api_port": "HTTP port of the API and the map.",
    "log_format": "text or json.",
    "host": "Address of every HTTP port.",
}

date_order_option = click.option(
    "--date-order", type=click.Choice(["mdy", "dmy"]), help="How to read a date such as 3/10/16."
)


def _read_columns(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    chosen = {}
    for pair in given:
        what, _equals, name = pair.partition("=")
        if not name or (column := to_canonical(what)) is None:
            raise click.BadParameter(
                f"{pair!r} must be a quantity, =, and its column, such as total_amount=Paid"
            )
        chosen[column] = name
    return chosen


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="WHAT=NAME",
    callback=_read_columns,
    help="Which column holds a quantity, such as pickup_time=Began. Repeat it for more.",
)


class Positive(click.FloatRange):
    def __init__(self, most: float) -> None:
        super().__init__(0, most, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = float(super().convert(value, param, ctx))
        if math.isnan(number):
            self.fail("nan is not a number.", param, ctx)
        return number


def with_settings(
    command: Callable[..., None], load: Callable[..., Settings] = load_settings
) -> Callable[..., None]:
    """Passes the settings as the first argument."""

    @functools.wraps(command)
    def run(config: Path | None, **given: Any) -> None:
        settings = load(config, **{name: given.pop(name) for name in _FLAGS})
        set_up_logging(settings)
        for warning in environment_warnings():
            log.warning("%s", warning)
        try:
            command(settings, **given)
        except DamagedStateError as error:
            log.warning("%s", error)
            # A new process is the one sure way to be rid of every handle on the old files.
            os.execv(sys.executable, sys.orig_argv)
        except (HexhailError, NewerFormatError, KafkaException) as error:
            if settings.log_format != "json":
                raise
            cause = f"Kafka: {error.args[0].str()}" if isinstance(error, KafkaException) else error
            log.error("%s", cause)
            raise SystemExit(1) from None

    decorated: Callable[..., None] = run
    for name, text in reversed(_FLAGS.items()):
        default = Settings.model_fields[name].default
        shown = f"  [default: {default}]" if isinstance(default, int | float | str) and default else ""
        decorated = click.option("--" + name.replace("_", "-"), help=text + shown)(decorated)
    return click.option(
        "--config", type=click.Path(path_type=Path), envvar="HEXHAIL_CONFIG", help="TOML file of settings."
    )(decorated)


def with_settings_for_traffic(command: Callable[..., None]) -> Callable[..., None]:
    """As `with_settings`, for a command that makes up pings and requests. In shadow it does not begin."""

    @functools.wraps(command)
    def run(settings: Settings, **given: Any) -> None:
        refuse_in_shadow(settings)
        command(settings, **given)

    return with_settings(run)

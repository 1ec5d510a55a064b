"""The `hexhail` command."""

import sys

import click
from confluent_kafka import KafkaException

from hexhail.cli import (
    api,
    checking,
    drivers,
    fares,
    policy,
    roads,
    schemas,
    serving,
    sharding,
    simulating,
    warehouse,
    webhooks,
)
from hexhail.cli.ending import end_process
from hexhail.local.children import interrupt_on_signals
from processors.schema.wire import NewerFormatError
from topology.errors import HexhailError


@click.group(
    commands=[
        *serving.COMMANDS,
        *simulating.COMMANDS,
        *checking.COMMANDS,
        *policy.COMMANDS,
        *fares.COMMANDS,
        *sharding.COMMANDS,
        *roads.COMMANDS,
        *api.COMMANDS,
        *drivers.COMMANDS,
        *schemas.COMMANDS,
        *warehouse.COMMANDS,
        *webhooks.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
)
@click.version_option(package_name="hexhail")
def hexhail() -> None:
    """Ride matching on Kafka. Start with `hexhail demo`.

    Every setting is also an environment variable, such as HEXHAIL_MAX_PICKUP_M.
    """


def main() -> None:
    interrupt_on_signals()
    try:
        hexhail(prog_name="hexhail")
    except (HexhailError, NewerFormatError) as error:
        _fail(str(error))
    except KafkaException as error:
        _fail(f"Kafka: {error.args[0].str()}")


def _fail(message: str) -> None:
    print(f"hexhail: {message}", file=sys.stderr)
    end_process(1)

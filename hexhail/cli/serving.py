"""Commands that run Kafka and the stages."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from hexhail.cli.ending import end_process
from hexhail.cli.options import with_settings
from hexhail.local.api import with_local_api
from hexhail.local.broker import LOOPBACK, LocalBroker
from hexhail.local.supervisor import Supervisor
from hexhail.local.syncing import SYNC_EVERY_WRITE, SoftTopics
from topology.errors import HexhailError
from topology.graph import STAGES, WEBHOOKS
from topology.kafka.admin import connect
from topology.kafka.topics import ensure_topics
from topology.runners.stages import run_stage
from topology.settings import Settings

log = logging.getLogger("hexhail")

_port = click.option(
    "--port", type=click.IntRange(1, 65_535), help="Kafka's port.  [default: that of --bootstrap]"
)
_data_dir = click.option(
    "--data-dir", type=click.Path(path_type=Path), help="Kafka's data.  [default: kafka in --state-dir]"
)


def _is_local(settings: Settings, port: int | None) -> bool:
    return port is not None or settings.bootstrap.rpartition(":")[0] in (LOOPBACK, "localhost")


def _local_broker(
    settings: Settings, port: int | None, data_dir: Path | None
) -> tuple[LocalBroker, Settings]:
    if not _is_local(settings, port):
        raise HexhailError(
            f"the local Kafka listens on loopback, not at {settings.bootstrap}: "
            "use `hexhail run` with your own Kafka, or give --port"
        )
    port = port or int(settings.bootstrap.rpartition(":")[2])
    broker = LocalBroker(port, data_dir or settings.state_dir / "kafka", SYNC_EVERY_WRITE, long_lived=True)
    return broker, broker.client_settings(settings)


@contextmanager
def _reachable_kafka(settings: Settings, port: int | None, data_dir: Path | None) -> Iterator[Settings]:
    """Yields the settings to connect with. If the local Kafka is stopped, runs it meanwhile."""
    if _is_local(settings, port):
        kafka, local = _local_broker(settings, port, data_dir)
        if kafka.has_data and not kafka.is_listening():
            log.info("starting the local Kafka in %s, until this command ends", kafka.folder)
            with kafka:
                connect(local, 60)
                yield local
            return
        if port is not None:
            settings = local
    yield settings


def _watch(*checks: Callable[[], None]) -> None:
    while True:
        time.sleep(0.2)
        for check in checks:
            check()


def _supervise(settings: Settings, *checks: Callable[[], None], api: Settings | None = None) -> None:
    ensure_topics(connect(settings), settings)
    names = (*STAGES, WEBHOOKS) if settings.webhooks else STAGES
    with Supervisor(settings, api, names) as stages:
        served = f"; API and map at {api.api_url}" if api else ""
        listed = f"{', '.join(names[:-1])} and {names[-1]}"
        log.info("ready: %s, on Kafka at %s%s", listed, settings.bootstrap, served)
        _watch(*checks, stages.check)


@click.command()
@_port
@_data_dir
@with_settings
def up(settings: Settings, port: int | None, data_dir: Path | None) -> None:
    """Run a local Kafka, the topics, all stages and the API, until stopped."""
    kafka, settings = _local_broker(settings, port, data_dir)
    with suppress(KeyboardInterrupt), kafka:
        soft_topics = SoftTopics(connect(settings, 60), settings)
        _supervise(settings, kafka.check, soft_topics.check, api=with_local_api(settings))


@click.command()
@_port
@_data_dir
@with_settings
def broker(settings: Settings, port: int | None, data_dir: Path | None) -> None:
    """Run only a local Apache Kafka, on loopback."""
    kafka, settings = _local_broker(settings, port, data_dir)
    with suppress(KeyboardInterrupt), kafka:
        soft_topics = SoftTopics(connect(settings, 60), settings)
        log.info("ready: Kafka at %s", kafka.bootstrap)
        _watch(kafka.check, soft_topics.check)


@click.command()
@with_settings
def topics(settings: Settings) -> None:
    """Create missing topics, and refuse ones that do not fit."""
    report = ensure_topics(connect(settings), settings)
    for word, names in (("created", report.created), ("exists ", report.existing)):
        for name in names:
            click.echo(f"{word} {name}")


@click.command()
@click.argument("stage", type=click.Choice([*STAGES, WEBHOOKS]), required=False)
@with_settings
def run(settings: Settings, stage: str | None) -> None:
    """Run one stage here, or supervise one process of each. Webhooks run only if one is set."""
    with suppress(KeyboardInterrupt):
        if stage is None:
            _supervise(settings)
        elif stage == WEBHOOKS:
            from hexhail.webhooks.process import run_webhooks

            run_webhooks(settings)
        else:
            run_stage(stage, settings)
    if stage is not None:
        end_process(0)


@click.command()
@_port
@_data_dir
@with_settings
def repair(settings: Settings, port: int | None, data_dir: Path | None) -> None:
    """Rebuild rides and holds after a topic was lost, and free drivers whom no ride has.

    If the local Kafka of `hexhail up` is stopped, this starts it for the repair.
    """
    from hexhail.tools.repair import repair as run_repair

    with _reachable_kafka(settings, port, data_dir) as reachable:
        done = run_repair(reachable)
    click.echo("\n".join(f"{count:>9,} {what}" for what, count in done.items()) or "Nothing needed repair.")


COMMANDS = [up, broker, topics, run, repair]

"""The warehouse's commands. They import it late: it is an extra."""

import functools
import signal
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from confluent_kafka import KafkaException

from hexhail.cli.options import Positive, column_option, date_order_option, with_settings
from hexhail.terminal.printable import printable
from topology.errors import HexhailError
from topology.settings.loading import load_warehouse_settings
from topology.settings.warehouse import WarehouseSettings

if TYPE_CHECKING:
    from hexhail.tools.drivers.erasing import ProfileErasure
    from hexhail.warehouse.database import Warehouse
    from hexhail.warehouse.report.figures import CityFigures

_MOST_ROWS_PRINTED = 1000
_path = click.Path(path_type=Path)
_day = click.DateTime(["%Y-%m-%d"])
_every = click.option(
    "--every", type=Positive(1e7), metavar="SECONDS", help="Refresh so often, until stopped."
)


@click.group()
@click.option("--db", type=_path, default="hexhail.duckdb", envvar="HEXHAIL_DB", help="The DuckDB file.")
@click.pass_context
def warehouse(context: click.Context, db: Path) -> None:
    """Analyse supply, demand and revenue."""
    context.obj = db


def _with_warehouse(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(settings: WarehouseSettings, **given: Any) -> None:
        if not all(map(find_spec, ("h3ronpy", "jinja2", "pyarrow", "shapely"))):
            raise HexhailError('this needs the extra warehouse: pip install "hexhail[warehouse]"')
        from hexhail.warehouse.database import Warehouse

        command(Warehouse(click.get_current_context().obj, settings), **given)

    return with_settings(run, load_warehouse_settings)


def _stop_on_signals(house: "Warehouse") -> threading.Event:
    stop = threading.Event()
    house.stopping = stop.is_set
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


@warehouse.command()
@click.argument("files", nargs=-1, required=True, type=_path)
@click.option("--city", help="One of the setting `cities`.  [default: that of the pickups]")
@date_order_option
@column_option
@_with_warehouse
def load(
    house: "Warehouse",
    files: tuple[Path, ...],
    city: str | None,
    date_order: str | None,
    columns: dict[str, str],
) -> None:
    """Load taxi FILES: CSV, gzip or Parquet. Each is loaded whole, or not at all."""
    from hexhail.warehouse.loading import city_of_file, load_file
    from hexhail.warehouse.streams.cities import NO_CITY, NO_CITY_ADVICE, Cities

    cities, is_new = Cities(house.settings), not house.path.exists()
    if city not in (None, *cities.by_name):
        raise HexhailError(f"--city must be one of the setting cities: {', '.join(cities.by_name)}")
    for file in files:
        with house.opened(write=True, create=True) as db:
            try:
                locale = cities.by_name[city] if city else city_of_file(db, file, cities, columns)
                added, known, rejects, unused = load_file(db, file, locale, date_order, columns)
            except HexhailError:
                if is_new:
                    db.close()
                    house.path.unlink()
                raise
        is_new = False
        counts = f"{added:,} trips added, {known:,} already there, {sum(rejects.values()):,} rows rejected"
        click.echo(f"{printable(file.name)}: {counts}")
        for reason, rows in rejects.items():
            click.echo(f"{rows:>9,} {reason}")
        if unused:
            click.echo(printable(f"Columns left: {', '.join(unused)}"))
        if locale is NO_CITY:
            warning = f"the trips of {file.name} are in no known city. {NO_CITY_ADVICE}"
            click.echo(printable(f"hexhail: {warning}"), err=True)


@warehouse.command()
@_every
@click.option("--once", is_flag=True, help="Stop when all that is on the topics now has been read.")
@_with_warehouse
def ingest(house: "Warehouse", every: float | None, once: bool) -> None:
    """Follow rides, pings, JSON trips and order databases on Kafka."""
    from hexhail.warehouse.database import log
    from hexhail.warehouse.ingesting import Ingest
    from hexhail.warehouse.schedule import Schedule

    stop, schedule = _stop_on_signals(house), Schedule(house, every) if every else None
    with suppress(KeyboardInterrupt), closing(Ingest(house)) as reader:
        absent = f"; there is no {', '.join(reader.absent)} yet" if reader.absent else ""
        log.info("ready: reading %s%s", ", ".join(reader.topics) or "nothing", absent)
        while not stop.is_set():
            reader.turn(until_caught_up=once)
            if once and reader.caught_up:
                log.info("stored %d records", reader.records)
                if schedule:
                    schedule.refresh()
                return
            if schedule and not stop.is_set():
                schedule.turn()
        log.info("stored %d records", reader.records)
    if once:
        raise HexhailError("stopped before the end of the topics: run it again, and it goes on from there")


@warehouse.command()
@_every
@click.option("--full", is_flag=True, help="Rebuild the derived tables from what was received.")
@_with_warehouse
def refresh(house: "Warehouse", every: float | None, full: bool) -> None:
    """Bring the derived tables up to date, and check them. Exits with 1 if a check fails."""
    from hexhail.warehouse import refreshing
    from hexhail.warehouse.database import log, utc_now
    from hexhail.warehouse.left_out import left_out
    from hexhail.warehouse.quality import call_webhook
    from hexhail.warehouse.schedule import Schedule

    if every:
        stop, schedule = _stop_on_signals(house), Schedule(house, every, full)
        with suppress(KeyboardInterrupt):
            schedule.turn()
            log.info("ready: refreshing every %g s", every)
            while not stop.wait(0.1):
                schedule.turn()
        return
    with house.opened(write=True) as db:
        checks = refreshing.refresh(db, house.settings, utc_now(), full)
        notes = left_out(db)
    for name, passed, detail in checks:
        click.echo(f"{'pass' if passed else 'FAIL'}  {name:<24}{detail}")
    for note in notes:
        click.echo(printable(note))
    if failures := [check for check in checks if not check.passed]:
        call_webhook(house.settings, house.path, failures)
        raise HexhailError(f"refreshed, but failed {', '.join(check.name for check in failures)}")


def _warn_if_behind(db: Any) -> list[str]:
    if not db.execute("SELECT last_batch > refreshed_batch FROM warehouse_meta").fetchone()[0]:
        return []
    click.echo(warning := "This is stale: it leaves out what has come since the last refresh.", err=True)
    return [warning]


def _write_page(file: Path | None, cities: "list[CityFigures]", about: str, warnings: list[str]) -> None:
    from hexhail.warehouse.report.page import to_page

    try:
        if file:
            file.write_text(to_page(cities, printable(about), [*map(printable, warnings)]), "utf-8")
    except OSError as error:
        raise HexhailError(f"cannot write {file}: {error.strerror}") from None


@warehouse.command()
@click.option("--html", type=_path, help="Also write the report as a page.")
@click.option("--city")
@click.option("--from", "first", type=_day, help="The first day.")
@click.option("--to", "last", type=_day, help="The last day, included.")
@click.option("--fence", type=_path, help="A GeoJSON file of polygons.")
@_with_warehouse
def report(
    house: "Warehouse",
    html: Path | None,
    city: str | None,
    first: datetime | None,
    last: datetime | None,
    fence: Path | None,
) -> None:
    """Print demand, supply, revenue, suggested surge and incentive tiers."""
    from hexhail.warehouse.database import utc_now, value_of
    from hexhail.warehouse.report.fence import Fence
    from hexhail.warehouse.report.figures import NothingToReportError, gather
    from hexhail.warehouse.report.selection import Scope
    from hexhail.warehouse.report.text import print_report

    if html and html.suffix.lower() not in (".html", ".htm"):
        raise HexhailError(f"--html is {html}: its name must end in .html")
    scope = Scope(
        city, first.date() if first else None, last.date() if last else None, Fence(fence) if fence else None
    )
    with house.opened() as db:
        warnings, refreshed = _warn_if_behind(db), value_of(db, "SELECT max(run_time) FROM quality_checks")
        about = f"Selection: {scope}. Made {utc_now():%Y-%m-%d %H:%M} UTC"
        about += f", from the refresh of {refreshed:%Y-%m-%d %H:%M} UTC." if refreshed else "."
        try:
            cities = gather(db, scope, house.settings.warehouse_cities)
        except NothingToReportError as error:
            _write_page(html, [], about, [*warnings, f"Empty: {error}"])
            raise
    # Before the printing, which ends early if its reader does.
    _write_page(html, cities, about, warnings)
    click.echo(printable(about))
    print_report(cities)
    if html:
        click.echo(f"Wrote {html}")


@warehouse.command()
@click.argument("folder", type=_path)
@click.option("--format", "kind", type=click.Choice(["parquet", "csv"]), default="parquet")
@_with_warehouse
def export(house: "Warehouse", folder: Path, kind: str) -> None:
    """Write the derived tables to a new FOLDER. Parquet is partitioned by city and date."""
    from hexhail.warehouse import exporting

    with house.opened() as db:
        for table, rows in exporting.export(db, folder, kind == "csv").items():
            click.echo(f"{rows:>12,} {table}")
        _warn_if_behind(db)


@warehouse.command()
@click.argument("query")
@_with_warehouse
def sql(house: "Warehouse", query: str) -> None:
    """Run a QUERY that only reads, as soon as the file is free."""
    from hexhail.warehouse.report.figures import Table
    from hexhail.warehouse.report.text import print_table

    with house.opened() as db:
        rows = db.execute(query).fetchmany(_MOST_ROWS_PRINTED + 1)
        columns = [column[0] for column in db.description or ()]
    title = f"The first {_MOST_ROWS_PRINTED:,} rows" if len(rows) > _MOST_ROWS_PRINTED else ""
    print_table(
        Table(title, columns, rows[:_MOST_ROWS_PRINTED]), lambda cell: "" if cell is None else str(cell)
    )


@warehouse.command()
@click.argument("file", type=_path)
@_with_warehouse
def snapshot(house: "Warehouse", file: Path) -> None:
    """Copy the warehouse to a new FILE, which can stay open without holding up ingest."""
    from hexhail.warehouse.database import copy_database

    if file.exists():
        raise HexhailError(f"{file} exists: name a new file")
    with house.opened() as db:
        copy_database(db, file)


@warehouse.command()
@click.option("--rider", help="A rider's id.")
@click.option("--driver", help="A driver's id.")
@_with_warehouse
def erase(house: "Warehouse", rider: str | None, driver: str | None) -> None:
    """Remove a rider, or a driver and their profile, for good. Their trips' times and amounts stay."""
    from hexhail.warehouse import erasing, refreshing, schema
    from hexhail.warehouse.database import copy_database, transaction, utc_now, value_of

    people = {role: who for role, who in (("rider", rider), ("driver", driver)) if who}
    if not people:
        raise click.UsageError("give --rider or --driver")
    with house.opened(write=True) as db:
        with transaction(db):
            rows = sum(erasing.erase(db, role, who) for role, who in people.items())
            schema.start_over(db, house.settings)
        refreshing.refresh(db, house.settings, utc_now())
        digests = {digest for (digest,) in db.execute("FROM erased_people").fetchall()}
        uses_kafka = "bootstrap" in house.settings.model_fields_set or value_of(
            db, "SELECT count(*) FROM kafka_offsets"
        )
        db.execute("CHECKPOINT")
        # DuckDB leaves deleted values in the file's free blocks.
        copy_database(db, house.path)
    click.echo(f"Erased from {rows:,} received rows, and rebuilt the rest.")
    remains, profile = erasing.remains(house.settings), None
    if uses_kafka:
        remains += _erase_in_the_api(house.settings, digests, [*people])
        click.echo("Every replica of the API now erases them too.")
        if driver:
            profile = _erase_profile(house.settings, driver)
            click.echo(profile.done)
            remains += profile.remains
    else:
        untouched = "No API was told and no profile was deleted" if driver else "No API was told"
        click.echo(f"{untouched}, since bootstrap is not set and nothing here came from Kafka.")
    click.echo("What remains:")
    for place in remains:
        click.echo(printable(f"- {place}"))
    if profile and profile.is_kept:
        raise HexhailError("the rest is erased, but the driver still has a profile")


def _cause(error: HexhailError | KafkaException) -> str:
    return str(error.args[0].str() if isinstance(error, KafkaException) else error)


def _erase_profile(settings: WarehouseSettings, driver: str) -> "ProfileErasure":
    from hexhail.tools.drivers.erasing import erase_profile

    try:
        return erase_profile(settings, driver)
    except (HexhailError, KafkaException) as error:
        raise HexhailError(
            f"the rest is erased, but the driver may still have a profile, so run this again: {_cause(error)}"
        ) from None


def _erase_in_the_api(settings: WarehouseSettings, digests: set[str], roles: list[str]) -> list[str]:
    """Returns a sentence on each place that still has the person."""
    from hexhail.tools.erasures import publish_erasures, remains_in_kafka

    try:
        publish_erasures(settings, digests)
    except (HexhailError, KafkaException) as error:
        raise HexhailError(
            f"the warehouse is erased, but the API still has them, so run this again: {_cause(error)}"
        ) from None
    return remains_in_kafka(settings, roles)


COMMANDS = [warehouse]

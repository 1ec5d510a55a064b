"""`hexhail roads`. The commands import late, so that a stage does not load DuckDB or SciPy."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from hexhail.cli.options import Positive, column_option, date_order_option, with_settings
from hexhail.simulator.habits import RELIABLE
from hexhail.tools.roads.policies import BASELINE, FEATURES, POLICIES, UNTUNED
from processors.schema.territories import known_time_zone
from topology.errors import HexhailError
from topology.settings import Settings

if TYPE_CHECKING:
    from hexhail.tools.roads.calibration import Driven

_CHOICES = [name for name in POLICIES if name != UNTUNED]
_PATH = click.Path(path_type=Path)
_WALL_TIME = click.DateTime(["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"])
_AMPLE, _SCARCE = 1.5, 1.0


def _folder(settings: Settings) -> Path:
    from topology.roads.engines import is_url
    from topology.roads.folder import read_manifest

    if settings.roads is None or is_url(settings.roads):
        raise HexhailError("this needs a folder from `hexhail roads build`: give it as --roads")
    read_manifest(Path(settings.roads))
    return Path(settings.roads)


def _trips_on_map(
    folder: Path,
    file: Path,
    date_order: str | None,
    columns: dict[str, str],
    timezone: str | None,
    most: int | None = None,
) -> tuple[list["Driven"], datetime]:
    """With the wall time from which they count."""
    from hexhail.tools.roads.calibration import drive_all
    from hexhail.trips.demand import read_demand

    demand = read_demand(file, date_order, columns, timezone)
    trips = demand.trips[:: -(-len(demand.trips) // (most or len(demand.trips)))]
    driven = drive_all(folder, trips)
    click.echo(
        f"{sum(demand.set_aside.values()):,} rows set aside; "
        f"{len(driven):,} of {len(trips):,} trips have both ends on the map"
    )
    if not driven:
        raise HexhailError(f"no trip in {file} is on the map in {folder}")
    return driven, demand.began_at


@click.group()
def roads() -> None:
    """Choose drivers by road time."""


@roads.command()
@click.argument("extract", type=_PATH)
@click.argument("folder", type=_PATH)
def build(extract: Path, folder: Path) -> None:
    """Prepare an OpenStreetMap EXTRACT, such as city.osm.pbf, in a new FOLDER."""
    from hexhail.terminal.progress import progress_bar
    from hexhail.tools.roads import graphs

    with progress_bar("Steps", graphs.BUILD_STEPS) as show:
        graphs.build(extract, folder, show)
    click.echo(f"Built {folder}. Give it to the matchers as --roads.")


@roads.command()
@click.argument("file", type=_PATH, required=False)
@click.option("--from-pings", is_flag=True, help="Derive the speeds from driver-locations.")
@click.option("--minutes", type=Positive(1440), default=10, help="How far back to read pings.")
@click.option("--clear", is_flag=True, help="Go back to free-flowing roads.")
@with_settings
def traffic(settings: Settings, file: Path | None, from_pings: bool, minutes: float, clear: bool) -> None:
    """Apply segment speeds from a FILE of from_node,to_node,speed_kmh, in place of any before."""
    from hexhail.terminal.progress import progress_bar
    from hexhail.tools.roads.graphs import set_traffic
    from hexhail.tools.roads.recent import recent_tracks
    from hexhail.tools.roads.speeds import read_speeds
    from hexhail.tools.roads.tracks import FEWEST_CARS, segment_speeds
    from topology.roads.engines import FolderEngine

    if [file is not None, from_pings, clear].count(True) != 1:
        raise click.UsageError("give one of FILE, --from-pings and --clear")
    folder = _folder(settings)
    speeds = read_speeds(file) if file else {}
    if from_pings:
        tracks = recent_tracks(settings, minutes)
        with progress_bar("Cars", len(tracks)) as show:
            speeds = segment_speeds(FolderEngine(folder, free_flow=True), tracks, lambda done: show(done, ""))
        if not speeds:
            raise HexhailError(
                f"no segment was driven by {FEWEST_CARS} of the {len(tracks):,} cars in the last {minutes:g} "
                "minutes, so nothing has changed. Cars with test_products do not count"
            )
    used = set_traffic(folder, speeds)
    click.echo("Cleared the traffic." if clear else f"Applied {used:,} of {len(speeds):,} speeds.")


@roads.command()
@click.argument("trips", type=_PATH)
@click.option(
    "--timezone",
    type=known_time_zone,
    metavar="NAME",
    help="Of the file's times, such as Europe/Oslo.  [default: that of the cities, if they have only one]",
)
@date_order_option
@column_option
@with_settings
def calibrate(
    settings: Settings, trips: Path, timezone: str | None, date_order: str | None, columns: dict[str, str]
) -> None:
    """Learn from a taxi file of TRIPS how much longer drives really take."""
    from hexhail.tools.roads.calibration import MOST_TRIPS, learn
    from hexhail.tools.roads.graphs import set_correction

    folder = _folder(settings)
    if timezone is None and len(known := {city.timezone for city in settings.cities.values()}) == 1:
        [timezone] = known
    correction, lines = learn(
        *_trips_on_map(folder, trips, date_order, columns, timezone, MOST_TRIPS), timezone
    )
    set_correction(folder, correction)
    click.echo("\n".join(lines))


@roads.command()
@click.argument("trips", type=_PATH)
@click.option(
    "--drivers",
    type=click.IntRange(1, 1_000_000),
    multiple=True,
    help=f"A fleet's size; repeat for more.  [default: {_AMPLE} and {_SCARCE} times the most trips at once]",
)
@click.option("--plot", type=_PATH, default="policies.png", help="A .png, .svg or .pdf file to draw.")
@click.option(
    "--policy",
    "policies",
    type=click.Choice(_CHOICES),
    multiple=True,
    help=f"Beside {BASELINE}; repeat for more.  [default: all]",
)
@click.option("--seed", default=1, help="The first. A seed places the cars, and draws their delays.")
@click.option("--seeds", type=click.IntRange(1, 100), default=5, help="How many.")
@click.option(
    "--follow-advice-rate",
    type=click.FloatRange(0, 1),
    default=RELIABLE.follow_advice,
    help="Share of advice to reposition that drivers follow.",
)
@click.option(
    "--share-rate",
    type=click.FloatRange(0, 1),
    default=1.0,
    help="Share of riders who will share a car, under the policies that have shared rides.",
)
@click.option("--from", "counts_from", type=_WALL_TIME, help="Earlier riders are played, and not counted.")
@click.option("--until", type=_WALL_TIME, help="Later riders are left out.")
@date_order_option
@column_option
@with_settings
def compare(
    settings: Settings,
    trips: Path,
    drivers: tuple[int, ...],
    plot: Path,
    policies: tuple[str, ...],
    seed: int,
    seeds: int,
    follow_advice_rate: float,
    share_rate: float,
    counts_from: datetime | None,
    until: datetime | None,
    date_order: str | None,
    columns: dict[str, str],
) -> None:
    """Play a taxi file of TRIPS under each way to choose a driver. Needs no Kafka."""
    from hexhail.simulator.scenarios import most_at_once
    from hexhail.terminal.progress import progress_bar
    from hexhail.tools.roads import outcomes
    from hexhail.tools.roads.comparing import DEFAULT_TUNING, Comparison, Run, surprises_of
    from processors.rules import Rules
    from topology.roads.folder import read_manifest

    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise HexhailError(f"--plot is {plot}: it must be a .png, .svg or .pdf file in a folder that exists")
    folder = _folder(settings)
    congestion = read_manifest(folder).correction.congestion
    timezone = congestion.timezone if congestion and congestion.hours else None
    driven, began_at = _trips_on_map(folder, trips, date_order, columns, timezone)
    every = [each.trip for each in driven]
    fleets = [*dict.fromkeys(drivers or (max(1, round(most_at_once(every) * n)) for n in (_AMPLE, _SCARCE)))]
    uncounted, played = (
        sum(trip.wall_time(began_at, timezone) < limit for trip in every)
        for limit in (counts_from or datetime.min, until or datetime.max)
    )
    if played <= uncounted:
        raise HexhailError(f"no trip begins between --from and --until: the first is at {began_at}")
    features = {name: getattr(settings, name) or on for name, (_, on) in FEATURES.items()}
    given = {name: getattr(settings, name) for name in Rules.model_fields.keys() & settings.model_fields_set}
    rules = Rules.model_validate(given | features)
    began_ms = round(began_at.replace(tzinfo=ZoneInfo(timezone or "UTC")).timestamp() * 1000)
    surprises = surprises_of(folder, every, began_ms)
    habits = RELIABLE._replace(follow_advice=follow_advice_rate, share=share_rate)
    comparison = Comparison(rules, folder, every[:played], began_ms, surprises, uncounted, habits)
    tuned = {
        name: now for name, default in DEFAULT_TUNING.items() if (now := getattr(rules, name)) != default
    }
    names = [UNTUNED] if tuned else []
    names += (name for name in _CHOICES if name in (BASELINE, *(policies or _CHOICES)))
    runs = [Run(cars, name, each) for cars in fleets for name in names for each in range(seed, seed + seeds)]
    done = []
    with progress_bar("Runs", len(runs)) as show:
        for outcome in comparison.play_all(runs):
            done.append(outcome)
            show(len(done), "")
    click.echo("\n".join(outcomes.table(done)))
    try:
        outcomes.plot(done, plot)
    except OSError as error:
        raise HexhailError(f"cannot write {plot}: {error.strerror}") from None
    click.echo(
        f"{played - uncounted:,} riders count. After a ± is the standard deviation over {seeds} seeds."
    )
    click.echo(", ".join(f"{name} is {value}" for name, value in (features | tuned).items()) + ".")
    click.echo(f"The longest run took {max(each.cpu_s for each in done):.0f} s of a core. Drew {plot}.")


COMMANDS = [roads]

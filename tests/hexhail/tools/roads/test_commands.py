import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from hexhail.tools.roads.calibration import Driven, learn
from hexhail.tools.roads.graphs import set_correction, set_traffic
from hexhail.trips.demand import Trip
from tests.system import ROOT, hexhail
from tests.town import SIZE, jam, node, spot
from topology.errors import HexhailError
from topology.roads.correction import Correction
from topology.roads.engines import FolderEngine
from topology.roads.eta import trip_by_road

DATA = ROOT.parent / "shared" / "data"
BLOCK = spot(3.1, 1), spot(3.9, 1)


def time_s(folder, ends=BLOCK):
    return trip_by_road(FolderEngine(folder), *ends)[1]


def taxi_file(file, town, trips):
    """Each takes 3 x (OSRM's seconds) ^ 0.9. Every tenth ends off the map."""
    chance, engine = random.Random(1), FolderEngine(town)
    lines = [
        "pickup_datetime,dropoff_datetime,pickup_latitude,pickup_longitude,dropoff_latitude,dropoff_longitude"
    ]
    for number in range(trips):
        ends = [spot(chance.uniform(0, SIZE - 1), chance.randrange(SIZE)) for _ in range(2)]
        left_at = datetime(2026, 1, 1) + timedelta(seconds=2 * number)
        came_at = left_at + timedelta(seconds=round(3 * trip_by_road(engine, *ends)[1] ** 0.9))
        lines.append(
            ",".join(map(str, [left_at, came_at, *ends[0], *(ends[1] if number % 10 else (41, -74))]))
        )
    file.write_text("\n".join(lines))
    return file


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("city.osm.pbf", None, "is not a file"),
        ("city.csv", "a,b", "is not an OpenStreetMap extract"),
        ("city.osm.pbf", "<html>Not found</html>", "OSRM's extract failed: .*PBF"),
        ("city.osm", '<osm version="0.6"></osm>', "OSRM's extract failed: .*no edges"),
    ],
)
def test_a_bad_extract_gets_one_line_and_leaves_nothing(town, tmp_path, name, text, cause):
    if text:
        (tmp_path / name).write_text(text)

    done = hexhail("roads", "build", tmp_path / name, tmp_path / "new")

    assert done.returncode == 1
    assert re.match(f"hexhail: .*{cause}", done.stderr.splitlines()[-1])
    assert list((tmp_path / "new").glob("*")) == []


def test_a_build_does_not_overwrite(town, tmp_path):
    (tmp_path / "city.osm").touch()
    assert "is not empty" in hexhail("roads", "build", tmp_path / "city.osm", town).stderr


def test_new_speeds_replace_the_last_and_old_graphs_are_removed(town):
    free_s = time_s(town)
    for kmh in (10, 15, 12):
        set_traffic(town, jam(1, kmh))
    assert time_s(town) == pytest.approx(160 / (12 / 3.6), rel=0.05)

    set_traffic(town, jam(5))
    assert time_s(town) == free_s
    assert len(list(town.glob("traffic-*"))) == 2


def test_speeds_of_another_map_change_nothing(town):
    set_traffic(town, jam(1, 12))
    before = time_s(town), sorted(town.iterdir())

    with pytest.raises(HexhailError, match="none of the segments is on this map"):
        set_traffic(town, {(1, 2): 5, (node(0, 0), node(5, 5)): 5})

    assert (time_s(town), sorted(town.iterdir())) == before


def test_a_correction_does_not_slow_a_measured_road_again(town):
    other = spot(3.1, 5), spot(3.9, 5)
    set_traffic(town, jam(1, 12))
    measured_s, other_s = time_s(town), time_s(town, other)

    set_correction(town, Correction(2, 1, 2))

    assert (time_s(town), time_s(town, other)) == pytest.approx((measured_s, 2 * other_s), abs=1.5)


def test_calibration_finds_the_law_of_the_trips(town, tmp_path):
    free_s = time_s(town)

    done = hexhail("roads", "calibrate", taxi_file(tmp_path / "trips.csv", town, 300), "--roads", town)

    assert "270 of 300 trips have both ends on the map" in done.stdout
    assert time_s(town) == pytest.approx(3 * free_s**0.9, rel=0.03)


@pytest.mark.parametrize(("trips", "cause"), [(199, "200 are needed"), (200, "do not follow their routes")])
def test_too_few_or_senseless_trips_teach_nothing(trips, cause):
    with pytest.raises(HexhailError, match=cause):
        learn([Driven(Trip(0, 600, 0, 0, 0, 0), 100 + 5 * n, 1000) for n in range(trips)])


def test_calibration_finds_a_slow_hour_and_a_slow_quarter():
    def driven(number):
        hour, east, osrm_s = number % 3, number % 5 // 4, 100 + number
        real_s = osrm_s * (1.5 if hour == 1 else 1) * (2 if east else 1)
        return Driven(Trip(3600 * hour, real_s, 50, 10 + east, 50.01, 10 + east), osrm_s, 1000)

    correction, _ = learn([*map(driven, range(900))], datetime(2026, 7, 6, 7), "Europe/Berlin")

    def seconds(east, utc_hour):
        at_ms = datetime(2026, 12, 7, utc_hour, tzinfo=UTC).timestamp() * 1000
        return correction.apply(400, (50, 10 + east), (50.01, 10 + east), at_ms)

    assert [seconds(0, 6), seconds(0, 7), seconds(1, 6)] == pytest.approx([400, 600, 800], rel=0.05)


@pytest.mark.slow
def test_the_comparison_prints_and_draws_each_policy(town, tmp_path):
    trips, plot = taxi_file(tmp_path / "trips.csv", town, 150), tmp_path / "plot.svg"

    done = hexhail(
        "roads",
        "compare",
        trips,
        "--roads",
        town,
        "--drivers",
        150,
        "--plot",
        plot,
        "--seeds",
        2,
        "--policy",
        "road",
        "--policy",
        "both",
        "--from",
        "2026-01-01 00:01",
    )

    rows = re.findall(r"^ +150  (.+?) +100\.0% ±0\.0 +(\d+) s ±\d+", done.stdout, re.M)
    waits = {policy: int(mean_s) for policy, mean_s in rows}
    assert list(waits) == ["straight line", "road ETA", "+ both"], done.stderr
    assert waits["road ETA"] < waits["straight line"]
    assert "+ both" in plot.read_text()
    assert "108 riders count" in done.stdout
    assert "untuned" not in done.stdout


@pytest.mark.slow
def test_a_tuned_comparison_also_plays_the_straight_line_with_the_defaults(town, tmp_path):
    trips, config = taxi_file(tmp_path / "trips.csv", town, 100), tmp_path / "tuned.toml"
    config.write_text("max_pickup_m = 100\n")
    options = "--roads", town, "--drivers", 100, "--seeds", 1, "--plot", tmp_path / "plot.png"

    done = hexhail("roads", "compare", trips, *options, "--policy", "straight", "--config", config)

    untuned, tuned = re.findall(
        r"^ +100  straight line\D+([\d.]+)% +(\d+) s.*?(-[\d.]+)?%?$", done.stdout, re.M
    )
    assert float(tuned[0]) < float(untuned[0]) == 100
    assert float(tuned[2]) == pytest.approx(100 * (int(tuned[1]) / int(untuned[1]) - 1), abs=2)
    assert "max_pickup_m is 100" in done.stdout


@pytest.mark.skipif(not DATA.exists(), reason="needs the real map and taxi hour in ../shared/data")
@pytest.mark.slow
def test_calibration_on_the_real_hour_is_within_17_percent(town, tmp_path):
    folder = tmp_path / "manhattan"
    assert hexhail("roads", "build", DATA / "roads/manhattan.osm.pbf", folder).returncode == 0

    done = hexhail(
        "roads", "calibrate", DATA / "trips/yellow_2015-01-10_dense_hour.csv.gz", "--roads", folder
    )

    assert float(re.search(r"corrected +([\d.]+)%", done.stdout)[1]) <= 17

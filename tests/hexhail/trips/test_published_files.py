"""Extracts of the NYC Taxi & Limousine Commission's files, one for each layout."""

from datetime import datetime
from pathlib import Path

import duckdb
import pytest

from hexhail.trips.demand import read_demand
from hexhail.trips.reader import open_trip_file
from topology.errors import HexhailError

TRIPS = Path(__file__).parents[3] / "../shared/data/trips"

pytestmark = pytest.mark.skipif(
    not TRIPS.is_dir(), reason="the taxi extracts are not in shared/data beside the project root"
)


@pytest.mark.parametrize(
    ("name", "rows", "set_aside"),
    [
        ("yellow_2015-01_head.csv", 999, {"pickup at 0,0": 18, "drop-off at 0,0": 2}),
        (
            "yellow_2015-01-10_dense_hour.csv.gz",
            32_615,
            {"pickup at 0,0": 684, "over 3 hours": 116, "drop-off at 0,0": 37, "negative fare": 5},
        ),
        (
            "layouts/yellow_2016-03_spreadsheet.csv.gz",
            10_999,
            {"pickup at 0,0": 78, "over 3 hours": 27, "negative fare": 9, "drop-off at 0,0": 4},
        ),
        ("layouts/yellow_2009-01_head.csv", 98, {}),
        ("layouts/yellow_2014-01_head.csv", 98, {"pickup at 0,0": 2}),
        ("layouts/green_2015-01_head.csv", 99, {}),
    ],
)
def test_every_row_is_a_trip_or_set_aside(name: str, rows: int, set_aside: dict[str, int]) -> None:
    demand = read_demand(TRIPS / name)
    assert demand.set_aside == set_aside
    assert len(demand.trips) == rows - sum(set_aside.values())
    starts = [trip.start_s for trip in demand.trips]
    assert starts[0] == 0
    assert starts == sorted(starts)


@pytest.mark.parametrize(
    ("name", "columns", "values"),
    [
        ("yellow_2009-01_head.csv", "pickup_latitude, dropoff_longitude", (40.721567, -73.993803)),
        ("yellow_2014-01_head.csv", "dropoff_latitude, total_amount", (40.73179, 8.9)),
        ("green_2015-01_head.csv", "dropoff_time, fare_amount", (datetime(2015, 1, 1, 0, 38, 34), 5)),
        ("yellow_2016-03_spreadsheet.csv.gz", "pickup_time", (datetime(2016, 3, 1),)),
        ("yellow_2016-07_head.csv", "pickup_zone, dropoff_zone", (263, 236)),
    ],
)
def test_the_first_row_has_the_values_in_the_file(name: str, columns: str, values: tuple) -> None:
    with duckdb.connect() as connection, open_trip_file(connection, TRIPS / "layouts" / name).rows() as rows:
        assert rows.filter("row_position = 1").project(columns).fetchall() == [values]


@pytest.mark.parametrize(
    ("name", "count"), [("yellow_2016-07_head.csv", 99), ("yellow_2025_zones.parquet", 5000)]
)
def test_zone_files_are_read_whole_but_not_replayed(name: str, count: int) -> None:
    path = TRIPS / "layouts" / name
    with duckdb.connect() as connection, open_trip_file(connection, path).rows() as rows:
        assert rows.aggregate("count(pickup_zone), count(reject_reason)").fetchall() == [(count, 0)]
    with pytest.raises(HexhailError, match="zone ids and no coordinates"):
        read_demand(path)

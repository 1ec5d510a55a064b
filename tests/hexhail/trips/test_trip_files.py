"""Small trip files, clean and dirty, through `read_demand` and the reader under it."""

import gzip
import zipfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import duckdb
import pytest

from hexhail.trips import demand
from hexhail.trips.demand import Demand, Trip, read_demand
from hexhail.trips.reader import open_trip_file
from topology.errors import HexhailError

FIRST = {
    "note": "x",
    "pickup_datetime": "2015-01-15 19:05:00",
    "dropoff_datetime": "2015-01-15 19:15:00",
    "pickup_latitude": "40.75",
    "pickup_longitude": "-73.99",
    "dropoff_latitude": "40.76",
    "dropoff_longitude": "-73.97",
    "fare_amount": "12.5",
}
HEADER = ",".join(FIRST) + "\n"


def row(**changes: str) -> str:
    return ",".join((FIRST | changes).values()) + "\n"


def timed(pickup: str, dropoff: str) -> str:
    return row(pickup_datetime=pickup, dropoff_datetime=dropoff)


def trip(start_s: float = 0, duration_s: float = 600) -> Trip:
    return Trip(start_s, duration_s, 40.75, -73.99, 40.76, -73.97)


CLEAN = HEADER + timed("2015-01-15 19:06:30", "2015-01-15 19:26:30") + row()
EXPECTED = Demand([trip(), trip(90, 1200)], {})

Write = Callable[..., Path]


@pytest.fixture
def write(tmp_path: Path) -> Write:
    def write(content: str | bytes, name: str = "trips.csv") -> Path:
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def read_rows(path: Path, columns: str) -> list[tuple]:
    with duckdb.connect() as connection, open_trip_file(connection, path).rows() as rows:
        return rows.order("row_position").project(columns).fetchall()


def refusal(path: Path, date_order: str | None = None) -> str:
    with pytest.raises(HexhailError) as raised:
        read_demand(path, date_order)
    assert "\n" not in str(raised.value)
    return str(raised.value)


SAME_FILE = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "header in capitals and words": CLEAN.replace(HEADER, HEADER.upper().replace("_", " ")),
    "2009 names": CLEAN.replace(
        HEADER, "n,Trip_Pickup_DateTime,Trip_Dropoff_DateTime,Start_Lat,Start_Lon,End_Lat,End_Lon,Fare_Amt\n"
    ),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank line and mixed line ends": CLEAN.replace("\n", "\n\r\n", 1),
    "titles above the header": "Trips, January\n\nSource: a fleet\n" + CLEAN.replace(",", ";"),
    "spaces after delimiters": CLEAN.replace(",", ", "),
    "empty surplus fields": CLEAN.replace("12.5\n", "12.5,,\n"),
    "line break in quotes": CLEAN.replace("x,", '"Penn,\nStation",'),
    "zone names beside coordinates": CLEAN.replace("note", "pickup_zone"),
    "no fare": CLEAN.replace("12.5", "n/a"),
    "typographic minus": CLEAN.replace("-73", "\N{MINUS SIGN}73"),
}


@pytest.mark.parametrize("form", SAME_FILE)
def test_another_form_of_the_file_gives_the_same_trips(write: Write, form: str) -> None:
    assert read_demand(write(SAME_FILE[form])) == EXPECTED


@pytest.mark.parametrize("name", ["trips.csv.gz", "TRIPS.CSV.GZ"])
def test_gzip_is_unpacked(write: Write, name: str) -> None:
    assert read_demand(write(gzip.compress(CLEAN.encode()), name)) == EXPECTED


@pytest.mark.parametrize("time_type", ["TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ", "VARCHAR"])
def test_parquet_gives_the_same_trips(write: Write, tmp_path: Path, time_type: str) -> None:
    times = ", ".join(f"{end}_datetime::{time_type} AS {end}_datetime" for end in ("pickup", "dropoff"))
    path = tmp_path / "trips.PARQUET"
    duckdb.read_csv(str(write(CLEAN))).project(f"* REPLACE ({times})").write_parquet(str(path))
    assert read_demand(path) == EXPECTED


def test_a_name_like_a_glob_reads_that_file_alone(write: Write) -> None:
    write(HEADER + row(), "it's 1.csv")
    assert read_demand(write(CLEAN, "it's [1]*.csv")) == EXPECTED


def test_trips_that_start_together_keep_file_order(write: Write) -> None:
    latitudes = [40.8, 40.6, 40.7]
    path = write(HEADER + "".join(row(pickup_latitude=str(latitude)) for latitude in latitudes))
    assert [trip.latitude for trip in read_demand(path).trips] == latitudes


def test_every_bad_row_is_counted_under_its_reason(write: Write) -> None:
    bad = {
        "too few fields": "x,2015-01-15 19:05:00,2015-01-15 19:15:00,40.7\n",
        "too many fields": row(pickup_longitude="-73,99"),
        "no pickup time": row(pickup_datetime=""),
        "no drop-off time": row(dropoff_datetime="NULL"),
        "unreadable pickup time": row(pickup_datetime="2015-02-30 10:00:00"),
        "unreadable drop-off time": row(dropoff_datetime="9999-12-31 00:00:00"),
        "unreadable pickup latitude": row(pickup_latitude="about 40"),
        "unreadable drop-off longitude": row(dropoff_longitude="inf"),
        "unreadable fare amount": row(fare_amount="free"),
        "pickup missing": row(pickup_latitude="NaN"),
        "drop-off missing": row(dropoff_longitude=""),
        "pickup at 0,0": row(pickup_latitude="0", pickup_longitude="0"),
        "drop-off at 0,0": row(dropoff_latitude="0", dropoff_longitude="0"),
        "pickup out of range": row(pickup_latitude="404.1"),
        "drop-off out of range": row(dropoff_longitude="-740"),
        "drop-off before pickup": row(dropoff_datetime="2015-01-15 19:04:59"),
        "over 3 hours": row(pickup_datetime="2015-01-15 16:14:59"),
        "negative fare": row(fare_amount="-1"),
        "over 200 km": row(dropoff_latitude="42.6"),
    }
    assert read_demand(write(CLEAN + "".join(bad.values()))) == Demand(EXPECTED.trips, dict.fromkeys(bad, 1))


@pytest.mark.parametrize("order", [None, "dmy"])
def test_written_times_read_as_the_same_moment(write: Write, order: str | None) -> None:
    times = [
        "2015-01-15T19:05",
        "2015-01-16T00:05:00.000Z",
        "2015-01-15 19:05:00-05:00",
        "2015-01-15 07:05:00 PM",
        "2015/01/15 19:05",
        "15.01.2015 19:05:00",
        "15/1/15 7:05 pm",
        "15-Jan-15 19:05",
        '"January 15, 2015 7:05 PM"',
    ]
    path = write(HEADER + "".join(row(pickup_datetime=time) for time in times))
    assert read_demand(path, order, zone="America/New_York") == Demand([trip()] * len(times), {})


@pytest.mark.parametrize(
    ("zone", "times", "starts_min"),
    [
        ("America/New_York", ["03-08 01:55", "03-08 03:05", "03-08 03:05", "03-08 03:15"], [0, 10]),
        ("America/New_York", ["11-01 01:55", "11-01 01:05", "11-01 01:55", "11-01 02:05"], [0, 60]),
        ("America/New_York", ["11-01 01:10", "11-01 01:20", "11-01 01:10", "11-01 01:20"], [0, 60]),
        (None, ["10-25 02:55:00+02", "10-25 02:05:00+01", "10-25 02:05:00+01", "10-25 01:15:00Z"], [0, 10]),
    ],
)
def test_trips_keep_their_length_and_distance_in_time_when_the_clocks_change(write, zone, times, starts_min):
    first, second = (timed(f"2026-{times[at]}", f"2026-{times[at + 1]}") for at in (0, 2))

    demand = read_demand(write(HEADER + first + second), zone=zone)

    assert demand == Demand([trip(60 * minutes) for minutes in starts_min], {})
    assert zone is None or f"{demand.trips[1].wall_time(demand.began_at, zone):%m-%d %H:%M}" == times[2]


def test_amounts_keep_their_value_and_an_ambiguous_one_is_not_guessed(write: Write) -> None:
    amounts = {"$1,209.50": 1209.5, "1.209,50 €": 1209.5, "1 209,5": 1209.5, "(5.00)": -5, "1,209": None}
    path = write(HEADER + "".join(row(fare_amount=f'"{text}"') for text in amounts))
    assert read_rows(path, "fare_amount, reject_reason") == [
        (value, None if value else "unreadable fare amount") for value in amounts.values()
    ]


AMBIGUOUS = HEADER + timed("3/10/16 7:00", "3/10/16 7:10") + timed("3/11/16 7:00", "3/11/16 7:10")


def test_ambiguous_dates_ask_for_the_date_order(write: Write) -> None:
    message = refusal(write(AMBIGUOUS))
    assert "'3/10/16 7:00'" in message
    assert "--date-order" in message


@pytest.mark.parametrize(("order", "days"), [("mdy", 1), ("dmy", 31)])
def test_the_date_order_settles_ambiguous_dates(write: Write, order: str, days: int) -> None:
    assert read_demand(write(AMBIGUOUS), order).trips == [trip(), trip(days * 86_400)]


@pytest.mark.parametrize(
    ("witness", "first"),
    [
        (timed("3/13/16 7:00", "3/13/16 7:10"), datetime(2016, 3, 10, 7)),
        (timed("13/3/16 7:00", "13/3/16 7:10"), datetime(2016, 10, 3, 7)),
        (timed("3/10/16 23:55", "3/11/16 0:05"), datetime(2016, 3, 10, 7)),
        (timed("3/10/16 23:55", "4/10/16 0:05"), datetime(2016, 10, 3, 7)),
    ],
    ids=["13th month first", "13th day first", "midnight month first", "midnight day first"],
)
def test_one_row_can_settle_the_date_order(write: Write, witness: str, first: datetime) -> None:
    assert read_rows(write(AMBIGUOUS + witness), "pickup_time")[0] == (first,)


def test_dates_in_both_orders_are_refused_until_one_is_chosen(write: Write) -> None:
    path = write(HEADER + timed("3/13/16 7:00", "3/13/16 7:10") + timed("13/3/16 7:00", "13/3/16 7:10"))
    assert "--date-order" in refusal(path)
    assert read_demand(path, "mdy") == Demand([trip()], {"unreadable pickup time": 1})
    assert "must be mdy or dmy" in refusal(path, "ymd")


ZONES = "pickup_datetime,dropoff_datetime,PULocationID,DOLocationID\n" + "".join(
    f"2016-07-10 06:56:05,2016-07-10 06:59:53,{zone},236\n" for zone in ("263", "1.5")
)
UNCLOSED = CLEAN + row(note='"Penn') + row() * 3
REFUSED = {
    "empty": ("", "is empty"),
    "header alone": (HEADER, "nothing follows the header"),
    "no header": (row(), "not a trip file: it has no column for pickup_time"),
    "another table": ("name,age\nAda,36\n", "not a trip file"),
    "one column lacking": (CLEAN.replace("dropoff_latitude", "y"), "no column for dropoff_latitude"),
    "one column twice": (CLEAN.replace("note", "start_lat"), "'start_lat' and 'pickup_latitude'"),
    "zones alone": (ZONES, "zone ids and no coordinates"),
    "times as serial numbers": (HEADER + timed("42019.79", "42019.8"), "unreadable pickup time: 1"),
    "UTF-16": (CLEAN.encode("utf-16"), "not UTF-8"),
    "gzip named csv": (gzip.compress(CLEAN.encode(), mtime=0), "gzip named .gz"),
    "unclosed quote": (UNCLOSED, "quote is never closed"),
    "unclosed quote and CR line ends": (UNCLOSED.replace("\n", "\r"), "quote is never closed"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_file_without_trips_is_refused_with_the_cause(write: Write, kind: str) -> None:
    content, cause = REFUSED[kind]
    assert cause in refusal(write(content))


def test_broken_and_foreign_containers_are_refused(write: Write, tmp_path: Path) -> None:
    assert "before the end-of-stream" in refusal(write(gzip.compress(CLEAN.encode())[:-20], "cut.csv.gz"))
    damaged = gzip.compress(CLEAN.encode(), compresslevel=0).replace(b"12.5", b"92.5")
    assert "CRC check failed" in refusal(write(damaged, "damaged.csv.gz"))
    assert "cannot read" in refusal(write(CLEAN, "text.parquet"))
    with zipfile.ZipFile(tmp_path / "trips.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("trips.csv", CLEAN)
    assert "compression type is not supported" in refusal(tmp_path / "trips.zip")


def test_a_path_that_is_no_file_is_refused(tmp_path: Path) -> None:
    assert "does not exist" in refusal(tmp_path / "absent.csv")
    assert "not a regular file" in refusal(tmp_path)


def test_one_row_past_the_limit_is_refused(write: Write, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(demand, "MAX_ROWS", 2)
    assert read_demand(write("Title\n" + CLEAN)) == EXPECTED
    assert "limit of 2 rows" in refusal(write(CLEAN + row()))


def test_the_reader_gives_zone_ids_and_does_not_round_them(write: Write) -> None:
    assert read_rows(write(ZONES), "pickup_zone, dropoff_zone, pickup_latitude, reject_reason") == [
        (263, 236, None, None),
        (None, 236, None, "unreadable pickup zone"),
    ]


def test_the_reader_numbers_rows_from_one_in_a_transaction_and_leaves_no_table(write: Write) -> None:
    with duckdb.connect() as connection:
        connection.begin()
        with open_trip_file(connection, write("Title\n" + CLEAN)).rows() as rows:
            assert rows.project("row_position, minute(pickup_time)").fetchall() == [(1, 6), (2, 5)]
        assert connection.execute("SHOW ALL TABLES").fetchall() == []

"""`hexhail fares check`, with the example tariffs."""

import re

import pytest
from click.testing import CliRunner

from hexhail.cli import hexhail
from tests.system import ROOT
from topology.errors import HexhailError

DATA = ROOT.parent / "shared/data"
NEW_YORK = ROOT / "examples/new-york-2015/hexhail.toml"
ENDS = "pickup_time,dropoff_time,pickup_lat,pickup_lon,dropoff_lat,dropoff_lon"
MIDTOWN, JFK, TOKYO, LEIPZIG = "40.758,-73.985", "40.645,-73.785", "35.68,139.77", "51.34,12.37"


def check(trips, config, *options):
    arguments = ["fares", "check", str(trips), "--config", str(config), *options]
    result = CliRunner().invoke(hexhail, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return re.sub(" +", " ", result.output)


@pytest.fixture
def checked(tmp_path):
    def checked(example, columns, rows, *options):
        (file := tmp_path / "trips.csv").write_text("\n".join([f"{ENDS},{columns}", *rows]))
        return check(file, ROOT / "examples" / example / "hexhail.toml", *options)

    return checked


def test_it_compares_each_amount_and_lists_what_differs_and_what_was_set_aside(checked):
    rows = [
        f"2015-01-15 21:00,2015-01-15 21:03,{MIDTOWN},{MIDTOWN},0.81,5,0.5,0.5,1,7.3",
        f"2015-01-15 17:00,2015-01-15 17:50,{JFK},{MIDTOWN},17,52,0,0.5,0,52.8",
        f"2015-01-19 17:00,2015-01-19 17:03,{MIDTOWN},{MIDTOWN},0.81,5,1,0.5,0,6.8",
        f"2015-01-15 21:00,2015-01-15 21:03,0,0,{MIDTOWN},0.81,5,0.5,0.5,0,6.3",
        f"2015-01-15 21:00,2015-01-15 21:03,{TOKYO},{TOKYO},0.81,5,0.5,0.5,0,6.3",
        f"2015-01-15 21:00,2015-01-15 21:03,{MIDTOWN},{MIDTOWN},0.81,5,lots,0.5,0,6.3",
    ]

    report = checked("new-york-2015", "trip_distance,fare,Extra,MTA tax,tip,total", rows)

    assert "Set aside 3 rows (no position: 1, outside the cities: 1, unreadable extra: 1)" in report
    assert "\nfare 3 100.0% 100.0% 62.00 USD 62.00 USD\n" in report
    assert "\nExtra 3 66.6% 66.6% 1.50 USD 0.50 USD\nMTA tax 3 100.0% " in report
    assert "\ntotal less tip and tolls 3 66.6% " in report
    assert "1 trips were charged its amount, and the tariff gives it to 1 of them (100.0%) and to 0" in report
    assert (
        "in Extra:\n row 3, at 2015-01-19 17:00: charged 1.00 USD, by the tariff 0.00 USD (base 2.50"
        in report
    )


def test_yen_are_whole_and_a_time_with_an_offset_is_read_on_the_citys_clock(checked):
    rows = [f"2026-01-05T13:00:00Z,2026-01-05T13:04:45Z,{TOKYO},{TOKYO},1.1,1000,200"]

    apart = checked("yen-at-night", "distance_km,fare,late", rows, "--extra", "night=late")
    together = checked("yen-at-night", "distance_km,fare,late", rows)

    assert "\nfare 1 100.0% 100.0% 1,000 JPY 1,000 JPY\nlate 1 100.0% 100.0% 200 JPY 200 JPY" in apart
    assert "by the tariff 1,200 JPY (base 500 JPY, meter 500 JPY, night 200 JPY)" in together


def test_bands_and_sundays_and_a_trip_in_the_repeated_hour(checked):
    rows = [
        f"2026-10-24 12:00,2026-10-24 12:20,{LEIPZIG},{LEIPZIG},10.01,29.40",
        f"2026-10-25 02:55,2026-10-25 02:15,{LEIPZIG},{LEIPZIG},10,33.40",
    ]

    assert "\nfare 2 100.0% " in checked("distance-bands", "distance_km,fare", rows)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("paid", [], "no column for the fare: give --column"),
        ("fare", ["--extra", "nite=fare"], "no tariff has the extra 'nite'"),
        ("fare", ["--extra", "night=late"], "has no column 'late'"),
        ("fare", [], r"no trip that can be priced \(negative fare: 1\)"),
    ],
)
def test_a_file_that_cannot_be_checked_is_refused_with_the_cause(checked, columns, options, message):
    with pytest.raises(HexhailError, match=message):
        checked("yen-at-night", columns, [f"2026-01-05 13:00,2026-01-05 13:05,{TOKYO},{TOKYO},-1"], *options)


needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="needs New York's trips and zones in ../shared/data"
)


def share(pattern, report):
    return float(re.search(pattern, report, re.M)[1])


@needs_data
@pytest.mark.slow
def test_new_yorks_tariff_with_the_real_zones_agrees_with_the_dense_hours_receipts(tmp_path):
    real, config = DATA / "boundaries/nyc_taxi_zones.geojson.gz", tmp_path / "hexhail.toml"
    config.write_text(NEW_YORK.read_text().replace("taxi-zones.geojson", str(real)))

    report = check(DATA / "trips/yellow_2015-01-10_dense_hour.csv.gz", config)

    assert share(r"^extra \S+ (\S+)%", report) >= 99
    assert share(r"^Flat fare jfk: .* \((\S+)%\)", report) >= 90


@needs_data
def test_new_yorks_extras_at_all_hours_differ_only_on_the_receipts_that_break_its_rules():
    report = check(DATA / "trips/yellow_2015-01_head.csv", NEW_YORK, "--show", "100")

    differing = report.partition("in extra:")[2].partition("\n\n")[0]
    # Two are negotiated fares. The other eight began near 20:00, and have the wrong side's extra.
    assert "Priced 979 trips" in report
    assert len(re.findall("row", differing)) == 10

import gzip
import re
from datetime import date, datetime

import pytest
from click.testing import CliRunner

from hexhail.cli import hexhail
from hexhail.tools.drivers.files import read_drivers
from tests.system import ROOT
from topology.errors import HexhailError

CLEAN = "Driver ID,Name,Plate,Vehicle,Licensed until\n007,Drïver One,AB 1,Grey Van,2027-03-31\n"
PROFILE = {
    "action": "set_profile",
    "driverId": "007",
    "operatorId": "drivers-load",
    "name": "Drïver One",
    "plate": "AB 1",
    "vehicle": "Grey Van",
    "licensedUntil": "2027-03-31",
}


@pytest.fixture
def read(tmp_path):
    def read_file(content, date_order=None, **chosen):
        (file := tmp_path / "drivers.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_drivers(file, {part.replace("_", "-"): name for part, name in chosen.items()}, date_order)

    return read_file


def dated(*dates):
    return "id;expiry\n" + "".join(f"d{number};{each}\n" for number, each in enumerate(dates))


def last_days(file):
    return [profile.get("licensedUntil") for profile in file.profiles.values()]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode()),
        "\ufeffOur drivers, March\r\n\r\n" + CLEAN.replace(",", ";").replace("\n", ";\r\n"),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("007", "'007").replace("Grey Van", '"Grey\nVan"'),
        "Call-sign,Forename,Surname,VRM,Colour,Make,Badge expiry\n007,Drïver,One,AB 1,Grey,Van,31.3.27",
        "Driver #\tName\tLast name\tLicense Plate\tMake/Model\tExp. Date\n"
        "007\tDrïver\tOne\tAB 1\tGrey Van\t3/31/2027",
        "ID,driver_id,Driver,Reg No,Car,Licence date,Licence No\n1,007,Drïver One,AB 1,Grey Van,31-Mar-27,55",
    ],
)
def test_a_firms_layout_gives_the_same_profile(read, content):
    assert read(content).profiles == {"007": PROFILE}


def test_flags_name_the_columns_and_outrank_the_usual_names(read):
    content = "id,Nr,Name,Vorname,Kennzeichen,Wagen,Gültig bis\n1,007,One,Drïver,AB 1,Grey Van,31.03.2027"
    chosen = {"id": "nr", "plate": "Kennzeichen", "vehicle": "Wagen", "licence": "Gültig bis"}

    assert read(content, first_name="Vorname", last_name="Name", **chosen).profiles == {"007": PROFILE}


@pytest.mark.parametrize(
    "written",
    ["2027/4/3", "20270403", "3rd April 2027", "Apr 3, 2027", "2027-04-03T00:00:00", "03-APR-27 12:00 AM"],
)
def test_a_date_that_shows_its_own_order_needs_no_flag(read, written):
    assert last_days(read(dated(written))) == ["2027-04-03"]


@pytest.mark.parametrize(
    ("dates", "flag", "expected"),
    [
        (["03/04/2027", "31/03/2027"], None, ["2027-04-03", "2027-03-31"]),
        (["03/04/2027", "3/31/27"], None, ["2027-03-04", "2027-03-31"]),
        (["03/04/2027", "N/A"], "dmy", ["2027-04-03", None]),
        (["03/04/2027"], "mdy", ["2027-03-04"]),
        (["04/04/2027"], None, ["2027-04-04"]),
        (["13/04/2027", "04/13/2027", "03/04/2027"], "dmy", ["2027-04-13", "2027-04-03"]),
    ],
)
def test_the_file_or_the_flag_settles_the_order(read, dates, flag, expected):
    assert last_days(read(dated(*dates), flag)) == expected


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (dated("2027-03-31", "03/04/2027"), {}, "'03/04/2027' at line 3 is ambiguous.*--date-order"),
        (
            dated("13/04/2027", "04/13/2027"),
            {},
            "both orders, '13/04/2027' at line 2 and '04/13/2027' at line 3",
        ),
        (dated("03/04/2027", "31/03/2027"), {"date_order": "mdy"}, "at line 3 can only be day first"),
        ("Call sign,Badge,Name\n1,2,Driver 1", {}, "could be the id: choose with --id-column"),
        ("id,Badge expiry,Licence expiry\n1,,", {}, "choose with --licence-column"),
        ("Driver,Plate\nDriver 1,AB 1", {}, "needs a driver's id: it has 'Driver', 'Plate'"),
        ("id,phone\n1,2", {}, "needs a name, a plate, a vehicle or a licence date"),
        (CLEAN, {"plate": "Tag"}, "there is no column 'Tag'"),
        (CLEAN + 'd2,"Driver 2\n', {}, "line 3.*check its quotes"),
        (CLEAN.encode("cp1252"), {}, "not text in UTF-8"),
        ("id,name\n", {}, "has no drivers"),
        ("", {}, "has no drivers"),
    ],
)
def test_a_file_in_doubt_is_refused_whole(read, content, options, cause):
    with pytest.raises(HexhailError, match=cause):
        read(content, **options)


def test_the_report_counts_what_was_set_aside_repeated_undated_and_lapsed(read):
    rows = [
        *(
            "7,Driver 7,2027-01-03",
            "07,Na,2027-01-04",
            "8,Driver 8,2020-01-01",
            "8.0,NULL,2030-01-01",
            "9,x,-",
        ),
        *(",Driver,", "1.23457E+11,Driver,", "10,Driver,soon", "11,Driver,31/02/2027", f"12,{'x' * 201},"),
        *("13,One,Driver,01/02/2027", "Total,9,", "Printed on Monday,,"),
    ]

    file = read("\n".join(["id,name,expiry", *rows]))

    names = {driver: profile.get("name") for driver, profile in file.profiles.items()}
    assert names == {"7": "Driver 7", "07": "Na", "8": None, "9": "x"}
    assert [line.strip() for line in file.report(date(2027, 1, 4))][1:] == [
        "4 drivers, 8 rows set aside",
        "2 the licence date cannot be read: write it as 2027-03-31 (first at line 9)",
        "2 a total or a note (first at line 13)",
        "1 the id is missing (first at line 7)",
        "1 the id was written as a number, like 1.2E+11 or 1,200: format it as text (first at line 8)",
        "1 name is over 200 characters (first at line 11)",
        "1 more fields than the header (first at line 12)",
        "1 rows repeat an earlier id, and replace its row (first '8' at line 5)",
        "1 have no licence date, and 1 have one before 2027-01-04",
    ]


def test_an_id_alone_is_a_driver_but_a_ruled_line_and_an_id_with_grouped_digits_are_not(read):
    file = read("id;plate\nd1;\n=====\n1\xa0201;AB 1\nd2;AB 2\0\n")

    assert {driver: each.get("plate") for driver, each in file.profiles.items()} == {"d1": None, "d2": "AB 2"}
    assert file.set_aside.total() == 2


def test_a_dry_run_of_the_manuals_file_prints_the_manuals_report(tmp_path, monkeypatch):
    section = (ROOT / "docs/commands.md").read_text().split("## `drivers load`")[1]
    sheet, printed = re.findall(r"```\w+\n(.*?)```", section, re.S)[:2]
    (file := tmp_path / "drivers.csv").write_text(sheet)
    monkeypatch.setattr("hexhail.cli.options.set_up_logging", lambda _: None)
    monkeypatch.setattr("hexhail.cli.drivers.now_ms", lambda: datetime(2027, 1, 4, 12).timestamp() * 1000)

    result = CliRunner().invoke(hexhail, ["drivers", "load", str(file), "--dry-run"])

    assert result.stdout == printed.replace("Wrote 3 profiles.", "Nothing was written.")

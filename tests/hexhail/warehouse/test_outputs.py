"""Reports and exports."""

import csv
import random
from datetime import date
from decimal import Decimal

import orjson
import pytest
from markupsafe import escape

from hexhail.warehouse.exporting import export
from hexhail.warehouse.report.fence import Fence
from hexhail.warehouse.report.figures import gather
from hexhail.warehouse.report.page import to_page
from hexhail.warehouse.report.selection import Scope
from hexhail.warehouse.report.text import print_report
from tests.hexhail.warehouse.house import MIDTOWN, OSLO, json_trip, ping, ride_event, to_csv, trip
from tests.system import hexhail
from topology.errors import HexhailError

MARKUP = "<img src=x>[bold]\x1b[2J"


def box(south, west, north, east):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


@pytest.fixture
def fence(tmp_path):
    def read(document):
        (tmp_path / "fence").write_bytes(document if isinstance(document, bytes) else orjson.dumps(document))
        return Fence(tmp_path / "fence")

    return read


def test_a_fence_with_a_hole_keeps_exactly_the_pickups_inside(house, fence):
    chance = random.Random(1)
    points = [(chance.uniform(40.74, 40.78), chance.uniform(-74.0, -73.96)) for _ in range(1500)]
    house.load([trip(pickup_latitude=north, pickup_longitude=east) for north, east in points])
    house.refresh()
    outer, hole = (40.745, -73.995, 40.775, -73.965), (40.755, -73.985, 40.765, -73.975)
    polygon = {"type": "Polygon", "coordinates": [box(*outer), box(*hole)]}
    ring = fence({"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": polygon}]})

    (figures,) = gather(house.db, Scope(fence=ring))

    def within(south, west, north, east):
        return sum(south < point[0] < north and west < point[1] < east for point in points)

    assert figures.summary["Trips"] == within(*outer) - within(*hole)
    cells = [cell for (cell,) in house.rows("SELECT DISTINCT pickup_cell FROM dwd_trip_events")]
    inside, crossed = ring.sort_cells(cells)
    assert 0 < len(inside) < len(inside + crossed) < len(cells)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (b"{", "not GeoJSON"),
        ([], "not GeoJSON"),
        ({"type": "Point", "coordinates": [1, 1]}, "has no polygon"),
        ({"type": "FeatureCollection", "features": []}, "has no polygon"),
        ({"type": "Polygon", "coordinates": [box(2e5, 9e5, 3e5, 1e6)]}, "not in degrees"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]]}, "Self-intersection"),
    ],
)
def test_a_broken_fence_is_refused_with_its_cause(fence, document, cause):
    with pytest.raises(HexhailError, match=cause):
        fence(document)


def test_the_fares_per_mile_withstand_faulty_odometers(house):
    trips = [trip("2026-07-01 23", 9, trip_distance=miles) for miles in (0.01, 4, 73_000)]
    house.ingest(*map(json_trip, trips)).refresh()

    (figures,) = gather(house.db, Scope())

    assert (figures.summary["Fare per mile"], figures.summary["Median per mile"]) == (Decimal("5.99"), 3.0)
    assert figures.notes == ["Fare per mile leaves out 1 trip with a distance too long for its time."]


def test_a_report_states_the_hours_of_its_periods(house, capsys):
    house.ingest(json_trip(trip("2026-07-01 23", 9))).refresh()

    print_report(cities := gather(house.db, Scope()))

    for shown in (capsys.readouterr().out, to_page(cities, "")):
        assert "Morning peak: 07:00 to 10:00." in shown
        assert "Evening peak: 17:00 to 20:00. Night: 22:00 to 06:00." in shown


def test_a_report_is_limited_to_a_city_and_days_and_divides_total_fare_by_total_miles(house):
    days = [
        trip(f"2026-07-0{day} 23", 9, trip_distance=miles) for day, miles in enumerate([7, 0.01, 3.99, 7], 1)
    ]
    house.ingest(*map(json_trip, days), ride_event(point=OSLO)).refresh()

    (figures,) = gather(house.db, Scope("new-york", date(2026, 7, 2), date(2026, 7, 3)))

    assert figures.tables["periods"].rows[0][1::3] == (2, 6.0)
    with pytest.raises(HexhailError, match="only new-york, oslo"):
        gather(house.db, Scope("rome"))
    with pytest.raises(HexhailError, match="nothing lies within"):
        gather(house.db, Scope(first_day=date(2030, 1, 1)))


def test_an_unmatched_ride_is_a_shortage_though_drivers_came_by(house):
    house.ingest(ping("a"), ping("b"), ride_event(status="unmatched")).refresh()

    (figures,) = gather(house.db, Scope())

    ((_, area, centre, *counts),) = figures.tables["shortages"].rows
    assert (figures.shortage, counts) == ([(int(area), 1)], [1, 2, 1])
    assert [float(part) for part in centre.split(",")] == pytest.approx(MIDTOWN, abs=0.006)


def test_the_page_shows_shortage_needs_nothing_else_and_keeps_ids_as_text(house, page, capsys):
    uptown = (40.8, MIDTOWN[1])
    house.ingest(ping(), *(ride_event(str(n), driverId=MARKUP) for n in range(5)))
    house.ingest(ping("ready", uptown), ride_event("served", point=uptown), ping("idle", (40.7, -74.0)))
    house.refresh()
    cities, requests = gather(house.db, Scope()), []
    page.on("request", lambda request: requests.append(request))

    page.set_content(to_page(cities, ""))
    print_report(cities)

    assert [title.partition(" ")[0] for title in page.locator("polygon").all_text_contents()] == ["4", "0"]
    assert page.locator("rect").all_text_contents() == ["Requests: 6", "Available drivers: 3"]
    assert page.get_by_role("row").filter(has_text="<img src=x>[bold]").inner_text().split("\t")[2] == "gold"
    assert (page.locator("img").count(), requests) == (0, [])
    assert "<img src=x>[bold]\\x1b[2J" in capsys.readouterr().out


def test_the_page_has_every_section_of_the_report(house):
    house.ingest(ride_event(), ride_event("b", currency="EUR"))
    house.refresh()
    [city] = cities = gather(house.db, Scope())

    page = to_page(cities, "")

    assert [each.title for each in city.tables.values() if escape(each.title) not in page] == []


JFK = (40.645, -73.785)
AROUND_JFK = {"type": "Polygon", "coordinates": [box(40.6449, -73.7851, 40.6451, -73.7849)]}
AT_JFK = {"pickup_latitude": JFK[0], "pickup_longitude": JFK[1]}


def test_every_figure_follows_a_fence_and_what_it_cannot_judge_is_counted(house, fence):
    nowhere = {"pickup_latitude": None, "pickup_longitude": None}
    trips = [
        *[trip()] * 6,
        trip(**AT_JFK),
        trip(**nowhere),
        trip(total_amount=-5),
        trip(**AT_JFK, total_amount=-7),
    ]
    house.ingest(*map(json_trip, trips), ride_event("a", "unmatched", JFK)).refresh()

    (figures,) = gather(house.db, Scope(fence=fence(AROUND_JFK)))

    assert [row[2:4] for row in figures.tables["drivers"].rows] == [("bronze", 1)]
    assert [row[3] for row in figures.tables["tiers"].rows] == [1]
    assert figures.notes == [
        "The fence leaves out 1 trips that have a zone or nothing for a position.",
        "The fence leaves out 1 requests in areas that it touches without holding their centre.",
        "Left out of revenue: 1 refunds, of -7.00.",
    ]


def test_amounts_are_by_currency_and_distances_in_the_citys_unit(house):
    rides = [
        ride_event(c, point=OSLO, currency=c, fareCents=n, tripDistanceM=2000)
        for c, n in (("EUR", 1289), ("CZK", 12_673))
    ]
    house.ingest(*rides).refresh()

    cities = gather(house.db, Scope(), house.settings.cities)

    table = cities[0].tables["currencies"]
    assert [(row[0], str(row[2]), str(row[3])) for row in table.rows] == [
        ("CZK", "126.73", "63.37"),
        ("EUR", "12.89", "6.45"),
    ]
    assert table.columns[3] == "Fare per km"
    assert not any(words in to_page(cities, "") for words in ("139.62", "mile"))


def test_a_phone_shows_trips_beside_traffic_and_a_far_shortage_on_the_map(house, page):
    blocks = [(40.7 + row / 100, -74 + column / 100) for row in range(10) for column in range(5)]
    house.ingest(*(ride_event(str(point), "unmatched", point) for point in [*blocks, JFK]), json_trip(trip()))
    house.refresh()
    page.set_viewport_size({"width": 390, "height": 720})

    page.set_content(to_page(gather(house.db, Scope()), ""))

    shortage, _ = page.locator("svg.map").all()
    frame = shortage.bounding_box()
    for area in (each.bounding_box() for each in shortage.locator("polygon").all()):
        assert all(0 <= area[at] - frame[at] <= frame["width"] for at in "xy")
    assert {"Requests: 51", "Trips: 1"} <= set(page.locator("rect").all_text_contents())
    assert page.locator(".legend").count() == 2
    assert page.locator(".chart text").first.bounding_box()["height"] >= 11
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.slow
def test_the_page_names_its_selection_warns_when_stale_and_says_when_empty(tmp_path):
    def warehouse(*arguments):
        return hexhail("warehouse", "--db", tmp_path / "db", *arguments)

    file, html = tmp_path / "a.csv", tmp_path / "a.html"
    file.write_text(to_csv([trip(), trip(total_amount=-5)]))
    warehouse("load", file)
    assert "Left out of revenue: 1 refunds" in warehouse("refresh").stdout
    file.write_text(to_csv([trip(tip_amount=1)]))
    warehouse("load", file)

    warehouse("report", "--html", html, "--from", "2026-07-01", "--city", "new-york")
    assert all(
        words in html.read_text() for words in ("new-york, from 2026-07-01. Made", "is stale", "1 refunds")
    )

    empty = warehouse("report", "--html", html, "--from", "2030-01-01")
    cause = (
        "nothing lies within the selection: all cities, from 2030-01-01. new-york has figures from 2026-07-01"
    )
    assert (cause in empty.stderr, cause in html.read_text(), "fence" in empty.stderr) == (True, True, False)


def test_parquet_is_partitioned_by_city_and_date(house, tmp_path):
    house.ingest(ride_event(), ride_event("other", point=OSLO)).refresh()

    rows = export(house.db, tmp_path / "it's out", as_csv=False)

    files = {str(file.parent.relative_to(tmp_path / "it's out")) for file in tmp_path.rglob("*.parquet")}
    assert {"dwd_trip_events/city=oslo/date=2026-07-01", "ads_driver_incentives/date=2026-07-01"} < files
    read = house.db.execute(
        "SELECT city, total_amount FROM read_parquet(?) ORDER BY 1", [f"{tmp_path}/*/dwd_trip*/*/*/*"]
    )
    assert (read.fetchall(), rows["dwd_trip_events"]) == ([("new-york", 10), ("oslo", 10)], 2)
    with pytest.raises(HexhailError, match="not an empty folder"):
        export(house.db, tmp_path / "it's out", as_csv=False)


def test_no_id_in_a_csv_can_become_a_formula(house, tmp_path):
    ids = {"=1+1": "'=1+1", " @a": "' @a", "-2": "'-2", "\uff1d1": "'\uff1d1", "a;+1": "a;'+1", "a-b": "a-b"}
    house.ingest(*(ride_event(str(n), driverId=name) for n, name in enumerate(ids))).refresh()

    export(house.db, tmp_path / "out", as_csv=True)

    for table in ("dwd_trip_events", "ads_driver_incentives"):
        with (tmp_path / f"out/{table}.csv").open() as file:
            assert {row["driver_id"] for row in csv.DictReader(file)} == set(ids.values())

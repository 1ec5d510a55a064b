"""Fare lines, metadata and ride ids: from the ledger to the queries of the docs, and out again by erasure."""

import csv
import json
import re
from decimal import Decimal
from pathlib import Path

from hexhail.warehouse.database import Warehouse
from hexhail.warehouse.exporting import export
from hexhail.warehouse.report.figures import gather
from hexhail.warehouse.report.page import to_page
from hexhail.warehouse.report.selection import Scope
from tests.hexhail.warehouse.house import NOON_MS, House, change, json_trip, ride_event, trip
from tests.system import hexhail

DAY_MS = 86_400_000
LINES = "SELECT name, amount FROM dwd_fare_lines ORDER BY source, trip_id, line_number"


def billed(ride, lines, day=0, **changes):
    fare = {
        "fareCents": sum(lines.values()),
        "fareLines": [{"name": k, "cents": v} for k, v in lines.items()],
    }
    return ride_event(ride, at=NOON_MS + day * DAY_MS, **fare | changes)


def fee(ride, lines, **changes):
    ended = {"status": "cancelled", "feeCents": 500, "endedAt": NOON_MS + changes.get("day", 0) * DAY_MS}
    return billed(ride, lines, **ended | changes)


def documented(page, heading):
    """The query under that heading, and the rows of the table that follows it, if one does."""
    text = (Path(__file__).parents[3] / "docs" / page).read_text().split(f"# {heading}\n")[1]
    query, table = re.search(r"```sql\n(.*?)```\n\n((?:\|[^\n]*\n)*)", text, re.DOTALL).groups()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return query, rows[:1] + rows[2:]


def test_the_queries_in_the_docs_give_the_tax_and_the_invoice_shown_there(house):
    def of_hotel(room):
        return {"metadata": {"account": "grand-hotel", "room": room}}

    first, second = {"base": 250, "distance": 1074, "tax": 50}, {"base": 250, "distance": 2200, "tax": 50}
    house.ingest(
        billed("r1", first, **of_hotel("412")),
        billed("r2", second, day=1, tollsCents=694, **of_hotel("108")),
        fee("r3", {"cancellation_fee": 500}, day=2, **of_hotel("412")),
        billed("another's", first, metadata={"account": "inn"}),
        billed("refunded", first, **of_hotel("1")),
        billed("june", first, day=-1, **of_hotel("1")),
        billed("august", first, day=31, **of_hotel("1")),
        json_trip(trip()),
    ).refresh()
    house.ingest(
        billed("r1", first, type="adjusted", tipCents=200, **of_hotel("412")),
        billed("r2", second | {"correction": -500}, day=1, tollsCents=694, **of_hotel("108")),
        billed("refunded", first | {"correction": -1374}, **of_hotel("1")),
    ).refresh()

    for heading in ("A month's tax", "A hotel's invoice"):
        query, shown = documented("warehouse.md", heading)
        rows = [["" if cell is None else str(cell) for cell in row] for row in house.rows(query)]
        assert [[column[0] for column in house.db.description], *rows] == shown


def test_a_correction_replaces_the_lines_and_a_repeat_adds_none(house):
    corrected = billed("a", {"base": 300, "tax": 50, "correction": -100}, type="adjusted")
    for event in (billed("a", {"base": 300, "tax": 50}), corrected, corrected):
        house.ingest(event).refresh()

    assert house.rows(LINES) == [("base", 3), ("tax", Decimal("0.5")), ("correction", -1)]


def test_a_trip_that_came_without_lines_has_its_fare_as_one(house):
    house.load([trip(fare_amount=1)], "a.csv")
    house.ingest(
        change("c", 1, trip(fare_amount=2)),
        json_trip(trip(fare_amount=3)),
        json_trip(trip(fare_amount=None)),
        ride_event(fareCents=400),
        ride_event("only a tip", fareCents=None, tipCents=100),
        fee("fee", {}, fareCents=500, fareLines=None),
    ).refresh()

    assert sorted(house.rows(LINES)) == [("cancellation_fee", 5), *(("fare", n) for n in (1, 2, 3, 4))]


def test_an_event_whose_lines_cannot_be_right_is_a_reject_and_spares_its_batch(house):
    wrong = billed("a", {"base": 1}, fareCents=2), billed("b", {"base": 10**30 + 1, "back": -(10**30)})
    topic, key, huge = wrong[1]

    house.ingest(wrong[0], (topic, key, json.dumps(huge).encode()), billed("c", {"base": 100})).refresh()

    assert house.rows("SELECT reason FROM ods_rejects ORDER BY position") == [
        ("the fare lines do not add up to the fare",),
        ("not a record of this topic",),
    ]
    assert house.rows(LINES) == [("base", 1)]


def test_a_trip_says_where_its_distance_came_from(house):
    house.ingest(
        ride_event("a", tripDistanceM=900, distanceSource="pings"),
        ride_event("b", tripDistanceM=900),
        ride_event("c", dropoffLatitude=40.7, dropoffLongitude=-74.0),
        ride_event("d@1"),
    ).refresh()

    sources = house.rows("SELECT ride_id, distance_source FROM dwd_trip_events ORDER BY 1")
    assert sources == [("a", "pings"), ("b", "driver"), ("c", "estimate"), ("d@1", None)]


def test_users_text_stays_text_in_exports_and_the_report(house, tmp_path):
    metadata = {"=key": 'a;=1+1\n"ü",', "nested": [1, {"b": None}]}
    lines = {"=1+1": 300, "<b>$unit</b>": 50, "correction": -100}
    house.ingest(billed("@ride", lines, metadata=metadata)).refresh()

    export(house.db, tmp_path / "csv", as_csv=True)
    export(house.db, tmp_path / "parquet", as_csv=False)

    def cells(table, *names):
        with (tmp_path / f"csv/{table}.csv").open(encoding="utf-8") as file:
            return [tuple(row[name] for name in names) for row in csv.DictReader(file)]

    assert cells("dwd_fare_lines", "ride_id", "name", "amount") == [
        ("'@ride", "'=1+1", "3.00"),
        ("'@ride", "<b>$unit</b>", "0.50"),
        ("'@ride", "correction", "-1.00"),
    ]
    [(in_csv,)] = cells("dwd_trip_events", "metadata")
    assert json.loads(in_csv) == metadata | {"=key": 'a;\'=1+1\n"ü",'}
    [(in_parquet,)] = house.rows(f"SELECT metadata FROM '{tmp_path}/parquet/dwd_trip_events/*/*/*.parquet'")
    assert json.loads(in_parquet) == metadata
    assert house.rows(f"SELECT name FROM '{tmp_path}/parquet/dwd_fare_lines/*/*/*.parquet'") == [*zip(lines)]
    page = to_page(gather(house.db, Scope()), "")
    assert ("&lt;b&gt;$unit&lt;/b&gt;" in page, "<b>" in page) == (True, False)


def test_an_erased_riders_metadata_and_ride_ids_are_gone_and_a_replay_brings_none_back(tmp_path):
    file, hers = tmp_path / "w.duckdb", {"metadata": {"phone": "secret-phone"}}
    lines = {"base": 300, "tax": 50}
    ledger = [
        ride_event("secret-trip", "matched", **hers),
        billed("secret-trip", lines, **hers),
        ride_event("secret-unmatched", "unmatched", **hers),
        fee("secret-fee", {"cancellation_fee": 500}, **hers),
        billed("kept-trip", lines, riderId="bob", metadata={"phone": "kept-phone"}),
    ]
    house = House(tmp_path, file).ingest(*ledger)
    house.refresh()
    before = house.rows(LINES)
    house.ingest(ledger[1]).db.close()

    def traces():
        return {*re.findall(rb"(?:secret|kept)-(?:trip|unmatched|fee|phone)", file.read_bytes())}

    assert len(traces()) == 6
    assert hexhail("warehouse", "--db", file, "erase", "--rider", "ann").returncode == 0
    assert traces() == {b"kept-trip", b"kept-phone"}

    with Warehouse(file, house.settings).opened(write=True) as house.db:
        assert sorted(house.rows(LINES)) == sorted(before)
        house.ingest(*ledger).ingest(billed("secret-trip", lines, tipCents=100, **hers))
        assert house.refresh() == []
        assert sorted(house.rows(LINES)) == sorted(before)
        assert house.rows("SELECT count(*), sum(tip_amount) FROM dwd_trip_events") == [(3, 1)]
        assert house.rows("SELECT count(*), count(rider_digest) FROM ods_rides") == [(4, 1)]
        assert house.rows("SELECT count(*) FROM ods_trips JOIN ods_rides USING (trip_id)") == [(3,)]
    assert traces() == {b"kept-trip", b"kept-phone"}

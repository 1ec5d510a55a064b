"""The commands, on a file. `ingest` runs on the real broker."""

import re
import subprocess
import sys
import threading
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
import orjson
import pytest
from confluent_kafka import Producer
from confluent_kafka.cimpl import NewTopic

from hexhail.local.children import spawn, stop
from hexhail.warehouse.database import Warehouse, utc_now
from hexhail.warehouse.ingesting import Ingest
from hexhail.warehouse.schedule import Schedule
from processors.erasures import digest_of
from tests.hexhail.warehouse.house import OSLO, TRIP, House, change, ping, ride_event, to_csv
from tests.system import hexhail, wait_for
from topology.errors import HexhailError
from topology.kafka.published import PublishedFollower
from topology.settings.warehouse import WarehouseSettings


def query(file, sql):
    with Warehouse(file, WarehouseSettings()).opened() as db:
        return db.execute(sql).fetchall()


@pytest.mark.slow
def test_after_kill_9_a_simulated_citys_rides_and_fares_equal_the_warehouses(new_system, tmp_path):
    system, file = new_system(ingest_interval_s=0.2), tmp_path / "w.duckdb"
    trips, orders = (system.settings.topic(name) for name in ("trips", "orders"))
    for made in system.admin.create_topics([NewTopic(name, 2, 1) for name in (trips, orders)]).values():
        made.result()
    cities = {"nyc": {"timezone": "America/New_York", "centre": [40.75, -73.98], "orders_topic": orders}}
    environment = system.settings.to_environment() | {
        "HEXHAIL_TRIPS_TOPIC": trips,
        "HEXHAIL_CITIES": orjson.dumps(cities).decode(),
    }
    command, children = [sys.executable, "-m", "hexhail"], []

    def start(*arguments):
        children.append(spawn([*command, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL))
        return children[-1]

    def stored(what):
        return wait_for(lambda: file.exists() and query(file, f"SELECT {what}")[0][0], what)

    try:
        ingest = start("warehouse", "--db", file, "ingest", "--every", 1)
        system.start()
        system.send("trips", TRIP)
        system.send("orders", change("c", 1, TRIP)[2], b"1")
        system.flush()
        city = start(
            "simulate", "--seconds", 5, "--rate", 12, "--drivers", 150, "--speed", 2000, "--go-silent-rate", 0
        )
        wait_for(lambda: (tmp_path / "w.duckdb.lock").exists() and system.records("ride-events"))
        stored("count(*) FROM ods_trips WHERE rider_id NOT NULL")
        ingest.kill()
        system.send("trips", TRIP)
        system.send("orders", change("d", 1)[2], b"1")
        system.flush()
        ingest = start("warehouse", "--db", file, "ingest", "--every", 1)
        assert city.wait(120) == 0
        fares = [
            e.value["fareCents"] for e in system.all_records("ride-events") if e.value["type"] == "completed"
        ]
        stored(f"count(*) >= {len(fares)} FROM dwd_trip_events WHERE rider_id NOT NULL")
        assert "Revenue by period" in hexhail("warehouse", "--db", file, "report").stdout
        ingest.terminate()
        assert ingest.wait(60) == 0
    finally:
        stop(children, patience_s=0)

    assert (
        hexhail("warehouse", "--db", file, "ingest", "--once", "--every", 1, env=environment).returncode == 0
    )
    assert len(fares) >= 30
    assert query(
        file, "SELECT source, count(*), sum(fare_amount) FROM dwd_trip_events GROUP BY 1 ORDER BY 1"
    ) == [
        (system.settings.topic("ride-events"), len(fares), Decimal(sum(fares)) / 100),
        (trips, 2, 24),
    ]
    assert query(file, "SELECT count(DISTINCT driver_id), any_value(city) FROM ods_driver_presence") == [
        (150, "nyc")
    ]
    assert query(file, "FROM ods_rejects") == []


def test_halo_copies_are_left_out_and_a_second_ingest_repeats_nothing(new_system, tmp_path):
    system = new_system(ingest_interval_s=60)
    system.send("driver-locations", ping("home")[2])
    system.send("driver-locations", ping("copy")[2], headers=[("halo", b"1")])
    system.flush()
    house = Warehouse(tmp_path / "w.duckdb", system.settings)

    with closing(Ingest(house)) as first, closing(Ingest(house)) as second:
        first.turn(until_caught_up=True)
        with pytest.raises(HexhailError, match="run only one"):
            second.turn(until_caught_up=True)

    assert query(house.path, "SELECT driver_id FROM ods_driver_tracks") == [("home",)]


def test_a_topic_that_was_made_again_is_read_from_its_start(new_system, tmp_path):
    system = new_system()
    topic = system.settings.topic("trips")
    house = Warehouse(tmp_path / "w.duckdb", system.settings.model_copy(update={"trips_topic": topic}))

    def fill_and_ingest(*ids):
        wait_for(lambda: not system.admin.create_topics([NewTopic(topic, 1, 1)])[topic].exception(), topic)
        producer = Producer({"bootstrap.servers": system.settings.bootstrap})
        for each in ids:
            producer.produce(topic, orjson.dumps(TRIP | {"trip_id": each}))
        assert producer.flush(30) == 0
        with closing(Ingest(house)) as ingest:
            while not ingest.caught_up:
                ingest.turn(until_caught_up=True)

    fill_and_ingest("a")
    system.admin.delete_topics([topic])[topic].result()
    fill_and_ingest("b", "c")

    assert query(house.path, "SELECT trip_id FROM ods_trips ORDER BY 1") == [("a",), ("b",), ("c",)]


def test_a_failed_check_gives_exit_1_and_calls_the_webhook(tmp_path):
    calls = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(orjson.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500)
            self.end_headers()

    House(tmp_path, tmp_path / "w.duckdb").db.close()
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        hook = {"HEXHAIL_QUALITY_WEBHOOK": f"http://127.0.0.1:{server.server_port}/secret"}
        result = hexhail("warehouse", "--db", tmp_path / "w.duckdb", "refresh", env=hook)

    assert (result.returncode, [failure["check"] for failure in calls[0]["failures"]]) == (1, ["not_empty"])
    assert "status 500" in result.stderr
    assert "secret" not in result.stderr


def test_erase_leaves_no_trace_in_the_file_and_a_snapshot_and_sql_read_the_rest(tmp_path):
    file, copy, name = tmp_path / "w.duckdb", tmp_path / "copy.duckdb", "a-name-to-forget"
    house = House(tmp_path, file).ingest(
        *(ride_event(status=each, driverId=name) for each in ("matched", "completed")), ping(name)
    )
    house.refresh()
    house.db.close()
    assert name.encode() in file.read_bytes()
    file.chmod(0o600)
    (link := tmp_path / "link.duckdb").symlink_to(file)

    assert hexhail("warehouse", "--db", link, "erase", "--driver", name).returncode == 0
    assert hexhail("warehouse", "--db", file, "snapshot", copy).returncode == 0

    assert [each.name for each in tmp_path.iterdir() if name.encode() in each.read_bytes()] == []
    assert [each.stat().st_mode & 0o777 for each in (file, copy)] == [0o600, 0o600]
    revenue = "SELECT calc_incentive_tier(9), total_revenue FROM dws_hourly_stats"
    assert hexhail("warehouse", "--db", copy, "sql", revenue).stdout.split()[-2:] == ["gold", "10.0"]


@pytest.mark.slow
def test_erase_fails_until_the_api_is_told_and_then_says_what_remains(new_system, tmp_path):
    system, file = new_system(ledger_retention_s=30 * 86_400), tmp_path / "w.duckdb"
    House(tmp_path, file).ingest(ride_event()).db.close()
    erase, environment = ("warehouse", "--db", file, "erase"), system.settings.to_environment()

    failed = hexhail(*erase, "--rider", "ann", env=environment | {"HEXHAIL_TOPIC_PREFIX": "misspelt."})
    assert (failed.returncode, "the API still has them" in failed.stderr) == (1, True)
    assert query(file, "SELECT rider_id FROM ods_trips") == [(None,)]

    # The broker's retention counts, and not the setting's.
    ended = hexhail(*erase, "--driver", "dan", env=environment | {"HEXHAIL_LEDGER_RETENTION_S": "86400"})
    assert (ended.returncode, ended.stderr) == (0, "")
    with closing(PublishedFollower(system.settings, keeps_erasures=True)) as published:
        assert published.erased == {digest_of("rider", "ann"), digest_of("driver", "dan")}
    until = datetime.fromisoformat(re.search(r"ride-events until (.*) UTC", ended.stdout)[1])
    assert timedelta(days=31) < until - utc_now() < timedelta(days=31, hours=2)
    assert "driver-holds keep the driver's id, and any suspension with its reason, for good" in ended.stdout


def test_ingest_once_fails_if_it_is_stopped_before_the_end(new_system, tmp_path):
    system, file = new_system(), tmp_path / "w.duckdb"
    House(tmp_path, file).db.close()

    with duckdb.connect(file):
        command = [sys.executable, "-m", "hexhail", "warehouse", "--db", file, "ingest", "--once"]
        ingest = spawn(command, env=system.settings.to_environment(), stderr=subprocess.PIPE)
        wait_for((tmp_path / "w.duckdb.lock").exists, "ingest to wait for the file")
        ingest.terminate()
        assert b"stopped before the end" in ingest.communicate(timeout=60)[1]

    assert ingest.returncode == 1


def test_a_schedule_calls_the_webhook_until_it_has_heard_of_a_failure(tmp_path):
    statuses = [500, 204, 204]

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses.pop(0))
            self.end_headers()

    House(tmp_path, tmp_path / "w.duckdb").db.close()
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = WarehouseSettings(quality_webhook=f"http://127.0.0.1:{server.server_port}")
        schedule = Schedule(Warehouse(tmp_path / "w.duckdb", settings), 60)
        for _ in range(3):
            schedule.refresh()
        server.shutdown()

    assert statuses == [204]


@pytest.mark.slow
def test_a_first_load_that_fails_leaves_no_warehouse_and_a_later_one_waits_for_a_writer(tmp_path):
    file, trips = tmp_path / "w.duckdb", tmp_path / "trips.csv"
    trips.write_text("not,trips\n")
    assert "not a trip file" in hexhail("warehouse", "--db", file, "load", trips).stderr
    assert not file.exists()
    trips.write_text(to_csv([TRIP]))
    House(tmp_path, file).db.close()

    with duckdb.connect(file):
        load = spawn(
            [sys.executable, "-m", "hexhail", "warehouse", "--db", file, "load", trips],
            stderr=subprocess.PIPE,
        )
        assert b"waiting for another process" in load.stderr.readline()

    load.communicate(timeout=60)
    assert query(file, "SELECT count(*) FROM ods_trips") == [(1,)]


def test_an_analyst_keeps_what_they_opened_while_ingest_goes_on_and_names_an_unknown_city(
    new_system, tmp_path
):
    system, file = new_system(), tmp_path / "w.duckdb"
    system.admin.create_topics([NewTopic(trips := system.settings.topic("trips"), 1, 1)])[trips].result()
    environment = system.settings.to_environment() | {"HEXHAIL_TRIPS_TOPIC": trips}
    House(tmp_path, file).ingest(ride_event()).db.close()
    file.chmod(0o640)
    system.send("trips", TRIP | {"city": "Gotham"})
    system.send("trips", TRIP | {"pickup_latitude": OSLO[0], "pickup_longitude": OSLO[1]})
    system.flush()

    with duckdb.connect(file, read_only=True) as analyst:
        ingest = hexhail("warehouse", "--db", file, "ingest", "--once", env=environment)
        assert analyst.execute("SELECT count(*) FROM ods_trips").fetchall() == [(1,)]

    assert query(file, "SELECT city FROM ods_trips") == [("new-york",), ("new-york",), ("other",)]
    assert "1 trips are in no known city" in ingest.stderr
    assert file.stat().st_mode & 0o777 == 0o640
    assert "1 trips name an unknown city, such as 'Gotham'" in ingest.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE warehouse_meta SET schema_version = 3", "has schema 3"),
        ("DROP TABLE warehouse_meta", "not a Hexhail"),
    ],
)
def test_a_file_of_another_schema_is_refused(tmp_path, change, cause):
    House(tmp_path, tmp_path / "w.duckdb").db.execute(change).close()

    with pytest.raises(HexhailError, match=cause):
        query(tmp_path / "w.duckdb", "SELECT 1")

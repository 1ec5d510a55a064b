"""A truncate of an order table, against changes that other partitions bring sooner or later."""

import random

import orjson
import pytest
from confluent_kafka import Producer
from confluent_kafka.cimpl import NewTopic

from tests.hexhail.warehouse.house import NOON_MS, TRIP, change
from tests.hexhail.warehouse.test_commands import query
from tests.system import hexhail


def mysql(file, pos, seconds=0, server=1):
    place = {"file": file and f"binlog.{file:06}", "pos": pos, "row": 0}
    return {"ts_ms": NOON_MS + 1000 * seconds, "server_id": server, "gtid": None} | place


def postgres(lsn, seconds=0):
    return {"ts_ms": NOON_MS + 1000 * seconds, "lsn": lsn}


def made(source, operation, order=0):
    topic, key, event = change(operation, order, TRIP)
    return topic, None if operation == "t" else key, event | {"source": source}


# The sources of an order from before the truncate, of the truncate, and of an order from after it.
LOGS = {
    "one second": (mysql(3, 900), mysql(3, 1000), mysql(3, 1100)),
    "a new file": (mysql(999_998, 9000), mysql(999_999, 1000), mysql(1_000_000, 4)),
    "waits for locks": (mysql(3, 900, 50), mysql(3, 1000), mysql(3, 1100, -1)),
    "snapshots": (mysql(3, 1000, 1, server=0), mysql(3, 1000), mysql(3, 1100, server=0)),
    "incremental snapshots": (mysql("", 0, -1, server=0), mysql(3, 1000), mysql("", 0, 1, server=0)),
    "failovers": (mysql(9, 900, -5, server=2), mysql(3, 1000), mysql(1, 4, 5, server=3)),
    "a log that is reset": (mysql(9, 900, -86_400), mysql(3, 1000), mysql(1, 4, 86_400)),
    "PostgreSQL": (postgres(99), postgres(100), postgres(101)),
    "PostgreSQL's incremental snapshots": (postgres(None, -1), postgres(100), postgres(None, 1)),
}


@pytest.mark.parametrize("log", LOGS)
def test_it_takes_exactly_the_orders_from_before_it(house, log):
    before, cut, after = LOGS[log]

    house.ingest(made(before, "c", 1), made(after, "c", 2)).refresh()
    house.ingest(
        made(before, "c", 3), made(after, "c", 4), made(cut, "t"), made(before, "c", 5), made(after, "c", 6)
    )
    house.ingest(made(before, "c", 7), made(after, "c", 8))
    house.ingest(made(cut, "t")).refresh()

    assert house.rows("SELECT trip_id::INT FROM dwd_trip_events ORDER BY 1") == [(2,), (4,), (6,), (8,)]


def test_of_many_truncates_the_last_counts_and_few_are_kept(house):
    records = [made(mysql(3, pos), "c" if pos % 5 else "t", pos) for pos in range(1, 50)]
    random.Random(1).shuffle(records)

    for start in range(0, 50, 10):
        house.ingest(*records[start : start + 10])

    assert house.rows("SELECT trip_id::INT FROM ods_trips ORDER BY 1") == [(46,), (47,), (48,), (49,)]
    assert len(house.rows("FROM truncations")) <= 2


def test_thirty_inserts_in_its_second_on_three_partitions_all_stay(new_system, tmp_path):
    system, file = new_system(), tmp_path / "w.duckdb"
    system.admin.create_topics([NewTopic(topic := system.settings.topic("orders"), 3, 1)])[topic].result()
    cities = orjson.dumps({"nyc": {"timezone": "America/New_York", "orders_topic": topic}}).decode()
    producer = Producer({"bootstrap.servers": system.settings.bootstrap})

    # The truncate's partition is the slowest.
    for positions in ([pos for pos in range(1, 41) if pos % 3 != 1], range(1, 41, 3)):
        for pos in positions:
            _, key, event = made(mysql(3, pos), "t" if pos == 10 else "c", pos)
            producer.produce(topic, orjson.dumps(event), key, pos % 3)
        assert producer.flush(30) == 0
        environment = system.settings.to_environment() | {"HEXHAIL_CITIES": cities}
        assert hexhail("warehouse", "--db", file, "ingest", "--once", env=environment).returncode == 0

    assert query(file, "SELECT count(*), min(trip_id::INT) FROM ods_trips") == [(30, 11)]

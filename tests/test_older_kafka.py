"""Readers that are newer than a restored Kafka, whose topics have since grown past the readers' offsets.

A second topic stands for the restored one. The reader is handed what it stored of the first, under the
second's name and id. The slow `test_backup.py` restores a broker's real files.
"""

import asyncio
from contextlib import closing

import duckdb
import pytest

from hexhail.readmodels.updater import ViewUpdater
from hexhail.warehouse.database import Warehouse
from hexhail.warehouse.ingesting import Ingest
from tests.hexhail.warehouse.house import ride_event
from topology.clock import now_ms
from topology.kafka.identities import topic_id

BEGAN_MS = now_ms()
HISTORIES = pytest.mark.parametrize(("later", "is_restored"), [("abcd", False), ("a", True), ("axyz", True)])
"""What Kafka has by the time that a reader of "ab" comes back."""


def with_history(system, topic, history, to_value):
    for number, letter in enumerate(history):
        system.send(topic, to_value(letter), letter, partition=0, timestamp=BEGAN_MS + number)
    system.flush()
    name = system.settings.topic(topic)
    return name, topic_id(system.admin, name)


class Letters:
    def __init__(self):
        self.text, self.stored, self.was_reset = "", None, False

    def checkpoint(self):
        return self.stored

    def reset(self):
        self.text, self.was_reset = "", True

    def apply(self, messages, checkpoint):
        self.text += "".join(each.value().decode() for each in messages)
        self.stored = checkpoint

    async def catch_up(self, system):
        self.was_reset = False
        with closing(ViewUpdater(system.settings, system.admin, ["places"], self)) as updater:
            running = asyncio.create_task(updater.run())
            assert await updater.reaches_end(system.settings.topic("places"), 60)
            running.cancel()
            await asyncio.get_running_loop().shutdown_default_executor()


@HISTORIES
def test_a_view_is_rebuilt_only_if_kafka_no_longer_has_what_it_read(new_system, later, is_restored):
    old, new, view = new_system(partitions=1), new_system(partitions=1), Letters()
    was, now = with_history(old, "places", "ab", str), with_history(new, "places", later, str)
    asyncio.run(view.catch_up(old))
    for former, present in zip(was, now, strict=True):
        view.stored = view.stored.replace(former.encode(), present.encode())

    asyncio.run(view.catch_up(new))

    assert (view.text, view.was_reset) == (later, is_restored)


@HISTORIES
def test_the_warehouse_skips_no_ride_and_reads_again_only_after_a_restore(
    new_system, tmp_path, later, is_restored
):
    old, new = new_system(partitions=1), new_system(partitions=1)
    with_history(old, "ride-events", "ab", lambda ride: ride_event(ride)[2])
    now = with_history(new, "ride-events", later, lambda ride: ride_event(ride)[2])

    def records_ingested(system):
        settings = system.settings.model_copy(update={"trips_topic": "absent"})
        with closing(Ingest(Warehouse(tmp_path / "w.duckdb", settings))) as ingest:
            while not ingest.caught_up:
                ingest.turn(until_caught_up=True)
            return ingest.records

    records_ingested(old)
    with duckdb.connect(tmp_path / "w.duckdb") as db:
        db.execute("UPDATE kafka_offsets SET topic = ?, topic_id = ? WHERE topic LIKE '%ride-events'", now)
        db.execute("UPDATE ods_trips SET source = ?", now[:1])

    assert records_ingested(new) == len(later if is_restored else later.removeprefix("ab"))
    with duckdb.connect(tmp_path / "w.duckdb") as db:
        rides = [ride for (ride,) in db.execute("SELECT trip_id[1] FROM ods_trips ORDER BY 1").fetchall()]
    assert rides == sorted({*"ab", *later})

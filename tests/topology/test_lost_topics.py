"""Topics that are made anew, commands that are removed unread, and state folders that are copied."""

import io
import shutil
from contextlib import closing

import fastavro
import orjson
import pytest

from harness.release import COMMIT, RELEASES, has_release, release_python
from harness.rig import paused
from partitioners.cells import point_at
from tests.accidents import (
    delete,
    expire,
    goes_on_where_it_was,
    make_anew,
    on_a_second_trip,
    refuses,
    repaired,
    said,
)
from tests.registry import stand_in
from tests.system import TIMES_SQUARE, wait_for
from topology.clock import now_ms
from topology.graph import STAGES
from topology.kafka.groups import GroupOffsets
from topology.kafka.offsets import end_offsets
from topology.kafka.topics import topic_configs
from topology.stores.rides import RocksRideStore

pytestmark = pytest.mark.slow

HOUR_MS = 3_600_000


def suspend(system, driver, action="suspend"):
    system.send("ride-actions", {"action": action, "driverId": driver, "operatorId": "o"}, driver)


def suspended(system):
    words = {
        each.value["driverId"]: each.value.get("suspension") for each in system.all_records("driver-holds")
    }
    return {driver for driver, word in words.items() if word and word["isOn"]}


def stored_holds(system):
    (folder,) = system.settings.state_dir.glob("*/*dispatcher*/rides")
    with closing(RocksRideStore(folder)) as store:
        return [value for partition in range(4) for _, value in store.records("driver-holds", partition)]


def await_gate(system):
    """Until it has passed on all that was sent, and committed that."""
    system.flush()
    ends = end_offsets(system.admin, [*system.places("rider-requests"), *system.places("ride-actions")])
    with closing(GroupOffsets(system.settings, "gate-requests")) as group:
        wait_for(lambda: all(max(at, 0) == ends[tp] for tp, at in group.committed(ends).items()), "the gate")


def forget_offsets(system):
    group = system.settings.group("dispatcher")
    wait_for(
        lambda: system.admin.delete_consumer_groups([group])[group].exception() is None, "an empty group"
    )


@pytest.mark.parametrize(
    ("names", "as_kafka_would"),
    [
        (["driver-holds"], False),
        (["ride-state"], True),
        (["dispatch-commands"], False),
        (["driver-holds", "ride-state", "dispatch-commands"], True),
    ],
    ids=str,
)
def test_a_topic_made_anew_under_running_stages_is_refused_until_repair(new_system, names, as_kafka_would):
    system = new_system()
    stages = system.start()
    on_a_second_trip(system)

    make_anew(system, *names, as_kafka_would=as_kafka_would)
    # Once something has written to it, the topic no longer looks lost.
    for name in names:
        system.send(
            name, None if name == "ride-state" else {"v": 2, "driverId": "other"}, "other", partition=0
        )
    system.flush()

    for child in stages:
        refuses(system, child, *names)
    for stage in STAGES:
        refuses(system, system.launch(stage), *names)
    assert any(b'"first"' in hold for hold in stored_holds(system))
    assert repaired(system)["losses mended"] == len(names)
    assert repaired(system) == {}
    system.start()
    goes_on_where_it_was(system)


def test_a_lost_driver_holds_gets_its_suspensions_from_the_actions_and_from_the_local_copy(new_system):
    system = new_system()
    system.start("gate", "dispatcher")
    suspend(system, "long ago")
    suspend(system, "forgiven")
    wait_for(lambda: suspended(system) == {"long ago", "forgiven"})
    await_gate(system)
    expire(system, "ride-actions")
    system.stop("dispatcher")
    suspend(system, "lately")
    suspend(system, "forgiven", "reinstate")
    await_gate(system)
    system.stop()
    delete(system, "driver-holds", "dispatch-commands")

    assert repaired(system)["suspensions restored"] == 1
    assert suspended(system) == {"lately"}
    system.start("dispatcher")

    wait_for(lambda: suspended(system) == {"long ago", "lately"})


def book_and_complete_unheard(system):
    system.request("booked", pickupAt=now_ms() + 5 * HOUR_MS)
    system.request("given up", pickupAt=now_ms() + 5 * HOUR_MS)
    system.act("given up", "cancel", riderId="rider-given up")
    system.act("first", "complete", driverId="car", fareCents=1234)
    suspend(system, "other")
    await_gate(system)


def has_heard_it_all(system):
    system.event("booked", "scheduled")
    system.event("given up", "cancelled")
    assert system.event("first", "completed")["fareCents"] == 1234
    wait_for(lambda: suspended(system) == {"other"} and not system.held_drivers())
    assert system.story("before") == ["requested", "matched", "completed"]
    assert system.story("first") == ["requested", "matched", "started", "completed"]


@pytest.mark.parametrize(
    "accident",
    [
        lambda system: expire(system, "dispatch-commands", "enriched-rider-requests"),
        lambda system: make_anew(system, "dispatch-commands"),
        lambda system: (forget_offsets(system), expire(system, "rider-requests", "ride-actions")),
    ],
    ids=["retention", "made anew", "offsets expired"],
)
def test_commands_that_no_dispatcher_read_are_refused_and_then_recovered(new_system, accident):
    system = new_system()
    system.start()
    on_a_second_trip(system)
    system.stop("dispatcher", "matcher")
    book_and_complete_unheard(system)
    system.stop()

    accident(system)

    refuses(system, system.launch("dispatcher"), "dispatch-commands")
    done = repaired(system)
    assert (done["requests sent again"], done["actions sent again"]) == (2, 2)
    assert repaired(system) == {}
    system.start("dispatcher")
    has_heard_it_all(system)
    assert system.all_records("dead-letters") == []


def test_a_running_dispatcher_refuses_commands_removed_unread_and_old_bookings_are_recovered(new_system):
    system = new_system(dedupe_window_s=8, session_timeout_s=60)
    *_, dispatcher = system.start()
    on_a_second_trip(system)
    system.stop("matcher")
    with paused([dispatcher.process.pid]):
        # These answer the fetch that the dispatcher has left open.
        for partition in range(4):
            system.send(
                "dispatch-commands",
                {"v": 2, "type": "timeout", "rideId": "", "dueAt": 0},
                partition=partition,
            )
        system.flush()
        book_and_complete_unheard(system)
        too_old_at = now_ms() + 8000
        expire(system, "dispatch-commands")

    refuses(system, dispatcher, "dispatch-commands")
    wait_for(lambda: now_ms() > too_old_at)
    repaired(system)
    system.start("dispatcher")
    has_heard_it_all(system)


def test_retention_of_what_was_read_is_no_loss_and_that_of_unread_inputs_is_a_dead_letter(new_system):
    system = new_system()
    system.start()
    on_a_second_trip(system)
    system.act("early", "cancel", riderId="r")
    system.request("hopeless", point_at(TIMES_SQUARE, 0, 50_000))
    system.await_records("ride-searches", 1)
    system.act("hopeless", "cancel", riderId="rider-hopeless")
    system.event("hopeless", "cancelled")
    system.stop("gate", "matcher")
    system.stop()
    system.act("first", "complete", driverId="car")
    system.flush()

    expire(system, "dispatch-commands", "ride-actions")

    system.start()
    (letter,) = system.await_records("dead-letters", 1)
    assert letter.headers["reason"] == b"Kafka deleted 1 offsets from here before the gate read them"
    assert letter.headers["topic"].decode() == system.settings.topic("ride-actions")


def test_lost_actions_are_recovered_from_avro(new_system):
    fields = dict.fromkeys(("rideId", "action", "riderId"), "string")
    schema = {
        "type": "record",
        "name": "A",
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
    }
    fastavro.schemaless_writer(
        body := io.BytesIO(), schema, {"rideId": "ride", "action": "cancel", "riderId": "rider-ride"}
    )
    with stand_in({"/schemas/ids/1": {"schema": orjson.dumps(schema).decode()}}) as url:
        system = new_system(schema_registry_url=url)
        system.start("gate")
        system.request("ride")
        system.send("ride-actions", b"\0\0\0\0\1" + body.getvalue(), "ride")
        await_gate(system)
        expire(system, "dispatch-commands")

        assert repaired(system)["actions sent again"] == 1

    system.start("dispatcher")
    system.event("ride", "cancelled")


def test_a_shard_map_made_anew_is_refused_and_repair_says_what_to_publish_again(new_system):
    system = new_system()
    stages = system.start("gate", "dispatcher")

    make_anew(system, "shard-map")

    for child in [*stages, system.launch("dispatcher")]:
        refuses(system, child, "shard-map")
    assert "apply the policy" in system.command("repair").stderr
    system.start("gate", "dispatcher")


def test_stages_end_when_all_of_kafkas_data_goes_and_then_start_afresh(new_system):
    system = new_system()
    stages = system.start()
    on_a_second_trip(system)

    delete(system, *topic_configs(system.settings))

    assert [child.process.wait(60) for child in stages] == [1, 1, 1]
    system.start()
    system.ping("car")
    system.request("first")
    assert system.match("first")["driverVersion"] == 1
    said(system, "discarding the local state")


@pytest.mark.timeout(900)
@pytest.mark.skipif(not has_release(), reason=f"this copy has no git history with the commit {COMMIT}")
def test_the_releases_local_copy_shows_a_loss_from_before_there_was_a_register(new_system):
    system = new_system()
    system.start(python=release_python(RELEASES[0]))
    on_a_second_trip(system)
    system.stop()
    make_anew(system, "driver-holds")
    system.send("driver-holds", {"v": 2, "driverId": "other"}, "other")
    system.flush()

    for _ in range(2):
        refuses(system, system.launch("dispatcher"), "driver-holds")

    repaired(system)
    system.start()
    goes_on_where_it_was(system)


def test_a_copy_of_a_state_folder_runs_beside_the_original(new_system, tmp_path):
    system = new_system()
    system.start()
    on_a_second_trip(system)
    copy = shutil.copytree(system.settings.state_dir, tmp_path / "copy")
    group = system.settings.group("dispatcher")

    def share_the_partitions():
        members = system.admin.describe_consumer_groups([group])[group].result().members
        return [len(each.assignment.topic_partitions) for each in members] == [2, 2]

    system.start("dispatcher", state_dir=copy)

    wait_for(share_the_partitions, every_s=0.1)
    goes_on_where_it_was(system)
    assert len(said(system, "taking a new identity")) <= 2
    assert len({file.read_text() for file in tmp_path.glob("*/*/*dispatcher*/identity")}) == 2

"""The steps of docs/backup.md, as they stand on the page."""

import json
import shutil

import pytest

from tests.firm import Machine
from topology.graph import TOPICS
from topology.kafka.offsets import whole_span
from topology.kafka.reading import scan

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def ride(machine, name):
    return json.loads(machine.attempt(f"call office.token /rides/{name}").stdout)


def begin_trip(machine, name):
    """Gives the driver's version."""
    place = '"lat": 53.274, "lon": -9.05'
    machine.run(f"call car-1.token /drivers/car-1/location '{{{place}}}'")
    machine.run(f"""call office.token /rides '{{"rideId": "{name}", "riderId": "r", {place}}}'""")
    machine.await_output(f"call car-1.token /rides/{name}", '"rideId"')
    act(machine, name, "accept")
    return act(machine, name, "start")["driverVersion"]


def act(machine, name, action):
    """Repeats the action until it has a verdict, since a dispatcher may still be restoring its state."""
    body = json.dumps({"actionId": action, **({"fareCents": 900} if action == "complete" else {})})
    machine.await_output(command := f"call car-1.token /rides/{name}/{action} '{body}'", '"status"')
    return json.loads(machine.run(command))


def await_in_warehouse(machine, name):
    machine.await_output("hexhail warehouse sql 'SELECT trip_id FROM ods_trips'", name)


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """A firm that made a backup during the trip `early`, and then drove `later` with the given version."""
    with Machine(tmp_path_factory.mktemp("firm")) as machine:
        machine.set_up()
        begin_trip(machine, "early")
        machine.follow("backup", "Back up")
        machine.await_log()
        assert act(machine, "early", "complete")["status"] == "completed"
        version = begin_trip(machine, "later")
        act(machine, "later", "complete")
        await_in_warehouse(machine, "later")
        machine.run("systemctl --user stop hexhail-warehouse hexhail")
    return machine.home, version


@pytest.fixture
def machine(past, tmp_path):
    """Has only the firm's backups."""
    shutil.copytree(past[0] / "backups", tmp_path / "backups")
    with Machine(tmp_path) as machine:
        yield machine


def point_at_this_machine(machine):
    """The page's API has one port everywhere, and each machine here has its own."""
    machine.run(f"sed -i -E 's/127.0.0.1:[0-9]+/127.0.0.1:{machine.port}/' ~/taxi/env.sh")


def assert_goes_on_from_the_backup(machine, version_of_later):
    point_at_this_machine(machine)
    machine.await_log()
    machine.await_log("ready: reading", "hexhail-warehouse")

    assert ride(machine, "early")["status"] == "started"
    assert ride(machine, "later")["reason"] == "not_found"
    assert act(machine, "early", "complete")["status"] == "completed"
    assert begin_trip(machine, "anew") == version_of_later
    act(machine, "anew", "complete")


def test_a_restore_on_the_same_machine_goes_back_to_the_backup(machine, past):
    shutil.copytree(past[0] / "taxi", machine.home / "taxi")
    machine.follow("backup", "Restore on the same machine")

    assert_goes_on_from_the_backup(machine, past[1])
    await_in_warehouse(machine, "anew")
    assert "later" in machine.follow("backup", "After a restore")


def test_a_new_machine_needs_only_the_archive(machine, past):
    machine.follow("backup", "Restore on a new machine")

    assert_goes_on_from_the_backup(machine, past[1])
    await_in_warehouse(machine, "anew")
    assert [each.stat().st_mode & 0o077 for each in (machine.home / "backups").iterdir()] == [0]


def test_a_newer_state_dir_is_refused_until_a_repair_that_starts_the_local_kafka(machine, past):
    shutil.copytree(past[0] / "taxi", machine.home / "taxi")
    machine.run("rm -r ~/taxi/state/kafka; tar -xzf ~/backups/*.tar.gz -C ~ taxi/state/kafka")
    machine.run("systemctl --user start hexhail")
    machine.await_log("it ends before this dispatcher's copy does")

    machine.follow("backup", "If Kafka is older than the rest")

    assert_goes_on_from_the_backup(machine, past[1])
    await_in_warehouse(machine, "anew")


def test_a_ride_goes_on_from_copied_topics_after_a_repair(new_system):
    old, new = new_system(), new_system()
    old.start()
    old.ping("d1")
    old.request("before")
    version = old.match("before")["driverVersion"]
    old.stop()
    for name in TOPICS:
        span = whole_span(old.admin, old.places(name), committed=True) if name != "zone-events" else None
        for messages in scan(old.settings, "copy", span) if span else ():
            for each in messages:
                kept = {"partition": each.partition(), "timestamp": each.timestamp()[1]}
                new.send(name, each.value(), each.key(), headers=each.headers() or [], **kept)
    new.flush()

    assert "hexhail repair" in new.command("run", "dispatcher").stderr
    assert new.command("repair").returncode == 0
    new.start()
    new.act("before", "complete", driverId="d1")
    new.event("before", "completed")
    new.ping("d1")
    new.request("after")

    assert new.match("after", driverId="d1")["driverVersion"] > version
    assert new.story("before") == ["requested", "matched", "completed"]
    assert new.breaches() == []

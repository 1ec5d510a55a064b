"""The steps of docs/shadow.md, beside an ordinary Hexhail on the same input topics."""

import re
import shlex
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner
from confluent_kafka.admin import ConfigResource, ResourceType

from hexhail.cli import hexhail
from hexhail.client import Client, ShadowError
from hexhail.local.children import spawn, stop
from partitioners.cells import point_at
from tests.hexhail.warehouse.house import House
from tests.system import PATIENCE_S, ROOT, TIMES_SQUARE, wait_for
from topology.errors import HexhailError
from topology.graph import INPUTS
from topology.kafka.offsets import end_offsets
from topology.kafka.topics import ensure_topics
from topology.settings import Settings

EXAMPLE = "examples/shadow/hexhail.toml"
CONFIG, RUN, COMPARE, PRINTED = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/shadow.md").read_text(), re.S)


@pytest.mark.parametrize("command", ["demo", "verify", "simulate", "replay FILE", "drivers load FILE"])
def test_a_command_that_would_write_an_input_refuses_before_it_needs_kafka(command, tmp_path, monkeypatch):
    monkeypatch.setattr("hexhail.cli.options.set_up_logging", lambda _: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "FILE").write_text("id,plate\nd1,AB 1\n")

    result = CliRunner().invoke(hexhail, [*command.split(), "--config", str(ROOT / EXAMPLE)])

    assert isinstance(result.exception, ShadowError)
    assert "a shadow writes to no input topic" in str(result.exception)


def test_a_client_refuses_too():
    with pytest.raises(ShadowError):
        Client(Settings(mode="shadow"), [], "")


def groups_reading(system, topics):
    """Each consumer group that has a member with a partition of these topics, and its number of members."""
    names = [each.group_id for each in system.admin.list_consumer_groups().result().valid]
    groups = (each.result() for each in system.admin.describe_consumer_groups(names).values())
    return {
        group.group_id: len(group.members)
        for group in groups
        if any(at.topic in topics for each in group.members for at in each.assignment.topic_partitions)
    }


def settings_of(system, topics):
    described = system.admin.describe_configs([ConfigResource(ResourceType.TOPIC, each) for each in topics])
    return {
        topic.name: {name: entry.value for name, entry in outcome.result().items()}
        for topic, outcome in described.items()
    }


@pytest.mark.slow
def test_a_shadow_chooses_beside_another_dispatcher_and_touches_nothing(new_system, tmp_path):
    assert (ROOT / EXAMPLE).read_text() == CONFIG
    live = new_system(partitions=2, search_timeout_s=600)
    prefix, inputs = live.settings.topic_prefix, [live.settings.topic(name) for name in INPUTS]
    before = settings_of(live, inputs), [live.places(name) for name in INPUTS]
    # Other tests share the broker, so each name in the example gets this test's prefix.
    own = {name: prefix + value for name, value in tomllib.loads(CONFIG).items() if name != "mode"}
    shadow = new_system(
        mode="shadow", partitions=1, search_timeout_s=600, stream_retention_s=999, ping_retention_s=999, **own
    )
    misspelt = shadow.settings.model_copy(update={"ride_actions_topic": prefix + "ride-action"})
    with pytest.raises(HexhailError, match=r"there is no topic .*ride-action$"):
        ensure_topics(shadow.admin, misspelt)
    environment = shadow.settings.model_copy(update={"state_dir": tmp_path / "shadow"}).to_environment()
    del environment["HEXHAIL_MODE"]
    log = tmp_path / "shadow.log"
    with log.open("w") as written:
        running = spawn([sys.executable, "-m", *shlex.split(RUN)], env=environment, cwd=ROOT, stderr=written)
    try:
        live.start()
        wait_for(
            lambda: "ready: gate, matcher" in log.read_text() or running.poll() is not None, "the shadow"
        )
        assert running.poll() is None, log.read_text()

        sheet = tmp_path / "drivers.csv"
        sheet.write_text("Call sign,Name,Reg,Licence expiry\n007,Driver 1,AB12 CDE,31/03/2047\n")
        assert live.command("drivers", "load", sheet).stdout.endswith("Wrote 1 profiles.\n")
        assert [each.key for each in live.all_records("ride-actions")] == [b"007"]
        for system in (live, shadow):
            assert system.await_value("driver-holds", driverId="007")["registration"]["profile"] == {
                "name": "Driver 1",
                "plate": "AB12 CDE",
                "vehicle": None,
                "licensedUntil": "2047-03-31",
            }
        # The nearer car comes first, so no matcher can know only the farther one.
        for ride, driver, metres in (("r1", "007", 100), ("r2", "d2", 300)):
            live.ping(driver, point_at(TIMES_SQUARE, 0, metres))
            live.request(ride)
            assert (live.match(ride)["driverId"], shadow.match(ride)["driverId"]) == (driver, "007")
            shadow.event(ride, "cancelled", reason="shadow")

        arguments = shlex.split(COMPARE)
        compare = [sys.executable, *arguments[1:3], live.settings.bootstrap]
        compare += [prefix + topic for topic in arguments[4:]]
        assert subprocess.check_output(compare, cwd=ROOT, text=True, timeout=PATIENCE_S) == PRINTED

        gates = ("gate-pings", "gate-requests")
        assert groups_reading(live, inputs) == {
            system.settings.group(name): 1 for system in (live, shadow) for name in gates
        }
        assert len(groups_reading(live, inputs)) == 4

        House(tmp_path, tmp_path / "w.duckdb").db.close()
        erase = "warehouse", "--db", tmp_path / "w.duckdb", "erase", "--driver", "007"
        kept = shadow.command(*erase)
        assert (kept.returncode, "the driver still has a profile" in kept.stderr) == (1, True)
        assert "No delete_profile was sent, since a shadow writes to no input topic." in kept.stdout

        written = [sum(end_offsets(live.admin, live.places(name)).values()) for name in INPUTS]
        assert written == [2, 2, 1]
        assert (settings_of(live, inputs), [live.places(name) for name in INPUTS]) == before
        assert shadow.story("r1") == ["requested", "matched", "cancelled"]
        assert shadow.all_records("driver-inbox") == []
        assert not any(each.value.get("bookings") for each in shadow.all_records("driver-holds"))
        assert live.held_drivers() == {"007": "r1", "d2": "r2"}

        # The owner of the input topics can erase the profile, and that reaches the shadow too.
        assert f"Sent delete_profile for the driver to {prefix}ride-actions." in live.command(*erase).stdout
        for system in (live, shadow):
            wait_for(lambda s=system: not profile_of(s, "007"), "the profile to go")
    finally:
        stop([running], patience_s=PATIENCE_S)


def profile_of(system, driver):
    last = [each for each in system.records("driver-holds") if each.key == driver.encode()][-1]
    return last.value["registration"]["profile"]

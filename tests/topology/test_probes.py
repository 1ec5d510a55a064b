"""Probes and exits. Kafka is real; the faults are put into the stages' logic."""

import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import orjson
import pytest

from harness.rig import paused
from hexhail.local.broker import free_port
from hexhail.local.children import spawn, stop
from tests.scraping import scrape, values
from tests.system import System, wait_for
from topology.graph import STAGES
from topology.kafka.clients import new_consumer
from topology.settings import Settings
from topology.telemetry.status import StageStatus

pytestmark = pytest.mark.slow

STALL_TIMEOUT_S = 1

# A stage whose logic hangs while the file {stage}.hang exists, and raises while {stage}.fail does.
FAULTY_STAGE = """
import os, sys, time
import processors.gate.stage as gate
from hexhail.cli import main
from processors.dispatcher.batch import Batch
from processors.matcher.searcher import Searcher

stage = sys.argv[2]
owner, name = {
    "gate": (gate, "route_request"), "matcher": (Searcher, "answer"), "dispatcher": (Batch, "handle")
}[stage]
sound = getattr(owner, name)

def faulty(*arguments):
    while os.path.exists(f"{stage}.hang"):
        time.sleep(0.01)
    if os.path.exists(f"{stage}.fail"):
        raise ZeroDivisionError("a bug")
    return sound(*arguments)

setattr(owner, name, faulty)
if os.path.exists("faust.hang"):
    import asyncio, faust
    faust.App.on_stop = lambda _: asyncio.Event().wait()
main()
"""


class Probed:
    def __init__(self, stage, settings, folder):
        self.port, self.log = free_port(), folder / f"{stage}.log"
        self.hang, self.fail = folder / f"{stage}.hang", folder / f"{stage}.fail"
        own = {"metrics_port": self.port, "stall_timeout_s": STALL_TIMEOUT_S, "log_format": "json"}
        with self.log.open("w") as output:
            self.process = spawn(
                [sys.executable, "-c", FAULTY_STAGE, "run", stage],
                env=settings.model_copy(update=own).to_environment(),
                cwd=folder,
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def code(self, path):
        try:
            return urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30).status
        except HTTPError as error:
            return error.code
        except URLError:
            return None

    def probes(self):
        return self.code("/healthz"), self.code("/readyz")

    def total(self, metric):
        return sum(values(scrape([self.port]), metric))


@contextmanager
def probed(settings, folder, names):
    stages = {stage: Probed(stage, settings, folder) for stage in names}
    try:
        yield stages
    finally:
        stop((stage.process for stage in stages.values()), patience_s=0)
        print(*(stage.log.read_text() for stage in stages.values()))


def await_probes(stages, codes):
    wait_for(lambda: all(stage.probes() == codes for stage in stages), f"probes to give {codes}")


@pytest.fixture(scope="module")
def system(kafka, tmp_path_factory):
    with System(kafka.bootstrap, tmp_path_factory.mktemp("probes"), session_timeout_s=2) as system:
        yield system


@pytest.fixture(scope="module")
def stages(system):
    with probed(system.settings, system.settings.state_dir.parent, STAGES) as stages:
        await_probes(stages.values(), (200, 200))
        yield stages


def test_a_stalled_loop_fails_both_probes_and_shows_its_lag_until_it_turns_again(system, stages):
    gate, *others = stages.values()
    system.ping("first")
    for stage in stages.values():
        stage.hang.touch()
    system.request("stalled")
    await_probes([gate], (503, 503))
    system.ping("waiting")
    wait_for(lambda: gate.total("lag_records") >= 2, "the gate's lag")

    gate.hang.unlink()
    await_probes(others, (503, 503))
    for stage in others:
        wait_for(lambda s=stage: s.total("lag_records") >= 1, "lag")
        stage.hang.unlink()

    system.match("stalled")
    await_probes(stages.values(), (200, 200))
    assert gate.code("/other") == 404


def test_a_loop_that_stalls_just_after_a_rebalance_is_known_to_have_its_new_partitions():
    status = StageStatus("gate", Settings())
    status.positions.sources["group"] = lambda: {("topic", 3): 7}
    status.serve("one partition")
    status.beat()

    assert status.positions.ask(0) == {"group": {("topic", 3): 7}}


def test_while_kafka_is_silent_a_stage_is_alive_but_not_ready(kafka, stages):
    with paused([kafka.process.pid]):
        await_probes(stages.values(), (200, 503))

    await_probes(stages.values(), (200, 200))


def test_a_dispatcher_whose_consumer_is_fenced_serves_again(system, stages):
    """After a silence of Kafka's, its own repeated request to join can fence it."""
    dispatcher, group = stages["dispatcher"], system.settings.group("dispatcher")
    aborted = dispatcher.total("aborted_sessions_total")

    def identities():
        members = system.admin.describe_consumer_groups([group])[group].result().members
        return [each.group_instance_id for each in members]

    def fenced_by_a_twin():
        (identity,) = wait_for(lambda: len(found := identities()) == 1 and found)
        before = dispatcher.log.read_text().count("taking a new identity")

        def was_fenced():
            return dispatcher.log.read_text().count("taking a new identity") > before

        def has_missed():
            return ((got := twin.poll(0.05)) is not None and got.error()) or len(identities()) > 1

        same = {"group.instance.id": identity, "partition.assignment.strategy": "range"}
        with closing(new_consumer(system.settings, "dispatcher", same)) as twin:
            twin.subscribe([system.settings.topic("dispatch-commands")])
            wait_for(lambda: was_fenced() or has_missed())
        return was_fenced()

    # A dispatcher that happens to be joining fences the twin and never notices it.
    # One that has just been fenced has another identity by the time that the twin joins.
    wait_for(fenced_by_a_twin)

    assert dispatcher.total("aborted_sessions_total") > aborted
    await_probes([dispatcher], (200, 200))
    system.ping("spare")
    system.request("afterwards")
    system.match("afterwards")


def test_waiting_for_kafka_at_the_start_is_not_a_stall(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings = Settings(bootstrap=f"127.0.0.1:{deaf.getsockname()[1]}", state_dir=tmp_path)
        with probed(settings, tmp_path, ["gate"]) as stages:
            gate = stages["gate"]
            wait_for(lambda: gate.code("/healthz") and gate.total("since_turn_seconds") > STALL_TIMEOUT_S)

            assert gate.probes() == (200, 503)


def test_an_unexpected_error_ends_each_stage_is_logged_as_json_and_loses_no_ride(system, stages):
    gate, *others = stages.values()
    system.ping("second")
    system.flush()
    for stage in stages.values():
        stage.fail.touch()

    system.request("unlucky")
    assert gate.process.wait(60) == 1
    system.start("gate")
    assert [stage.process.wait(60) for stage in others] == [1, 1]
    system.start("matcher", "dispatcher")

    system.match("unlucky")
    for stage in stages.values():
        last = [orjson.loads(line) for line in stage.log.read_text().splitlines()][-1]
        assert last["level"] == "CRITICAL"
        assert last["traceback"].endswith("ZeroDivisionError: a bug")


def test_a_crashed_matcher_ends_even_if_faust_never_stops(new_system, tmp_path):
    system = new_system()
    system.start("gate")
    (tmp_path / "faust.hang").touch()
    matcher = Probed("matcher", system.settings, tmp_path)
    try:
        matcher.fail.touch()
        wait_for(lambda: "ready: partitions" in matcher.log.read_text(), "the matcher")
        system.request("unlucky")
        assert matcher.process.wait(60) == 1
    finally:
        stop([matcher.process], patience_s=0)
    assert "ZeroDivisionError: a bug" in matcher.log.read_text().splitlines()[-1]

"""This version takes over from each former release, on a broker with only that release's ACLs."""

import shutil
from contextlib import contextmanager

import pytest

from harness.release import RELEASES, has_release
from tests.hexhail.api.served.service import new_city
from tests.system import System, wait_for
from tests.upgrade import scenes
from tests.upgrade.deployment import Deployment
from tests.upgrade.guarded import GuardedBroker
from topology.graph import STAGES
from topology.kafka.topics import delete_topics

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not has_release(), reason="this copy has no git history with the releases"),
]

FIRST, LAST = RELEASES
_ENDED_RIDES = 10_000
"""Enough that the migration takes many transactions."""


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with GuardedBroker().running(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def deployment(broker, commit, tmp_path):
    rules = {"mode": "offer", "offer_timeout_s": 900, "search_timeout_s": 900, "session_timeout_s": 6}
    with System(broker.bootstrap, tmp_path, **rules) as system:
        yield Deployment(system, broker, commit, tmp_path)


@contextmanager
def stopped_release(deployment, *more_scenes):
    """Plays the scenes on the release and stops it. The block starts this version, which ends the scenes."""
    system, chosen = deployment.system, scenes.IN_BOTH_RELEASES
    if deployment.commit == LAST:
        scenes.publish_policy(deployment)
        chosen = chosen + scenes.IN_THE_LAST_RELEASE
    deployment.start(*STAGES, "api")
    playing = [scene(deployment) for scene in (*chosen, *more_scenes)]
    stops = {driver: own for scene in playing for driver, own in next(scene).items()}
    system.stop("dispatcher")
    for scene in playing:
        next(scene)
    system.stop("gate", "matcher", "api")
    deployment.upgrade()

    yield

    wait_for(lambda: deployment.stops() == stops, "each plan to have its stops", every_s=0.1)
    assert deployment.old_records() == 0
    for scene in playing:
        assert [*scene] == []
    nothing_is_amiss(system)


def nothing_is_amiss(system):
    wait_for(lambda: system.held_drivers() == {}, "every driver to be freed", every_s=0.1)
    assert system.all_records("dead-letters") == []
    assert system.breaches() == []


@pytest.mark.parametrize("commit", RELEASES)
def test_with_the_local_state_kept_and_a_dispatcher_killed_halfway(deployment):
    system = deployment.system

    with stopped_release(deployment, scenes.warehouse):
        ended = [each for each in system.all_records("ride-state") if each.key == b"cancelled"][-1]
        for number in range(_ENDED_RIDES):
            value = ended.raw.replace(b'"rideId":"cancelled"', b'"rideId":"%d"' % number)
            system.send("ride-state", value, b"%d" % number, partition=number % system.settings.partitions)
        system.flush()
        at_first, written = deployment.old_records(), len(system.records("ride-state"))
        deployment.launch("dispatcher")
        system.await_records("ride-state", written + 1)
        system.kill("dispatcher")
        assert 0 < deployment.old_records() < at_first
        deployment.start(*STAGES, "api")


@pytest.mark.parametrize("commit", RELEASES)
def test_with_the_local_state_deleted_and_the_dispatcher_started_last(deployment, commit):
    with stopped_release(deployment, *[scenes.erasure] if commit == LAST else []):
        shutil.rmtree(deployment.system.settings.state_dir)
        deployment.start("gate", "matcher", "api")
        deployment.start("dispatcher")


@pytest.mark.parametrize("commit", [LAST])
def test_a_repair_reads_what_the_release_stored(deployment):
    system = deployment.system

    with stopped_release(deployment):
        system.forget()
        delete_topics(system.admin, [system.settings.topic("driver-holds")])
        assert "holds restored" in deployment.command("repair")
        deployment.start(*STAGES, "api")


@pytest.mark.parametrize("commit", RELEASES)
def test_old_processes_that_are_left_running_stop_and_lose_nothing(deployment, commit):
    system, rides = deployment.system, {f"ride {number}": new_city() for number in range(8)}
    gate, matcher, dispatcher, api = deployment.start(*STAGES, "api")
    for ride, place in rides.items():
        scenes.offer(deployment, ride, place, ["accept"])

    deployment.upgrade()
    deployment.start("dispatcher", "matcher", "api")
    for ride, place in rides.items():
        system.act(ride, "start", driverId=ride)
        system.request(f"after {ride}", place)
    if commit == LAST:
        system.send("ride-actions", {"action": "suspend", "driverId": "idle", "operatorId": "o"}, "idle")

    # The first release's API reads nothing but public topics, and a gate reads no record of the stages.
    stopping = [matcher, dispatcher, api] if commit == LAST else [matcher, dispatcher]
    for child in stopping:
        assert child.process.wait(60) == 1, child.stage
        child.reader.join()
    message = "found a record of format 2, and this release reads format 1: upgrade it"
    assert sum(line.startswith(f"hexhail: {message}") for line in system.log) == len(stopping)
    for ride in rides:
        deployment.drive(ride, ["complete"])
    for ride in rides:
        assert system.story(ride) == ["requested", "offered", "matched", "started", "completed"]
        deployment.api.await_ride(f"after {ride}", driverId=ride, driverVersion=2)
        deployment.api.act(f"after {ride}", "cancel")
    assert gate.process.poll() is None
    assert deployment.old_records() == 0
    nothing_is_amiss(system)

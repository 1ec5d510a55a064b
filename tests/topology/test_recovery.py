import shutil

import pytest

from hexhail.simulator.live import run_city
from hexhail.simulator.scenarios import made_up_city
from tests.system import wait_for
from topology.graph import STAGES
from topology.kafka.topics import ensure_topics, topic_configs


@pytest.mark.slow
@pytest.mark.parametrize("stage", STAGES)
def test_kill_9_under_traffic_loses_no_request_and_books_no_driver_twice(new_system, stage):
    system = new_system(driver_ttl_s=15, session_timeout_s=3)
    system.start()
    kill_at_matches = [160, 40]

    def kill_now_and_then(tally):
        (child,) = system.running(stage)
        if kill_at_matches and len(tally.latency_ms) >= kill_at_matches[-1] and child.ready.is_set():
            kill_at_matches.pop()
            system.kill(stage)
            system.launch(stage)

    # Too few cars, so that riders compete for each.
    tally = run_city(system.settings, made_up_city(80, 60, 6, speed=1000, seed=1), kill_now_and_then)

    assert kill_at_matches == []
    assert tally.unanswered == 0
    assert tally.completed == tally.requests > 300
    assert len(system.all_records("matched-rides")) == tally.requests
    assert system.breaches() == []
    wait_for(lambda: not system.held_drivers())


@pytest.mark.slow
def test_a_deleted_state_folder_is_rebuilt_from_kafka(new_system):
    system = new_system()
    system.start()
    system.ping("car")
    system.request("first")
    system.match("first")
    system.stop("matcher", "dispatcher")
    shutil.rmtree(system.settings.state_dir)

    system.start("matcher", "dispatcher")
    system.request("first")
    system.request("second")
    system.ping("car", status="ON_TRIP")
    system.event("first", "started")
    system.ping("car")

    assert system.match("second")["driverVersion"] == 2
    assert system.story("first") == ["requested", "matched", "started", "completed"]


@pytest.mark.slow
def test_state_that_outlived_its_topics_is_not_used(new_system):
    system = new_system()
    system.start()
    system.ping("car")
    system.request("ride")
    system.match("ride")
    system.ping("ghost")
    system.await_value("driver-locations", driverId="ghost")
    system.stop()
    system.forget()
    topics = [system.settings.topic(name) for name in topic_configs(system.settings)]
    for deleted in system.admin.delete_topics(topics).values():
        deleted.result()
    wait_for(lambda: system.admin.list_topics(timeout=10).topics.keys().isdisjoint(topics))
    ensure_topics(system.admin, system.settings)
    wiped = new_system(topic_prefix=system.settings.topic_prefix)
    # The new changelogs grow past the old offsets, so only the topics' ids tell them apart.
    for topic in ("ride-state", "driver-holds"):
        for number in range(80):
            value = {"v": 2, "driverId": "other", "lastToken": 1} if topic == "driver-holds" else None
            wiped.send(topic, value, b"other", partition=number % 4)
    wiped.flush()

    wiped.start()
    wiped.ping("car", (40.76, -73.98))
    wiped.request("ride")

    assert wiped.match("ride").items() >= {"driverId": "car", "driverVersion": 1}.items()


def test_a_stage_stops_at_a_record_from_a_later_release(new_system):
    system = new_system()
    (dispatcher,) = system.start("dispatcher")

    system.send("dispatch-commands", {"v": 99, "type": "teleport", "rideId": "r"}, "r")

    assert dispatcher.process.wait(60) == 1
    wait_for(lambda: "found a record of format 99" in "".join(system.log))
    assert system.all_records("dead-letters") == []

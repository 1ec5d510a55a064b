"""Operating accidents, on the real broker."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import orjson
import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.rig import scratch_kafka
from harness.territory import box, write_shape
from hexhail.local import broker as local_broker
from hexhail.local.broker import LocalBroker, free_port
from partitioners.cells import point_at
from tests.accidents import delete, goes_on_where_it_was, on_a_second_trip, said
from tests.hexhail.api.served.service import Api, at
from tests.scraping import scrape, values
from tests.system import TIMES_SQUARE, System, wait_for
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.clients import new_producer
from topology.kafka.topics import broker_values
from topology.settings import Settings
from topology.stores.folders import lock_state_folder

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "lost",
    [
        ["driver-holds"],
        ["ride-state"],
        ["dispatch-commands"],
        ["driver-holds", "ride-state", "dispatch-commands"],
    ],
    ids=" ".join,
)
def test_a_lost_topic_is_refused_by_name_and_repaired(new_system, lost):
    system = new_system()
    system.start()
    on_a_second_trip(system)
    system.stop()
    delete(system, *lost)

    refused = system.command("run", "dispatcher")
    repaired = system.command("repair")

    assert (refused.returncode, repaired.returncode) == (1, 0), repaired.stderr
    assert all(words in refused.stderr for words in (*map(system.settings.topic, lost), "hexhail repair"))
    assert system.command("repair").stdout == "Nothing needed repair.\n"
    system.start()
    goes_on_where_it_was(system)


def test_a_topic_made_anew_by_hand_is_refused_and_repair_waits_for_the_dispatchers(new_system):
    system = new_system(session_timeout_s=1)
    system.start()
    on_a_second_trip(system)
    assert "a dispatcher is running" in system.command("repair").stderr
    system.stop()
    delete(system, "driver-holds")
    topic = system.settings.topic("driver-holds")
    system.admin.create_topics([NewTopic(topic, 4, config={"cleanup.policy": "compact"})])[topic].result()

    wait_for(lambda: f"{topic} lost" in system.command("run", "gate").stderr)


def test_a_published_policy_outlives_its_roads_and_the_topic_of_its_zones(new_system, town, tmp_path):
    rank = write_shape(tmp_path / "rank.geojson", [box(TIMES_SQUARE, 200)])
    (config := tmp_path / "hexhail.toml").write_text(f"""
        cities.midtown = {{ centre = {[*TIMES_SQUARE]}, timezone = "UTC", roads = "{town}" }}
        zones.rank = {{ boundary = "{rank}", policy = "fifo" }}
    """)
    system = new_system()
    assert system.command("policy", "apply", "--config", config).stderr == ""
    shutil.rmtree(town)
    delete(system, "zone-events")

    system.start()
    system.ping("car")
    system.await_value("zone-events", driverId="car")
    system.request("ride", point_at(TIMES_SQUARE, 0, 500))

    assert system.match("ride")["etaSource"] == "straight_line"


def test_repair_frees_a_driver_whom_no_ride_has(new_system):
    system = new_system()
    booking = {"rideId": "gone", "token": 7, "state": "aboard", "watch": {}}
    system.send("driver-holds", {"v": 2, "driverId": "car", "bookings": [booking], "lastToken": 7}, "car")
    system.flush()

    assert system.command("repair").stdout.split() == ["1", "drivers", "freed"]
    assert system.held_drivers() == {}


def test_damaged_stores_are_rebuilt_from_kafka(new_system):
    system = new_system()
    system.start()
    on_a_second_trip(system)
    api = Api(system).await_ready()
    api.await_ride("first", status="started")
    system.stop("dispatcher", "api")
    damaged = [
        *system.settings.state_dir.glob("*/*dispatcher*/*/*.sst"),
        *system.settings.state_dir.rglob("*.sqlite"),
    ]
    for file in damaged:
        file.write_bytes(b"\xa5" * file.stat().st_size)

    system.start("dispatcher")

    assert Api(system).await_ready().json("/rides/first")["status"] == "started"
    goes_on_where_it_was(system)
    assert len(said(system, "rebuilding it from Kafka")) == 2
    assert "Traceback" not in "".join(system.log)


def test_a_full_disk_is_one_line_that_names_it(tmp_path):
    with (
        pytest.raises(HexhailError, match=f"the disk that holds {tmp_path}.* is full"),
        lock_state_folder(Settings(state_dir=tmp_path), "api"),
    ):
        Path("/dev/full").write_text("state")


def test_records_too_large_to_keep_or_to_unpack_do_not_stop_the_gate(new_system):
    system = new_system()
    small = ConfigEntry("max.message.bytes", "1048588", incremental_operation=AlterConfigOpType.SET)
    letters = ConfigResource(
        ResourceType.TOPIC, system.settings.topic("dead-letters"), incremental_configs=[small]
    )
    system.admin.incremental_alter_configs([letters])[letters].result()
    for codec, size in (("gzip", 1_500_000), ("zstd", 120 << 20)):
        roomy = {
            "compression.type": codec,
            "message.max.bytes": 200 << 20,
            "queue.buffering.max.kbytes": 1 << 20,
        }
        producer = new_producer(system.settings, roomy)
        producer.produce(system.settings.topic("rider-requests"), b"[" + b" " * size + b"]", partition=0)
        assert producer.flush(60) == 0
    system.send("rider-requests", at(TIMES_SQUARE, riderId="r", rideId="after"), partition=0)

    system.start("gate")

    system.await_value("enriched-rider-requests", rideId="after")
    cut, passed = sorted(system.await_records("dead-letters", 2), key=lambda letter: letter.headers["offset"])
    assert (cut.headers["truncated"], cut.raw[:2], cut.headers["offset"]) == (b"1", b"[ ", b"0")
    assert (passed.headers["offset"], b"unpacks" in passed.headers["reason"]) == (b"1", True)
    assert Api(system).await_ready().post("/rides", json=at(TIMES_SQUARE, riderId="r")).status_code == 202
    system.stop("gate")


def test_added_partitions_are_read_by_the_gate_and_the_api(new_system):
    system = new_system()
    system.start("gate")
    api, topic = Api(system).await_ready(), system.settings.topic("rider-requests")
    system.admin.create_partitions([NewPartitions(topic, 12)])[topic].result()
    asked = iter(range(10_000))

    def lands_on_a_new_partition():
        response = api.post("/rides", json=at(TIMES_SQUARE, riderId="r", rideId=next(asked)))
        sources = [each.headers["source"] for each in system.records("enriched-rider-requests")]
        return response.status_code == 202 and any(int(each.split(b":")[0]) >= 4 for each in sources)

    wait_for(lands_on_a_new_partition, patience_s=30)
    for ride in "abcdef":
        api.book(ride, TIMES_SQUARE)


def test_no_request_vanishes_for_its_records_time_and_an_offset_used_again_is_another_action(new_system):
    system = new_system()
    system.start()
    system.ping("car")
    system.send("rider-requests", at(TIMES_SQUARE, riderId="r", rideId="seconds"), timestamp=now_ms() // 1000)
    system.send("rider-requests", at(TIMES_SQUARE, riderId="r", rideId="old"), timestamp=now_ms() - 10**9)
    system.match("seconds")
    (letter,) = system.await_records("dead-letters", 1)
    assert letter.headers["reason"].startswith(b"older than dedupe_window_s")
    assert "1 of them dead letters and 1 older than" in system.command("audit").stdout

    system.act("seconds", "start", driverId="car")
    started = system.event("seconds", "started")
    system.stop("gate")
    delete(system, "ride-actions")
    system.start("gate")
    system.act("seconds", "complete", driverId="car")

    assert system.event("seconds", "completed")["actionId"] == started["actionId"]


def test_a_stage_whose_clock_is_off_names_it_and_is_not_ready(new_system):
    system, port = new_system(), free_port()
    system.start("dispatcher", metrics_port=port)

    def is_ready_after_a_record(ahead_ms):
        system.send("driver-locations", b"{}", partition=int(ahead_ms == 0), timestamp=now_ms() + ahead_ms)
        time.sleep(0.1)
        return values(scrape([port]), "ready") == [1]

    wait_for(lambda: is_ready_after_a_record(0))
    wait_for(lambda: not is_ready_after_a_record(-30_000))
    said(system, "s ahead of the times on records just written by the gate")
    wait_for(lambda: is_ready_after_a_record(0))


def test_other_programs_variables_are_ignored_and_outputs_are_not_compressed(new_system, monkeypatch, kafka):
    for name, value in {
        "BROKER_URL": "redis://x",
        "APP_VERSION": "1.4.2",
        "WEB_PORT": "tcp://10.0.0.1:80",
    }.items():
        monkeypatch.setenv(name, value)
    system = new_system()
    system.start()
    for number in range(50):
        system.ping(f"car-{number}")
    system.request("ride")
    system.match("ride")
    system.await_value("driver-locations", driverId="car-49")

    for name in ("driver-locations", "matched-rides", "ride-events"):
        logs = [
            file.read_bytes() for file in kafka.folder.glob(f"data/{system.settings.topic(name)}-*/*.log")
        ]
        # The low bits of a batch's attributes name its codec.
        assert {log[22] & 7 for log in logs if log} == {0}


def test_sigterm_with_stalled_streams_logs_one_line(new_system):
    system = new_system()
    for number in range(300):
        message = {"type": "cancelled", "at": now_ms(), "driverId": "d", "metadata": {"pad": "x" * 15_000}}
        ride = dict.fromkeys(("rideId", "riderId", "product", "h3Key"), str(number))
        numbers = dict.fromkeys(
            ("matchNumber", "latitude", "longitude", "h3Cell", "requestedAt", "receivedAt"), 1
        )
        system.send("driver-inbox", orjson.dumps(message | ride | numbers), "d")
    system.flush()
    api = Api(system).await_ready()
    with ExitStack() as streams:
        for _ in range(20):
            stream = streams.enter_context(socket.socket())
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            stream.connect(("127.0.0.1", api.base_url.port))
            stream.sendall(b"GET /drivers/d/inbox HTTP/1.1\r\nHost: localhost\r\nLast-Event-ID: 0\r\n\r\n")
            assert stream.recv(12) == b"HTTP/1.1 200"
        # Streams take turns, so once a later one has sent everything, these have stalled.
        with api.events("/drivers/d/inbox", {"Last-Event-ID": "0"}) as inbox:
            next(message for _, _, message in inbox if message["rideId"] == "299")

        system.stop("api")

    api.child.reader.join()
    assert [line.partition("hexhail.api: ")[2] for line in system.log] == [
        "closed 20 connections that had not finished in 4 s\n"
    ]


def test_requests_and_actions_go_on_while_a_partition_of_pings_has_no_leader(tmp_path):
    with scratch_kafka(3) as brokers:
        admin, port = connect(Settings(bootstrap=brokers[0].bootstrap)), free_port()
        lonely = NewTopic("t.driver-locations", 4, replica_assignment=[[3]] * 4)
        admin.create_topics([lonely])[lonely.topic].result()
        wait_for(lambda: lonely.topic in admin.list_topics(timeout=10).topics)
        with System(brokers[0].bootstrap, tmp_path, topic_prefix="t.", replication_factor=3) as system:
            system.start("gate", metrics_port=port)
            brokers[2].stop()
            for number in range(60_000):
                system.ping(f"car-{number}")
            said(system, "Kafka stores no pings on some partition of driver-locations")

            system.request("ride")
            system.act("ride", "cancel", riderId="rider-ride")

            system.await_value("dispatch-commands", type="action")
            system.await_value("enriched-rider-requests", rideId="ride")
            assert values(scrape([port]), "ready") == [0]


POLICY = """
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;

public class Hosted implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void configure(Map<String, ?> configs) {}
    public void close() {}
    public void validate(RequestMetadata topic) {
        topic.configs().forEach((name, value) -> {
            boolean isFixed = topic.topic().startsWith("serverless.") && name.matches("segment.*|delete.*");
            if (isFixed || name.equals("segment.bytes") && Long.parseLong(value) < 52428800
                || name.equals("max.message.bytes") && Long.parseLong(value) > 8388608) {
                throw new PolicyViolationException(name + " is not allowed");
            }
        });
    }
}
"""


@pytest.mark.skipif(not shutil.which("javac"), reason="needs javac, to give the broker a topic policy")
def test_a_hosted_kafkas_policy_gets_topics_with_the_tuning_that_it_allows(tmp_path, monkeypatch):
    usual = local_broker.class_path

    def with_the_policy(*arguments):
        (tmp_path / "Hosted.java").write_text(POLICY)
        subprocess.run(
            ["javac", "-proc:none", "-cp", usual(*arguments), "Hosted.java"], cwd=tmp_path, check=True
        )
        return f"{usual(*arguments)}:{tmp_path}"

    monkeypatch.setattr(local_broker, "class_path", with_the_policy)
    with LocalBroker(free_port(), tmp_path / "kafka", {"create.topic.policy.class.name": "Hosted"}) as broker:
        connect(Settings(bootstrap=broker.bootstrap), 60)
        for prefix, segment_bytes in (("cloud.", 50 << 20), ("serverless.", 1 << 30)):
            with System(broker.bootstrap, tmp_path, topic_prefix=prefix) as system:
                holds = [f"{prefix}driver-holds"]
                assert [*broker_values(system.admin, holds, "cleanup.policy").values()] == ["compact"]
                assert [*broker_values(system.admin, holds, "segment.bytes").values()] == [str(segment_bytes)]

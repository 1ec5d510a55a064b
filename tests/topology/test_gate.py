import h3
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.cimpl import NewTopic

from harness.rig import paused
from tests.system import TIMES_SQUARE, wait_for
from topology.kafka.clients import new_consumer
from topology.kafka.offsets import end_offsets, newest_times, offsets_at


def test_invalid_records_are_dead_letters_and_their_neighbours_go_through(new_system):
    system = new_system()
    system.start("gate")
    invalid = {
        b"{not json": "not JSON",
        b"[1]": "not a JSON object",
        b"": "empty",
        None: "tombstone",
        b'{"lat": 1, "lon": 2}': "Id is missing",
        b'{"driverId": "x", "riderId": "x", "lat": -122.4194, "lon": 37.7749}': "-90 to 90",
        b'{"driverId": "x", "riderId": "x", "lat": 0, "lon": 0}': "without a fix",
        b"x" * 900_000: "16 KiB",
    }
    for topic, id_field in (("driver-events", "driverId"), ("rider-requests", "riderId")):
        for number, value in enumerate(invalid):
            system.send(topic, {id_field: number, "lat": 40.7, "lon": -74}, partition=0)
            system.send(topic, value, b"key", partition=0)
        system.send(topic, {id_field: "last", "lat": 40.7, "lon": -74}, partition=0)

    letters = system.await_records("dead-letters", 2 * len(invalid))

    for topic in ("driver-events", "rider-requests"):
        own = [each for each in letters if each.headers["topic"].decode() == system.settings.topic(topic)]
        assert [(each.key, each.raw) for each in own] == [(b"key", value) for value in invalid]
        for number, (letter, cause) in enumerate(zip(own, invalid.values(), strict=True)):
            assert cause in letter.headers["reason"].decode()
            assert (letter.headers["partition"], int(letter.headers["offset"])) == (b"0", 2 * number + 1)
    system.await_value("driver-locations", driverId="last")
    system.await_value("enriched-rider-requests", riderId="last")
    assert len([each for each in system.records("driver-locations") if "halo" not in each.headers]) == 9
    assert len(system.records("enriched-rider-requests")) == 9


def test_pings_and_requests_of_one_place_share_key_and_partition(new_system):
    system = new_system(region_resolution=7)
    system.start("gate")
    system.ping("d1")
    system.request("r1")

    (request,) = system.await_records("enriched-rider-requests", 1)
    copies = system.await_records("driver-locations", 2)

    assert request.key.decode() == str(h3.str_to_int(h3.latlng_to_cell(*TIMES_SQUARE, 9)))
    assert {copy.key for copy in copies} == {request.key}
    wait_for(lambda: any(not copy.headers for copy in system.records("driver-locations")))
    for copy in copies:
        assert ("halo" in copy.headers) == (copy.partition != request.partition)


def test_a_backlog_of_pings_does_not_hold_up_a_request(new_system):
    system = new_system(session_timeout_s=120)
    (gate,) = system.start("gate")
    backlog = 300_000
    with paused([gate.process.pid]):
        for number in range(backlog):
            system.send("driver-events", b'{"driverId":"d%d","lat":40.758,"lon":-73.9855}' % number)
        system.flush()
        system.request("behind-them-all")
        system.flush()

    system.await_records("enriched-rider-requests", 1)
    pings, requests = map(system.places, ("driver-locations", "enriched-rider-requests"))
    wait_for(lambda: sum(end_offsets(system.admin, pings).values()) >= backlog)

    request_at = max(newest_times(system.admin, requests).values())
    routed = offsets_at(system.admin, end_offsets(system.admin, pings), request_at)
    assert sum(routed.values()) < backlog / 2


def test_inputs_may_be_a_users_own_topics_with_any_partition_count(new_system):
    admin = new_system().admin
    admin.create_topics([NewTopic("fleet.gps", 7)])["fleet.gps"].result()
    wait_for(lambda: "fleet.gps" in admin.list_topics(timeout=10).topics)
    system = new_system(driver_events_topic="fleet.gps")
    system.start("gate")

    system.send("driver-events", {"driver_id": 42, "lat": "40.758", "lng": -73.9855}, partition=6)

    assert system.await_value("driver-locations", driverId="42")["latitude"] == 40.758


@pytest.mark.slow
def test_requests_that_a_killed_gate_had_shed_but_not_sent_on_are_not_lost(new_system):
    system = new_system()
    for _ in range(30_000):
        system.send("dispatch-commands", b"", partition=0)
    system.start("gate")
    crawling = new_consumer(system.settings, "dispatcher")
    asked = []

    def is_shedding():
        """Plays a dispatcher that hardly moves, under a steady stream of requests."""
        at = TopicPartition(system.settings.topic("dispatch-commands"), 0, len(asked) // 100)
        crawling.commit(offsets=[at], asynchronous=False)
        for _ in range(20):
            asked.append(f"r{len(asked)}")
            system.request(asked[-1])
        shed = [each for each in system.records("enriched-rider-requests") if "shed" in each.headers]
        # Long enough for the gate to have committed since the first.
        return shed and shed[-1].value["receivedAt"] - shed[0].value["receivedAt"] > 6000

    def opened():
        return {each.key.decode() for each in system.records("dispatch-commands") if each.key}

    wait_for(is_shedding, "shed requests")
    system.kill("gate")
    system.all_records("dispatch-commands")
    assert len(opened()) < len(asked) / 2

    system.start("gate")
    wait_for(lambda: opened() == set(asked), "every Open")

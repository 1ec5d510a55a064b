import socket
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import closing
from itertools import chain

import psutil
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.cimpl import NewTopic

from harness.rig import scratch_kafka
from processors.kernel import Run
from processors.schema.records import HALO_HEADERS, Bulk, Outgoing
from tests.system import System, wait_for
from topology.clock import wall_ms
from topology.kafka import outbox
from topology.kafka import sender as sending
from topology.kafka.brokers import Brokers, UnreachableError
from topology.kafka.offsets import whole_span
from topology.kafka.reading import scan
from topology.kafka.sender import Sender
from topology.telemetry.batching import Batching


@pytest.fixture(scope="module")
def system(kafka, tmp_path_factory):
    with System(kafka.bootstrap, tmp_path_factory.mktemp("sender")) as system:
        yield system


def create(system, name, partitions=1, config=None, **options):
    topic = system.settings.topic(name)
    system.admin.create_topics([NewTopic(topic, partitions, config=config or {}, **options)])[topic].result()
    return name


def numbered(topic, numbers, partition=0):
    return [Bulk(topic, partition, Run((b"k", b"%d" % number, ()) for number in numbers))]


def stored(system, topic):
    by_partition = defaultdict(list)
    for record in system.all_records(topic):
        by_partition[record.partition].append(record.value)
    return by_partition


@pytest.fixture
def lose_answers(monkeypatch):
    """While this is set, the broker gets each Produce, but its answer does not come back."""
    is_losing, send = threading.Event(), Brokers.send
    is_losing.lost = 0

    async def lossy(*arguments):
        answer = await send(*arguments)
        if is_losing.is_set():
            is_losing.lost += 1
            raise UnreachableError
        return answer

    monkeypatch.setattr(Brokers, "send", lossy)
    return is_losing


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_records_are_stored_as_given_with_their_time_in_every_codec(system, kafka, codec):
    topic, batching = create(system, codec), Batching(enabled=True)
    records = [(b"k", b"v" * 5000, HALO_HEADERS), (None, b"", []), (b"", None, [("a", b"1"), ("a", b"")])]
    sender = Sender(system.settings.model_copy(update={"compression": codec}), batching=batching)
    before = wall_ms()

    sender.send([Outgoing(topic, key, value, 0, headers) for key, value, headers in records])
    sender.send([Bulk(topic, 0, Run(records))])

    assert sender.flush(30)
    read = [*chain(*scan(system.settings, "test", whole_span(system.admin, system.places(topic))))]
    assert [(each.key(), each.value(), each.headers() or []) for each in read] == records * 2
    assert all(before <= each.timestamp()[1] <= wall_ms() for each in read)
    (log,) = kafka.folder.glob(f"data/{system.settings.topic(topic)}-0/*.log")
    assert ["none", "gzip", "snappy", "lz4", "zstd"][log.read_bytes()[22] & 7] == codec
    assert ([*batching.records.values()], [*batching.bytes.values()]) == ([6], [10_002])


def test_a_key_goes_where_librdkafka_puts_it_and_records_with_no_key_are_spread(system):
    topic, keys = create(system, "keyed", 7), [b"", *(b"key-%d" % 7**power for power in range(40))]
    for key in keys:
        system.send(topic, b"0", key)
    system.flush()

    (sender := Sender(system.settings)).send(Outgoing(topic, key, b"1") for key in [*keys, *[None] * 300])

    assert sender.flush(30)
    partitions = defaultdict(list)
    for record in system.all_records(topic):
        partitions[record.key].append(record.partition)
    assert set(partitions.pop(None)) == set(range(7))
    assert [theirs == ours for theirs, ours in partitions.values()] == [True] * len(keys)


def test_many_records_pass_a_small_queue_and_a_low_size_limit_once_each_and_in_order(system, monkeypatch):
    monkeypatch.setattr(sending, "_FULL_BYTES", 1000)
    topic, sender = create(system, "low", config={"max.message.bytes": "3000"}), Sender(system.settings)

    for first in range(0, 4000, 1000):
        sender.send(numbered(topic, range(first, first + 1000)))

    assert sender.flush(30)
    assert stored(system, topic) == {0: [*range(4000)]}


def test_a_record_over_the_limit_fails_alone_and_a_dead_letter_is_cut(system):
    settings = system.settings.model_copy(update={"topic_prefix": f"{system.settings.topic_prefix}small."})
    for name in ("small.other", "small.dead-letters"):
        create(system, name, config={"max.message.bytes": "3000"})
    sender = Sender(settings)

    sender.send([Outgoing("dead-letters", b"k", b"7" * 20_000, 0, [("reason", b"why")])])
    assert sender.flush(30)
    sender.send(Outgoing("other", None, value) for value in (b"1", b"7" * 20_000, b"2"))

    with pytest.raises(KafkaException, match=r"MSG_SIZE_TOO_LARGE.*small\.other"):
        sender.flush(30)
    assert stored(system, "small.other") == {0: [1, 2]}
    (letter,) = system.all_records("small.dead-letters")
    assert (letter.raw, letter.headers) == (b"7" * 1250, {"reason": b"why", "truncated": b"1"})


def test_a_batch_whose_answer_is_lost_is_stored_once(system, lose_answers):
    topic, sender = create(system, "repeated"), Sender(system.settings)
    lose_answers.set()
    sender.send(numbered(topic, range(5)))
    wait_for(lambda: lose_answers.lost >= 3)
    sender.send(numbered(topic, range(5, 10)))
    assert not sender.flush(0)

    lose_answers.clear()

    assert sender.flush(30)
    assert stored(system, topic) == {0: [*range(10)]}


def test_the_batch_after_one_that_was_given_up_is_not_taken_for_its_repeat(system, lose_answers):
    topic, sender = create(system, "late"), Sender(system.settings, patience_s=0.5)
    lose_answers.set()

    def is_given_up_though_stored():
        sender.send(numbered(topic, [1]))
        assert sender.drain(30)
        return "timed out" in sender.take_failure().str() and system.all_records(topic)

    wait_for(is_given_up_though_stored)
    lose_answers.clear()
    wait_for(lambda: sender.send(numbered(topic, [2])) or (sender.drain(30) and not sender.take_failure()))

    assert stored(system, topic)[0][-1] == 2


@pytest.mark.parametrize(
    ("name", "changes"),
    [("forgotten", [{"sequence": 99}]), ("fenced", [{"epoch": 5, "sequence": 0}, {"epoch": 1}])],
)
def test_it_goes_on_when_the_broker_refuses_its_sequence_or_its_epoch(system, name, changes):
    topic, sender = create(system, name), Sender(system.settings)

    for number, change in enumerate([*changes, {}]):
        sender.send(numbered(topic, [number]))
        assert sender.flush(30)
        queue = sender._outbox._topics[system.settings.topic(topic)].queues[0]
        queue.stamp = queue.stamp._replace(**change)

    assert stored(system, topic) == {0: [*range(len(changes) + 1)]}


def test_a_missing_topic_takes_up_room_and_holds_up_no_other(system):
    topic, sender = create(system, "present"), Sender(system.settings)

    sender.send([Outgoing("absent", None, b'"%s"' % (b"x" * 500_000))] * 9 + [Outgoing(topic, None, b"1")])

    system.await_records(topic, 1)
    assert (sender.has_room(0), sender.flush(0)) == (False, False)
    create(system, "absent")
    assert (sender.flush(30), sender.has_room(0), len(system.all_records("absent"))) == (True, True, 9)


def test_what_stays_missing_fails_the_flush(system, monkeypatch):
    hasty = Sender(system.settings, patience_s=0.1)
    hasty.send(numbered("no-such-topic", [1]))
    with pytest.raises(KafkaException, match="timed out"):
        hasty.flush(30)

    monkeypatch.setattr(outbox, "_MISSING_FOR_S", 0.1)
    for topic, partition in (("no-such-topic", 0), ("driver-locations", 99)):
        (patient := Sender(system.settings)).send(numbered(topic, [1], partition))
        with pytest.raises(KafkaException, match=f"Unknown topic or partition.*{topic}"):
            patient.flush(30)


def test_a_request_to_a_silent_broker_is_repeated_once_the_bootstrap_address_names_another(
    system, monkeypatch
):
    topic, ask = create(system, "moved"), Brokers.ask
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:

        async def name_the_silent_broker(brokers, request):
            answer = await ask(brokers, request)
            if hasattr(answer, "brokers"):
                answer.brokers = [(node, *silent.getsockname(), None) for node, *_ in answer.brokers]
            return answer

        monkeypatch.setattr(Brokers, "ask", name_the_silent_broker)
        (sender := Sender(system.settings)).send(numbered(topic, range(3)))
        silent.settimeout(30)
        with closing(silent.accept()[0]):
            monkeypatch.undo()

            assert sender.flush(30)
    assert stored(system, topic) == {0: [0, 1, 2]}


def test_a_sender_that_is_dropped_closes_its_connections(system):
    def sockets():
        return {each.laddr for each in psutil.Process().net_connections()}

    before, sender = sockets(), Sender(system.settings)
    sender.send(numbered("driver-locations", [1]))
    assert sender.flush(30)
    opened = sockets() - before

    del sender

    wait_for(lambda: len(opened - sockets()) >= 2)


def test_a_process_ends_without_a_word_while_its_broker_is_silent():
    program = """
import sys
from processors.schema.records import Outgoing
from topology.kafka.sender import Sender
from topology.settings import Settings
(sender := Sender(Settings(bootstrap=sys.argv[1]))).send([Outgoing("places", None, b"")])
print(sender.flush(0.2))
"""
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        command = [sys.executable, "-Wd", "-c", program, f"127.0.0.1:{silent.getsockname()[1]}"]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)

    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "False\n", "")


@pytest.mark.slow
def test_each_record_is_stored_once_and_in_order_while_one_of_three_brokers_comes_and_goes(tmp_path):
    with (
        scratch_kafka(3) as brokers,
        System(brokers[0].bootstrap, tmp_path, replication_factor=3, partitions=1) as system,
    ):
        # Without broker 3, the first topic goes on, the second has too few replicas, and the third no leader.
        create(system, "moving", 2, {"min.insync.replicas": "2"}, replica_assignment=[[3, 1, 2], [1, 2, 3]])
        create(system, "few", 1, {"min.insync.replicas": "2"}, replica_assignment=[[1, 3]])
        create(system, "lonely", 1, replica_assignment=[[3]])
        places = [("moving", 0), ("moving", 1), ("few", 0), ("lonely", 0)]
        # The broker that goes is the only one that the sender is told of.
        sender, sent = Sender(system.settings.model_copy(update={"bootstrap": brokers[2].bootstrap})), 0

        def send_one():
            nonlocal sent
            sender.send(Outgoing(topic, None, b"%d" % sent, partition) for topic, partition in places)
            sent += 1

        send_one()
        assert sender.flush(60)
        brokers[2].process.terminate()
        wait_for(lambda: send_one() or brokers[2].process.poll() is not None, every_s=0.005)
        send_one()
        system.await_records("moving", 2 * sent)
        assert not sender.flush(0)
        brokers[2].launch()
        wait_for(lambda: send_one() or sender.flush(0.05), "the broker's return", 120)

        assert [stored(system, topic)[partition] for topic, partition in places] == [[*range(sent)]] * 4

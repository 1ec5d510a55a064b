"""The fetcher, and the gate's membership of a group, on the real broker."""

import random
import threading
from collections import defaultdict
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.rig import scratch_kafka
from processors.schema.topics import DRIVER_EVENTS, RIDE_ACTIONS
from tests.accidents import delete
from tests.system import System, wait_for
from topology.clock import Pace
from topology.kafka import fetching
from topology.kafka.admin import connect
from topology.kafka.clients import new_producer
from topology.kafka.fetcher import Fetcher
from topology.kafka.groups import GroupOffsets
from topology.kafka.offsets import Span, end_offsets, whole_span
from topology.kafka.topics import ensure_topics
from topology.runners.gate.member import Member
from topology.settings import Settings

NO_PAUSE = Pace(0, 0, 0)


class Reader(Fetcher):
    """Keeps what it has taken."""

    def __init__(self, system, name=DRIVER_EVENTS):
        self.woken, self.read = threading.Event(), defaultdict(list)
        super().__init__(system.settings, name, NO_PAUSE, self.woken.set)

    def start_at(self, offsets):
        starts = {(self.topic, partition): offset for partition, offset in offsets.items()}
        self.follow(Span(starts, starts))

    def step(self, most=1000):
        records = self.take(most).records()
        assert len(records) <= most
        for record in records:
            self.read[record.partition].append(record.value)
        return records

    def read_until(self, condition):
        wait_for(lambda: self.step() is None or condition(), every_s=0.002)

    def await_full(self):
        wait_for(lambda: self._fetching.waiting_bytes >= fetching.MOST_WAITING_BYTES)


@pytest.fixture
def new_reader():
    with ExitStack() as readers:
        yield lambda *arguments: readers.enter_context(closing(Reader(*arguments)))


def numbered(word, count, size=0):
    return [(b"%s %d" % (word, number)).ljust(size) for number in range(count)]


def send(system, values, partition=0, name=DRIVER_EVENTS):
    for value in values:
        system.send(name, value, partition=partition)
    system.flush()


def test_only_committed_records_are_read_and_the_position_passes_the_rest(new_system, new_reader):
    system = new_system()
    topic = system.settings.topic(DRIVER_EVENTS)
    producer = new_producer(system.settings, {"transactional.id": topic, "compression.type": "zstd"})
    producer.init_transactions()

    def begin(word):
        producer.begin_transaction()
        for value in numbered(word, 5):
            producer.produce(topic, value, partition=0)
        producer.flush()

    begin(b"kept")
    producer.commit_transaction()
    begin(b"aborted")
    send(system, [b"plain"])
    producer.abort_transaction()
    wait_for(lambda: end_offsets(system.admin, [(topic, 0)], committed=True) == {(topic, 0): 13})
    begin(b"open")
    reader = new_reader(system)

    reader.follow(Span({(topic, 0): 2}, {(topic, 0): 13}))
    reader.read_until(lambda: not reader.behind)

    assert reader.read == {0: [b"kept 2", b"kept 3", b"kept 4", b"plain"]}
    assert reader.offsets() == {(topic, 0): 13}
    reader.woken.clear()
    producer.commit_transaction()
    assert reader.woken.wait(30)
    assert [each.value for each in reader.step()] == numbered(b"open", 5)


def test_a_backlog_is_fetched_within_bounds_and_starves_no_partition(new_system, new_reader):
    system, megabyte = new_system(), 1 << 20
    backlog = numbered(b"backlog", 1600, size=10_000)
    large = random.Random(1).randbytes(900_000)
    send(system, backlog)
    send(system, [large], partition=1)
    send(system, [b"small"], partition=2)
    reader = new_reader(system)

    reader.follow(whole_span(system.admin, system.places(DRIVER_EVENTS)))
    reader.await_full()

    assert reader._fetching.waiting_bytes < 4 * megabyte
    wait_for(lambda: reader.step(10) is None or len(reader.read) == 3, every_s=0)
    assert len(reader.read[0]) * 10_000 < 2 * megabyte
    reader.read_until(lambda: not reader.behind)
    assert reader.read == {0: backlog, 1: [large], 2: [b"small"]}


def test_what_was_fetched_before_a_jump_or_a_drop_is_not_given(new_system, new_reader):
    system = new_system()
    for partition in (0, 1):
        send(system, numbered(b"ping", 10), partition)
    reader = new_reader(system)
    reader.start_at({0: 0, 1: 0})
    assert reader.woken.wait(30)

    reader.seek(0, 8)
    reader.drop([(reader.topic, 1)])

    reader.read_until(lambda: reader.offsets() == {(reader.topic, 0): 10})
    assert reader.read == {0: [b"ping 8", b"ping 9"]}


def test_an_offset_out_of_range_stands_for_the_first_and_a_missing_topic_is_an_error(
    new_system, new_reader, monkeypatch
):
    system = new_system()
    send(system, numbered(b"old", 3))
    reader = new_reader(system)
    reader.start_at({0: 100})
    reader.read_until(lambda: reader.read[0] == numbered(b"old", 3))

    monkeypatch.setattr(fetching, "_MISSING_AFTER_S", 60)
    delete(system, DRIVER_EVENTS)
    ensure_topics(system.admin, system.settings)
    producer = new_producer(system.settings)
    producer.produce(reader.topic, b"new", partition=0)
    assert producer.flush(30) == 0
    reader.read_until(lambda: reader.read[0][3:] == [b"new"])

    monkeypatch.setattr(fetching, "_MISSING_AFTER_S", 0.1)
    delete(system, DRIVER_EVENTS)
    with pytest.raises(KafkaException, match=f"UNKNOWN_TOPIC_OR_PART.*{reader.topic}"):
        reader.read_until(lambda: False)


@pytest.mark.parametrize(("at", "lost"), [(3, [1]), (13, [])], ids=["base offset", "leader's epoch"])
def test_damage_that_no_checksum_shows_makes_nothing_come_twice(kafka, new_system, new_reader, at, lost):
    system, values = new_system(), numbered(b"ping", 4)
    reader = new_reader(system)
    send(system, values[:1])
    log = kafka.folder / "data" / f"{reader.topic}-0" / f"{0:020}.log"
    at += log.stat().st_size
    send(system, values[1:2])
    with log.open("r+b") as file:
        file.seek(at)
        file.write(b"\x01")

    reader.start_at({0: 0})
    for end in (2, 3, 4):
        reader.read_until(lambda end=end: reader.offsets() == {(reader.topic, 0): end})
        send(system, values[end : end + 1])

    assert reader.read[0] == [value for offset, value in enumerate(values) if offset not in lost]
    assert [each.offset for each in reader.unreadable] == lost


def test_members_hand_over_at_their_commits_and_take_up_added_partitions(new_system, new_reader):
    system = new_system()
    readers, members = [new_reader(system), new_reader(system)], []
    topic, expected = readers[0].topic, defaultdict(list)

    def join(reader):
        member = Member(system.settings, "test", [reader], lambda: None, lambda: member.commit({}))
        members.append(member)

    def run_until(condition):
        def turn():
            for member, reader in zip(members, readers, strict=False):
                member.poll()
                reader.step()
            return condition()

        wait_for(turn)

    def all_is_read_once(word, partitions):
        producer = new_producer(system.settings)
        for partition in range(partitions):
            expected[partition] += [word]
            producer.produce(topic, word, partition=partition)
        assert producer.flush(30) == 0
        run_until(lambda: all(word in readers[0].read[at] + readers[1].read[at] for at in expected))
        assert {at: sorted(readers[0].read[at] + readers[1].read[at]) for at in expected} == expected

    join(readers[0])
    all_is_read_once(b"1", 4)
    join(readers[1])
    run_until(lambda: [each.partitions for each in members] == [2, 2])
    all_is_read_once(b"2", 4)
    system.admin.create_partitions([NewPartitions(topic, 6)])[topic].result()
    run_until(lambda: [each.partitions for each in members] == [3, 3])
    all_is_read_once(b"3", 6)

    for member in members:
        member.commit(at_most={(topic, 0): 2})
    with closing(GroupOffsets(system.settings, "test")) as group:
        run_until(lambda: [*group.committed((topic, at) for at in range(6)).values()] == [2, 3, 3, 3, 1, 1])
    for member in members:
        member.close()


@pytest.mark.slow
def test_reading_follows_moving_leaders_and_a_log_that_was_cut_short(tmp_path, new_reader):
    with scratch_kafka(3) as brokers:
        admin = connect(Settings(bootstrap=brokers[0].bootstrap))
        lonely = NewTopic("t.ride-actions", 3, replica_assignment=[[3], [3], [1]])
        admin.create_topics([lonely])[lonely.topic].result()
        wait_for(lambda: lonely.topic in admin.list_topics(timeout=10).topics)
        with System(brokers[0].bootstrap, tmp_path, topic_prefix="t.", replication_factor=3) as system:
            moving, prompt, held_up = (
                new_reader(system, name) for name in (DRIVER_EVENTS, *[RIDE_ACTIONS] * 2)
            )
            moving.start_at(dict.fromkeys(range(4), 0))
            prompt.start_at({0: 0, 2: 0})
            held_up.start_at({1: 0})
            before, after = numbered(b"before", 400, size=10_000), numbered(b"after", 400, size=10_000)
            for partition in range(4):
                send(system, [b"1"], partition)
            for partition in (0, 1):
                send(system, before, partition, RIDE_ACTIONS)
            prompt.read_until(lambda: prompt.read[0] == before)
            held_up.await_full()

            brokers[2].stop()
            for partition in range(4):
                send(system, [b"2"], partition)
            send(system, [b"led"], 2, RIDE_ACTIONS)
            moving.read_until(lambda: moving.read == {at: [b"1", b"2"] for at in range(4)})
            prompt.read_until(lambda: prompt.read[2] == [b"led"])

            # As after a loss of power: the end of each log never reached the disk.
            for file in brokers[2].folder.glob("data/t.ride-actions-*/0*"):
                if file.suffix == ".log":
                    file.write_bytes(file.read_bytes()[:500_000])
                else:
                    file.unlink()
            brokers[2].launch()
            producer = new_producer(system.settings)
            producer.produce(lonely.topic, b"after", partition=0)
            for value in after:
                producer.produce(lonely.topic, value, partition=1)
            assert producer.flush(100) == 0

            prompt.read_until(lambda: prompt.read[0][-1] == b"after")
            held_up.read_until(lambda: held_up.read[1][-1:] == after[-1:])
            assert prompt.read[0] == [*before, b"after"]
            assert held_up.read[1][-400:] == after
            assert held_up.read[1][:-400] == before[: len(held_up.read[1]) - 400]

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import repeat

import pytest

from harness.rig import Rig, scratch_kafka
from processors.schema.records import HALO_HEADERS, Outgoing, is_halo_copy
from tests.system import wait_for
from topology.clock import Pace
from topology.kafka import lifeline
from topology.kafka.admin import Admin
from topology.kafka.clients import new_consumer
from topology.kafka.fetcher import Fetcher
from topology.kafka.lifeline import Lifeline
from topology.kafka.messages import headers_of
from topology.kafka.offsets import whole_span
from topology.kafka.reading import Follower
from topology.kafka.sender import Sender
from topology.runners.gate import member as gate_member
from topology.runners.gate.member import Member

CLIENTS = 30
RESTARTS = 3
TOPIC = "driver-locations"


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_every_client_finds_a_lone_broker_again_after_its_orderly_restart():
    # Asking all the time, most hear of a cluster with no brokers. Left alone, a few would stay lost.
    eager = {"topic.metadata.refresh.interval.ms": 20, "metadata.max.age.ms": 900_000, "log_level": 0}
    with scratch_kafka() as (broker,), Rig([broker], partitions=1) as rig:
        senders = [Sender(rig.settings) for _ in range(CLIENTS)]
        heard = {Follower(rig.settings, "test", eager): [] for _ in range(CLIENTS)}
        for follower in heard:
            follower.follow(whole_span(rig.admin, [(rig.settings.topic(TOPIC), 0)]))

        def await_values(follower, values):
            def has_heard():
                heard[follower] += [each.value() for each in follower.take(1000, 0.2)]
                return set(heard[follower]) >= values

            wait_for(has_heard, "every delivery", 90)

        def deliver(turn):
            values = [b"%d %d" % (turn, number) for number in range(CLIENTS)]
            for sender, value in zip(senders, values, strict=True):
                sender.send([Outgoing(TOPIC, None, value)])
            # A client that is lost takes seconds to find that out, so each has a thread, as in a stage.
            with ThreadPoolExecutor(CLIENTS) as pool:
                list(pool.map(await_values, heard, repeat(set(values))))
            assert all(sender.flush(30) for sender in senders)

        deliver(0)
        for turn in range(1, 1 + RESTARTS):
            broker.stop()
            broker.launch()
            deliver(turn)
        for follower in heard:
            follower.close()

        assert {len(own) for own in heard.values()} == {CLIENTS * (1 + RESTARTS)}


@pytest.fixture
def cut_once(monkeypatch):
    """Has the next client that asks be told that it is lost, which librdkafka brings about only by chance."""
    answers = []
    monkeypatch.setattr(Lifeline, "is_cut", lambda *_: answers.pop() if answers else False)
    return lambda: answers.append(True)


def test_a_new_consumer_reads_on_from_where_the_last_was(new_system, cut_once):
    system = new_system()
    for value in (b"1", b"2", b"3"):
        system.send(TOPIC, value, partition=0, headers=HALO_HEADERS)
    system.flush()
    follower = Follower(system.settings, "test")
    follower.follow(whole_span(system.admin, system.places(TOPIC)))
    read = wait_for(lambda: follower.take(1, 0.1))

    cut_once()

    while follower.behind:
        read += follower.take(10, 0.1)
    follower.close()
    assert [(each.value(), is_halo_copy(headers_of(each))) for each in read] == [
        (b"1", True),
        (b"2", True),
        (b"3", True),
    ]


def test_a_new_member_joins_its_group_and_a_new_admin_answers(new_system, cut_once):
    system, joins = new_system(), []
    topic = system.settings.topic(TOPIC)
    fetcher = Fetcher(system.settings, TOPIC, Pace(0, 0, 0), lambda: None)
    member = Member(system.settings, "test", [fetcher], lambda: joins.append(member.consumer), lambda: None)
    for count in (1, 2):
        wait_for(lambda count=count: member.poll() or len(joins) == count)
        if count == 1:
            cut_once()
            member.rejoin_if_cut()
    member.close()
    assert (joins[0] is joins[1], member.partitions) == (False, 4)

    cut_once()
    assert topic in Admin(system.settings).list_topics(topic).topics


def test_a_member_whose_request_to_join_gets_no_answer_starts_anew(new_system, monkeypatch):
    system, joins = new_system(), []
    monkeypatch.setattr(lifeline, "_JOIN_WAIT_S", 1 - system.settings.session_timeout_s)
    fetcher = Fetcher(system.settings, TOPIC, Pace(0, 0, 0), lambda: None)
    # The group waits for this consumer, which no longer polls once it has its partitions.
    with closing(new_consumer(system.settings, "test")) as stuck:
        stuck.subscribe([system.settings.topic(TOPIC)], on_revoke=lambda *_: None)
        wait_for(lambda: stuck.poll(0.05) or stuck.assignment())
        member = Member(system.settings, "test", [fetcher], lambda: joins.append(1), lambda: None)
        first = member.consumer
        monkeypatch.undo()
        wait_for(lambda: member.poll() or member.rejoin_if_cut() or member.consumer is not first)
        assert not joins
    wait_for(lambda: member.poll() or member.partitions == 4)
    member.close()


def test_a_gates_group_forms_without_a_member_that_never_joins_again(new_system, monkeypatch):
    system = new_system()
    monkeypatch.setattr(gate_member, "_LONGEST_REBALANCE_S", 0)

    def new_member():
        fetcher = Fetcher(system.settings, TOPIC, Pace(0, 0, 0), lambda: None)
        return closing(Member(system.settings, "test", [fetcher], lambda: None, lambda: None))

    with new_member() as stuck:
        wait_for(lambda: stuck.poll() or stuck.partitions == 4)
        with new_member() as other:
            wait_for(lambda: other.poll() or other.partitions == 4)
            wait_for(lambda: stuck.poll() or other.poll() or stuck.partitions == other.partitions == 2)

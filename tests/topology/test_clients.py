import threading
from contextlib import closing

import pytest
from confluent_kafka import KafkaException, TopicPartition

from processors.kernel import Run
from processors.schema.records import HALO_HEADERS, Bulk, is_halo_copy
from tests.system import wait_for
from topology.kafka.clients import close_consumer, new_consumer
from topology.kafka.messages import Messages
from topology.kafka.sender import Sender

RECORDS = 2000


def numbered(topic, partition, headers=()):
    return [Bulk(topic, partition, Run((b"k", b"%d" % number, headers) for number in range(RECORDS)))]


@pytest.mark.parametrize("headers", [(), HALO_HEADERS])
def test_many_records_pass_a_small_queue_once_each_and_in_order(new_system, headers):
    system = new_system()
    sender = Sender(system.settings, {"queue.buffering.max.messages": 100})

    sender.send(numbered("driver-locations", 1, headers))

    assert sender.flush(30)
    assert [
        (each.partition, each.value, bool(each.headers)) for each in system.all_records("driver-locations")
    ] == [(1, number, bool(headers)) for number in range(RECORDS)]


def test_many_records_that_cannot_be_stored_fail_the_flush(new_system):
    sender = Sender(new_system().settings, {"message.timeout.ms": 100})

    sender.send(numbered("no-such-topic", 0))

    with pytest.raises(KafkaException, match="timed out"):
        sender.flush(30)


def test_a_header_whose_name_is_not_utf8_stops_no_reader(new_system):
    system = new_system()
    sender, topic = Sender(system.settings), system.settings.topic("driver-locations")
    for headers in ([(b"\xff", b"1")], HALO_HEADERS, None):
        sender.producer.produce(topic, b"{}", partition=0, headers=headers)
    assert sender.flush(30)

    with closing(new_consumer(system.settings, "test")) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])
        records = Messages("driver-locations", consumer.consume(3, 60))

        assert [(is_halo_copy(records.headers(at)), records[at].value) for at in range(3)] == [
            (False, b"{}"),
            (True, b"{}"),
            (False, b"{}"),
        ]


def test_a_consumer_that_cannot_close_does_not_hold_up_its_stage(new_system, caplog):
    """Its close waits for its callback, as it would for a broker's thread that never ends."""
    system, assigned, may_return = new_system(), [], threading.Event()
    consumer = new_consumer(system.settings, "stuck")
    consumer.subscribe(
        [system.settings.topic("dead-letters")],
        on_assign=lambda _, partitions: assigned.extend(partitions),
        on_revoke=lambda *_: may_return.wait(),
    )
    wait_for(lambda: consumer.poll(0.05) or assigned, "the assignment")

    close_consumer(consumer, patience_s=0.1)

    assert "going on without it" in caplog.text
    may_return.set()
    wait_for(lambda: all(each.name != "closer" for each in threading.enumerate()), "the close")

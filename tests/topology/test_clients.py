import threading
from contextlib import closing

from confluent_kafka import TopicPartition

from processors.schema.records import HALO_HEADERS, is_halo_copy
from tests.system import wait_for
from topology.kafka.clients import close_consumer, new_consumer
from topology.kafka.messages import Messages


def test_a_header_whose_name_is_not_utf8_stops_no_reader(new_system):
    system = new_system()
    topic = system.settings.topic("driver-locations")
    for headers in ([(b"\xff", b"1")], HALO_HEADERS, None):
        system.producer.produce(topic, b"{}", partition=0, headers=headers)
    system.flush()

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

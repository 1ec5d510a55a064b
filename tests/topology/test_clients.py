import threading
import time
from contextlib import closing, suppress

import pytest
from confluent_kafka import KafkaException, TopicPartition

from harness.rig import Rig, scratch_kafka
from processors.schema.records import HALO_HEADERS, is_halo_copy
from tests.system import wait_for
from topology.kafka.admin import connect
from topology.kafka.clients import close_consumer, new_consumer, new_producer, send_offsets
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


@pytest.mark.slow
def test_sending_offsets_ends_in_time_though_the_coordinator_is_gone():
    """A producer remembers the group's coordinator, and librdkafka then waits for it without limit."""
    with scratch_kafka() as (broker,), Rig([broker], partitions=1) as rig:
        topic = rig.settings.topic("dead-letters")
        with closing(new_consumer(rig.settings, "test")) as consumer:
            offsets, generation = [TopicPartition(topic, 0, 0)], consumer.consumer_group_metadata()

        def commit_with(producer, timeout_s):
            producer.begin_transaction()
            producer.produce(topic, b"")
            send_offsets(producer, offsets, generation, timeout_s)
            producer.commit_transaction(timeout_s)

        def started():
            producer = new_producer(rig.settings, {"transactional.id": "test"})
            producer.init_transactions(60)
            return producer

        def one_that_has_committed():
            """A new producer may meet the same wait. A dispatcher then takes another, and so does this."""
            with suppress(KafkaException):
                commit_with(producer := started(), 5)
                return [producer]

        [former] = wait_for(one_that_has_committed, "a commit")
        broker.stop()
        broker.launch()
        connect(rig.settings, 60)

        began = time.monotonic()
        # It goes through if the restart was so slow that the producer has forgotten the coordinator.
        with suppress(KafkaException):
            commit_with(former, 3)

        assert time.monotonic() - began < 30
        wait_for(one_that_has_committed, "a commit after the restart")

import pytest
from confluent_kafka import KafkaException

from topology.clients import Sender

RECORDS = 2000


def numbered():
    return [{"key": b"k", "value": b"%d" % number} for number in range(RECORDS)]


def test_many_records_pass_a_small_queue_once_each_and_in_order(new_system):
    system = new_system()
    sender = Sender(system.settings, {"queue.buffering.max.messages": 100})

    sender.send_many(system.settings.topic("driver-locations"), 1, numbered())

    assert sender.flush(30)
    assert [(each.partition, each.value) for each in system.all_records("driver-locations")] == [
        (1, number) for number in range(RECORDS)
    ]


def test_many_records_that_cannot_be_stored_fail_the_flush(new_system):
    sender = Sender(new_system().settings, {"message.timeout.ms": 100})

    sender.send_many("no-such-topic", 0, numbered())

    with pytest.raises(KafkaException, match="timed out"):
        sender.flush(30)

import pytest
from confluent_kafka import KafkaException

from processors.records import HALO_HEADERS, Bulk
from topology.clients import Sender

RECORDS = 2000


def numbered(topic, partition, headers=()):
    return [Bulk(topic, partition, [b"k"] * RECORDS, [b"%d" % number for number in range(RECORDS)], headers)]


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

import pytest

from benchmarks.rig import Rig, scratch_kafka, wait_for
from topology.clients import new_producer

CLIENTS = 60
RESTARTS = 3


@pytest.mark.slow
def test_every_client_finds_a_lone_broker_again_after_its_orderly_restart():
    # Asking all the time, most hear of a cluster with no brokers. Left alone, a few would stay lost.
    eager = {"topic.metadata.refresh.interval.ms": 20, "metadata.max.age.ms": 900_000, "log_level": 0}
    with scratch_kafka() as (broker,), Rig([broker], partitions=1) as rig:
        producers = [new_producer(rig.settings, eager) for _ in range(CLIENTS)]

        def deliver():
            for producer in producers:
                producer.produce(rig.settings.topic("driver-events"), b"ping")
            wait_for(lambda: not sum(producer.flush(0) for producer in producers), "every delivery", 60)

        deliver()
        for _ in range(RESTARTS):
            broker.stop()
            broker.launch()
            deliver()
        for producer in producers:
            producer.close()

        assert rig.end_of("driver-events") == CLIENTS * (1 + RESTARTS)

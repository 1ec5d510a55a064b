import pytest

from harness.chaos import Chaos
from harness.network import Network
from harness.rig import Rig, scratch_kafka

SHORT_RUN = [
    "kill -9: gate",
    "pause: dispatcher",
    "scale up and down: matcher",
    "delete state: dispatcher",
    "restart: broker",
    "damage state: dispatcher",
    "add partitions: inputs",
    "change the policy",
    "lose a topic",
    "make a topic anew",
    "clock ahead: dispatcher",
    "clock back: gate",
    "cut: network",
    "latency: network",
]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_promises_hold_through_one_fault_of_each_kind():
    quick = {"session_timeout_s": 3, "transaction_timeout_s": 3, "offer_timeout_s": 3, "partitions": 4}
    quick |= {"pickup_timeout_s": 30, "trip_timeout_s": 30, "test_products": ()}
    network = Network()
    with (
        scratch_kafka(network=network) as brokers,
        Rig(brokers, network=network, mode="offer", region_resolution=7, **quick) as rig,
    ):
        chaos = Chaos(rig, seed=1, say=print)

        problems = chaos.run([(name, chaos.kinds[name]) for name in SHORT_RUN])

    assert problems == []
    assert list(chaos.done) == SHORT_RUN

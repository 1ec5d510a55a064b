"""Heavy requests, with the dispatcher far from the broker."""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

import orjson

from benchmarks.load import Load, World
from harness.network import Network
from harness.rig import Rig, scratch_kafka, wait_for
from processors.schema.records import Outgoing
from processors.schema.topics import RIDER_REQUESTS
from topology.kafka.sender import Sender


def heavy_requests(requests: int = 5000) -> Iterator[str]:
    """Each has 2 to 4 KB of metadata, and all wait when the dispatcher starts."""
    network = Network(round_trip_s=0.05)
    with scratch_kafka(network=network) as brokers, Rig(brokers) as rig:
        _, matcher = rig.start("gate", "matcher")
        sender = Sender(rig.settings)
        for number in range(requests):
            metadata = {"note": secrets.token_hex(1000 + number % 1000)}
            request = {"riderId": number, "lat": 40.7 + number / 1e5, "lon": -74, "metadata": metadata}
            sender.send([Outgoing(RIDER_REQUESTS, b"%d" % number, orjson.dumps(request))])
        sender.flush(30)
        wait_for(lambda: matcher.metric("searches_total") >= requests, "the searches")
        rig.network = network
        (dispatcher,) = rig.start("dispatcher")
        began = time.monotonic()
        wait_for(
            lambda: dispatcher.metric("ride_events_total", '"requested"') >= requests,
            "the rides",
            every_s=0.2,
        )
        took_s, aborted = time.monotonic() - began, dispatcher.metric("aborted_sessions_total")
        yield f"{requests:,} rides are opened in {took_s:.1f} s, with {aborted:.0f} transactions aborted"


def steady_wait(requests_per_s: int = 25, round_trip_s: float = 0.2, minutes: int = 2) -> Iterator[str]:
    """Only the dispatcher is far. If it keeps up, riders wait no longer at the end than at the start."""
    network = Network(round_trip_s)
    with scratch_kafka(network=network) as brokers, Rig(brokers) as rig:
        rig.start("gate", "matcher")
        rig.network = network
        (dispatcher,) = rig.start("dispatcher")
        with closing(Load(rig.settings, World(10_000))) as load:
            load.run(5, 0, 2500)
            load.run(60 * minutes, requests_per_s, 2500)
            load.drain(2500, patience_s=60)
        waits, part = load.outcome.latencies_ms(), 30 * requests_per_s
        medians = ", ".join(
            f"{median(waits[at : at + part]) / 1000:.1f}" for at in range(0, len(waits) - 1, part)
        )
        aborted = dispatcher.metric("aborted_sessions_total")
        yield f"at {1000 * round_trip_s:.0f} ms and {requests_per_s} requests/s: {aborted:.0f} aborts"
        yield f"the median wait in each half minute is {medians} s"

"""What a ping costs the gate in Avro and in Protobuf, beside JSON."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import orjson

from harness.registry import apicurio
from harness.release import release_python
from harness.rig import PATIENT, Rig, cpu_s, wait_for
from harness.serialisers import AVRO_PING, Serialise, avro, protobuf
from hexhail.local.broker import LocalBroker
from hexhail.simulator.scenarios import MIDTOWN
from processors.schema.records import Outgoing
from processors.schema.topics import DRIVER_EVENTS
from topology.kafka.sender import Sender

_PINGS, _DRIVERS, _ROUNDS = 30_000, 5000, 3


def _pings(write: Serialise, status: str) -> list[Outgoing]:
    pings = []
    for number in range(_DRIVERS):
        place = {"latitude": MIDTOWN[0] + number % 70 / 1000, "longitude": MIDTOWN[1] + number // 70 / 1000}
        value = write({"driverId": f"d{number}", "status": status, **place})
        pings.append(Outgoing(DRIVER_EVENTS, b"d%d" % number, value))
    return pings * (_PINGS // _DRIVERS)


def _cost_us(rig: Rig, pings: list[Outgoing]) -> float:
    (gate,), sender = rig.workers, Sender(rig.settings)
    wanted, before = gate.metric("pings_total") + len(pings), cpu_s(gate.pid)
    sender.send(pings)
    sender.flush(60)
    wait_for(lambda: gate.metric("pings_total") >= wanted, "the pings", every_s=0.25)
    return (cpu_s(gate.pid) - before) / len(pings) * 1e6


def ping_costs(brokers: list[LocalBroker]) -> Iterator[str]:
    """The gate's whole CPU time for a ping: the median of some rounds, after one to warm up."""
    with tempfile.TemporaryDirectory() as folder, apicurio(Path(folder)) as registry:
        settings = {"schema_registry_url": registry.url, **PATIENT}
        backlogs = {
            "JSON": _pings(orjson.dumps, "AVAILABLE"),
            "Avro": _pings(avro(registry.url, "Ping", AVRO_PING), "AVAILABLE"),
            "Protobuf": _pings(protobuf(registry.url, "Ping", Path(folder)), "STATUS_AVAILABLE"),
        }
        with (
            Rig(brokers, **settings) as current,
            Rig(brokers, release_python(is_optimised=True), **settings) as release,
        ):
            for rig in (current, release):
                rig.start("gate")
            for name, pings in backlogs.items():
                rounds = [(_cost_us(current, pings), _cost_us(release, pings)) for _ in range(1 + _ROUNDS)]
                ours, theirs = map(median, zip(*rounds[1:], strict=True))
                yield f"{name}: {ours:.1f} µs, {ours / theirs:.2f} times the release's {theirs:.1f}"

"""Gives the last release's gate and this one the same pings, and compares what they write."""

import random
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from benchmarks.load import World
from harness.release import COMMIT
from harness.rig import PATIENT, Rig, wait_for
from hexhail.local.broker import KAFKA_VERSION, LocalBroker
from hexhail.local.java import class_path, find_java
from processors.schema.records import is_halo_copy
from processors.schema.topics import DEAD_LETTERS, DRIVER_EVENTS, DRIVER_LOCATIONS
from topology.clock import now_ms
from topology.kafka.messages import headers_of
from topology.kafka.offsets import whole_span
from topology.kafka.reading import scan
from topology.kafka.topics import partitions_of

_CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
_CODECS_OF = {"java": _CODECS, "librdkafka": _CODECS, "kafkajs": _CODECS[:2]}
"""KafkaJS has no other codecs without plug-ins."""
_JARS = [f"org.apache.kafka:kafka-clients:{KAFKA_VERSION}", "org.slf4j:slf4j-nop:1.7.36"]
_PLAIN_ROUNDS, _TRANSACTIONS, _ROUNDS_EACH, _ROUND_MS = 12, ("commit", "abort") * 3 + ("commit",), 4, 4000
_ROUNDS = _PLAIN_ROUNDS + len(_TRANSACTIONS) * _ROUNDS_EACH
"""Each driver pings once in a round: first outside transactions, and then within them."""
_ABORTED_PRODUCT = "aborted"


def _ping(chance: random.Random, driver_id: str, place: tuple[float, float], time_ms: int) -> dict[str, Any]:
    """Mostly one of the two usual spellings, and now and then a ping that the gate treats differently."""
    latitude, longitude = (round(degrees, chance.choice([4, 6, 6, 15])) for degrees in place)
    if chance.random() < 0.3:
        return {"driverId": driver_id, "lat": latitude, "lon": longitude}
    usual = {"driverId": driver_id, "latitude": latitude, "longitude": longitude, "status": "AVAILABLE"}
    usual |= {"timestamp": time_ms, "heading": chance.randrange(360), "products": ["standard"]}
    oddities: list[dict[str, Any]] = [
        {"timestamp": time_ms - 3 * _ROUND_MS},
        {"timestamp": datetime.fromtimestamp(time_ms / 1000, UTC).isoformat()},
        {"status": "ON_TRIP"},
        {"status": "OFFLINE"},
        {"accuracyM": 900},
        {"speedMps": 0.5, "seats": 6, "attributes": ["wheelchair"], "note": "é"},
        {"latitude": str(latitude)},
        {"latitude": 91},
    ]
    return usual | (chance.choice(oddities) if chance.random() < 0.1 else {})


def _script(client: str, drivers: int, start_ms: int, counts: Counter[str]) -> Iterator[str]:
    """Each codec has drivers of its own, who jump about in one city, so that they often change regions."""
    chance, world = random.Random(client), World(0, cities=3, radius_m=20_000)

    def rounds(codec: str, numbers: Iterator[int], count: int, ending: str) -> Iterator[str]:
        counts[ending] += count * drivers
        for time_ms in (start_ms + number * _ROUND_MS for number in islice(numbers, count)):
            for number in range(drivers):
                ping = _ping(chance, driver_id := f"{client}-{codec}-{number}", world.place(number), time_ms)
                ping |= {"products": [_ABORTED_PRODUCT]} if ending == "abort" else {}
                yield f"send\t{driver_id}\t{time_ms}\t{orjson.dumps(ping).decode()}"

    for codec in _CODECS_OF[client]:
        numbers = iter(range(_ROUNDS))
        yield f"open\t{codec}\t"
        yield from rounds(codec, numbers, _PLAIN_ROUNDS, "commit")
        yield from ("close", f"open\t{codec}\t{client}-{codec}")
        for ending in _TRANSACTIONS:
            yield "begin"
            yield from rounds(codec, numbers, _ROUNDS_EACH, ending)
            yield ending
        yield "close"


def _write(rigs: list[Rig], pings: int) -> Counter[str]:
    """The clients run at once, so their transactions interleave. Returns how many pings had each ending."""
    here, counts = Path(__file__).with_name("writers"), Counter[str]()
    commands = {
        "java": [
            find_java(),
            "-cp",
            class_path(f"clients-{KAFKA_VERSION}", _JARS),
            str(here / "Writer.java"),
        ],
        "librdkafka": [sys.executable, str(here / "librdkafka.py")],
        "kafkajs": ["node", str(here / "kafkajs.mjs")],
    }
    drivers = max(1, pings // (_ROUNDS * sum(map(len, _CODECS_OF.values()))))
    topics = ",".join(rig.settings.topic(DRIVER_EVENTS) for rig in rigs)
    for client, command in commands.items():
        with (script := rigs[0].folder / client).open("w") as lines:
            steps = _script(client, drivers, now_ms() - 2 * _ROUNDS * _ROUND_MS, counts)
            lines.writelines(f"{step}\n" for step in steps)
        command += [rigs[0].settings.bootstrap, topics, str(script)]
    with ThreadPoolExecutor(len(commands)) as pool:
        [*pool.map(subprocess.check_call, commands.values())]
    return counts


class _Written(NamedTuple):
    digests: Mapping[tuple[str, int, object], int]
    """For each kind of record, partition and driver: a hash of the keys, values and headers, in order.

    Halo copies are a kind of their own, since the release wrote a batch's copies after all its other records.
    """
    counts: Counter[str]


def _run_gate(rig: Rig, pings: int) -> _Written:
    [gate] = rig.start("gate")
    wait_for(lambda: gate.metric("pings_total") >= pings, "the gate to read every ping", 1800, 0.5)
    counts = Counter({"pings read": int(gate.metric("pings_total"))})
    rig.stop(gate)
    digests: dict[tuple[str, int, object], int] = {}
    newest: dict[tuple[int, object], int] = {}
    for topic in (DRIVER_LOCATIONS, DEAD_LETTERS):
        span = whole_span(rig.admin, partitions_of(rig.admin, [rig.settings.topic(topic)]))
        for message in (each for batch in scan(rig.settings, "same-output", span) for each in batch):
            ping, headers = orjson.loads(message.value() or b""), headers_of(message)
            # The two inputs have different names, and their clients' batches interleave differently.
            kept = (*(header for header in headers if header[0] not in ("topic", "offset")),)
            kind = "halo copies" if is_halo_copy(headers) else topic
            place = kind, message.partition() or 0, ping["driverId"]
            digests[place] = hash((digests.get(place, 0), message.key(), message.value(), kept))
            counts[kind] += 1
            if topic == DRIVER_LOCATIONS:
                counts["out of order"] += ping["timestamp"] < newest.get(place[1:], 0)
                newest[place[1:]] = ping["timestamp"]
            counts["aborted pings"] += _ABORTED_PRODUCT in ping.get("products", ())
    return _Written(digests, counts)


def compare(
    brokers: list[LocalBroker], former_python: str, pings: int, say: Callable[[str], None]
) -> list[str]:
    """Returns the problems."""
    with Rig(brokers, former_python, **PATIENT) as former, Rig(brokers, **PATIENT) as current:
        sent = _write([former, current], pings)
        say(f"{sent['commit']:,} pings count, and {sent['abort']:,} more were aborted")
        stored = min(rig.end_of(DRIVER_EVENTS) for rig in (former, current))
        theirs, ours = _run_gate(former, sent["commit"]), _run_gate(current, sent["commit"])
    for name, written in ((COMMIT, theirs), ("now", ours)):
        say(f"{name}: " + ", ".join(f"{count:,} {kind}" for kind, count in sorted(written.counts.items())))
    differing = sorted({place for place, _ in theirs.digests.items() ^ ours.digests.items()})
    checks = {
        f"only {stored:,} records were stored": stored >= sent.total(),
        "the gate read more pings than count": ours.counts["pings read"] == sent["commit"],
        "the gate passed on aborted pings": not ours.counts["aborted pings"],
        "a driver's pings are out of order on a partition": not ours.counts["out of order"],
        "the gate passed on too few pings": ours.counts[DRIVER_LOCATIONS] > 0.9 * sent["commit"],
        f"{len(differing):,} sequences of records differ, such as {differing[:3]}": not differing,
    }
    return [problem for problem, holds in checks.items() if not holds]

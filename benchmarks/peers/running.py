"""Starts the peers on a rig's input topic."""

import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka.cimpl import NewTopic

from harness.rig import Rig, wait_for
from hexhail.local.broker import KAFKA_VERSION
from hexhail.local.children import spawn, stop
from hexhail.local.java import class_path, find_java
from processors.schema.topics import DRIVER_EVENTS
from topology.errors import HexhailError

_JARS = [
    f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}",
    "com.uber:h3:4.5.1",
    "org.slf4j:slf4j-simple:1.7.36",
]
_JVM = ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
STREAMS_TUNING = {
    "num.stream.threads": 2,
    "compression.type": "lz4",
    "batch.size": 256 << 10,
    "linger.ms": 50,
    "max.poll.records": 2000,
    "session.timeout.ms": 300_000,
    "request.timeout.ms": 300_000,
    "delivery.timeout.ms": 600_000,
}


class Peer:
    def __init__(self, running: ExitStack, *command: str) -> None:
        self._process = spawn(command, stdout=subprocess.PIPE)
        running.callback(stop, [self._process], 0)
        self.pid = self._process.pid
        self._count = -1
        threading.Thread(target=self._follow, daemon=True).start()
        wait_for(lambda: self.indexed() >= 0, "a peer to start")

    def indexed(self) -> int:
        if self._process.poll() is not None:
            raise HexhailError("a peer ended: its own message is above")
        return self._count

    def _follow(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                self._count = int(line)


def new_topic(rig: Rig, name: str) -> str:
    topic = rig.settings.topic(name)
    rig.admin.create_topics([NewTopic(topic, rig.settings.partitions)])[topic].result()
    return topic


def start_streams(rig: Rig, running: ExitStack) -> Peer:
    java = [find_java(), *_JVM, "-cp", class_path(f"streams-{KAFKA_VERSION}", _JARS)]
    topics = rig.settings.topic(DRIVER_EVENTS), new_topic(rig, "streams")
    arguments = [rig.settings.bootstrap, *topics, str(rig.folder / "streams")]
    tuning = [f"{name}={value}" for name, value in STREAMS_TUNING.items()]
    return Peer(running, *java, str(Path(__file__).with_name("Streams.java")), *arguments, *tuning)


def start_faust(rig: Rig, running: ExitStack, source: str) -> Peer:
    arguments = [rig.settings.bootstrap, source, new_topic(rig, "faust"), str(rig.folder / "faust")]
    return Peer(running, sys.executable, "-m", "benchmarks.peers.plain_faust", *arguments)

"""Apache Kafka in KRaft mode, on loopback."""

import base64
import os
import re
import socket
import subprocess
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from hexhail.local.children import Child, spawn, stop
from hexhail.local.java import class_path, find_java
from topology.errors import HexhailError
from topology.settings import Settings
from topology.settings.kafka import Security

KAFKA_VERSION = "4.1.2"
"""Not 4.4.0, which can leave a transaction open for good after a crash: see docs/operations.md."""
LOOPBACK = "127.0.0.1"
_START_TIMEOUT_S = 120
_QUICK_COMPILER = "-XX:TieredStopAtLevel=1"
_JVM_OPTIONS = (
    "-Xms256m",
    "-Xmx1g",
    "-XX:+UseParallelGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)


_given_ports: set[int] = set()


def free_port() -> int:
    """A free port, never the same one twice. The system would offer a port again until someone binds it."""
    while True:
        with socket.create_server((LOOPBACK, 0)) as probe:
            port = int(probe.getsockname()[1])
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def new_cluster_id() -> str:
    # Kafka reads a leading dash as an option, so the first byte is fixed.
    return base64.urlsafe_b64encode(b"\x84" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


class LocalBroker:
    def __init__(
        self,
        port: int,
        folder: Path,
        overrides: Mapping[str, object] | None = None,
        cluster_id: str | None = None,
        long_lived: bool = False,
    ) -> None:
        # Java's optimising compiler takes a third of a core for minutes, which a short run never wins back.
        self._compiler = () if long_lived else (_QUICK_COMPILER,)
        self.port = port
        self.bootstrap = f"{LOOPBACK}:{port}"
        self.folder = folder.absolute()
        self._overrides = overrides or {}
        self._cluster_id = cluster_id or new_cluster_id()
        self._log = self.folder / "kafka.log"
        self.process: Child | None = None

    def __enter__(self) -> Self:
        try:
            self.launch()
            self.await_listening()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def has_data(self) -> bool:
        return (self.folder / "data" / "meta.properties").exists()

    def is_listening(self) -> bool:
        """Whether any server has the port. Another process may have started it."""
        try:
            socket.create_connection((LOOPBACK, self.port), timeout=1).close()
        except OSError:
            return False
        return True

    def client_settings(self, settings: Settings) -> Settings:
        """The same settings, aimed at this broker: one node, with no TLS or SASL."""
        own = {"bootstrap": self.bootstrap, "replication_factor": None}
        return settings.model_copy(update=dict(Security()) | own)

    def launch(self) -> None:
        java = find_java()
        try:
            socket.create_server((LOOPBACK, self.port)).close()
        except OSError as error:
            raise HexhailError(
                f"cannot listen on port {self.port} ({os.strerror(error.errno or 0)}): "
                "pick another with --port, or if Kafka runs there, use it with `hexhail run`"
            ) from None
        jars = [f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36"]
        command = [java, *_JVM_OPTIONS, "-cp", class_path(f"kafka-{KAFKA_VERSION}", jars)]
        try:
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            lines = (f"{name}={value}\n" for name, value in self._properties().items())
            (self.folder / "server.properties").write_text("".join(lines))
            output = self._log.open("wb")
        except OSError as error:
            raise HexhailError(f"cannot use {self.folder} for Kafka's data: {error.strerror}") from None
        with output:
            options = {"cwd": self.folder, "stdout": output, "stderr": subprocess.STDOUT}
            if not self.has_data:
                tool = [
                    "kafka.tools.StorageTool",
                    "format",
                    "-t",
                    self._cluster_id,
                    "-c",
                    "server.properties",
                ]
                self.process = spawn([*command, _QUICK_COMPILER, *tool], **options)
                if self.process.wait():
                    self.check()
            self.process = spawn([*command, *self._compiler, "kafka.Kafka", "server.properties"], **options)

    def await_listening(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while time.monotonic() < deadline:
            self.check()
            if self.is_listening():
                return
            time.sleep(0.05)
        raise HexhailError(f"Kafka did not start in {_START_TIMEOUT_S} s: see {self._log}")

    def check(self) -> None:
        """Raises if Kafka has ended."""
        if self.process is not None and (code := self.process.poll()) is not None:
            causes = re.findall(r"^\S*(?:Exception|Error): (.+)", self._log.read_text(errors="replace"), re.M)
            raise HexhailError(f"Kafka ended ({causes[0] if causes else f'status {code}'}): see {self._log}")

    def stop(self, patience_s: float = 15) -> None:
        if self.process is not None:
            stop([self.process], patience_s)
            self.process = None

    def _properties(self) -> dict[str, object]:
        controller = f"{LOOPBACK}:{free_port()}"
        return {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": f"PLAINTEXT://{self.bootstrap},CONTROLLER://{controller}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 4,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 4,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 500,
            # A dead dispatcher's open transaction stalls readers until this check aborts it.
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 64 << 20,
            "log.index.size.max.bytes": 2 << 20,
            **self._overrides,
        }

"""Scratch brokers and stage processes, to load and to break."""

import os
import secrets
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Self
from urllib.request import urlopen

import orjson
import psutil  # type: ignore[import-untyped]
from confluent_kafka import KafkaException

from harness.network import Network
from hexhail.local.broker import LOOPBACK, LocalBroker, free_port, new_cluster_id
from hexhail.local.children import stop
from hexhail.local.supervisor import StageProcess
from processors.schema.topics import DRIVER_HOLDS, DRIVER_LOCATIONS
from topology.errors import HexhailError
from topology.graph import STAGES
from topology.kafka.admin import connect
from topology.kafka.offsets import (
    end_offsets,
    whole_span,
)
from topology.kafka.reading import scan
from topology.kafka.topics import ensure_topics, partitions_of
from topology.settings import Settings
from topology.settings.loading import load_settings


def wait_for(
    condition: Callable[[], object], what: str, patience_s: float = 120, every_s: float = 0.02
) -> None:
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            raise HexhailError(f"gave up after {patience_s:g} s of waiting for {what}")
        time.sleep(every_s)


PATIENT: dict[str, Any] = {"session_timeout_s": 300, "driver_ttl_s": 3600, "stall_timeout_s": 3600}
"""Settings under which a stage can be paused, and then reads its whole backlog instead of skipping it."""


def cpu_s(pid: int) -> float:
    times = psutil.Process(pid).cpu_times()
    return float(times.user + times.system)


def stolen_s() -> float:
    """The CPU time that a virtual machine's host has withheld. Much of it spoils a run's figures."""
    return float(getattr(psutil.cpu_times(), "steal", 0))


def memory_mb(pid: int) -> float:
    return float(psutil.Process(pid).memory_info().rss / 1e6)


@contextmanager
def scratch_kafka(
    nodes: int = 1, long_lived: bool = False, network: Network | None = None
) -> Iterator[list[LocalBroker]]:
    """Runs brokers in a temporary folder. A `network` works only with a single broker."""
    ports = [(free_port(), free_port()) for _ in range(nodes)]
    voters = ",".join(f"{n}@{LOOPBACK}:{controller}" for n, (_, controller) in enumerate(ports, 1))
    cluster_id = new_cluster_id()
    with tempfile.TemporaryDirectory(prefix="hexhail-") as scratch, ExitStack() as running:
        brokers = []
        for number, (port, controller) in enumerate(ports, 1):
            own = {
                "node.id": number,
                "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller}",
                "controller.quorum.voters": voters,
                "offsets.topic.replication.factor": nodes,
                "transaction.state.log.replication.factor": nodes,
                "transaction.state.log.min.isr": min(nodes, 2),
            }
            own |= network.listeners(f"{LOOPBACK}:{port}", f"{LOOPBACK}:{controller}") if network else {}
            brokers.append(LocalBroker(port, Path(scratch, str(number)), own, cluster_id, long_lived))
            running.callback(brokers[-1].stop, 0)
            brokers[-1].launch()
        for broker in brokers:
            broker.await_listening()
        admin = connect(load_settings(bootstrap=brokers[0].bootstrap), 60)
        wait_for(lambda: len(admin.list_topics(timeout=10).brokers) == nodes, "all brokers")
        yield brokers


@contextmanager
def paused(pids: Iterable[int]) -> Iterator[None]:
    """Pauses child processes, for example to build up a backlog for stages that are already warm."""
    pids = list(pids)
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        for pid in pids:
            # A process runs on for a moment after the signal is sent.
            os.waitpid(pid, os.WUNTRACED)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


class Worker(StageProcess):
    """A stage's process with a state folder of its own, and its log."""

    def __init__(self, stage: str, settings: Settings, python: str = sys.executable) -> None:
        self.settings = settings
        self.log: list[str] = []
        super().__init__(stage, settings, self.log.append, python)
        self.pid = self.process.pid

    def await_ready(self) -> Self:
        wait_for(lambda: self.ready.is_set() or self.process.poll() is not None, f"the {self.stage}", 600)
        if not self.ready.is_set():
            raise HexhailError(f"the {self.stage} did not start:\n{''.join(self.log)}")
        return self

    def said(self, words: str) -> int:
        return sum(words in line for line in self.log)

    def metric(self, name: str, label: str = "") -> float:
        """The sum of the metric's series, or only of the series with that label value."""
        with urlopen(f"http://{LOOPBACK}:{self.settings.metrics_port}/metrics", timeout=30) as page:
            lines = page.read().decode().splitlines()
        series = (line for line in lines if line.startswith(f"hexhail_{name}{{") and label in line)
        return sum(float(line.rpartition(" ")[2]) for line in series)


class Rig:
    """A Hexhail with its own topics on these brokers. Every stage runs with metrics on."""

    def __init__(
        self,
        brokers: list[LocalBroker],
        python: str = sys.executable,
        network: Network | None = None,
        **settings: Any,
    ) -> None:
        """Runs the Hexhail that is installed for `python`. Its stages reach Kafka through `network`."""
        self.network = network
        self._python = python
        self.brokers = brokers
        self.folder = Path(tempfile.mkdtemp(prefix="hexhail-"))
        self.settings = load_settings(
            bootstrap=",".join(broker.bootstrap for broker in brokers),
            topic_prefix=f"{secrets.token_hex(3)}.",
            replication_factor=len(brokers),
            **settings,
        )
        self.admin = connect(self.settings)
        ensure_topics(self.admin, self.settings)
        self.workers: list[Worker] = []
        self._numbers = count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, failure: BaseException | None, _trace: object) -> None:
        for worker in self.workers if failure else ():
            print(f"The {worker.stage} last said:", *worker.log[-10:], file=sys.stderr)
        if failure:
            # First, since librdkafka can abort the process after a question about a group has timed out.
            traceback.print_exception(failure)
            print(*self._broker_states(), sep="\n", file=sys.stderr)
        stop((worker.process for worker in self.workers), patience_s=0)
        shutil.rmtree(self.folder)
        if not failure:
            # Delete the topics, or the broker would compact and flush them during the next measurement.
            own = [
                name
                for name in self.admin.list_topics(timeout=30).topics
                if name.startswith(self.settings.topic_prefix)
            ]
            wait(self.admin.delete_topics(own).values(), timeout=60)

    def _broker_states(self) -> Iterator[str]:
        """What tells a stage that hangs from a broker that does."""
        for broker in self.brokers:
            yield "A broker last said:"
            yield from (broker.folder / "kafka.log").read_text(errors="replace").splitlines()[-30:]
        for group in map(self.settings.group, ("gate-pings", "gate-requests", "matcher", "dispatcher")):
            try:
                found = self.admin.describe_consumer_groups([group], request_timeout=3)[group].result()
            except KafkaException as error:
                yield f"{group} cannot be described: {error}"
            else:
                yield f"{group} is {found.state.name}, with {[each.member_id for each in found.members]}"

    def launch(self, stage: str, state_dir: Path | None = None, python: str | None = None) -> Worker:
        own = {"state_dir": state_dir or self.folder / str(next(self._numbers)), "metrics_port": free_port()}
        own |= {"api_port": free_port(), "bootstrap": (self.network or self.settings).bootstrap}
        self.workers.append(Worker(stage, self.settings.model_copy(update=own), python or self._python))
        return self.workers[-1]

    def start(self, *stages: str) -> list[Worker]:
        """One of each by default."""
        return [worker.await_ready() for worker in [self.launch(stage) for stage in stages or STAGES]]

    def stop(self, worker: Worker, kill: bool = False) -> None:
        if kill:
            worker.process.kill()
        stop([worker.process], patience_s=30)
        self.workers.remove(worker)
        if not kill and worker.process.returncode != 0:
            raise HexhailError(f"the {worker.stage} did not stop cleanly:\n{''.join(worker.log)}")

    def of(self, stage: str) -> list[Worker]:
        return [worker for worker in self.workers if worker.stage == stage]

    def cpu_s(self) -> dict[str, float]:
        used = {stage: sum(cpu_s(worker.pid) for worker in self.of(stage)) for stage in STAGES}
        used["broker"] = sum(cpu_s(each.process.pid) for each in self.brokers if each.process)
        return used | {"stolen": stolen_s()}

    def cores_since(self, before: dict[str, float], seconds: float) -> str:
        """Each part's share of a core since `before`, which is an earlier result of `cpu_s`."""
        shares = (f"{name} {(used - before[name]) / seconds:.0%}" for name, used in self.cpu_s().items())
        return f"of a core: {', '.join(shares)}"

    def end_of(self, topic: str) -> int:
        """Records and transaction markers so far."""
        return sum(end_offsets(self.admin, partitions_of(self.admin, [self.settings.topic(topic)])).values())

    def has_indexed(self, pings: int) -> bool:
        """Whether that many have gone through the gates, and all their copies through the matchers."""
        return self.metric("gate", "pings_total") >= pings and (
            self.metric("matcher", "pings_total") >= self.end_of(DRIVER_LOCATIONS)
        )

    def metric(self, stage: str, name: str) -> float:
        return sum(worker.metric(name) for worker in self.of(stage))

    def held_drivers(self) -> int:
        tps = partitions_of(self.admin, [self.settings.topic(DRIVER_HOLDS)])
        drivers = {
            hold.key(): orjson.loads(hold.value() or b"")
            for holds in scan(self.settings, "rig", whole_span(self.admin, tps))
            for hold in holds
        }
        return sum(bool(driver.get("bookings")) for driver in drivers.values())

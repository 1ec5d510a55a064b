"""Hexhail and its peers, one after another on the same backlog of pings."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from statistics import median
from typing import NamedTuple

from benchmarks.load import Load, World
from benchmarks.peers.running import Peer, new_topic, start_faust, start_streams
from harness.rig import PATIENT, Rig, cpu_s, wait_for
from processors.schema.topics import DRIVER_EVENTS, DRIVER_LOCATIONS

_DRIVERS = 100_000
_UNASKED_SHARE = 0.7
_FAUST_SHARE = 400
"""Faust gets a backlog this many times smaller, on its own topic. The whole would take it many minutes."""


class Run(NamedTuple):
    per_s: float
    own_us: float
    broker_us: float


class Contender:
    """A system under test. Its processes are paused except during its turn."""

    def __init__(self, pids: list[int], has_indexed: Callable[[int], bool], share: int = 1) -> None:
        self._pids = pids
        self._has_indexed = has_indexed
        self._share = share
        self._wanted = 0
        self.runs: list[Run] = []
        self._signal(signal.SIGSTOP)

    def take_turn(self, rig: Rig, backlog: int) -> None:
        pings = backlog // self._share
        self._wanted += pings
        own_s, broker_s, began = sum(map(cpu_s, self._pids)), rig.cpu_s()["broker"], time.monotonic()
        self._signal(signal.SIGCONT)
        # Asking Hexhail for its metrics takes a tenth of a core, so nobody is asked long before the end.
        time.sleep(_UNASKED_SHARE * min((pings / run.per_s for run in self.runs), default=0))
        wait_for(lambda: self._has_indexed(self._wanted), "the backlog", 280, every_s=0.1)
        took_s = time.monotonic() - began
        self._signal(signal.SIGSTOP)
        own_s, broker_s = sum(map(cpu_s, self._pids)) - own_s, rig.cpu_s()["broker"] - broker_s
        self.runs.append(Run(pings / took_s, own_s / pings * 1e6, broker_s / pings * 1e6))

    def _signal(self, number: signal.Signals) -> None:
        for pid in self._pids:
            os.kill(pid, number)


def _of_peer(peer: Peer, share: int = 1) -> Contender:
    return Contender([peer.pid], lambda pings: peer.indexed() >= pings, share)


def _of_hexhail(rig: Rig) -> Contender:
    """A gate for each core, as Streams has a thread for each."""
    workers = rig.start("gate") + rig.start("gate", "matcher")
    return Contender([worker.pid for worker in workers], rig.has_indexed)


def compare(rig: Rig, backlog: int, rounds: int, short_pings: bool) -> Iterator[str]:
    """Faust takes part only with pings in the canonical spelling."""
    with (
        ExitStack() as running,
        closing(Load(rig.settings, World(_DRIVERS, short_pings=short_pings))) as load,
    ):
        loads = [(load, backlog)]
        same_input = {"driver_events_topic": rig.settings.topic(DRIVER_EVENTS), **PATIENT}
        with_lz4 = running.enter_context(Rig(rig.brokers, compression="lz4", **same_input))
        contenders = {
            "Hexhail": _of_hexhail(rig),
            "With LZ4": _of_hexhail(with_lz4),
            "Kafka Streams": _of_peer(start_streams(rig, running)),
        }
        if not short_pings:
            faust_input = new_topic(rig, "faust-input")
            for_faust = rig.settings.model_copy(update={"driver_events_topic": faust_input})
            loads.append(
                (running.enter_context(closing(Load(for_faust, World(_DRIVERS)))), backlog // _FAUST_SHARE)
            )
            contenders["Plain Faust"] = _of_peer(start_faust(rig, running, faust_input), _FAUST_SHARE)
        for _ in range(1 + rounds):
            for each, pings in loads:
                each.ping(pings)
                each.flush()
            for contender in contenders.values():
                contender.take_turn(rig, backlog)
    yield "In the README's spelling" if short_pings else "In the canonical spelling"
    copies = rig.end_of(DRIVER_LOCATIONS) / load.outcome.pings
    yield f"{rounds} backlogs of {backlog:,} pings after one to warm up; Hexhail makes {copies:.2f} copies"
    yield f"{'':<14}{'pings/s':>9}{'lowest':>9}{'highest':>9}{'own µs':>8}{'broker µs':>11}{'Streams':>12}"
    theirs = median(run.per_s for run in contenders["Kafka Streams"].runs[1:])
    for name, contender in contenders.items():
        rates, own_us, broker_us = zip(*contender.runs[1:], strict=True)
        yield (
            f"{name:<14}{median(rates):>9,.0f}{min(rates):>9,.0f}{max(rates):>9,.0f}"
            f"{median(own_us):>8.1f}{median(broker_us):>11.1f}{median(rates) / theirs:>10.2f} x"
        )

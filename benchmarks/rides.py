"""How many requests and matches the system takes, and how soon it answers."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from statistics import median

from benchmarks.load import Load, World
from benchmarks.rig import Rig, paused, wait_for
from hexhail.simulator.tally import percentile
from processors.records import DISPATCH_COMMANDS, ENRICHED_REQUESTS

_KEEPING_UP_MS = 2000
_STEP_PER_S = 100


def gate_requests(rig: Rig, backlog: int, rounds: int) -> Iterator[str]:
    (gate,) = rig.start("gate")
    rates = []
    with closing(Load(rig.settings, World(100_000))) as load:
        for _ in range(1 + rounds):
            with paused([gate.pid]):
                for number in range(backlog):
                    load.request()
                    if not number % 10_000:
                        load.flush()
                load.flush()
            began = time.monotonic()
            for topic in (ENRICHED_REQUESTS, DISPATCH_COMMANDS):
                wait_for(lambda t=topic: rig.end_of(t) >= len(load.outcome.asked_at), topic, every_s=0.05)  # type: ignore[misc]
            rates.append(backlog / (time.monotonic() - began))
    yield f"{median(rates[1:]):,.0f} requests/s through the gate"


def _observe(
    rig: Rig, load: Load, seconds: float, requests_per_s: float, pings_per_s: float
) -> tuple[str, float]:
    """A line on the run, and its p99."""
    before, since = rig.cpu_s(), time.monotonic()
    load.run(seconds, requests_per_s, pings_per_s)
    cores = ", ".join(f"{name} {(used - before[name]) / seconds:.0%}" for name, used in rig.cpu_s().items())
    load.drain(pings_per_s, patience_s=10)
    waits = load.outcome.latencies_ms(since)
    p50, p99 = percentile(waits, 0.5), percentile(waits, 0.99)
    return (
        f"{requests_per_s:,.0f} requests/s and {pings_per_s:,.0f} pings/s: "
        f"p50 {p50:,.0f} ms, p99 {p99:,.0f} ms, "
        f"{waits.count(math.inf)} of {len(waits):,} not matched; of a core: {cores}"
    ), p99


def latency(rig: Rig, seconds: float, pings_per_s: int) -> Iterator[str]:
    rig.start()
    with closing(Load(rig.settings, World(4 * pings_per_s))) as load:
        load.run(5, 0, pings_per_s)
        load.run(seconds, 200, pings_per_s)
        yield _observe(rig, load, seconds, 200, pings_per_s)[0]


def sustained_matches(rig: Rig, seconds: float) -> Iterator[str]:
    """Raises the rate until riders wait."""
    rig.start()
    best = 0
    with closing(Load(rig.settings, World(20_000))) as load:
        load.run(5, 0, 5000)
        load.run(2 * seconds, 500, 5000)
        for rate in count(700, _STEP_PER_S):
            line, p99 = _observe(rig, load, seconds, rate, 5000)
            yield line
            if p99 > _KEEPING_UP_MS:
                break
            best = rate
    yield f"{best:,} matches/s sustained, with p99 under {_KEEPING_UP_MS:,} ms"

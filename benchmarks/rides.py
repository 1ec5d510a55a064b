"""How many requests and matches the system takes, and how soon it answers."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from statistics import median
from typing import NamedTuple

from benchmarks.load import Load, World
from benchmarks.overload import flood
from harness.release import release_python
from harness.rig import Rig, paused, wait_for
from hexhail.local.broker import LocalBroker
from hexhail.percentile import percentile
from processors.schema.topics import DISPATCH_COMMANDS, ENRICHED_REQUESTS

_KEEPING_UP_MS = 2000
_SUSTAINED_S = 15
_FIRST_RATE = 1600
_COARSE_STEP, _FINE_STEP = 1.4, 1.12
_LATENCY_S = 15
_WARMING_S = 90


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


class Waits(NamedTuple):
    line: str
    p50_ms: float
    p99_ms: float


def _observe(rig: Rig, load: Load, seconds: float, requests_per_s: float, pings_per_s: float) -> Waits:
    before, since = rig.cpu_s(), time.monotonic()
    load.run(seconds, requests_per_s, pings_per_s)
    cores = rig.cores_since(before, seconds)
    load.drain(pings_per_s, patience_s=10)
    waits = load.outcome.latencies_ms(since)
    p50, p99 = percentile(waits, 0.5), percentile(waits, 0.99)
    line = (
        f"{requests_per_s:,.0f} requests/s and {pings_per_s:,.0f} pings/s: "
        f"p50 {p50:,.1f} ms, p99 {p99:,.0f} ms, "
        f"{waits.count(math.inf)} of {len(waits):,} not matched; {cores}"
    )
    return Waits(line, p50, p99)


def contenders(brokers: list[LocalBroker]) -> Iterator[tuple[str, Rig]]:
    """The release goes second, so that it has the warmer broker."""
    for name, python in (("Hexhail", sys.executable), ("The release", release_python(is_optimised=True))):
        with Rig(brokers, python) as rig:
            rig.start()
            yield name, rig


def latency(brokers: list[LocalBroker], requests_per_s: int, pings_per_s: int, rounds: int) -> Iterator[str]:
    """The two take turns, since a machine's speed can change within a minute. The medians count."""
    seen = defaultdict[str, list[Waits]](list)
    for name, rig in chain.from_iterable(contenders(brokers) for _ in range(rounds)):
        with closing(Load(rig.settings, World(4 * pings_per_s))) as load:
            load.run(5, 0, pings_per_s)
            load.run(5, 200, pings_per_s)
            load.drain(pings_per_s, patience_s=10)
            seen[name].append(waits := _observe(rig, load, _LATENCY_S, requests_per_s, pings_per_s))
        yield f"{name}, {waits.line}"
    ours, theirs = (
        (median(each.p50_ms for each in own), median(each.p99_ms for each in own)) for own in seen.values()
    )
    yield f"p50 is {ours[0]:.0f} ms and p99 {ours[1]:.0f} ms"
    yield f"p50 is {ours[0] / theirs[0]:.2f} times the release's, and p99 {ours[1] / theirs[1]:.2f} times"


def _warm(brokers: list[LocalBroker]) -> None:
    """A broker compiles its code for transactions during their first minute, with a third of a core."""
    with Rig(brokers) as rig, closing(Load(rig.settings, World(20_000))) as load:
        rig.start()
        load.run(5, 0, 5000)
        load.run(_WARMING_S, 600, 5000)


def sustained_matches(brokers: list[LocalBroker]) -> Iterator[str]:
    """Raises the rate until riders wait. Then floods Hexhail with three times what it sustained."""
    _warm(brokers)
    best = []
    for name, rig in contenders(brokers):
        best.append(0)
        with closing(Load(rig.settings, World(20_000))) as load:
            load.run(5, 0, 5000)
            load.run(_SUSTAINED_S, rate := _FIRST_RATE, 5000)
            misses, step = 0, _COARSE_STEP
            # One miss may be a hiccup of the machine, so the rate gets a second try.
            while misses < 2:
                waits = _observe(rig, load, _SUSTAINED_S, rate, 5000)
                yield f"{name}, {waits.line}"
                if waits.p99_ms <= _KEEPING_UP_MS:
                    best[-1], misses = rate, 0
                elif step == _FINE_STEP and best[-1]:
                    misses += 1
                if waits.p99_ms > _KEEPING_UP_MS / 2:
                    step = _FINE_STEP
                rate = int(round(best[-1] * step or rate / _COARSE_STEP, -1))
    ratio = best[0] / max(best[1], 1)
    yield f"{best[0]:,} matches/s with p99 under 2 s: {ratio:.2f} times the release's {best[1]:,}"
    with Rig(brokers) as rig:
        yield from flood(rig, best[0])

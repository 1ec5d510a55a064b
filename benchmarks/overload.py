"""More requests than the system can match, and more riders than there are cars."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from benchmarks.load import Load, World
from harness.rig import Rig, memory_mb, wait_for
from hexhail.percentile import percentile
from hexhail.tools.audit.reader import audit, verdict_lines
from topology.clock import Every

_DRIVERS = 20_000
_PINGS_PER_S = _DRIVERS / 4
_USUAL_PER_S = 200
_RECOVERY_S = 15
_LONGEST_S = 120
_ANSWERS = ("matched", "unmatched")


def ttl_s(drivers: int) -> float:
    """A larger fleet pings less often, so that the flood has the same share of the cores."""
    return max(15, 2 * drivers / _PINGS_PER_S)


def flood(
    rig: Rig, capacity_per_s: float, times: float = 3, seconds: float = 30, drivers: int = _DRIVERS
) -> Iterator[str]:
    *_, dispatcher = workers = rig.start()
    peak_mb: Counter[str] = Counter()
    sample_due, ask_due = Every(1), Every(1)

    def watch_memory() -> bool:
        if sample_due():
            for worker in workers:
                peak_mb[worker.stage] = max(peak_mb[worker.stage], round(memory_mb(worker.pid)))
        return False

    def unanswered() -> float:
        return len(outcome.asked_at) - sum(
            dispatcher.metric("ride_events_total", f'"{kind}"') for kind in _ANSWERS
        )

    with closing(Load(rig.settings, World(drivers))) as load:
        outcome = load.outcome
        load.run(drivers / _PINGS_PER_S + 1, 0, _PINGS_PER_S)
        load.run(15, capacity_per_s / 2, _PINGS_PER_S)
        before, began = rig.cpu_s(), time.monotonic()
        load.run(seconds, times * capacity_per_s, _PINGS_PER_S, watch_memory)
        cores, ended = rig.cores_since(before, seconds), time.monotonic()
        sent = sum(at >= began for at in outcome.asked_at.values())
        by_second = Counter(int(at - began) for at in outcome.matched_at.values() if at >= began)
        per_s = by_second.total() / seconds
        yield f"{sent / seconds:,.0f} requests/s for {seconds:g} s; {cores}"
        slowest = min(by_second[second] for second in range(int(seconds)))
        yield f"{per_s:,.0f} matches/s, {per_s / capacity_per_s:.0%} of capacity; {slowest:,} at the least"

        load.run(_RECOVERY_S + 10, _USUAL_PER_S, _PINGS_PER_S, watch_memory)
        load.run(_LONGEST_S, 0, _PINGS_PER_S, lambda: ask_due() and not unanswered())
        load.run(2, 0, _PINGS_PER_S)
        slow = [
            at for number, at in outcome.asked_at.items() if outcome.matched_at.get(number, math.inf) - at > 1
        ]
        p99 = percentile(outcome.latencies_ms(ended + _RECOVERY_S), 0.99)
        yield f"{_RECOVERY_S} s later p99 is {p99:,.0f} ms"
        yield f"the last rider to wait over 1 s came {max(slow, default=ended) - ended:.0f} s after its end"
        yield f"{unanswered():,.0f} of {len(outcome.asked_at):,} requests are unanswered"
        yield f"memory at its peak, in MB: {dict(peak_mb)}"
    yield from verdict_lines(audit(rig.settings, grace_s=0))


def shortage(rig: Rig, riders: int = 5000, cars: int = 200) -> Iterator[str]:
    """The cars appear just as the waiting rides renew their searches, and take one ride each."""
    _, matcher, _ = rig.start()
    with closing(Load(rig.settings, World(cars, cities=1, radius_m=8000), completes=False)) as load:
        for _ in range(riders):
            load.request()
        wait_for(lambda: matcher.metric("searches_total") >= riders, "the first searches")
        before, searches = rig.cpu_s(), matcher.metric("searches_total")
        load.run(30, 0, 0)
        searches = matcher.metric("searches_total") - searches
        yield f"{riders:,} riders wait for 30 s: {searches / riders:.1f} searches each"
        yield rig.cores_since(before, 30)
        searches = matcher.metric("searches_total")
        wait_for(lambda: matcher.metric("searches_total") > searches, "the renewals")
        began = time.monotonic()
        load.ping(cars)
        load.run(30, 0, 0, lambda: len(load.outcome.matched_at) == cars)
        took_s = [at - began for at in load.outcome.matched_at.values()]
        yield f"{cars} cars appear: {len(took_s)} are matched, the last after {max(took_s):.2f} s"

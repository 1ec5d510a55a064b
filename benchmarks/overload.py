"""Five times the requests that the system can match, for a minute."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from benchmarks.load import Load, World
from benchmarks.rig import Rig, memory_mb
from hexhail.audit.reader import audit, verdict_lines
from hexhail.simulator.tally import percentile
from topology.clock import Every

_DRIVERS = 20_000
_PINGS_PER_S = _DRIVERS / 4
_USUAL_PER_S = 50
_HEALTHY_MS = 1000
_LONGEST_S = 600
_ANSWERS = ("matched", "unmatched")


def overload(rig: Rig, capacity_per_s: float, seconds: float) -> Iterator[str]:
    workers = rig.start()
    peak_mb: Counter[str] = Counter()
    sample_due = Every(1)

    def watch_memory() -> bool:
        if sample_due():
            for worker in workers:
                peak_mb[worker.stage] = max(peak_mb[worker.stage], round(memory_mb(worker.pid)))
        return False

    with closing(Load(rig.settings, World(_DRIVERS))) as load:
        load.run(10, _USUAL_PER_S, _PINGS_PER_S, watch_memory)
        yield f"memory before, in MB: {dict(peak_mb)}"
        before = len(load.outcome.matched_at)
        load.run(seconds, 5 * capacity_per_s, _PINGS_PER_S, watch_memory)
        matched_per_s = (len(load.outcome.matched_at) - before) / seconds
        yield f"{5 * capacity_per_s:,.0f} requests/s for {seconds:g} s: {matched_per_s:,.0f} matches/s"

        ended = recovered = time.monotonic()
        answered = ended
        # Until every ride of the flood has its answer, and all has been well for 20 s.
        while time.monotonic() < min(max(answered, recovered) + 20, ended + _LONGEST_S):
            since = time.monotonic()
            load.run(4, _USUAL_PER_S, _PINGS_PER_S, watch_memory)
            load.run(_HEALTHY_MS / 1000, 0, _PINGS_PER_S)
            if percentile(load.outcome.latencies_ms(since), 0.99) > _HEALTHY_MS:
                recovered = time.monotonic()
            answers = sum(workers[-1].metric("ride_events_total", f'"{kind}"') for kind in _ANSWERS)
            if answers < len(load.outcome.asked_at):
                answered = time.monotonic()
        yield f"every request has its answer {answered - ended:.0f} s after its end"
        yield f"99% of new requests are matched within 1 s from {recovered - ended:.0f} s after its end"
        yield f"memory at its peak, in MB: {dict(peak_mb)}"
    yield from verdict_lines(audit(rig.settings, grace_s=0))

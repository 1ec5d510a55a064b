"""The real processors under faults. `--seeds N` runs more seeds, and `--seed N` replays one."""

import os
import subprocess
import sys
from collections import Counter
from functools import cache

import pytest

from processors.schema.commands import Grant
from processors.schema.topics import RIDE_STATE
from tests.processors.company import Company
from tests.processors.dispatcher.bench import Bench
from tests.processors.dispatcher.transitions import ROWS, watching_transitions
from tests.processors.test_hails import hails_whose_claims_were_lost
from tests.processors.test_reservations import book
from tests.simulation.losses import lose_and_repair
from tests.simulation.run import FIRST_SHARING_SEED, play, simulate
from tests.simulation.test_repair import plan_losses

pytestmark = pytest.mark.timeout(900)

SEEDS_PER_TEST = 300
SEEDS_PER_SHARING_SEED = 5
DAY_MS = 86_400_000
FAULTS = [
    *(f"{fate} {kind}" for fate in ("lost", "duplicated") for kind in ("proposal", "search", "report")),
    *(f"{stage} restart" for stage in ("gate", "matcher", "dispatcher")),
    *(f"probe's proposals {fate}" for fate in ("on time", "doubled", "later than the TTL")),
    *(
        f"probe's proposals {fate}"
        for fate in ("first one lost", "first two lost", "empty until the car comes")
    ),
    *("record read twice", "aborted batch", "stalled partition", "clock skew"),
    *("slow road router", "failing road router", "pickup off the map", "slow_road_searches"),
    *("tunnel", "resent batch", "coarse fix", "wild fix", "app restart"),
    *("buffer before a live ping", "buffer after a live ping"),
    "change of policy",
    *("solved_batches", "standing search", "shed by the gate", "shed by a matcher"),
]
MISCHIEF = [
    *("repeat request", "repeat action", "cancel before its request", "ping out of turn"),
    *("act as a stranger", "act out of turn", "act as rider", "act as operator", "act on no ride"),
    *("suspend", "reroute", "reach any stop", "lapse licence"),
]
OUTPUTS = [
    *("requested", "offered", "declined", "offer_expired", "matched", "enroute", "started"),
    *("completed", "cancelled", "unmatched", "adjusted", "rejected"),
    *("scheduled", "rescheduled", "arrived", "fare by quote", "fare by fee"),
    *("entered None", "left away", "left silent", "left trip", "left declined", "left suspended"),
    *(f"passed over as {why}" for why in ("busy", "silent", "unfit", "excluded")),
    *("chained offered", "chained matched", "chained started", "chained completed"),
    *("inbox offer", "inbox withdrawn", "inbox assigned", "inbox cancelled"),
    *("broadcast", "reserved", "unreserved", "rerouted", "stop_reached", "eta_changed", "wide_finds"),
    *("inbox plan", "inbox reserved", "inbox taken", "hail started", "hail completed", "hail unmatched"),
    *("joined offered", "joined matched", "approaching"),
]
REASONS = [
    *("no_driver", "drivers_taken", "not_searched", "not_accepted", "expired", "overloaded"),
    *("pickup_timeout", "trip_timeout", "rider_cancelled", "operator_cancelled", "operator_completed"),
    *("driver_cancelled", "driver_offline", "driver_on_other_trip", "reassigned"),
    *("unknown_ride", "wrong_rider", "wrong_driver", "not_allowed", "not_matched"),
    *("no_pickup_zone", "invalid_quote", "rider_busy", "no_show", "driver_silent", "redispatched"),
    *("too_early", "not_scheduled", "driver_excluded"),
    *("assign_pending", "driver_busy", "driver_suspended"),
    *("previous_trip_not_ended", "previous_trip_overran", "previous_trip_cancelled"),
    *("previous_trip_rerouted", "ride_changed", "shadow", "moved", "accept_pending", "reroute_pending"),
    *("driver_unlicensed", "driver_reserved", "reservation_conflict", "no_such_stop", "not_started"),
    *("plan_changed", "shared_ride"),
]


def sharing_seeds(total):
    return range(FIRST_SHARING_SEED, FIRST_SHARING_SEED + 1 + total // SEEDS_PER_SHARING_SEED)


def pytest_generate_tests(metafunc):
    if "seeds" in metafunc.fixturenames:
        only, total = metafunc.config.getoption("seed"), metafunc.config.getoption("seeds")
        seeds = range(total) if only is None else range(only, only + 1)
        parts = [seeds[at : at + SEEDS_PER_TEST] for at in range(0, len(seeds), SEEDS_PER_TEST)]
        if only is None:
            parts.append(sharing_seeds(total))
        metafunc.parametrize("seeds", parts, ids=[f"{part[0]}-{part[-1]}" for part in parts])


@cache
def run_all(seeds):
    """The problems by seed, and in how many seeds each thing was seen."""
    with watching_transitions() as moves:
        problems, seen = _run_all(seeds)
    return problems, seen + moves


def _run_all(seeds):
    problems, seen = {}, Counter()
    for seed in seeds:
        try:
            outcome = simulate(seed)
        except Exception as error:
            if len(seeds) == 1:
                raise
            problems[seed] = [repr(error)]
            continue
        seen.update(outcome.seen.keys())
        if outcome.problems:
            problems[seed] = outcome.problems
    return problems, seen


def test_promises_hold_under_faults(seeds):
    if problems := run_all(seeds)[0]:
        lines = [f"{len(problems)} of {len(seeds)} seeds fail"]
        for seed in list(problems)[:10]:
            lines += [f"pytest tests/simulation --seed {seed}", *(f"  {line}" for line in problems[seed][:5])]
        pytest.fail("\n".join(lines), pytrace=False)


def rows_beyond_a_seed():
    """A seed lasts minutes and loses no topic. These stories take the rows that need days, or a repair."""
    with watching_transitions() as moves:
        for seed in range(70, 80):
            play(seed, plan_losses)
        hails_whose_claims_were_lost()
        company = Company()
        book(company, "reserved", 60)
        lose_and_repair(company.cluster, [RIDE_STATE])
        company.wait(1)
        bench = Bench()
        bench.open("far ahead", pickup_at=bench.now_ms + 80 * DAY_MS)
        bench.wait(40 * DAY_MS)
        bench.hold_back(Grant)
        bench.open("hail", hailed_driver_id="d")
        bench.wait(DAY_MS)
    return moves


def test_every_fault_and_every_outcome_occurs(pytestconfig):
    if pytestconfig.getoption("seed") is not None:
        pytest.skip("one seed is being replayed")
    seen = (
        run_all(range(SEEDS_PER_TEST))[1] + run_all(sharing_seeds(SEEDS_PER_TEST))[1] + rows_beyond_a_seed()
    )
    assert [name for name in [*FAULTS, *MISCHIEF, *OUTPUTS, *REASONS, *ROWS] if not seen[name]] == []


def test_seed_writes_the_same_records_in_another_process(pytestconfig):
    script = "from tests.simulation.run import simulate; print(*(simulate(n).digest for n in (3, 2, 1)))"
    replay = subprocess.run(
        [sys.executable, "-c", script],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PYTHONHASHSEED": "random"},
        capture_output=True,
        text=True,
        check=True,
    )
    digests = [simulate(seed).digest for seed in (1, 2, 3)]
    assert replay.stdout.split() == digests[::-1]
    assert len(set(digests)) == 3


def test_a_gate_that_restarts_with_a_slower_clock_loses_no_operators_word():
    assert simulate(7012).problems == []

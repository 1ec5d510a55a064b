"""Today's stages take over in the middle of the former releases' own simulations."""

from collections import Counter

import pytest

from harness.release import RELEASES, has_release
from tests.upgrade.taking_over import stopped_midway, take_over

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not has_release(), reason="this copy has no git history with the releases"),
]

_IN_BOTH = {"Searching", "Offered", "Matched", "Started", "Unsettled", "Settled", "Closed", "search claim"}
_IN_BOTH |= {"open", "proposal", "action", "timeout", "claim", "release", "report"}
_IN_THE_LAST = {"Scheduled", "queue claim", "sightings", "holdchanged", "setsuspension"}


@pytest.mark.parametrize(
    ("commit", "kinds"), [*zip(RELEASES, (_IN_BOTH, _IN_BOTH | _IN_THE_LAST), strict=True)], ids=RELEASES
)
def test_no_promise_is_broken_and_each_plan_gets_its_stops(commit, kinds, request):
    problems, seen = {}, Counter()

    for stored in stopped_midway(commit, range(request.config.getoption("seeds") // 5)):
        problems[stored["seed"]], kinds_of_seed = take_over(stored)
        seen += kinds_of_seed

    assert {seed: found for seed, found in problems.items() if found} == {}
    assert kinds - seen.keys() == set()

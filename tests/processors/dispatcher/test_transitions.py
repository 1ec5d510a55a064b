"""A ride goes only where its table of transitions allows."""

import pytest

from processors.dispatcher.ride.stages import Enroute, Matched, Scheduled, Started
from processors.dispatcher.ride.transitions import BY_CAUSE_AND_STAGE, TRANSITIONS, Act
from tests.processors.dispatcher.bench import Bench


@pytest.mark.parametrize(
    "wrong", [lambda stage: Started(stage.assignment, stage.meter), lambda _: Scheduled()]
)
def test_step_that_gives_a_stage_outside_its_row_stops_the_batch(monkeypatch, wrong):
    bench, key = Bench(), (Act.DRIVER_ENROUTE, Matched)
    bench.propose("a", "d1")
    row, before = BY_CAUSE_AND_STAGE[key], dict(bench.state)
    assert row.targets == [Enroute]
    monkeypatch.setitem(BY_CAUSE_AND_STAGE, key, row._replace(step=lambda _, stage, __: wrong(stage)))

    with pytest.raises(AssertionError, match=r"driver_enroute cannot take a ride from Matched to S"):
        bench.act("a", "enroute", driverId="d1")

    assert (bench.state, bench.story("a")) == (before, ["requested", "matched"])


def test_no_row_hides_another():
    assert len(BY_CAUSE_AND_STAGE) == sum(len(row.causes) * len(row.sources) for row in TRANSITIONS)

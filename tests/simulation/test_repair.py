"""Topics are lost and repaired in the middle of the simulation, with commands on their way."""

import re
from functools import partial

import pytest

from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS, RIDE_STATE
from tests.simulation.checks import History, audit_passes, each_action_has_one_verdict, nothing_is_left
from tests.simulation.losses import lose_and_repair
from tests.simulation.run import FIRST_SHARING_SEED, play
from tests.simulation.traffic import DRIVING_MS

_OF_A_HOLD = re.compile(rb'{"type":"(claim|grant|release)"')
_ONCE_FAILED = (249, 792, 2627, 60, 3963, 78)
"""Three booked a driver twice. The others broke a queue, left a driver busy, and repeated a verdict."""


def plan_losses(world, cluster, unnoticed_ms=0):
    """Each comes just after a claim, a grant or a release is written, which is when it can do harm."""
    chance, write = world.chance, cluster.broker.write
    world.lost = []
    calm_at = world.agenda.now_ms + DRIVING_MS

    def lose(topics):
        now_ms = world.agenda.now_ms
        world.lost += [(command, now_ms) for command in lose_and_repair(cluster, topics, unnoticed_ms)]

    def write_and_maybe_lose(record):
        write(record)
        if _OF_A_HOLD.match(record.value or b"") and world.agenda.now_ms < calm_at and chance.random() < 0.15:
            lost = chance.sample(
                [DRIVER_HOLDS, RIDE_STATE, DISPATCH_COMMANDS], chance.choice([0, 1, 1, 1, 2, 3])
            )
            world.agenda.after(chance.choice([0, 0, 20]), lose, lost)

    cluster.broker.write = write_and_maybe_lose


def problems_of(seed, unnoticed_ms=0):
    world, cluster = play(seed, partial(plan_losses, unnoticed_ms=unnoticed_ms))
    # A request whose command was lost, and not sent again, must have a ride or have been too old by then.
    world.handled += reversed(world.lost)
    history = History(world, cluster)
    # An action for no ride, lost and then older than a window of seconds, is not sent again.
    verdicts = each_action_has_one_verdict(history) if history.window_ms > DRIVING_MS else ()
    return [*audit_passes(history), *verdicts, *nothing_is_left(history)]


@pytest.mark.slow
def test_no_driver_is_booked_twice_or_left_held_and_every_ride_ends(request):
    only, total = request.config.getoption("seed"), request.config.getoption("seeds")
    sharing = range(FIRST_SHARING_SEED, FIRST_SHARING_SEED + total // 15)
    seeds = [*range(total // 3), *sharing, *_ONCE_FAILED] if only is None else [only]

    assert {seed: problems for seed in seeds if (problems := problems_of(seed))} == {}


@pytest.mark.parametrize("seed", [46, 123])
def test_nothing_is_left_of_a_zone_whose_part_went_to_a_new_topic(seed):
    assert problems_of(seed, unnoticed_ms=1300) == []

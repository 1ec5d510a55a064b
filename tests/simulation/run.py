"""One seed's run: traffic and faults, then calm, then a last ride, then the checks."""

import hashlib
import random
from collections import Counter
from functools import cache
from typing import NamedTuple

from partitioners.regions import Router
from processors.records import DRIVER_INBOX
from processors.rules import Rules
from tests.simulation.checks import CHECKS, History
from tests.simulation.probe import probe
from tests.simulation.stages import DispatcherStage, GateStage, MatcherStage
from tests.simulation.traffic import DRIVING_MS, Traffic
from tests.simulation.world import World

_router = cache(Router)


class Outcome(NamedTuple):
    problems: list[str]
    seen: Counter
    """Faults, mischief, and the types and reasons of events and inbox messages but the probe's."""
    digest: str
    """Of every record written."""


def _rules(chance):
    return Rules(
        mode=chance.choice(["assign", "offer"]),
        trips_follow_pings=chance.random() < 0.85,
        partitions=chance.choice([1, 3, 6, 12]),
        region_resolution=chance.choice([4, 8, 9]),
        max_pickup_m=chance.choice([400, 700]),
        max_candidates=chance.choice([1, 3, 20]),
        driver_ttl_s=chance.choice([5, 15]),
        offer_timeout_s=chance.choice([0.6, 2, 6]),
        search_timeout_s=chance.choice([4, 10, 20]),
        pickup_timeout_s=chance.choice([3, 12, 1800]),
        trip_timeout_s=chance.choice([4, 15, 21_600]),
        dedupe_window_s=chance.choice([4, 12, 86_400]),
    )


def _plan_faults(world, kinds_of_stage):
    chance = world.chance

    def stall(reader, ms):
        world.seen["stalled partition"] += 1
        reader.stall(ms)

    for _ in range(chance.randint(0, 12)):
        at_ms, lasts_ms = chance.randrange(DRIVING_MS), chance.choice([50, 600, 2500, 7000, 16_000])
        stage = chance.choice(chance.choice(kinds_of_stage))
        if chance.random() < 0.5:
            world.after(at_ms, stage.restart, lasts_ms // 3)
        else:
            world.after(at_ms, stall, chance.choice(stage.readers), lasts_ms)
    world.after(DRIVING_MS, world.calm_down)


def simulate(seed):
    chance = random.Random(seed)
    rules = _rules(chance)
    world = World(chance, rules)
    router = _router(rules.partitions, rules.region_resolution, rules.max_pickup_m)
    partitions, workers = range(rules.partitions), min(rules.partitions, chance.randint(1, 3))
    matchers = [MatcherStage(world, router, partitions[number::workers]) for number in range(workers)]
    owners = world.chance.choice([1, 2, 3, len(partitions), len(partitions)])
    dispatchers = [
        DispatcherStage(world, router, partitions[n::owners]) for n in range(owners) if partitions[n:]
    ]
    _plan_faults(world, [[GateStage(world, router)], matchers, dispatchers])
    Traffic(world)
    world.run()
    problems = list(probe(world, matchers))

    history = History(world, dispatchers)
    problems += [problem for check in CHECKS for problem in check(history)]
    events = [event for event in history.events if event["rideId"] != "probe"]
    inbox = [message for message in history.values(DRIVER_INBOX) if message["rideId"] != "probe"]
    seen = world.seen + Counter(event["type"] for event in events)
    seen.update(event["reason"] for event in events if event["reason"])
    seen.update(f"inbox {message['type']}" for message in inbox)
    digest = hashlib.sha256(b"".join(b"%d%b" % (r.time_ms, r.value or b"") for r, _ in world.journal))
    return Outcome(problems, seen, digest.hexdigest())

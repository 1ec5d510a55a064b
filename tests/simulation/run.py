"""One seed's run: traffic and faults, then calm, then a last ride, then the checks."""

import hashlib
import random
from collections import Counter
from typing import NamedTuple

from processors.gate import admission as gate
from processors.matcher import admission as matcher
from processors.published import POLICY_KEY, policy_record
from processors.rules import Rules
from processors.schema.records import SHED_HEADER
from processors.schema.topics import DRIVER_INBOX, ZONE_EVENTS
from tests.simulation.checks import CHECKS, History
from tests.simulation.firm_checks import FIRM_CHECKS
from tests.simulation.policies import new_plan
from tests.simulation.policy_checks import POLICY_CHECKS
from tests.simulation.probe import probe
from tests.simulation.sharing_checks import SHARING_CHECKS
from tests.simulation.traffic import DRIVING_MS, Traffic
from tests.simulation.world import FlakyRoads, World
from topology.memory.cluster import Cluster

FIRST_SHARING_SEED = 1_000_000
"""From this seed on, most riders will share a car."""
_TINY_GATE = gate.BacklogLimits(gate.Backlog(2, 0), 100, gate.Backlog(2, 0), gate.Backlog(1, 0))
_TINY_MATCHER = matcher.SearchLimits(in_flight=1, queued=1, wait_ms=500, queued_while_shedding=1)
"""Limits at which ten riders are an overload."""


class Outcome(NamedTuple):
    problems: list[str]
    seen: Counter
    """Faults, mischief, and the types and reasons of events and inbox messages but the probe's."""
    digest: str
    """Of every record written."""


def _rules(chance):
    rules = Rules(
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
        batch_window_ms=chance.choice([0, 0, 100, 300]),
        chain_within_s=chance.choice([0, 4, 12]),
        pickup_speed_kmh=300,
        reposition=chance.random() < 0.1,
        schedule_lead_s=chance.choice([0, 3, 8]),
        no_show_wait_s=chance.choice([0.5, 2]),
        roads_timeout_ms=chance.choice([200, 1000]),
    )
    for_apps = {"approaching_s": 3, "keep_routes": True}
    return rules.model_copy(update=for_apps) if rules.partitions == 12 else rules


def _with_firms_day(rules, chance):
    own = {
        "mode": "shadow" if chance.random() < 0.04 else rules.mode,
        "broadcast_after_s": chance.choice([None, 0, 1, 3]),
        "broadcast_size": chance.choice([2, 10]),
        "widen_to_m": chance.choice([None, 1500, 1500]),
        "widen_after_s": chance.choice([0, 1, 3]),
        "reserve_before_s": chance.choice([0, 5, 1800]),
        "require_profile": chance.random() < 0.3,
        "test_products": ("verify",),
    }
    return rules.model_copy(update=own)


def _with_sharing(rules, chance):
    """Slow cars by estimate, so that ETAs change by enough to be told, and promises that bind."""
    limits = {"share_max_wait_s": chance.choice([90, 420]), "share_detour_s": chance.choice([10, 120])}
    return rules.model_copy(update=limits | {"pickup_speed_kmh": chance.choice([30, 60])})


def _cluster(world):
    chance = world.chance
    rules = _with_firms_day(_rules(chance), chance) if world.has_firms_day else _rules(chance)
    return Cluster(
        _with_sharing(rules, chance) if world.shares else rules,
        world.agenda,
        matcher_count=chance.randint(1, 3),
        dispatcher_count=chance.choice([1, 2, 3, 12, 12]),
        roads=chance.choice([None, None, FlakyRoads(world)]),
        conditions=world,
        gate_limits=chance.choice([gate.LIMITS, gate.LIMITS, _TINY_GATE]),
        matcher_limits=chance.choice([matcher.LIMITS] * 3 + [_TINY_MATCHER]),
    )


def _plan_policies(world, cluster):
    """Half the seeds have cities and zones, and half of those change their rules midway."""

    def publish():
        cluster.published.take(*policy_record(POLICY_KEY, new_plan(world.chance), world.agenda.now_ms)[1:3])
        world.policies.append((len(cluster.broker.history), cluster.published.policy))

    world.policies.append((0, cluster.published.policy))
    if world.chance.random() < 0.5:
        publish()
        if world.chance.random() < 0.5:
            world.seen["change of policy"] += 1
            world.agenda.after(world.chance.randrange(DRIVING_MS), publish)


def _plan_faults(world, cluster):
    chance, after = world.chance, world.agenda.after

    def restart(process, down_ms):
        world.seen[f"{process.kind} restart"] += 1
        # A gate's last commits may not have been stored.
        for reader, offset in process.committed.items() if process is cluster.gate else ():
            process.committed[reader] = max(0, offset - chance.choice([0, 1, 3, 20]))
            world.seen["record read twice"] += reader.offset - process.committed[reader]
        process.restart(down_ms)

    def stall(reader, ms):
        world.seen["stalled partition"] += 1
        reader.stall(ms)

    for _ in range(chance.randint(0, 12)):
        at_ms, lasts_ms = chance.randrange(DRIVING_MS), chance.choice([50, 600, 2500, 7000, 16_000])
        process = chance.choice(chance.choice([[cluster.gate], cluster.matchers, cluster.dispatchers]))
        if chance.random() < 0.5:
            after(at_ms, restart, process, lasts_ms // 3)
        else:
            after(at_ms, stall, chance.choice(process.readers), lasts_ms)
    after(DRIVING_MS, world.calm_down)


def play(seed, plan_more_faults=lambda world, cluster: None):
    world = World(random.Random(seed), has_firms_day=seed % 3 > 0, shares=seed >= FIRST_SHARING_SEED)
    cluster = _cluster(world)
    _plan_policies(world, cluster)
    _plan_faults(world, cluster)
    plan_more_faults(world, cluster)
    Traffic(world, cluster)
    world.run()
    return world, cluster


def history_of(seed):
    return History(*play(seed))


def simulate(seed):
    world, cluster = play(seed)
    problems = list(probe(world, cluster))

    history = History(world, cluster)
    problems += [
        problem
        for check in (*CHECKS, *POLICY_CHECKS, *FIRM_CHECKS, *SHARING_CHECKS)
        for problem in check(history)
    ]
    events = [event for event in history.events if event["rideId"] != "probe"]
    inbox = [message for message in history.values(DRIVER_INBOX) if message["rideId"] != "probe"]
    seen = world.seen + Counter(event["type"] for event in events)
    seen.update(event["reason"] for event in events if event["reason"])
    seen.update(f"chained {event['type']}" for event in events if event.get("afterRideId"))
    seen.update(f"joined {event['type']}" for event in events if len(event.get("stopOrder") or ()) > 2)
    seen.update(f"fare by {event['fareSource']}" for event in events if event.get("fareSource"))
    seen.update(f"{event['type']} {event['reason']}" for event in history.values(ZONE_EVENTS))
    turns = [event["queueTurn"] for event in events if event.get("queueTurn")]
    seen.update(f"passed over as {why}" for turn in turns for why in turn["passedOver"].values())
    seen.update(f"inbox {message['type']}" for message in inbox)
    seen.update(f"inbox {message['reason']}" for message in inbox if message.get("reason"))
    seen.update(f"hail {event['type']}" for event in events if event.get("hailedDriverId"))
    seen.update(
        name for name in ("solved_batches", "slow_road_searches", "wide_finds") if cluster.counts[name]
    )
    records = cluster.broker.history
    seen.update("shed by the gate" for record in records if SHED_HEADER in record.headers)
    digest = hashlib.sha256(b"".join(b"%d%b" % (each.time_ms, each.value or b"") for each in records))
    return Outcome(problems, +seen, digest.hexdigest())

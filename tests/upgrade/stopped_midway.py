"""Runs a former release's own simulation, and prints what each seed had stored at a moment midway.

That release's Python runs this, with its source on the path: `stopped_midway.py COMMIT FIRST_SEED END_SEED`.
"""

import pickle
import random
import sys
from types import SimpleNamespace

import orjson
from processors.dispatcher.outputs import event_record

from processors.dispatcher.ride import RIDE
from tests.simulation import run

INPUTS = "driver-events", "rider-requests", "ride-actions"


def first_release(seed, at_start):
    seen = SimpleNamespace(dispatchers=[])

    def plan_faults(world, kinds, planned=run._plan_faults):
        planned(world, kinds)
        seen.world, ((seen.gate,), _, seen.dispatchers) = world, kinds
        at_start(world.after, seen.dispatchers, snapshot)

    def snapshot():
        world, stages = seen.world, [seen.gate, *seen.dispatchers]
        places = {id(log): place for place, log in world.logs.items()}
        return {
            "at": world.now_ms,
            "written": len(world.journal),
            "offsets": {places[id(each.log)]: each.offset for stage in stages for each in stage.readers},
            "handled": [each for stage in seen.dispatchers for each in stage.handled],
            "state": {key: value for stage in seen.dispatchers for key, value in stage.state.items()},
        }

    usual, run._plan_faults, run.probe = run._plan_faults, plan_faults, lambda *_: []
    run.simulate(seed)
    run._plan_faults = usual
    history = [(*record, headers) for record, headers in seen.world.journal]
    return seen.world.rules, history, [], {}, lambda ride: event_record(ride, "rejected", 0, None, None)


def last_release(seed, at_start):
    from processors.published import Published

    publications, take = [], Published.take

    def note(published, key, value):
        publications.append((key, value))
        take(published, key, value)

    def snapshot(world, cluster):
        cluster.gate.commit()
        offsets = {each: each.offset for stage in cluster.dispatchers for each in stage.readers}
        offsets |= cluster.gate.committed
        return {
            "at": world.agenda.now_ms,
            "written": len(cluster.broker.history),
            "offsets": {(each.topic, each.partition): offset for each, offset in offsets.items()},
            "handled": [*world.handled],
            "state": {key: value for each in cluster.dispatchers for key, value in each.store.values.items()},
        }

    def event_of(ride):
        return event_record(ride, cluster.published.policy.under(ride.terms), "rejected", 0, None, None)

    Published.take = note
    world, cluster = run.play(
        seed,
        lambda world, cluster: at_start(
            world.agenda.after, cluster.dispatchers, lambda: snapshot(world, cluster)
        ),
    )
    Published.take = take
    policies = [(place, *each) for (place, _), each in zip(world.policies[1:], publications, strict=True)]
    return cluster.rules, [*map(tuple, cluster.broker.history)], policies, world.quotes, event_of


def stopped_midway(play, seed):
    chance, stored = random.Random(seed), {}

    def at_start(after, dispatchers, snapshot):
        # Some partitions fall behind first, which leaves commands unread.
        stop_ms = chance.randrange(3000, 30_000)
        for reader in (each for dispatcher in dispatchers for each in dispatcher.readers):
            behind_ms = chance.choice([0, 0, 50, 300, 1500])
            after(stop_ms - behind_ms, reader.stall, behind_ms)
        after(stop_ms, lambda: stored.update(snapshot()))

    rules, history, policies, quotes, event_of = play(seed, at_start)
    written = stored.pop("written")
    rides = {
        key: RIDE.decode(value)
        for (topic, _, key), value in stored.pop("state").items()
        if topic == "ride-state" and b'"request":' in value
    }
    return stored | {
        "seed": seed,
        "rules": rules.model_dump(exclude_unset=True),
        "history": history[:written],
        "later_inputs": [each for each in history[written:] if each[0] in INPUTS],
        "policies": [each for each in policies if each[0] <= written],
        "quotes": quotes,
        "rides": {key: (orjson.loads(event_of(ride).value), ride.due_at) for key, ride in rides.items()},
    }


if __name__ == "__main__":
    commit, *seeds = sys.argv[1:]
    play = first_release if commit == "cb8aa11" else last_release
    pickle.dump([stopped_midway(play, seed) for seed in range(*map(int, seeds))], sys.stdout.buffer)

"""One more ride once all has settled. With one car and one rider, nothing excuses a miss."""

from itertools import count

import orjson

from hexhail.client import input_record
from hexhail.simulator.scenarios import MIDTOWN
from processors.rules import to_ms
from processors.schema.topics import DRIVER_EVENTS, DRIVER_HOLDS, MATCHED_RIDES, RIDE_ACTIONS, RIDER_REQUESTS
from tests.simulation.world import MOST_SKEW_MS

_PLACE = {"latitude": MIDTOWN[0], "longitude": MIDTOWN[1]}


def probe(world, cluster):
    """Yields what is wrong. The proposals meet one fault that the protocol must shrug off."""
    # A stall with nothing to read leaves no event behind, so it can outlast the run.
    for log in cluster.broker.logs.values():
        for reader in log.readers:
            reader.stalled_until = 0
    rules, history, after, write = (
        cluster.published.policy.at(MIDTOWN).rules,
        cluster.broker.history,
        world.agenda.after,
        cluster.broker.write,
    )
    ttl_ms = to_ms(rules.driver_ttl_s)
    faults = ["on time", "first one lost", "doubled", "empty until the car comes"]
    if rules.search_timeout_s > 5:
        faults.append("first two lost")
    if ttl_ms + 3000 < min(to_ms(rules.search_timeout_s), to_ms(rules.dedupe_window_s)):
        faults.append("later than the TTL")
    if rules.mode == "offer" and rules.broadcast_after_s is not None:
        # A broadcast takes a search of its own, by which time the car's only ping may be stale.
        faults = [each for each in faults if "lost" not in each and "TTL" not in each]
    fault = world.chance.choice(faults)
    world.seen[f"probe's proposals {fault}"] += 1
    proposals = count(1)

    def arrivals_ms():
        if fault == "later than the TTL":
            return [ttl_ms + 2 * MOST_SKEW_MS]
        if next(proposals) <= {"first one lost": 1, "first two lost": 2}.get(fault, 0):
            return []
        return [0, 0] if fault == "doubled" else [0]

    def accept_when_offered(tries):
        if any(b'"type":"offer"' in (record.value or b"") for record in history[start:]):
            action = {"rideId": "probe", "action": "accept", "driverId": "d0", "actionId": "probe"}
            write(input_record(RIDE_ACTIONS, "probe", action))
        elif tries:
            after(50, accept_when_offered, tries - 1)

    world.proposal_arrivals_ms = arrivals_ms
    start = len(history)
    claims = max((hold["lastToken"] for hold in _values(history, DRIVER_HOLDS, b"d0")), default=0)
    request = {"rideId": "probe", "riderId": "probe", **_PLACE}
    if rules.require_profile:
        profile = {
            "action": "set_profile",
            "driverId": "d0",
            "operatorId": "o1",
            "licensedUntil": "2099-01-01",
        }
        write(input_record(RIDE_ACTIONS, "d0", profile))
    # The third search comes after the shortest TTL.
    for ping_ms in {"empty until the car comes": [1000], "first two lost": [0, 3000]}.get(fault, [0]):
        after(ttl_ms + ping_ms, write, input_record(DRIVER_EVENTS, "d0", {"driverId": "d0", **_PLACE}))
    after(ttl_ms + 100, write, input_record(RIDER_REQUESTS, "probe", request))
    if rules.mode == "offer":
        after(ttl_ms + 200, accept_when_offered, 500)
    world.run()

    found = [(m["driverId"], m["driverVersion"]) for m in _values(history[start:], MATCHED_RIDES)]
    if found != [("d0", claims + 1)]:
        yield f"with proposals {fault}, the last ride got {found}, not d0 at the first claim"


def _values(records, topic, key=None):
    return [orjson.loads(r.value) for r in records if r.topic == topic and key in (None, r.key)]

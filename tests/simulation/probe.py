"""One more ride once all has settled. With one car and one rider, nothing excuses a miss."""

import orjson

from hexhail.client import input_record
from hexhail.simulator.scenarios import MIDTOWN
from processors.records import DRIVER_EVENTS, DRIVER_HOLDS, MATCHED_RIDES, RIDE_ACTIONS, RIDER_REQUESTS
from processors.rules import to_ms
from tests.simulation.world import MOST_SKEW_MS

_PLACE = {"latitude": MIDTOWN[0], "longitude": MIDTOWN[1]}


def probe(world, matchers):
    """Yields what is wrong. The proposals meet one fault that the protocol must shrug off."""
    # A stall with nothing to read leaves no event behind, so it can outlast the run.
    for readers in world.readers.values():
        for reader in readers:
            reader.stalled_until = 0
    rules = world.rules
    ttl_ms = to_ms(rules.driver_ttl_s)
    faults = ["on time", "first one lost", "doubled", "empty until the car comes"]
    if rules.search_timeout_s > 5:
        faults.append("first two lost")
    if ttl_ms + 3000 < min(to_ms(rules.search_timeout_s), to_ms(rules.dedupe_window_s)):
        faults.append("later than the TTL")
    fault = world.chance.choice(faults)
    world.seen[f"probe's proposals {fault}"] += 1
    proposals = []

    def propose(proposal):
        proposals.append(proposal)
        if fault == "later than the TTL":
            world.after(ttl_ms + 2 * MOST_SKEW_MS, world.write, proposal)
        elif len(proposals) > {"first one lost": 1, "first two lost": 2}.get(fault, 0):
            for _ in range(2 if fault == "doubled" else 1):
                world.write(proposal)

    def accept_when_offered(tries):
        if any(b'"type":"offered"' in (record.value or b"") for record, _ in world.journal[start:]):
            action = {"rideId": "probe", "action": "accept", "driverId": "d0", "actionId": "probe"}
            world.write(input_record(RIDE_ACTIONS, "probe", action))
        elif tries:
            world.after(250, accept_when_offered, tries - 1)

    for matcher in matchers:
        matcher.propose = propose
    start = len(world.journal)
    claims = max((hold["version"] for hold in _values(world.journal, DRIVER_HOLDS, b"d0")), default=0)
    request = {"rideId": "probe", "riderId": "probe", **_PLACE}
    ping_ms = ttl_ms + (1000 if fault == "empty until the car comes" else 0)
    world.after(ping_ms, world.write, input_record(DRIVER_EVENTS, "d0", {"driverId": "d0", **_PLACE}))
    world.after(ttl_ms + 100, world.write, input_record(RIDER_REQUESTS, "probe", request))
    if rules.mode == "offer":
        world.after(ttl_ms + 200, accept_when_offered, 100)
    world.run()

    found = [(m["driverId"], m["driverVersion"]) for m in _values(world.journal[start:], MATCHED_RIDES)]
    if found != [("d0", claims + 1)]:
        yield f"with proposals {fault}, the last ride got {found}, not d0 at the first claim"


def _values(journal, topic, key=None):
    return [orjson.loads(r.value) for r, _ in journal if r.topic == topic and key in (None, r.key)]

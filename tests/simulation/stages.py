"""The real processors, joined to the world's Kafka as `topology` joins them to a real one."""

from collections import Counter

from processors.dispatcher.batch import Batch, timeout_record
from processors.dispatcher.ride import RIDE
from processors.gate.actions import route_action
from processors.gate.pings import HALO_HEADERS, PingGate
from processors.gate.requests import route_request
from processors.matcher.worker import Matcher
from processors.messages import HOLD, REQUEST, SEARCH, Search
from processors.records import (
    DISPATCH_COMMANDS,
    DRIVER_EVENTS,
    DRIVER_HOLDS,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    RIDE_ACTIONS,
    RIDE_SEARCHES,
    RIDE_STATE,
    Outgoing,
)
from processors.rules import to_ms
from tests.processors.matcher.cluster import DictCellStore, Message
from tests.simulation.world import INPUT_PARTITIONS, INPUTS, Reader

_STALE_SEARCH_MS = 10_000


class GateStage:
    def __init__(self, world, router):
        self._world = world
        self._router = router
        self.readers = [
            Reader(world, topic, partition, self._take)
            for topic in INPUTS
            for partition in range(INPUT_PARTITIONS)
        ]
        self._start()

    def restart(self, down_ms):
        """Loses the memo, and reads again what it had not committed: at worst, a lot."""
        self._world.seen["gate restart"] += 1
        self._start()
        for reader in self.readers:
            reader.stall(down_ms)
            rewind = min(reader.offset, self._world.chance.choice([0, 1, 3, 20]))
            self._world.seen["record read twice"] += rewind
            reader.seek(reader.offset - rewind)

    def _start(self):
        self._pings = PingGate(self._world.rules, self._router, Counter())
        self._skew_ms = self._world.skew_ms()

    def _take(self, batch):
        now_ms = self._world.now_ms + self._skew_ms
        self._pings.forget(now_ms)
        for record, _ in batch:
            for outgoing in self._route(record, now_ms):
                self._world.write(outgoing)

    def _route(self, record, now_ms):
        if record.topic == RIDE_ACTIONS:
            return route_action(record, now_ms)
        if record.topic != DRIVER_EVENTS:
            return route_request(record, self._router, now_ms)
        key, value, partitions = self._pings.route(record.value, record.time_ms, now_ms) or (None, None, ())
        return [
            Outgoing(DRIVER_LOCATIONS, key, value, partition, HALO_HEADERS if copy else ())
            for copy, partition in enumerate(partitions)
        ]


class MatcherStage:
    def __init__(self, world, partitions):
        self._world = world
        self._holds = [
            Reader(world, DRIVER_HOLDS, partition, self._take_holds)
            for partition in range(world.rules.partitions)
        ]
        self._pings = [Reader(world, DRIVER_LOCATIONS, each, self._take_pings) for each in partitions]
        searches = [
            Reader(world, topic, partition, self._take_searches)
            for topic in (ENRICHED_REQUESTS, RIDE_SEARCHES)
            for partition in partitions
        ]
        self.readers = self._holds + self._pings + searches
        self.propose = self._propose_unreliably
        self._start()

    def restart(self, down_ms):
        self._world.seen["matcher restart"] += 1
        for reader in self.readers:
            reader.stall(down_ms)
        self._world.after(down_ms, self._rebuild)

    def _start(self):
        self._matcher = Matcher(self._world.rules, DictCellStore(), Counter())
        self._skew_ms = self._world.skew_ms()

    def _rebuild(self):
        self._start()
        since_ms = self._world.now_ms + self._skew_ms - to_ms(self._world.rules.driver_ttl_s)
        for reader in self._holds:
            reader.offset = 0
            reader.catch_up()
        for reader in self._pings:
            reader.offset = sum(record.time_ms < since_ms for record, _ in reader.log)
            reader.catch_up()

    def _take_holds(self, batch):
        for record, _ in batch:
            self._report(self._matcher.take_hold(HOLD.decode(record.value)))

    def _take_pings(self, batch):
        messages = [Message(record.value, headers or None) for record, headers in batch]
        self._report(self._matcher.take_pings(messages, self._refuse))
        self._matcher.index.sweep(self._world.now_ms + self._skew_ms)

    def _take_searches(self, batch):
        now_ms = self._world.now_ms + self._skew_ms
        for record, _ in batch:
            if now_ms - record.time_ms > _STALE_SEARCH_MS:
                continue
            if record.topic == ENRICHED_REQUESTS:
                search = Search(REQUEST.decode(record.value), record.partition, [])
            else:
                search = SEARCH.decode(record.value)
            self.propose(self._matcher.answer(search, now_ms))

    def _propose_unreliably(self, proposal):
        send_unreliably(self._world, proposal, "proposal")

    def _report(self, reports):
        for report in reports:
            send_unreliably(self._world, report, "report")

    def _refuse(self, message, reason):
        raise AssertionError(f"the matcher refused {message}: {reason}")


class DispatcherStage:
    """The owner of some partitions. Each is read at its own pace."""

    def __init__(self, world, router, partitions):
        self._world = world
        self._router = router
        self._partitions = partitions
        self.readers = [Reader(world, DISPATCH_COMMANDS, each, self._transact) for each in partitions]
        self.handled = []
        """Each committed command, with this stage's time."""
        self._restore()

    def restart(self, down_ms):
        self._world.seen["dispatcher restart"] += 1
        for reader in self.readers:
            reader.stall(down_ms)
        self._restore()

    def _restore(self):
        self._skew_ms = self._world.skew_ms()
        self._timers = {}
        latest = {
            (topic, partition, record.key): record.value
            for topic in (RIDE_STATE, DRIVER_HOLDS)
            for partition in self._partitions
            for record, _ in self._world.logs[topic, partition]
        }
        self.state = {place: value for place, value in latest.items() if value is not None}
        for (topic, partition, key), value in self.state.items():
            if topic == RIDE_STATE:
                self._arm((partition, key), RIDE.decode(value).due_at)

    def _transact(self, records):
        world = self._world
        now_ms = world.now_ms + self._skew_ms
        batch = Batch(world.rules, self._router, lambda *place: self.state.get(place), self._partitions)
        for record, _ in records:
            batch.handle(record, now_ms)
        changes = batch.changes()
        if world.suffers("aborted batch"):
            return False
        self.handled += [(record.value, now_ms) for record, _ in records]
        for outgoing in batch.effects.records:
            world.write(outgoing)
        for topic, partition, key, value, due_at in changes:
            world.write(Outgoing(topic, key, value, partition))
            if value is None:
                del self.state[topic, partition, key]
            else:
                self.state[topic, partition, key] = value
            if topic == RIDE_STATE:
                self._arm((partition, key), due_at)
        for search in batch.effects.searches:
            send_unreliably(world, search, "search")
        return True

    def _arm(self, key, due_at):
        # As in the real store, a timer that has fired is set again only by a new time or a restart.
        if due_at is None:
            self._timers.pop(key, None)
        elif key not in self._timers or self._timers[key][0] != due_at:
            timer = self._timers[key] = [due_at]
            self._world.after(due_at - self._skew_ms - self._world.now_ms, self._fire, key, timer)

    def _fire(self, key, timer):
        if self._timers.get(key) is not timer:
            return
        if (stalled_ms := min(each.stalled_until for each in self.readers) - self._world.now_ms) > 0:
            self._world.after(stalled_ms, self._fire, key, timer)
        else:
            self._world.write(timeout_record(*key, timer[0]))


def send_unreliably(world, record, kind):
    """All that is sent outside a transaction."""
    if world.suffers(f"lost {kind}"):
        return
    world.write(record)
    if world.suffers(f"duplicated {kind}"):
        world.after(world.chance.choice([0, world.delay_ms(), 5000]), world.write, record)

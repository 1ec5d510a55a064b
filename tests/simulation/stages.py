"""The real processors, joined to the world's Kafka as `topology` joins them to a real one."""

from collections import Counter

from processors.dispatcher.batch import Batch, timeout_record
from processors.dispatcher.ride import RIDE
from processors.gate.stage import Gate
from processors.matcher import stage as matcher
from processors.matcher.reservations import RESERVATION_MS
from processors.messages import OPEN_DELAY_MS
from processors.records import (
    DEAD_LETTERS,
    DISPATCH_COMMANDS,
    DRIVER_HOLDS,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    RIDE_SEARCHES,
    RIDE_STATE,
    RIDER_REQUESTS,
    SURGE_PRICES,
    Outgoing,
)
from processors.rules import to_ms
from processors.stage import RecordList, one_by_one
from tests.processors.matcher.cluster import DictCellStore, FixedShards
from tests.simulation.world import INPUT_PARTITIONS, INPUTS, Reader


def _records(batch):
    return RecordList(batch[0].record.topic, [record._replace(headers=headers) for record, headers in batch])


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
        # As a real gate does before each commit. Those that it lost it would read again.
        self._send(self._gate.flush())
        self._start()
        for reader in self.readers:
            reader.stall(down_ms)
            rewind = min(reader.offset, self._world.chance.choice([0, 1, 3, 20]))
            self._world.seen["record read twice"] += rewind
            reader.seek(reader.offset - rewind)

    def _start(self):
        self._gate = Gate(self._world.rules, FixedShards(self._router), Counter())
        self._skew_ms = self._world.skew_ms()

    def _take(self, batch):
        now_ms = self._world.now_ms + self._skew_ms
        self._send(self._gate.take(_records(batch), now_ms))
        if batch[0].record.topic == RIDER_REQUESTS:
            self._world.after(OPEN_DELAY_MS, self._tick)

    def _tick(self):
        self._send(self._gate.tick(self._world.now_ms + self._skew_ms))

    def _send(self, outputs):
        for outgoing in one_by_one(outputs):
            assert outgoing.topic != DEAD_LETTERS, outgoing
            self._world.write(outgoing)


class MatcherStage:
    def __init__(self, world, router, partitions):
        self._world = world
        self._router = router
        self._partitions = partitions
        every = range(world.rules.partitions)
        self._holds = [Reader(world, DRIVER_HOLDS, each, self._take) for each in every]
        self._pings = [Reader(world, DRIVER_LOCATIONS, each, self._take) for each in partitions]
        searches = [
            Reader(world, topic, partition, self._take)
            for topic in (ENRICHED_REQUESTS, RIDE_SEARCHES)
            for partition in partitions
        ]
        self.readers = self._holds + self._pings + searches
        self.propose = self._propose_unreliably
        self._tick_is_set = False
        self._start()

    def restart(self, down_ms):
        self._world.seen["matcher restart"] += 1
        for reader in self.readers:
            reader.stall(down_ms)
        self._world.after(down_ms, self._start)

    def _start(self):
        world = self._world
        self._stage = matcher.MatcherStage(
            world.rules, FixedShards(self._router), DictCellStore(), None, Counter()
        )
        self._stage.assign(set(self._partitions))
        self._skew_ms = world.skew_ms()
        since_ms = world.now_ms + self._skew_ms - to_ms(world.rules.driver_ttl_s)
        for reader in self._holds:
            reader.offset = 0
            reader.catch_up()
        self._stage.caught_up(DRIVER_HOLDS)
        for reader in self._pings:
            reader.offset = sum(record.time_ms < since_ms for record, _ in reader.log)
            reader.catch_up()
        self._stage.caught_up(DRIVER_LOCATIONS)

    def _take(self, batch):
        if batch:
            assert self._stage.wants(batch[0].record.topic)
            self._send(self._stage.take(_records(batch), self._world.now_ms + self._skew_ms))
            self._tick()

    def _tick(self, was_set=False):
        """A real stage ticks all the time. This one stops when no reservation is left to run out."""
        self._send(self._stage.tick(self._world.now_ms + self._skew_ms))
        self._tick_is_set &= not was_set
        if self._stage.matcher.reservations.ride_of and not self._tick_is_set:
            self._tick_is_set = True
            self._world.after(RESERVATION_MS // 2, self._tick, True)

    def _send(self, outputs):
        for output in outputs:
            assert output.topic != DEAD_LETTERS, output
            if output.value.startswith(b'{"type":"proposal"'):
                self._world.seen["standing search"] += b'"standing":true' in output.value
                self.propose(output)
            elif output.topic != SURGE_PRICES:
                send_unreliably(self._world, output, "report")

    def _propose_unreliably(self, proposal):
        send_unreliably(self._world, proposal, "proposal")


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

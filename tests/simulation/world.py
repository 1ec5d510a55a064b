"""A clock, a source of chance and a Kafka, all in memory and all decided by one seed."""

import heapq
import random
from collections import Counter, defaultdict
from itertools import count
from typing import NamedTuple

from partitioners.murmur2 import key_to_partition
from processors.records import BY_KEY, DRIVER_EVENTS, RIDE_ACTIONS, RIDER_REQUESTS, Incoming

START_MS = 1_798_217_540_000
INPUTS = (DRIVER_EVENTS, RIDER_REQUESTS, RIDE_ACTIONS)
INPUT_PARTITIONS = 2
MOST_SKEW_MS = 400
"""Of a stage's clock from the true time, either way."""
CALM_DELAY_MS = 5
_MOST_STEPS = 100_000


class Stored(NamedTuple):
    record: Incoming
    headers: tuple


class World:
    def __init__(self, chance: random.Random, rules):
        self.chance = chance
        self.rules = rules
        self.now_ms = START_MS
        self.seen = Counter()
        """The faults and the mischief that took place."""
        self.fault_rate = chance.choice([0.02, 0.1, 0.25])
        self.longest_delay_ms = chance.choice([CALM_DELAY_MS, 50, 400, 1500])
        self.logs = defaultdict(list)
        self.journal = []
        """Every record of every topic, in the order written."""
        self.readers = defaultdict(list)
        self._agenda = []
        self._turns = count()

    def calm_down(self):
        self.fault_rate, self.longest_delay_ms = 0, CALM_DELAY_MS

    def suffers(self, fault):
        if self.chance.random() >= self.fault_rate:
            return False
        self.seen[fault] += 1
        return True

    def delay_ms(self):
        return 1 + int(self.chance.random() ** 3 * self.longest_delay_ms)

    def skew_ms(self):
        skew_ms = self.chance.choice([0, self.chance.randint(-MOST_SKEW_MS, MOST_SKEW_MS)])
        self.seen["clock skew"] += skew_ms != 0
        return skew_ms

    def after(self, ms, work, *arguments):
        heapq.heappush(self._agenda, (self.now_ms + max(ms, 0), next(self._turns), work, arguments))

    def run(self):
        """Until nothing is left to happen, which takes every ride's purge."""
        for _ in range(_MOST_STEPS):
            if not self._agenda:
                return
            self.now_ms, _, work, arguments = heapq.heappop(self._agenda)
            work(*arguments)
        raise AssertionError("the stages never settle")

    def write(self, outgoing):
        topic, key, value, partition, headers = outgoing
        if partition == BY_KEY:
            partitions = INPUT_PARTITIONS if topic in INPUTS else self.rules.partitions
            partition = key_to_partition(key or b"", partitions)
        log = self.logs[topic, partition]
        stored = Stored(Incoming(topic, partition, len(log), self.now_ms, key, value), headers)
        log.append(stored)
        self.journal.append(stored)
        for reader in self.readers[topic, partition]:
            reader.wake()


class Reader:
    """Reads one partition in order, in batches, each after a delay. `take` returns False to abort one."""

    def __init__(self, world, topic, partition, take):
        self._world = world
        self._take = take
        self._awake = False
        self.log = world.logs[topic, partition]
        self.offset = 0
        self.stalled_until = 0
        world.readers[topic, partition].append(self)

    def wake(self):
        if not self._awake and self.offset < len(self.log):
            self._awake = True
            self._world.after(self._world.delay_ms(), self._poll)

    def stall(self, ms):
        self.stalled_until = max(self.stalled_until, self._world.now_ms + ms)

    def seek(self, offset):
        self.offset = max(offset, 0)
        self.wake()

    def catch_up(self):
        batch, self.offset = self.log[self.offset :], len(self.log)
        self._take(batch)

    def _poll(self):
        world = self._world
        if world.now_ms < self.stalled_until:
            world.after(self.stalled_until - world.now_ms + world.delay_ms(), self._poll)
            return
        batch = self.log[self.offset : self.offset + world.chance.choice([1, 4, 50, 50])]
        if batch and self._take(batch) is not False:
            self.offset += len(batch)
        self._awake = False
        self.wake()

"""The faults that the in-memory cluster meets, all decided by one seed."""

from collections import Counter
from concurrent.futures import Future

from processors.matcher.roads import RoadTimes
from processors.schema.topics import RIDE_SEARCHES, SURGE_PRICES
from topology.memory.agenda import Agenda
from topology.memory.conditions import Conditions

START_MS = 1_798_217_540_000
MOST_SKEW_MS = 400
"""Of a stage's clock from the true time, either way."""
CALM_DELAY_MS = 5
_MOST_STEPS = 200_000


class World(Conditions):
    def __init__(self, chance, has_firms_day=False, shares=False):
        self.chance = chance
        self.shares = shares
        """Whether most riders will share a car."""
        self.has_firms_day = has_firms_day
        """Whether rides have stops, broadcasts, reservations, hails and licences."""
        self.agenda = Agenda(START_MS)
        self.seen = Counter()
        """The faults and the mischief that took place."""
        self.fault_rate = chance.choice([0.02, 0.1, 0.25])
        self.longest_delay_ms = chance.choice([CALM_DELAY_MS, 50, 400, 1500])
        self.handled = []
        """Each committed command, with its dispatcher's time."""
        self.policies = []
        """Each that was in force, with how many records had been written before."""
        self.quotes = {}
        """By `quoteId`, the fare and the expiry of each that is genuine."""
        self.proposal_arrivals_ms = lambda: self._arrivals_ms("proposal")

    def run(self):
        """Until nothing is left to happen, which takes every ride's purge."""
        self.agenda.run(most_steps=_MOST_STEPS)

    def calm_down(self):
        self.fault_rate, self.longest_delay_ms = 0, CALM_DELAY_MS

    def suffers(self, fault):
        if self.chance.random() >= self.fault_rate:
            return False
        self.seen[fault] += 1
        return True

    def delay_ms(self):
        return 1 + int(self.chance.random() ** 3 * self.longest_delay_ms)

    def batch_size(self):
        return self.chance.choice([1, 4, 50, 50])

    def skew_ms(self):
        skew_ms = self.chance.choice([0, self.chance.randint(-MOST_SKEW_MS, MOST_SKEW_MS)])
        self.seen["clock skew"] += skew_ms != 0
        return skew_ms

    def commits(self, commands, at_ms):
        if self.suffers("aborted batch"):
            return False
        self.handled += [(command.value, at_ms) for command in commands]
        return True

    def arrivals_ms(self, record):
        if record.value.startswith(b'{"type":"proposal"'):
            self.seen["standing search"] += b'"standing":true' in record.value
            self.seen["shed by a matcher"] += b'"unsearched":"overloaded"' in record.value
            return self.proposal_arrivals_ms()
        return self._arrivals_ms({RIDE_SEARCHES: "search", SURGE_PRICES: "price"}.get(record.topic, "report"))

    def _arrivals_ms(self, kind):
        if self.suffers(f"lost {kind}"):
            return []
        return (
            [0, self.chance.choice([0, self.delay_ms(), 5000])] if self.suffers(f"duplicated {kind}") else [0]
        )


class FlakyRoads:
    """A road router that is slow, fails, or does not know the place. Its times are arbitrary."""

    capacity = 2

    def __init__(self, world):
        self._world = world

    def ask(self, query):
        future, world = Future(), self._world
        world.agenda.after(
            3000 if world.suffers("slow road router") else world.delay_ms(), self._answer, query, future
        )
        return future

    def _answer(self, query, future):
        world = self._world
        if future.cancelled():
            return
        if world.suffers("failing road router"):
            future.set_exception(ConnectionError())
        elif world.suffers("pickup off the map"):
            future.set_result(RoadTimes(None))
        else:
            pickup_s = [world.chance.uniform(10, 300) for _ in query.origins]
            legs_s = [world.chance.choice([None, world.chance.uniform(0, 60)]) for _ in query.legs]
            future.set_result(RoadTimes(pickup_s, (900, 120), legs_s))

"""The in-memory cluster's gate and matchers, for tests that set the clock and play the dispatcher."""

from itertools import count

import orjson

from partitioners.cells import point_to_cell
from processors.dispatcher.ride.context import watch_of
from processors.gate.requests import route_request
from processors.matcher.inquiries import InquiryHandler
from processors.rules import Rules, to_ms
from processors.schema.commands import COMMAND, addressee
from processors.schema.drivers import DRIVER, Booking, Driver, Profile, Registration
from processors.schema.inquiries import INQUIRY, REPLY, QuoteInquiry
from processors.schema.records import Incoming, Outgoing
from processors.schema.requests import REQUEST
from processors.schema.searches import MAX_PROPOSED, Search
from processors.schema.topics import (
    DEAD_LETTERS,
    DISPATCH_COMMANDS,
    DRIVER_EVENTS,
    DRIVER_HOLDS,
    ENRICHED_REQUESTS,
    INQUIRIES,
    RIDER_REQUESTS,
)
from processors.sweeping import Sweeper
from tests.processors.batches import START_MS
from topology.memory.agenda import Agenda
from topology.memory.cluster import Cluster
from topology.memory.stores import MemoryCellStore


def to_command(record):
    command = COMMAND.decode(record.value)
    assert (record.topic, record.key) == (DISPATCH_COMMANDS, addressee(command))
    return command


class Matching:
    """With `workers`, that many matchers share the partitions. By default each has one."""

    def __init__(self, new_store=MemoryCellStore, workers=None, shapes=None, **settings):
        self.rules = rules = Rules(**settings)
        self._cluster = cluster = Cluster(
            rules,
            Agenda(START_MS),
            workers or rules.partitions,
            0,
            new_cell_store=new_store,
            shapes=shapes or {},
            ticks=False,
        )
        self.counts, self.published = cluster.counts, cluster.published
        self.stores = [each.store for each in cluster.matchers]
        self.stages = [each.stage for each in cluster.matchers]
        self.matchers = [stage.searcher for stage in self.stages]
        self._sweepers = [Sweeper(each.index, to_ms(rules.driver_ttl_s)) for each in self.matchers]
        self._offsets = count()

    @property
    def now_ms(self):
        return self._cluster.agenda.now_ms

    @now_ms.setter
    def now_ms(self, now_ms):
        self._cluster.agenda.now_ms = now_ms

    @property
    def gate(self):
        return self._cluster.gate.stage

    @property
    def partitioner(self):
        return self.published.partitioner(self.now_ms)

    def restart_gate(self):
        self._cluster.gate.commit()
        self._cluster.gate.restart()
        self._deliver([])

    def follow(self, partitioner):
        self.published.partitioner = lambda _: partitioner

    def _deliver(self, records):
        """Returns the commands that they cause."""
        history = self._cluster.broker.history
        history.clear()
        self._cluster.send(records)
        self._cluster.agenda.run(self.now_ms)
        assert [each.headers for each in history if each.topic == DEAD_LETTERS] == []
        return [to_command(each) for each in history if each.topic == DISPATCH_COMMANDS]

    def pings(self, pings):
        """Sends them as one batch, and returns the reports that they cause."""
        return self._deliver([Outgoing(DRIVER_EVENTS, None, orjson.dumps(each), 0) for each in pings])

    def ping(self, driver_id, point=(None, None), status="AVAILABLE", **fields):
        ping = {"driverId": driver_id, "latitude": point[0], "longitude": point[1], "status": status}
        return self.pings([ping | fields])

    def hold(self, driver_id, ride_id, token=1, on_trip=False, last_trip=None, trip_end=None):
        """Gives the driver this one booking, or none. Returns the reports that it causes."""
        driver = Driver(driver_id, last_token=token, last_trip=last_trip)
        if ride_id:
            state, watch = "aboard" if on_trip else "committed", watch_of(self.rules)
            driver.bookings = [
                Booking(ride_id, token, state, watch, has_pinged_on_trip=on_trip, trip_end=trip_end)
            ]
        return self._deliver([Outgoing(DRIVER_HOLDS, driver_id.encode(), DRIVER.encode(driver))])

    def register(self, driver_id):
        driver = Driver(driver_id, registration=Registration(Profile(licensed_until="2099-01-01"), "", 0))
        self._deliver([Outgoing(DRIVER_HOLDS, driver_id.encode(), DRIVER.encode(driver))])

    def search(self, point, ride_id="ride", excluded=(), **fields):
        """Returns the proposal, with all the drivers found. One ride's searches earmark none against it."""
        search = self.new_search(point, ride_id, excluded, **fields)
        searcher = self._searcher(search.partition)
        shortlist = searcher.shortlist(search, self.now_ms)
        [proposal] = map(to_command, searcher.propose(shortlist, self.now_ms))
        proposed, proposal.candidates = proposal.candidates, [*map(shortlist.candidate, shortlist.found)]
        assert proposed == proposal.candidates[:MAX_PROPOSED]
        return proposal

    def new_search(self, point, ride_id, excluded=(), **fields):
        request = {"riderId": "r1", "rideId": ride_id, "latitude": point[0], "longitude": point[1]} | fields
        record = Incoming(RIDER_REQUESTS, 0, next(self._offsets), self.now_ms, None, orjson.dumps(request))
        routed = route_request(record, self.published, self.now_ms)
        [enriched] = [out for out in routed if out.topic == ENRICHED_REQUESTS]
        return Search(REQUEST.decode(enriched.value), enriched.partition, list(excluded))

    def drivers_for(self, point, ride_id="ride", **fields):
        return [candidate.driver_id for candidate in self.search(point, ride_id, **fields).candidates]

    def quote(self, point, roads=None, **asked):
        (reply,) = self.inquire(QuoteInquiry(0, point, "standard", **asked), roads)
        return reply

    def inquire(self, asked, roads=None):
        """Returns the replies of the matcher of its point."""
        record = Incoming(INQUIRIES, 0, 0, self.now_ms, b"key", INQUIRY.encode(asked))
        searcher = self._searcher(self.partitioner.cell_to_partition(point_to_cell(*asked.point)))
        scheduler = InquiryHandler(self.published, searcher, lambda _: roads, self.counts)
        return [
            REPLY.decode(out.value)
            for out in scheduler.take(record, self.now_ms) + scheduler.turn(self.now_ms + 999)
        ]

    def pass_time(self, ms):
        """Moves the clock, and does the chores that the stages do between batches."""
        self.now_ms += ms
        self.gate.tick(self.now_ms)
        for sweeper in self._sweepers:
            sweeper.step(self.now_ms)

    def stored_keys(self, cell):
        return {key for store in self.stores for key in store.scan(b"%d#" % cell)}

    def _searcher(self, partition):
        return self.matchers[partition % len(self.matchers)]

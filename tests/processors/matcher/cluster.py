"""A gate and a matcher per partition, joined as the topics join them, with a clock that tests set."""

from collections import Counter, defaultdict
from itertools import count
from typing import NamedTuple

import orjson

from partitioners.cells import point_at, point_to_cell
from processors.gate.pings import HALO_HEADERS, PingGate
from processors.gate.requests import route_request
from processors.inquiries import INQUIRY, REPLY, Inquiry, partitions_to_ask
from processors.matcher.inquiries import InquiryDesk
from processors.matcher.worker import Matcher
from processors.messages import COMMAND, REQUEST, Candidate, Hold, Proposal, Search
from processors.records import DISPATCH_COMMANDS, ENRICHED_REQUESTS, INQUIRIES, RIDER_REQUESTS, Incoming
from processors.rules import Rules

START_MS = 1_798_217_540_000


class DictCellStore:
    def __init__(self):
        self.cells = defaultdict(dict)

    def write(self, changes):
        for key, value in changes.items():
            entries = self.cells[key[: key.index(b"#") + 1]]
            if value is None:
                entries.pop(key, None)
            else:
                entries[key] = value

    def scan(self, prefix):
        return sorted(self.cells[prefix].items())


class Message(NamedTuple):
    payload: bytes | None
    header_list: list | None = None

    def value(self):
        return self.payload

    def headers(self):
        return self.header_list


def _fail(message, reason):
    raise AssertionError(f"the matcher refused {message}: {reason}")


def to_command(record):
    command = COMMAND.decode(record.value)
    assert (record.topic, record.key) == (DISPATCH_COMMANDS, command.ride_id.encode())
    if isinstance(command, Proposal):
        command.candidates = [Candidate(*row) for row in command.candidates]
    return command


def point_only_in(partition, router, centre):
    """A point within 9.5 km of the centre whose pings go to no other partition."""
    spiral = (point_at(centre, 137.5 * n, 50 * n) for n in range(190))
    return next(point for point in spiral if router.cell_to_route(point_to_cell(*point)) == (partition,))


class Cluster:
    """With `workers`, that many matchers share the partitions."""

    def __init__(self, new_store=DictCellStore, workers=None, **settings):
        self.rules = Rules(**settings)
        self.now_ms = START_MS
        self.counts = Counter()
        self.router = self.rules.router()
        self.stores = [new_store() for _ in range(workers or self.rules.partitions)]
        self.matchers = [Matcher(self.rules, store, self.counts) for store in self.stores]
        self._offsets = count()
        self.restart_gate()

    def restart_gate(self):
        self.gate = PingGate(self.rules, self.router, self.counts)

    def follow(self, router):
        self.router = self.gate.router = router

    def pings(self, pings):
        """Sends them as one batch, and returns the reports that they cause."""
        batches = defaultdict(list)
        for ping in pings:
            if routed := self.gate.route(orjson.dumps(ping), self.now_ms, self.now_ms):
                _, value, partitions = routed
                for partition in partitions:
                    headers = None if partition == partitions[0] else HALO_HEADERS
                    batches[self._matcher(partition)].append(Message(value, headers))
        return [
            to_command(out) for matcher, batch in batches.items() for out in matcher.take_pings(batch, _fail)
        ]

    def ping(self, driver_id, point=(None, None), status="AVAILABLE", **fields):
        ping = {"driverId": driver_id, "latitude": point[0], "longitude": point[1], "status": status}
        return self.pings([ping | fields])

    def hold(self, driver_id, ride_id, version=1, phase="pickup", trip_ended_at=0):
        """Returns the reports that it causes."""
        hold = Hold(driver_id, ride_id, version, phase if ride_id else None, trip_ended_at)
        return [to_command(out) for matcher in self.matchers for out in matcher.take_hold(hold)]

    def search(self, point, ride_id="ride", excluded=(), **fields):
        """Returns the proposal. Searches of one ride do not reserve drivers against each other."""
        search = self.new_search(point, ride_id, excluded, **fields)
        return to_command(self._matcher(search.partition).answer(search, self.now_ms))

    def new_search(self, point, ride_id, excluded=(), **fields):
        request = {"riderId": "r1", "rideId": ride_id, "latitude": point[0], "longitude": point[1]} | fields
        record = Incoming(RIDER_REQUESTS, 0, next(self._offsets), self.now_ms, None, orjson.dumps(request))
        routed = route_request(record, self.router, self.now_ms)
        [enriched] = [out for out in routed if out.topic == ENRICHED_REQUESTS]
        return Search(REQUEST.decode(enriched.value), enriched.partition, list(excluded))

    def drivers_for(self, point, ride_id="ride", **fields):
        return [candidate.driver_id for candidate in self.search(point, ride_id, **fields).candidates]

    def inquire(self, point, product=None, routing=None, **asked):
        """Returns the replies of the partitions that the API would ask."""
        inquiry = Inquiry(0, point, product, **asked)
        record = Incoming(INQUIRIES, 0, 0, self.now_ms, b"key", INQUIRY.encode(inquiry))
        outputs, workers = [], len(self.matchers)
        for partition in partitions_to_ask(self.router, inquiry, "key"):
            desk = InquiryDesk(self.rules, self._matcher(partition), routing, self.counts)
            owned = set(range(partition % workers, self.rules.partitions, workers))
            outputs += desk.take(record, self.router, owned, self.now_ms) + desk.turn(self.now_ms + 999)
        return [REPLY.decode(out.value) for out in outputs]

    def pass_time(self, ms):
        """Moves the clock, and does the chores that the stages do between batches."""
        self.now_ms += ms
        self.gate.forget(self.now_ms)
        for matcher in self.matchers:
            matcher.index.sweep(self.now_ms)

    def stored_keys(self, cell):
        return {key for store in self.stores for key, _ in store.scan(b"%d#" % cell)}

    def _matcher(self, partition):
        return self.matchers[partition % len(self.matchers)]

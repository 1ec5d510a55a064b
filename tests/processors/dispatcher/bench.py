"""Drives the real `Batch` with no broker: the state is a dict, the log a list and the clock a number.

Each turn is a new `Batch`, so all that passes from one turn to the next has been encoded and decoded.
The test plays the matcher, and the gate but for actions.
"""

from collections import Counter, defaultdict
from itertools import count
from unittest.mock import ANY

import orjson

from harness.territory import box
from partitioners.cells import point_to_cell
from partitioners.murmur2 import key_to_partition
from processors.dispatcher.batch import Batch, Change, timeout_record
from processors.dispatcher.ride.stages import status_of
from processors.dispatcher.ride.state import RIDE
from processors.gate.actions import route_action
from processors.policy.policy import Plan
from processors.published import Published
from processors.rules import Rules
from processors.schema.commands import (
    COMMAND,
    Candidate,
    Claim,
    LiveStatus,
    Open,
    Proposal,
    TrackReport,
    Wanted,
    command_record,
)
from processors.schema.drivers import DRIVER, Booking, Driver, Stop, Watch
from processors.schema.events import SearchCounts
from processors.schema.marks import StatusMark
from processors.schema.records import BY_KEY, Incoming
from processors.schema.requests import Request
from processors.schema.searches import QUESTION
from processors.schema.topics import (
    DISPATCH_COMMANDS,
    DRIVER_HOLDS,
    DRIVER_INBOX,
    MATCHED_RIDES,
    RIDE_ACTIONS,
    RIDE_EVENTS,
    RIDE_SEARCHES,
    RIDE_STATE,
)

START_MS = 1_798_217_540_000
PICKUP = 40.757, -73.986
PING_AGE_MS = 1000
"""How old a proposed driver's ping is, unless the test says otherwise."""
_MOST_TURNS = 10_000
FOLLOWED, UNFOLLOWED = Watch(True, 120_000), Watch(False, 120_000)
"""What a ride wants to hear of its driver's pings, with and without `trips_follow_pings`."""


def claim(driver_id, ride_id, number=1, watch=FOLLOWED, state="committed"):
    """As a ride with the usual pickup and no drop-off sends it."""
    return Claim(driver_id, Wanted(ride_id, number, state, [Stop(ride_id, "pickup", *PICKUP)], watch))


def freed(driver_id, last_trip=None):
    """The record of a driver whose only booking has ended."""
    return Driver(driver_id, ANY, last_token=1, last_trip=last_trip)


def fetching(driver_id, ride_id, token=1, watch=FOLLOWED, last_trip=None):
    """The record of a driver who is on the way to the usual pickup."""
    booking, stop = Booking(ride_id, token, "committed", watch, ANY), Stop(ride_id, "pickup", *PICKUP)
    return Driver(driver_id, ANY, [booking], [stop], last_token=token, last_trip=last_trip)


def carrying(driver_id, ride_id):
    """The record of a driver who has pinged `ON_TRIP`, in a ride with no drop-off."""
    booking = Booking(ride_id, 1, "aboard", FOLLOWED, ANY, has_pinged_on_trip=True)
    return Driver(driver_id, ANY, [booking], last_token=1)


def _told(values):
    return [":".join(filter(None, (each["type"], each["reason"]))) for each in values]


class Bench:
    def __init__(self, **rules):
        self.rules = Rules(**rules)
        self.partitioner = self.rules.partitioner()
        self.now_ms = START_MS
        self.state = {}
        self.topics = defaultdict(list)
        """Every record written, by topic, with its partition filled in."""
        self.counts = Counter()
        self._requests = {}
        self._action_offsets = count()
        self._timers = {}
        self._undelivered = []
        self._held_back = ()

    @property
    def rules(self):
        return self.published.policy.rules

    @rules.setter
    def rules(self, rules):
        self.published = Published(rules)

    def set_zone(self, **zone):
        """The zone `z`, around the usual pickup."""
        plan = Plan(cities={}, zones={"z": zone | {"boundary": "z"}}, shapes={"z": [[box(PICKUP, 200)]]})
        self.published = Published(self.rules, plan)

    # What the gate and the matcher would send.

    def request(self, ride_id, **fields):
        """The ride's first request, or a new one if `fields` are given."""
        if ride_id in self._requests and not fields:
            return self._requests[ride_id]
        values = {
            "rider_id": f"rider-of-{ride_id}",
            "request_id": None,
            "product": "standard",
            "latitude": PICKUP[0],
            "longitude": PICKUP[1],
            "dropoff_latitude": None,
            "dropoff_longitude": None,
            "requested_at": self.now_ms,
            "received_at": self.now_ms,
            "metadata": None,
        } | fields
        cell = point_to_cell(values["latitude"], values["longitude"])
        request = Request(ride_id=ride_id, h3_cell=cell, h3_key=str(cell), **values)
        self._requests.setdefault(ride_id, request)
        return request

    def candidate(self, driver_id, ping_age_ms=PING_AGE_MS):
        return Candidate(driver_id, self.now_ms - ping_age_ms, 40.758, -73.9855, 118.9, 17)

    def open(self, ride_id, **fields):
        request = self.request(ride_id, **fields)
        self.send(Open(ride_id, request, self.partitioner.cell_to_partition(request.h3_cell)))

    def propose(self, ride_id, *drivers, request=None, standing=False, unsearched=None, **passed_over):
        """Drivers are ids or candidates, best first. Also opens the ride, as any proposal does."""
        request = request or self.request(ride_id)
        found = [self.candidate(each) if isinstance(each, str) else each for each in drivers]
        partition = self.partitioner.cell_to_partition(request.h3_cell)
        counts = SearchCounts(len(found), **passed_over)
        self.send(
            Proposal(ride_id, request, partition, found, counts, standing=standing, unsearched=unsearched)
        )

    def report(self, driver_id, status, at=None):
        """A held driver's ping, timed now unless `at` is given."""
        mark = StatusMark(self.now_ms if at is None else at, 0, status)
        self.send(LiveStatus(driver_id, self.driver(driver_id).in_hand.token, mark))

    def act(self, ride_id, verb, at=None, **fields):
        """A record of `ride-actions`, written now unless `at` is given. Returns it, for `route`."""
        value = orjson.dumps({"rideId": ride_id, "action": verb, **fields})
        record = Incoming(RIDE_ACTIONS, 0, next(self._action_offsets), at or self.now_ms, None, value)
        self.route(record)
        return record

    def cancel_as_rider(self, ride_id, **fields):
        return self.act(ride_id, "cancel", riderId=f"rider-of-{ride_id}", **fields)

    def assign(self, ride_id, driver_id, **fields):
        return self.act(ride_id, "assign", operatorId="o1", driverId=driver_id, **fields)

    def route(self, action_record):
        for record in route_action(action_record, self.now_ms):
            self._write(record)
        self._deliver()

    def send(self, *commands):
        for command in commands:
            self._write(command_record(command))
        self._deliver()

    # The order of delivery, and time.

    def hold_back(self, *kinds):
        """From now on, commands of these classes wait. Any others that were waiting are delivered."""
        self._held_back = kinds
        self._deliver()

    def let_through(self):
        self.hold_back()

    def wait(self, ms):
        """Lets time pass, and fires each timer at its time."""
        until = self.now_ms + ms
        while self._timers and (place := min(self._timers, key=self._timers.get)):
            if self._timers[place] > until:
                break
            due_at = self._timers.pop(place)
            self.now_ms = max(self.now_ms, due_at)
            self._write(timeout_record(*place, due_at))
            self._deliver()
        self.now_ms = until

    def stall(self, ms):
        """Lets time pass with the dispatcher paused: timers fire at the next `wait`."""
        self.now_ms += ms

    def turn(self, *records):
        """Runs records of `dispatch-commands` as one transaction. Delivers none of what they cause."""
        batch = Batch(self.published, self.now_ms, self)
        for offset, record in enumerate(records):
            _, key, value, partition, _ = self._placed(record)
            batch.handle(Incoming(DISPATCH_COMMANDS, partition, offset, self.now_ms, key, value))
        changes = [*batch.changes()]
        for change in changes:
            self._store(change)
        for record in batch.scope.records + batch.scope.searches:
            self._write(record)
        for driver in (DRIVER.decode(each.value) for each in changes if each.topic == DRIVER_HOLDS):
            if (booking := driver.in_hand) and booking.awaits_track:
                self._write(
                    command_record(TrackReport(booking.ride_id, driver.driver_id, booking.token, b"", True))
                )
        self.counts += batch.scope.counts
        return changes

    # The batch's store.

    def lookup(self, topic, partition, key):
        return self.state.get((topic, partition, key))

    def scan(self, partition, prefix):
        return {
            key: value
            for (*place, key), value in sorted(self.state.items())
            if place == [RIDE_STATE, partition] and key.startswith(prefix)
        }

    # What came of it.

    def values(self, topic, **having):
        """A topic's JSON values; only those with the given fields, if any."""
        every = (orjson.loads(record.value) for record in self.topics[topic])
        return [value for value in every if having.items() <= value.items()]

    def events(self, ride_id):
        return self.values(RIDE_EVENTS, rideId=ride_id)

    def story(self, ride_id):
        """Each event as `type`, or `type:reason`."""
        return _told(self.events(ride_id))

    def inbox(self, driver_id):
        """Each message as `type`, or `type:reason`."""
        return _told(self.values(DRIVER_INBOX, driverId=driver_id))

    def matches(self):
        return [(match["rideId"], match["driverId"]) for match in self.values(MATCHED_RIDES)]

    def searches(self):
        """All that rides have asked of matchers, of whatever kind."""
        return [QUESTION.decode(record.value) for record in self.topics[RIDE_SEARCHES]]

    def commands(self, kind):
        """All of this class that were sent, delivered or not."""
        every = (COMMAND.decode(record.value) for record in self.topics[DISPATCH_COMMANDS])
        return [command for command in every if isinstance(command, kind)]

    def ride(self, ride_id):
        stored = self._stored(RIDE_STATE, ride_id)
        return stored and RIDE.decode(stored)

    def status(self, ride_id):
        return status_of(self.ride(ride_id).stage)

    def driver(self, driver_id):
        stored = self._stored(DRIVER_HOLDS, driver_id)
        return DRIVER.decode(stored) if stored else Driver(driver_id)

    def ride_of(self, driver_id):
        """The id of the ride that the driver has in hand, if any."""
        booking = self.driver(driver_id).in_hand
        return booking and booking.ride_id

    def _stored(self, topic, name):
        return self.state.get((topic, key_to_partition(name.encode(), self.rules.partitions), name.encode()))

    def _placed(self, record):
        if record.partition != BY_KEY:
            return record
        return record._replace(partition=key_to_partition(record.key or b"", self.rules.partitions))

    def _write(self, record):
        record = self._placed(record)
        self.topics[record.topic].append(record)
        if record.topic == DISPATCH_COMMANDS:
            self._undelivered.append(record)

    def _deliver(self):
        for _ in range(_MOST_TURNS):
            ready = (r for r in self._undelivered if not isinstance(COMMAND.decode(r.value), self._held_back))
            if (record := next(ready, None)) is None:
                return
            self._undelivered.remove(record)
            self.turn(record)
        raise AssertionError("the machines never stop talking")

    def _store(self, change):
        topic, partition, key, value, due_at = change
        before = self.state.pop((topic, partition, key), None)
        if value is not None:
            self.state[topic, partition, key] = value
        if topic == RIDE_STATE and due_at is None:
            self._timers.pop((partition, key), None)
        # As in the real store, a timer that has fired is set again only by a new time.
        elif topic == RIDE_STATE and Change.read(topic, partition, key, before).due_at != due_at:
            self._timers[partition, key] = due_at

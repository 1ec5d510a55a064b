"""A whole Hexhail in memory, with drivers who ping every four seconds from where a test has put them."""

import orjson

from hexhail.client import input_record
from hexhail.tools.audit.queues import QueueJudge
from processors.policy.policy import plan_of
from processors.published import POLICY_KEY, policy_record
from processors.rules import Rules
from processors.schema.topics import (
    DEAD_LETTERS,
    DRIVER_EVENTS,
    DRIVER_HOLDS,
    DRIVER_INBOX,
    RIDE_ACTIONS,
    RIDE_EVENTS,
    RIDER_REQUESTS,
    ZONE_EVENTS,
)
from tests.processors.batches import START_MS
from topology.memory.agenda import Agenda
from topology.memory.cluster import Cluster

HERE = 40.758, -73.9855
_PING_EVERY_MS = 4000


def stop(point):
    return {"latitude": point[0], "longitude": point[1]}


def to(point):
    return {"dropoffLatitude": point[0], "dropoffLongitude": point[1]}


class Company:
    def __init__(self, shapes=None, matchers=2, router=None, **rules):
        self._shapes = shapes or {}
        self.cluster = Cluster(Rules(**rules), Agenda(START_MS), matchers, 3, router, shapes=self._shapes)
        self._pings = {}
        self._is_pinging = False

    @property
    def now_ms(self):
        return self.cluster.agenda.now_ms

    def publish(self, **rules):
        record = policy_record(POLICY_KEY, plan_of(Rules(**rules), self._shapes), self.now_ms)
        self.cluster.published.take(record.key, record.value)

    def wait(self, seconds):
        self.cluster.agenda.run(self.now_ms + round(seconds * 1000))

    def park(self, driver, point=HERE, **fields):
        self._pings[driver] = {"driverId": driver, "lat": point[0], "lon": point[1]} | fields
        if not self._is_pinging:
            self._is_pinging = True
            self.cluster.agenda.after(_PING_EVERY_MS, self._keep_pinging)
        self._send(DRIVER_EVENTS, driver, self._pings[driver])

    def send_ping(self, driver, point, **fields):
        """Only one, and no time passes."""
        ping = {"driverId": driver, "lat": point[0], "lon": point[1]} | fields
        self.cluster.send([input_record(DRIVER_EVENTS, driver, ping)])

    def silence(self, *drivers):
        for driver in drivers or [*self._pings]:
            del self._pings[driver]

    def request(self, ride, point=HERE, **fields):
        """Returns its last event, a second later."""
        self.send_request(ride, point, **fields)
        self.wait(1)
        return self.ride(ride)

    def send_request(self, ride, point=HERE, **fields):
        """No time passes."""
        request = {"rideId": ride, "riderId": f"rider-{ride}", "lat": point[0], "lon": point[1]}
        self.cluster.send([input_record(RIDER_REQUESTS, ride, request | fields)])

    def act(self, ride, verb, **fields):
        """As the ride's driver, unless another actor is given. Returns the verdict."""
        actor = {} if fields.keys() & {"riderId", "operatorId"} else {"driverId": self.ride(ride)["driverId"]}
        action_id = f"{verb} {self.now_ms}"
        self._send(
            RIDE_ACTIONS, ride, {"rideId": ride, "action": verb, "actionId": action_id} | actor | fields
        )
        return next(each for each in self.values(RIDE_EVENTS) if each["actionId"] == action_id)

    def send_action(self, ride, verb, **fields):
        """No time passes."""
        self.cluster.send([input_record(RIDE_ACTIONS, ride, {"rideId": ride, "action": verb} | fields)])

    def cancel(self, ride, **fields):
        return self.act(ride, "cancel", riderId=self.ride(ride)["riderId"], **fields)

    def suspend(self, driver, action="suspend", **fields):
        self._send(RIDE_ACTIONS, driver, {"action": action, "driverId": driver, "operatorId": "ops"} | fields)

    def values(self, topic):
        return [orjson.loads(each.value) for each in self.cluster.broker.history if each.topic == topic]

    def events(self, ride):
        return [each for each in self.values(RIDE_EVENTS) if each["rideId"] == ride]

    def ride(self, ride):
        return next(reversed(self.events(ride)), None)

    def story(self, ride):
        return [":".join(filter(None, (each["type"], each["reason"]))) for each in self.events(ride)]

    def inbox(self, driver):
        own = (each for each in self.values(DRIVER_INBOX) if each["driverId"] == driver)
        return [":".join(filter(None, (each["type"], each.get("reason")))) for each in own]

    def record_of(self, driver):
        return [each for each in self.values(DRIVER_HOLDS) if each["driverId"] == driver][-1]

    def dead_letters(self):
        letters = (each for each in self.cluster.broker.history if each.topic == DEAD_LETTERS)
        return [dict(each.headers)["reason"].decode() for each in letters]

    def queue_breaches(self, change=lambda event: event):
        """What the audit finds in the order of the queues, once each ride's event is changed so."""
        judge = QueueJudge()
        for event in self.values(ZONE_EVENTS):
            judge.see_zone_event(event)
        for event in self.values(RIDE_EVENTS):
            if event["type"] in ("offered", "matched") and event["queueTurn"]:
                judge.see_turn(change(event))
        return [*judge.breaches()]

    def _send(self, topic, key, value):
        self.cluster.send([input_record(topic, key, value)])
        self.wait(1)

    def _keep_pinging(self):
        self.cluster.send(input_record(DRIVER_EVENTS, driver, ping) for driver, ping in self._pings.items())
        self.cluster.agenda.after(_PING_EVERY_MS, self._keep_pinging)

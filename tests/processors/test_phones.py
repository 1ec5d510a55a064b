"""What real phones send, through all three stages in memory."""

import orjson
import pytest

from processors.rules import Rules
from processors.schema.records import Outgoing
from processors.schema.tariffs import Tariff
from tests.partitioners.globe import MIDTOWN
from tests.processors.batches import START_MS
from topology.memory.agenda import Agenda
from topology.memory.cluster import Cluster

HERE = {"latitude": MIDTOWN[0], "longitude": MIDTOWN[1]}


class Trip:
    """One matched ride, whose driver's clock is off by so much. A second costs a cent."""

    def __init__(self, clock_s=0):
        self._clock_s, self._agenda = clock_s, Agenda(START_MS)
        self._cluster = Cluster(Rules(tariffs={"default": Tariff("USD", per_minute_cents=60)}), self._agenda)
        self.upload("AVAILABLE").wait(1)
        self._send("rider-requests", {"rideId": "a", "riderId": "r", **HERE})
        assert self.wait(1).story == ["requested", "matched"]

    def wait(self, seconds):
        self._agenda.run(self._agenda.now_ms + seconds * 1000)
        return self

    def upload(self, *pings):
        """Each is a status, or one with how many seconds ago it was taken."""
        for status, ago_s in ((each, 0) if isinstance(each, str) else each for each in pings):
            at = self._agenda.now_ms + round((self._clock_s - ago_s) * 1000)
            self._send("driver-events", {"driverId": "d", "status": status, "timestamp": at, **HERE})
        return self.wait(0)

    def act(self, verb, ago_s=None, **fields):
        occurred = {} if ago_s is None else {"occurredAt": self._agenda.now_ms - ago_s * 1000}
        self._send("ride-actions", {"rideId": "a", "action": verb, "driverId": "d"} | occurred | fields)
        return self.wait(0)

    def see_another_car(self):
        """So that the matcher turns, and sweeps silent drivers."""
        self._send("driver-events", {"driverId": "other", "status": "OFFLINE"})
        return self.wait(0)

    def set_clock(self, clock_s):
        self._clock_s = clock_s
        return self

    @property
    def events(self):
        return [
            orjson.loads(each.value) for each in self._cluster.broker.history if each.topic == "ride-events"
        ]

    @property
    def story(self):
        return [event["reason"] or event["type"] for event in self.events]

    @property
    def billed_s(self):
        event = self.wait(1).events[-1]
        assert (event["status"], event["fareCents"]) == ("completed", event["tripDurationS"])
        return event["tripDurationS"]

    def _send(self, topic, value):
        self._cluster.send([Outgoing(topic, b"d", orjson.dumps(value))])


any_clock = pytest.mark.parametrize("clock_s", [0, -8, 10, 60])
BUFFER = [*(("ON_TRIP", ago_s) for ago_s in (30, 25, 20, 15, 10)), ("AVAILABLE", 6), ("AVAILABLE", 3)]


@any_clock
def test_a_trip_begun_just_after_the_match_is_billed_for_its_time(clock_s):
    assert Trip(clock_s).wait(2).upload("ON_TRIP").wait(40).upload("AVAILABLE").billed_s == 40


@pytest.mark.parametrize("clock_s", [0, -8])
def test_a_street_hail_before_the_match_is_still_told_from_a_start(clock_s):
    assert Trip(clock_s).upload(("ON_TRIP", 1.5)).story[-1] == "driver_on_other_trip"


@any_clock
@pytest.mark.parametrize(
    "pings",
    [[*BUFFER, "AVAILABLE"], ["AVAILABLE", *BUFFER], ["AVAILABLE", *BUFFER[::-1]], [*BUFFER, *BUFFER]],
    ids=["before a live ping", "after one", "newest first", "sent twice"],
)
def test_a_trip_in_a_buffer_is_billed_by_the_buffers_times(clock_s, pings):
    assert Trip(clock_s).wait(40).upload(*pings).billed_s == 24


def test_a_buffer_corrects_a_trip_that_a_live_ping_has_completed():
    trip = Trip().upload("ON_TRIP").wait(100).upload("AVAILABLE").wait(2)
    assert trip.billed_s == 100

    trip.upload(("ON_TRIP", 80), ("AVAILABLE", 63), ("AVAILABLE", 30))

    assert (trip.story[-2:], trip.billed_s) == (["completed", "adjusted"], 40)


def test_a_buffer_shows_that_a_trip_began_before_its_first_live_ping():
    trip = Trip().wait(60).upload("ON_TRIP").upload(("AVAILABLE", 50), ("ON_TRIP", 45))
    assert trip.wait(5).upload("AVAILABLE").billed_s == 50


def test_an_old_offline_in_a_buffer_does_not_take_the_driver_off_the_ride():
    assert Trip().wait(30).upload("AVAILABLE", ("OFFLINE", 20)).story[-1] == "matched"


@any_clock
@pytest.mark.parametrize("away_s", [75, 4 * 3600])
def test_the_meter_stops_when_the_driver_goes_offline(clock_s, away_s):
    trip = Trip(clock_s).upload("ON_TRIP").wait(3).upload("OFFLINE").wait(away_s)
    assert trip.upload("AVAILABLE").billed_s == 3


def test_the_meter_stops_at_offline_for_a_complete_too_and_runs_on_if_the_trip_does():
    def offline():
        return Trip().upload("ON_TRIP").wait(3).upload("OFFLINE").wait(20)

    assert offline().act("complete").billed_s == 3
    assert offline().wait(660).see_another_car().upload("ON_TRIP").wait(7).upload("AVAILABLE").billed_s == 690
    assert offline().upload("ON_TRIP").wait(7).upload("AVAILABLE").billed_s == 30


@pytest.mark.parametrize(("before_s", "after_s", "most_s"), [(0, 3600, 41), (3600, 0, 40)])
def test_a_clock_that_is_set_during_the_trip_does_not_bill_the_jump(before_s, after_s, most_s):
    trip = Trip(before_s).upload("ON_TRIP").wait(40).set_clock(after_s).upload("AVAILABLE")
    assert trip.billed_s <= most_s


@pytest.mark.parametrize(
    ("start_ago_s", "end_ago_s", "billed_s"), [(50, 20, 30), (9999, -9999, 61), (10, 20, 0)]
)
def test_actions_say_when_they_occurred_within_the_match_and_their_records_time(
    start_ago_s, end_ago_s, billed_s
):
    assert Trip().wait(60).act("start", start_ago_s).act("complete", end_ago_s).billed_s == billed_s

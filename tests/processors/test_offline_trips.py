"""A trip that a phone kept and sent late is billed as the same trip is when it is sent at once."""

import random
from itertools import groupby

import pytest

from partitioners.cells import point_at
from tests.processors.company import HERE, Company

MPS, PING_S = 15, 3


class Phone:
    """As the driver's page: it keeps all in order while it has no connection, and a trip's pings go twice."""

    def __init__(self, company):
        self.company, self.place, self.status = company, HERE, "AVAILABLE"
        self.kept = None

    def ping(self):
        self._send("ping", self.place, status=self.status, timestamp=self.company.now_ms)

    def hail(self, ride):
        self.status = "ON_TRIP"
        self._send("hail", ride, self.place, riderId=None, hailedDriverId="d", hailedAt=self.company.now_ms)

    def act(self, ride, verb):
        self.status = "ON_TRIP" if verb == "start" else "AVAILABLE"
        self._send("action", ride, verb, driverId="d", occurredAt=self.company.now_ms)

    def drive(self, seconds, bearing=0, mps=MPS, is_pinging=True):
        for _ in range(seconds // PING_S):
            self.company.wait(PING_S)
            self.place = point_at(self.place, bearing, mps * PING_S)
            if is_pinging:
                self.ping()

    def disconnect(self):
        self.kept = []

    def reconnect(self):
        kept, self.kept = self.kept, None
        for kind, entries in groupby(kept, lambda entry: entry[0]):
            entries = [*entries]
            again = [each for each in entries[:-1] if each[2].get("status") == "ON_TRIP"]
            for _, given, fields in entries + again:
                self._send(kind, *given, **fields)
                # The page waits for the answer to each step.
                self.company.wait(0 if kind == "ping" else 2.2 if "complete" in given else 0.2)
            self.company.wait(0.05)

    def _send(self, kind, *given, **fields):
        if self.kept is not None:
            self.kept.append((kind, given, fields))
        elif kind == "ping":
            self.company.send_ping("d", *given, **fields)
        else:
            (self.company.send_request if kind == "hail" else self.company.send_action)(*given, **fields)


def day(seed, has_connection):
    """A booked trip or a street hail, and perhaps a second hail. Gives each ride's last event."""
    chance = random.Random(seed)
    company = Company(mode=chance.choice(["assign", "offer"]))
    phone, rides = Phone(company), chance.choice([["booked"], ["hail"], ["booked", "hail"], ["hail", "next"]])
    loses_it = "midway" if "booked" in rides else chance.choice(["before", "midway"])

    def lose_connection(when):
        if when == loses_it and not has_connection and phone.kept is None:
            phone.disconnect()

    phone.drive(6, mps=0)
    for ride in rides:
        if ride == "booked" and company.request(ride)["type"] == "offered":
            company.act(ride, "accept")
        lose_connection("before")
        phone.drive(chance.choice([3, 21]), mps=0)
        company.wait(chance.uniform(0.1, 2.9))
        phone.act(ride, "start") if ride == "booked" else phone.hail(ride)
        phone.drive(3, mps=0)
        phone.drive(12)
        lose_connection("midway")
        phone.drive(chance.choice([30, 90, 600]))
        phone.drive(chance.choice([0, 0, 30, 90]), is_pinging=False)
        phone.drive(30, bearing=90)
        phone.drive(3, mps=0)
        company.wait(chance.choice([0.3, 1.5, 2.9]))
        phone.act(ride, "complete")
        phone.drive(chance.choice([0, 0, 9, 150]), mps=0)
        company.wait(chance.choice([3, 10, 50, 300]))
    if not has_connection:
        phone.reconnect()
    phone.drive(15, mps=0)
    return [company.ride(ride) for ride in rides]


@pytest.mark.parametrize("seed", range(60))
def test_trips_that_were_sent_late_are_billed_as_if_they_had_been_sent_at_once(seed):
    for late, at_once in zip(day(seed, False), day(seed, True), strict=True):
        assert (late["status"], late["tripDurationS"]) == ("completed", at_once["tripDurationS"])
        assert late["tripDistanceM"] == pytest.approx(at_once["tripDistanceM"], abs=30)
        assert (late["distanceSource"], late["attention"]) == (at_once["distanceSource"], None)


def test_kept_pings_that_come_well_after_the_late_end_still_count():
    phone = Phone(company := Company())
    phone.disconnect()
    phone.hail("a")
    phone.drive(3, mps=0)
    phone.drive(120)
    phone.drive(6, mps=0)
    phone.act("a", "complete")
    company.wait(300)
    pings = [entry for entry in phone.kept if entry[0] == "ping"]
    phone.kept = [entry for entry in phone.kept if entry[0] != "ping"]
    phone.reconnect()

    company.wait(30)
    phone.kept = pings
    phone.reconnect()
    company.wait(1)

    assert company.ride("a")["tripDistanceM"] == pytest.approx(120 * MPS, abs=30)

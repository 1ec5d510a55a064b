"""The API's view after an erasure, fed with what the stages really write."""

import sqlite3
from contextlib import closing

import orjson
import pytest

from hexhail.readmodels.rides import RideReadModel
from processors.erasures import digest_of
from processors.schema.events import INBOX_MESSAGE, RIDE_EVENT
from tests.processors.company import Company

GONE, STAYS = "driver-to-forget", "driver-who-stays"
STOP = {"latitude": 40.7612345, "longitude": -73.9812345}
ROUTE = {"stops": [STOP], "dropoffLatitude": 40.7712345, "dropoffLongitude": -73.97}


class View:
    def __init__(self, file, rides):
        self._file, self.rides, self._erased, self._read = file, rides, set(), 0
        rides.reset()
        self._eraser = rides.eraser(self._erased)

    def follow(self, company):
        history = company.cluster.broker.history
        with self.rides.writing(b""):
            for offset, record in enumerate(history[self._read :], self._read):
                if record.topic == "ride-events":
                    self.rides.add_event(RIDE_EVENT.decode(record.value), record.value)
                elif record.topic == "driver-inbox":
                    self.rides.add_to_inbox(INBOX_MESSAGE.decode(record.value), record.value, offset)
        self._read = len(history)

    def erase(self, role, who):
        self._erased.add(digest_of(role, who))
        self.sweep()

    def sweep(self):
        while self._eraser.sweep():
            pass

    def inbox(self, driver):
        return [message for _, message in self.rides.inbox(driver, -1, 100)]

    def tables_with(self, *texts):
        with closing(sqlite3.connect(self._file)) as db:
            tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            contents = {table: repr(db.execute(f"SELECT * FROM {table}").fetchall()) for table in tables}
        return {table for table, content in contents.items() if any(text in content for text in texts)}


@pytest.fixture
def view(tmp_path):
    with closing(RideReadModel(tmp_path / "rides")) as rides:
        yield View(tmp_path / "rides", rides)


def firm(*drivers, **rules):
    company = Company(**rules)
    for driver in drivers:
        profile = {"name": f"name of {driver}", "plate": f"plate of {driver}"}
        company.suspend(driver, "set_profile", **profile)
        company.park(driver)
    return company


def finish(company, ride):
    for verb, fields in (("start", {}), ("reach_stop", {"stopIndex": 0}), ("complete", {"fareCents": 900})):
        assert company.act(ride, verb, **fields)["type"] != "rejected"
    company.wait(5)


def broadcast_won_by(winner):
    company = firm(GONE, STAYS, mode="offer", broadcast_after_s=0)
    assert sorted(company.request("ride", **ROUTE)["broadcastTo"]) == [GONE, STAYS]
    company.act("ride", "accept", driverId=winner)
    finish(company, "ride")
    return company


@pytest.mark.parametrize("winner", [GONE, STAYS])
def test_an_erased_driver_leaves_broadcasts_plans_and_profiles_and_the_other_driver_stays(view, winner):
    view.follow(broadcast_won_by(winner))
    others = view.inbox(STAYS)
    assert view.inbox(GONE)[0]["broadcast"]
    assert [each["stops"] for each in view.inbox(winner) if each["type"] == "plan"][-1] == []

    view.erase("driver", GONE)

    ride = view.rides.ride("ride")
    assert view.tables_with(GONE) == set()
    assert view.inbox(STAYS) == others
    assert [
        each["broadcastTo"] for each in view.rides.events(ride, 0, 99) if each["type"] == "broadcast"
    ] == [[STAYS]]
    assert (ride["stops"], ride["fareCents"]) == ([STOP], 900)
    assert (ride["driverProfile"] or {}).get("name") == (f"name of {STAYS}" if winner == STAYS else None)


def test_an_erased_riders_stops_leave_the_events_the_plans_and_the_offers_that_lost(view):
    view.follow(broadcast_won_by(STAYS))
    places = "rider-ride", str(STOP["latitude"]), str(ROUTE["dropoffLatitude"])
    assert view.tables_with(*places) == {"events", "rides", "inbox"}

    view.erase("rider", "rider-ride")

    assert view.tables_with(*places) == set()
    assert view.rides.ride("ride")["driverProfile"]["name"] == f"name of {STAYS}"


def test_an_erased_driver_leaves_their_hails_whether_those_started_or_failed(view):
    company = firm(GONE)
    for ride in ("started", "failed"):
        company.request(ride, riderId=None, hailedDriverId=GONE, **ROUTE)
    company.act("started", "complete", fareCents=900)
    company.wait(5)
    view.follow(company)

    view.erase("driver", GONE)

    assert view.tables_with(GONE) == set()
    assert [view.rides.ride(ride)["status"] for ride in ("started", "failed")] == ["completed", "unmatched"]


def test_a_trip_under_way_keeps_its_plan_and_the_empty_plan_after_it_goes_too(view):
    company = firm(GONE)
    company.request("ride", **ROUTE)
    view.follow(company)
    told = view.inbox(GONE)

    view.erase("driver", GONE)
    assert view.inbox(GONE) == told
    assert "plan" in [each["type"] for each in told]

    finish(company, "ride")
    view.follow(company)
    view.sweep()
    assert view.tables_with(GONE) == set()

    # The inbox is another topic than the events, so its last message can come after their sweep.
    last = orjson.dumps(company.values("driver-inbox")[-1])
    with view.rides.writing(b""):
        view.rides.add_to_inbox(INBOX_MESSAGE.decode(last), last, 10**6)
    assert view.inbox(GONE)[0]["stops"] == []
    view.sweep()
    assert view.tables_with(GONE) == set()

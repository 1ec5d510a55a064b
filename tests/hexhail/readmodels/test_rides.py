import sqlite3
from contextlib import closing

import orjson
import pytest

from hexhail.readmodels.rides import RideReadModel
from processors.schema.events import INBOX_MESSAGE, RIDE_EVENT
from topology.settings import Settings

END_OF_TIME = 10**14, ""


@pytest.fixture
def read_model(tmp_path):
    with closing(RideReadModel(tmp_path / "rides")) as read_model:
        read_model.reset()
        yield read_model


def completed(ride="ride", at=1000, **fields):
    event = {"rideId": ride, "riderId": "r", "driverId": "d", "type": "completed", "status": "completed"}
    times = dict.fromkeys(("at", "receivedAt", "matchedAt", "endedAt"), at)
    money = {"currency": "USD", "fareCents": 100, "tipCents": None, "tollsCents": None}
    event |= {"matchNumber": 1, "product": "standard", "h3Cell": 0, "h3Key": "0", "requestedAt": at}
    return orjson.dumps(event | times | money | {"sequence": 3, "latitude": 1, "longitude": 2} | fields)


def add(read_model, value):
    read_model.add_event(RIDE_EVENT.decode(value), value)


def test_an_id_that_is_used_again_keeps_both_rides(read_model):
    add(read_model, completed(at=1000))
    add(read_model, completed(at=2000, currency="EUR"))

    assert read_model.ride("ride")["at"] == 2000
    assert [ride["at"] for ride in read_model.rides_of("rider", "r", END_OF_TIME, 9)] == [2000, 1000]
    assert [(total["currency"], total["fareCents"]) for total in read_model.totals("d", 0, 3000)] == [
        ("EUR", 100),
        ("USD", 100),
    ]


def test_an_adjustment_replaces_the_fare_and_a_rejection_changes_nothing(read_model):
    add(read_model, completed())
    add(read_model, completed(type="adjusted", sequence=4, fareCents=250, tipCents=5))
    add(read_model, completed(type="rejected", sequence=5, reason="already_completed"))

    assert read_model.ride("ride")["sequence"] == 4
    assert read_model.totals("d", 0, 3000) == [
        {"currency": "USD", "rides": 1, "fareCents": 250, "tipCents": 5, "tollsCents": 0}
    ]


def test_a_cancelled_ride_earns_only_once_it_has_a_fare(read_model):
    add(read_model, completed("plain", status="cancelled", fareCents=None))
    add(read_model, completed("timed out", status="cancelled", type="adjusted"))

    assert [ride["rideId"] for ride in read_model.paid_rides("d", 0, END_OF_TIME, 9)] == ["timed out"]


def test_rides_of_one_millisecond_are_paged_without_a_gap(read_model):
    for name in "abc":
        add(read_model, completed(name))

    assert [ride["rideId"] for ride in read_model.rides_of("driver", "d", (1000, "c"), 9)] == ["b", "a"]


def test_what_the_topics_no_longer_keep_is_purged(read_model):
    for name, at in (("old", 1000), ("new", 2000)):
        add(read_model, completed(name, at))
        assigned = completed(name, at, type="assigned")
        read_model.add_to_inbox(INBOX_MESSAGE.decode(assigned), assigned, at)
        read_model.add_request(name.encode(), completed(name), at)

    read_model.purge(Settings(ledger_retention_s=60, stream_retention_s=60, dedupe_window_s=60), 61_500)

    assert (read_model.ride("old"), read_model.request_with(b"old")) == (None, None)
    assert (read_model.ride("new")["at"], read_model.request_with(b"new")["receivedAt"]) == (2000, 2000)
    assert [offset for offset, _ in read_model.inbox("d", 0, 9)] == [2000]
    assert read_model.events({"rideId": "old", "receivedAt": 1000}, 0, 9) == []


def test_a_file_of_another_format_has_no_checkpoint_and_so_is_rebuilt(read_model, tmp_path):
    with read_model.writing(b"here"):
        pass
    assert read_model.checkpoint() == b"here"

    with closing(sqlite3.connect(tmp_path / "rides")) as other:
        other.execute("PRAGMA user_version = 4")

    assert read_model.checkpoint() is None


def test_a_pre_booking_outlasts_the_retention_while_it_waits(read_model):
    waiting = {
        "type": "scheduled",
        "status": "scheduled",
        "matchedAt": None,
        "endedAt": None,
        "fareCents": None,
    }
    add(read_model, completed("booked", **waiting))
    add(read_model, completed("over"))

    read_model.purge(Settings(ledger_retention_s=60), now_ms=10**12)

    assert (read_model.ride("booked")["status"], read_model.ride("over")) == ("scheduled", None)

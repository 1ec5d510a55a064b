import sqlite3
from contextlib import closing

import orjson
import pytest

from hexhail.api.ledger import Ledger
from topology.settings import Settings

END_OF_TIME = 10**14, ""


@pytest.fixture
def ledger(tmp_path):
    with closing(Ledger(tmp_path / "rides")) as ledger:
        ledger.reset()
        yield ledger


def completed(ride="ride", at=1000, **fields):
    event = {"rideId": ride, "riderId": "r", "driverId": "d", "type": "completed", "status": "completed"}
    times = dict.fromkeys(("at", "receivedAt", "matchedAt", "endedAt"), at)
    money = {"currency": "USD", "fareCents": 100, "tipCents": None, "tollsCents": None}
    return orjson.dumps(event | times | money | {"sequence": 3, "latitude": 1, "longitude": 2} | fields)


def add(ledger, value):
    ledger.add_event(orjson.loads(value), value)


def test_an_id_that_is_used_again_keeps_both_rides(ledger):
    add(ledger, completed(at=1000))
    add(ledger, completed(at=2000, currency="EUR"))

    assert ledger.ride("ride")["at"] == 2000
    assert [ride["at"] for ride in ledger.rides_of("rider", "r", END_OF_TIME, 9)] == [2000, 1000]
    assert [(total["currency"], total["fareCents"]) for total in ledger.totals("d", 0, 3000)] == [
        ("EUR", 100),
        ("USD", 100),
    ]


def test_an_adjustment_replaces_the_fare_and_a_rejection_changes_nothing(ledger):
    add(ledger, completed())
    add(ledger, completed(type="adjusted", sequence=4, fareCents=250, tipCents=5))
    add(ledger, completed(type="rejected", sequence=5, reason="already_completed"))

    assert ledger.ride("ride")["sequence"] == 4
    assert ledger.totals("d", 0, 3000) == [
        {"currency": "USD", "rides": 1, "fareCents": 250, "tipCents": 5, "tollsCents": 0}
    ]


def test_a_cancelled_ride_earns_only_once_it_has_a_fare(ledger):
    add(ledger, completed("plain", status="cancelled", fareCents=None))
    add(ledger, completed("timed out", status="cancelled", type="adjusted"))

    assert [ride["rideId"] for ride in ledger.paid_rides("d", 0, END_OF_TIME, 9)] == ["timed out"]


def test_rides_of_one_millisecond_are_paged_without_a_gap(ledger):
    for name in "abc":
        add(ledger, completed(name))

    assert [ride["rideId"] for ride in ledger.rides_of("driver", "d", (1000, "c"), 9)] == ["b", "a"]


def test_what_the_topics_no_longer_keep_is_purged(ledger):
    for name, at in (("old", 1000), ("new", 2000)):
        add(ledger, completed(name, at))
        ledger.add_to_inbox(completed(name, at), at)
        ledger.add_request(name.encode(), completed(name), at)

    ledger.purge(Settings(ledger_retention_s=60, stream_retention_s=60, dedupe_window_s=60), 61_500)

    assert (ledger.ride("old"), ledger.request("claim", b"old")) == (None, None)
    assert (ledger.ride("new")["at"], ledger.request("claim", b"new")["receivedAt"]) == (2000, 2000)
    assert ([offset for offset, _ in ledger.inbox("d", 0, 9)], ledger.counts_since(0)) == (
        [2000],
        {"completed": 1},
    )


def test_a_file_of_another_format_has_no_checkpoint_and_so_is_rebuilt(ledger, tmp_path):
    with ledger.writing(b"here"):
        pass
    assert ledger.checkpoint() == b"here"

    with closing(sqlite3.connect(tmp_path / "rides")) as other:
        other.execute("PRAGMA user_version = 2")

    assert ledger.checkpoint() is None

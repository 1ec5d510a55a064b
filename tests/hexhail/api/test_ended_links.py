"""Tracking links of rides that the test writes to the ledger itself, so that it need not wait an hour."""

from msgspec import to_builtins

from processors.schema.events import RideEvent
from tests.hexhail.api.served.service import Api, refusal
from tests.system import System, wait_for
from topology.clock import now_ms

MINUTE_MS = 60_000


def write_ride(system, ride, minutes_ago):
    at = now_ms() - minutes_ago * MINUTE_MS
    times = {"requested_at": at, "received_at": at, "at": at, "ended_at": at}
    place = {"latitude": 1, "longitude": 1, "h3_cell": 1, "h3_key": "1"}
    who = {"ride_id": ride, "rider_id": "r", "match_number": 0, "product": "standard"}
    event = RideEvent(type="cancelled", status="cancelled", sequence=1, **times, **place, **who)
    system.send("ride-events", to_builtins(event), ride)
    system.flush()
    return at


def test_a_link_ends_an_hour_after_its_ride_and_opens_no_later_ride_with_its_id(kafka, tmp_path):
    with System(kafka.bootstrap, tmp_path) as system, Api(system) as api:
        write_ride(system, "old", 61)
        write_ride(system, "reused", 50)
        api.await_ready().await_ride("old")
        api.await_ride("reused")
        token = wait_for(lambda: api.post("/rides/reused/link").json().get("url")).partition("#")[2]
        holder = {"Authorization": f"Bearer {token}"}
        assert api.json("/track/ride", holder)["status"] == "cancelled"

        api.await_ride("reused", receivedAt=write_ride(system, "reused", 1))

        assert refusal(api.get("/track/ride", headers=holder)) == (410, "link_ended")
        assert refusal(api.post("/rides/old/link")) == (410, "link_ended")

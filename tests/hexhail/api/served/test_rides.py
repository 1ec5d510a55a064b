from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from urllib.parse import quote

import pytest

from partitioners.cells import point_at
from tests.hexhail.api.served.service import at, bearer, new_city, refusal
from topology.clock import now_ms

OPERATOR = bearer("operator", "ops")


def test_a_ride_goes_from_quote_to_earnings_across_two_replicas(api, keyed):
    city, rider, driver = new_city(), bearer("rider", "ann"), bearer("driver", "dan")
    north, east = point_at(city, 90, 3000)
    trip = at(city, dropoffLatitude=north, dropoffLongitude=east)
    api.park("dan", point_at(city, 0, 250))
    promised = keyed.json("/quote", rider, **trip)
    assert (promised["etaS"], promised["etaSource"], promised["surge"]) == (36, "straight_line", 1.0)

    with keyed.events("/drivers/dan/inbox", driver) as inbox:
        booked = keyed.post("/rides", json=trip, headers=rider)
        ride = booked.json()["rideId"]
        assert (booked.status_code, booked.headers["location"]) == (202, f"/rides/{ride}")
        _, kind, offer = next(inbox)
        assert (kind, offer["rideId"], offer["riderId"]) == ("offer", ride, "ann")
        assert (offer["etaS"], offer["quotedFareCents"]) == (36, promised["quotedFareCents"])
        assert api.act(ride, "accept", driverId="dan")["status"] == "matched"
        assert next(inbox)[1] == "assigned"

    with keyed.events(f"/rides/{ride}/events", rider) as events:
        story = [(number, event["type"], event["driverId"]) for number, _, event in islice(events, 3)]
        assert story == [("1", "requested", None), ("2", "offered", None), ("3", "matched", "dan")]
        keyed.post("/drivers/dan/location", json=at(city, heading=180), headers=driver)
        moved = next(event for _, name, event in events if name == "position" and event["heading"])
        assert (moved["latitude"], moved["longitude"]) == city
        paid = keyed.post(
            f"/rides/{ride}/complete", json={"fareCents": 1234, "tip_cents": "200"}, headers=driver
        )
        assert [event["type"] for _, name, event in events if name == "ride"] == ["completed"]

    assert (paid.status_code, paid.json()["fareCents"]) == (200, 1234)
    assert keyed.json(f"/rides/{ride}", rider)["status"] == "completed"
    assert keyed.json("/drivers/dan/earnings", driver)["totals"] == [
        {"currency": "USD", "rides": 1, "fareCents": 1234, "tipCents": 200, "tollsCents": 0}
    ]
    with api.events(f"/rides/{ride}/events", {"Last-Event-ID": "2"}) as events:
        assert [number for number, name, _ in events if name == "ride"] == ["3", "4"]
    assert api.get(f"/rides/{ride}/events", headers={"Last-Event-ID": "4"}).status_code == 204


def test_a_key_gives_one_ride_whatever_the_spelling_and_refuses_another_body(api, system):
    city, key = new_city(), {"Idempotency-Key": "once"}
    first = api.post("/rides", json=at(city, riderId="42"), headers=key).json()

    again = api.post("/rides", json={"rider_id": 42, "lat": str(city[0]), "lng": city[1]}, headers=key)

    assert (again.status_code, again.json()["rideId"]) == (202, first["rideId"])
    for change in ({"latitude": 11.5}, {"riderId": "43"}, {"requestId": "other"}, {"metadata": {"a": 1}}):
        other = api.post("/rides", json=at(city, riderId="42") | change, headers=key)
        assert refusal(other) == (409, "different_request")
    assert len([r for r in system.all_records("rider-requests") if r.value.get("requestId") == "once"]) == 1
    api.act(first["rideId"], "cancel")


def test_of_two_bodies_sent_to_two_replicas_at_once_only_one_is_accepted(replicas):
    def send(api, point):
        return api.post("/rides", json=at(point, riderId="twice", requestId="k"), headers=OPERATOR)

    with ThreadPoolExecutor(2) as pool:
        won, lost = sorted(pool.map(send, replicas, [new_city(), new_city()]), key=lambda r: r.status_code)

    assert (won.status_code, lost.status_code) == (202, 409)
    assert replicas[0].act(won.json()["rideId"], "cancel")["longitude"] == won.json()["longitude"]


def test_a_late_accept_gets_the_dispatchers_refusal_and_a_repeat_gets_its_first_verdict(api, system):
    city = new_city()
    api.park("slow", city)
    api.park("next", point_at(city, 0, 100))
    api.book("late", city)
    api.await_ride("late", driverId="slow")

    declined = api.act("late", "decline", driverId="slow", actionId="no")
    api.await_ride("late", driverId="next")

    assert declined["driverId"] is None
    assert refusal(api.post("/rides/late/accept", json={"driverId": "slow"})) == (409, "wrong_driver")
    assert api.act("late", "decline", driverId="slow", actionId="no") == declined
    reused = api.post("/rides/late/accept", json={"driverId": "next", "actionId": "no"})
    assert refusal(reused) == (409, "different_request")
    assert (api.json("/rides/late")["reason"], system.story("late").count("declined")) == (None, 1)
    api.act("late", "accept", driverId="next")
    assert api.act("late", "assign", driverId="slow")["driverId"] == "slow"
    assert api.json("/drivers/next/rides")["results"] == []


def test_an_inbox_begins_with_what_still_stands_and_resumes_after_an_id(api):
    city = new_city()
    api.park("away", city)
    for ride in ("first", "second"):
        api.book(ride, city)
        api.await_ride(ride, driverId="away")
        if ride == "first":
            with api.events("/drivers/away/inbox") as inbox:
                seen, _, _ = next(inbox)
            api.act(ride, "cancel")

    with api.events("/drivers/away/inbox", {"Last-Event-ID": seen}) as inbox:
        missed = [(name, message["rideId"]) for _, name, message in islice(inbox, 2)]
    with api.events("/drivers/away/inbox") as inbox:
        assert next(inbox)[2]["rideId"] == "second"
    assert missed == [("withdrawn", "first"), ("offer", "second")]


def test_streams_that_resume_after_an_id_that_a_restore_took_back_miss_nothing(api):
    city, lost = new_city(), {"Last-Event-ID": "1000000"}
    api.park("restored", city)
    api.book("back", city)
    api.await_ride("back", driverId="restored")

    with api.events("/drivers/restored/inbox", lost) as inbox, api.events("/rides/back/events", lost) as ride:
        assert next(inbox)[1] == "offer"
        api.act("back", "cancel")
        assert next(inbox)[1] == "withdrawn"
        assert [event["type"] for _, _, event in ride] == ["requested", "offered", "cancelled"]


def test_histories_are_paged_newest_first(api, system):
    city, rides = new_city(), [f"page-{number}" for number in range(5)]
    for number, ride in enumerate(rides):
        system.request(ride, city, riderId="regular")
        api.await_ride(ride)
        api.act(ride, "assign", driverId="busy")
        api.act(ride, "complete", driverId="busy", fareCents=100 + number)

    for path in ("/riders/regular/rides", "/drivers/busy/rides", "/drivers/busy/earnings"):
        pages = [api.json(path, limit=2)]
        while pages[-1]["next"]:
            pages.append(api.json(path, limit=2, cursor=pages[-1]["next"]))
        assert [len(page["results"]) for page in pages] == [2, 2, 1]
        assert [ride["rideId"] for page in pages for ride in page["results"]] == rides[::-1]
    ends = [api.json(f"/rides/{ride}")["endedAt"] for ride in rides]
    period = api.json("/drivers/busy/earnings", since=ends[1], until=ends[3], limit=1)
    assert (period["totals"][0]["fareCents"], period["results"][0]["rideId"]) == (203, "page-2")


def test_an_id_may_be_any_text(api):
    city, name = new_city(), "a/b %2F?#ü'\n"
    api.park(quote(name, safe=""), city)

    booked = api.post("/rides", json=at(city, rideId=name, riderId=name))

    assert api.await_json(booked.headers["location"], lambda ride: ride["driverId"])["driverId"] == name
    assert api.json(f"/riders/{quote(name, safe='')}/rides")["results"][0]["rideId"] == name


def test_demand_shows_in_the_surge_and_in_the_quote_and_a_quote_is_no_demand(api, system):
    city = new_city()
    for _ in range(5):
        assert api.await_json("/quote", bool, **at(city))["surge"] == 1.0
    assert api.json("/surge", **at(city))["results"][0]["multiplier"] == 1.0
    for number in range(5):
        system.request(f"crowd-{number}", city)

    (price,) = api.await_json("/surge", lambda found: found["results"][0]["multiplier"] == 3, **at(city))[
        "results"
    ]

    assert price in api.json("/surge")["results"]
    quoted = api.await_json("/quote", bool, **at(city, dropoffLatitude=city[0], dropoffLongitude=city[1]))
    assert (quoted["surge"], quoted["etaS"], quoted["quotedFareCents"]) == (3.0, None, 2100)
    for number in range(5):
        api.act(f"crowd-{number}", "cancel")


def test_a_batch_of_pings_is_stored_whole_or_not_at_all(api, system):
    good = [at(new_city(), ts=1_700_000_000), {"status": "offline"}]

    refused = api.post("/drivers/batch/location", json=[*good, {"latitude": 1}])
    stored = api.post("/drivers/batch/location", json=good)

    assert refused.json()["detail"] == "ping 3: longitude is missing"
    assert (stored.status_code, stored.json()) == (202, {"stored": 2, "stale": 1})
    assert len([each for each in system.all_records("driver-events") if each.key == b"batch"]) == 2


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/rides", b"{", "not JSON"),
        ("/rides", b"\xff", "not JSON"),
        ("/rides", b"[" * 5000, "not JSON"),
        ("/rides", b"[]", "not a JSON object"),
        ("/rides", b'{"lat": 1, "lon": 1}', "riderId is missing"),
        ("/rides", b'{"riderId": "r", "lat": -122.4, "lon": 37.7}', "lat must be from -90 to 90"),
        ("/rides", b'{"riderId": "r", "lat": NaN, "lon": 1}', "lat must be a finite number"),
        ("/rides", b'{"riderId": "r", "lat": 0, "lon": 0}', "without a fix"),
        (
            "/rides",
            b'{"riderId": "r", "lat": 1, "lon": 1, "metadata": {"a": "%b"}}' % (b"x" * 16_300),
            "16 KiB",
        ),
        ("/rides/r/complete", b'{"fareCents": -1}', "fareCents must be from 0"),
        ("/rides/r/cancel", b'{"riderId": "r", "driverId": "d"}', "give only that of who cancels"),
        ("/rides/r/cancel", b'{"action": "accept"}', "action in the body is not that of the path"),
        ("/rides/r/fly", b"", "action: Input should be 'accept'"),
        ("/drivers/d/location", b'{"driverId": "e", "lat": 1, "lon": 1}', "not that of the path"),
        ("/drivers/d/location", b'{"lat": 1, "lon": 1, "product": "%b"}' % (b"\\ufdfa" * 8), "over 128"),
        ("/drivers/d/location", b"[]", "1 to 500 pings"),
        (f"/drivers/{'d' * 129}/location", b"{}", "over 128 characters"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_body_that_the_gate_would_refuse_gets_its_reason(api, path, body, cause):
    response = api.post(path, content=body)

    assert refusal(response) == (422, "invalid")
    assert cause in response.json()["detail"]


def test_invalid_pings_can_be_skipped_and_stale_ones_are_counted(api):
    good, now = at(new_city()), now_ms()
    batch = [
        at((0, 0)),
        good,
        good | {"timestamp": now - 20_000_000},
        good | {"timestamp": now - 7168 * 86_400_000},
    ]

    def answer(body, **query):
        response = api.post("/drivers/skipper/location", json=body, params=query)
        return response.status_code, response.json()

    rejected = [{"index": 0, "reason": "position is 0, 0: a receiver without a fix"}]
    assert answer(batch)[0] == 422
    assert answer(batch, skipInvalid="true") == (202, {"stored": 3, "stale": 2, "rejected": rejected})
    assert answer(batch[0], skipInvalid="true") == (202, {"stored": 0, "stale": 0, "rejected": rejected})
    assert answer(good) == (202, {"stored": 1, "stale": 0})


def test_a_ride_that_still_searches_does_not_say_that_nobody_has(api):
    api.book("lonely", new_city(), requestId="")

    assert api.await_ride("lonely", sequence=1)["searches"] is None

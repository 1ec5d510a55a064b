import socket
import time
from contextlib import ExitStack
from uuid import NAMESPACE_OID, uuid5

import jwt
import pytest
from jwt.utils import base64url_encode

from hexhail.api.routes import live_map
from tests.hexhail.api.served.service import KEY, at, bearer, new_city, refusal, token
from tests.system import hexhail, wait_for


@pytest.fixture(scope="module")
def city(replicas):
    """Rider `own` has the ride `guarded`, with driver `own`."""
    api, point = replicas[0], new_city()
    api.park("own", point)
    api.book("guarded", point, "own")
    api.await_ride("guarded", driverId="own")
    api.act("guarded", "accept", driverId="own")
    return point


def test_every_documented_route_needs_a_token(keyed):
    paths = keyed.json("/openapi.json")["paths"]
    calls = [(method, path) for path in paths for method in paths[path]]
    calls += [("get", route.path) for route in live_map.router.routes if route.path.count("/") == 2]

    assert len(calls) == 46
    assert {refusal(keyed.request(*call)) for call in calls} == {(401, "unauthenticated")}


@pytest.mark.parametrize(
    "given",
    [
        token("operator", "ops", key="another key of thirty-two characters"),
        token("operator", "ops", lasts_s=-1),
        token("admin", "ops"),
        token("rider", " "),
        jwt.encode({"sub": "ops", "role": "operator"}, KEY),
        jwt.encode({"sub": "ops", "role": "operator", "exp": "never"}, KEY),
        jwt.encode({"sub": "ops", "role": "operator", "exp": 4e9}, None, "none"),
        "nonsense",
        base64url_encode(b'{"alg":"HS256","crit":["\\ud800"]}').decode() + ".e30.eA",
    ],
    ids=[
        "other key",
        "expired",
        "no such role",
        "empty id",
        "no expiry",
        "odd expiry",
        "unsigned",
        "nonsense",
        "not text",
    ],
)
def test_a_token_that_is_not_valid_is_refused(keyed, given):
    assert refusal(keyed.get("/surge", headers={"Authorization": f"Bearer {given}"})) == (
        401,
        "unauthenticated",
    )


def test_the_token_command_signs_what_the_api_accepts(keyed):
    signed = hexhail("token", "rider", "näme", env={"HEXHAIL_API_KEY": KEY}).stdout.strip()

    assert keyed.json("/riders/näme/rides", {"Authorization": f"Bearer {signed}"})["results"] == []


@pytest.mark.parametrize(
    ("caller", "method", "path", "body", "status"),
    [
        ("rider own", "GET", "/rides/guarded", None, 200),
        ("driver own", "GET", "/rides/guarded", None, 200),
        ("rider other", "GET", "/rides/guarded", None, 404),
        ("driver other", "GET", "/rides/guarded/events", None, 404),
        ("rider other", "POST", "/rides/guarded/cancel", {}, 404),
        ("driver other", "POST", "/rides/guarded/complete", {}, 404),
        ("rider other", "POST", "/rides/guarded/cancel", {"riderId": "own"}, 403),
        ("rider own", "POST", "/rides/guarded/complete", {"driver_id": "own"}, 403),
        ("rider own", "POST", "/rides/guarded/complete", {}, 409),
        ("driver own", "POST", "/rides/guarded/cancel", {"operatorId": "own"}, 403),
        ("driver own", "POST", "/rides/guarded/assign", {"driverId": "own"}, 403),
        ("operator ops", "POST", "/rides/guarded/cancel", {"operatorId": "boss"}, 403),
        ("rider other", "POST", "/rides", {"rider_id": "own", "lat": 1, "lon": 1}, 403),
        ("rider other", "POST", "/rides", {"rideId": "guarded", "lat": 1, "lon": 1}, 409),
        ("rider other", "POST", "/rides", {"rideId": str(uuid5(NAMESPACE_OID, "")), "lat": 1, "lon": 1}, 403),
        ("driver own", "POST", "/rides", {"riderId": "own", "lat": 1, "lon": 1}, 403),
        ("driver other", "POST", "/drivers/own/location", {"lat": 1, "lon": 1}, 403),
        ("rider own", "POST", "/drivers/own/location", {"lat": 1, "lon": 1}, 403),
        ("driver other", "GET", "/drivers/own/inbox", None, 403),
        ("driver other", "GET", "/drivers/own/rides", None, 403),
        ("rider own", "GET", "/drivers/own/earnings", None, 403),
        ("driver own", "GET", "/riders/own/rides", None, 403),
        ("rider own", "PUT", "/places/p", {"lat": 1, "lon": 1}, 403),
        ("driver own", "DELETE", "/places/p", None, 403),
        ("rider own", "GET", "/map/snapshot?south=0&west=0&north=1&east=1", None, 403),
        ("rider own", "GET", "/map/story?rideId=guarded", None, 403),
        ("rider own", "GET", "/map/setting", None, 403),
        ("rider own", "GET", "/map/attention", None, 403),
        ("rider own", "GET", "/map/find?id=own", None, 403),
        ("rider own", "GET", "/map/cars?rideId=guarded", None, 403),
        ("rider own", "GET", "/map/pickup?latitude=1&longitude=1", None, 403),
        ("driver own", "GET", "/map/driver?driverId=own", None, 403),
        ("rider own", "GET", "/rides", None, 403),
        ("driver own", "GET", "/drivers/own", None, 403),
        ("driver own", "PUT", "/drivers/other/suspension", None, 403),
        ("driver own", "DELETE", "/drivers/own/suspension", None, 403),
        ("driver own", "POST", "/rides/guarded/reinstate", {}, 422),
        ("driver own", "POST", "/rides/guarded/start", {"action": "reinstate", "operatorId": "own"}, 422),
    ],
)
def test_each_acts_only_as_themselves(keyed, city, caller, method, path, body, status):
    response = keyed.request(method, path, json=body, headers=bearer(*caller.split()))

    assert response.status_code == status
    assert status == 200 or str(city[1]) not in response.text


def test_a_driver_who_lost_a_ride_hears_no_more_of_it_but_gets_a_verdict(api, keyed):
    point, driver = new_city(), bearer("driver", "left")
    api.park("left", point)
    api.book("lost", point)
    api.await_ride("lost", driverId="left")

    with keyed.events("/rides/lost/events", driver) as events:
        api.act("lost", "assign", driverId="successor")
        assert [event["type"] for _, _, event in events] == ["offered"]

    assert refusal(keyed.get("/rides/lost", headers=driver)) == (404, "not_found")
    late = keyed.post("/rides/lost/accept", headers=driver)
    assert refusal(late) == (409, "wrong_driver")
    assert "successor" not in late.text


def test_only_operators_see_the_ids_of_nearby_cars(api, keyed):
    point = new_city()
    api.park("secret", point)

    def nearby(role):
        return wait_for(lambda: keyed.json("/drivers/nearby", bearer(role, "x"), **at(point))["results"])

    assert nearby("operator")[0]["driverId"] == "secret"
    assert nearby("rider") == nearby("driver") == [at(point, distanceM=0, heading=None)]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "example.com"}, 403),
        ({"Host": "127.0.0.1.example.com"}, 403),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_key_foreign_hosts_and_origins_are_refused(api, keyed, headers, status):
    assert [api.get(path, headers=headers).status_code for path in ("/", "/surge")] == [status] * 2
    assert keyed.get("/surge", headers=headers | bearer("rider", "r")).status_code == 200


@pytest.mark.parametrize(
    "header",
    [
        "Forwarded",
        "Via",
        "X-Forwarded-For",
        "X-Forwarded-Proto",
        "X-Real-IP",
        "CF-Connecting-IP",
        "X-Envoy-Internal",
    ],
)
def test_without_a_key_a_call_through_a_proxy_is_refused(api, keyed, header):
    response = api.get("/rides", headers={header: "127.0.0.1"})

    assert refusal(response) == (403, "forbidden")
    assert header.lower() in response.json()["detail"]
    assert api.get("/readyz", headers={header: "127.0.0.1"}).status_code == 200
    assert keyed.get("/surge", headers={header: "127.0.0.1"} | bearer("rider", header)).status_code == 200


def test_without_a_key_the_protocol_that_nginx_speaks_to_its_upstream_is_refused(api, keyed):
    def status(replica):
        with socket.create_connection(
            (replica.base_url.host, replica.base_url.port), timeout=60
        ) as connection:
            login = f"Authorization: Bearer {token('operator', 'ops')}"
            connection.sendall(f"GET /rides HTTP/1.0\r\nHost: 127.0.0.1\r\n{login}\r\n\r\n".encode())
            return connection.recv(12)[-3:]

    assert (status(api), status(keyed)) == (b"403", b"200")


def test_a_rider_is_not_shown_whom_an_operator_excluded_nor_a_strangers_words(api, keyed):
    rider, point = bearer("rider", "caller"), new_city()
    assert api.book("phoned", point, "caller", excludedDriverIds=["barred"])["excludedDriverIds"] == [
        "barred"
    ]
    api.post("/rides/phoned/cancel", json={"driverId": "stranger", "cancelReason": "private"})
    api.act("phoned", "cancel", riderId="caller")
    own = keyed.post("/rides", json=at(point, excludedDriverIds=["disliked"]), headers=rider).json()

    events = keyed.get("/rides/phoned/events", headers=rider).text
    assert "rejected" in events
    assert "private" in api.get("/rides/phoned/events").text
    seen = events + keyed.get("/riders/caller/rides", headers=rider).text
    assert [word for word in ("barred", "stranger", "private") if word in seen] == []
    assert own["excludedDriverIds"] == ["disliked"]


def test_without_a_key_the_api_does_not_start_beyond_loopback():
    result = hexhail("api", "--host", "192.0.2.1")

    assert (result.returncode, "set HEXHAIL_API_KEY" in result.stderr) == (1, True)


def test_a_large_body_is_refused_with_or_without_its_length(api):
    assert refusal(api.post("/rides", content=b" " * 16_385)) == (413, "too_large")
    assert refusal(api.post("/rides", content=iter([b" " * 16_385]))) == (413, "too_large")


def test_endless_headers_are_cut_off(api):
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nLong: ".ljust(65_537, b"x"))

        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_drivers_key_does_not_use_up_the_riders(api, keyed):
    api.book("shared", new_city(), "second")
    api.act("shared", "assign", driverId="first")

    for caller, action in [(("driver", "first"), "enroute")] * 2 + [(("rider", "second"), "cancel")]:
        headers = bearer(*caller) | {"Idempotency-Key": "1"}
        assert keyed.post(f"/rides/shared/{action}", headers=headers).status_code == 200


def test_streams_are_limited_per_caller_and_in_all_and_a_closed_one_makes_room(keyed):
    def opened(streams, *caller):
        return streams.enter_context(
            keyed.stream("GET", "/drivers/s/inbox", headers=bearer(*caller))
        ).status_code

    def fill():
        with ExitStack() as streams:
            own = [opened(streams, "driver", "s") for _ in range(9)]
            return own + [opened(streams, "operator", "ops") for _ in range(5)]

    for _ in range(2):
        wait_for(lambda: fill() == [*[200] * 8, 429, *[200] * 4, 429], "room for twelve streams")


def test_a_stream_ends_when_its_token_expires(keyed):
    with keyed.events("/drivers/brief/inbox", bearer("driver", "brief", lasts_s=2)) as inbox:
        assert list(inbox) == []


def test_a_rider_who_calls_too_often_is_refused_and_then_served_again(keyed):
    headers, deadline = bearer("rider", "eager"), time.monotonic() + 60
    while (response := keyed.get("/surge", headers=headers)).status_code == 200:
        assert time.monotonic() < deadline

    assert refusal(response) == (429, "too_many_calls")
    assert keyed.get("/surge", headers=bearer("rider", "calm")).status_code == 200
    wait_for(lambda: keyed.get("/surge", headers=headers).status_code == 200)

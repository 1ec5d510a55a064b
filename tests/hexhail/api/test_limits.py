"""The API with its connections, streams and buffers at their limits."""

import json
import resource
import socket
import sys
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import psutil
import pytest

from hexhail.api.connections import BODY_BYTES, OWN_BYTES, PATIENCE_S, SHARED_BYTES, Capacity, Connections
from tests.hexhail.api.served.service import Api, refusal
from tests.system import System, wait_for
from topology.clock import now_ms

# Small as text, and twenty times as large once parsed.
METADATA = {"pad": [{}] * 5000}
MB = 1 << 20


class Client:
    is_closed = False

    def abort(self):
        self.is_closed = True


def opened(connections, count, is_waiting=True, held_bytes=0):
    clients = [Client() for _ in range(count)]
    for client in clients:
        connections.add(client)
        connections.update(client, is_waiting, held_bytes)
    return clients


def closed(clients):
    return [client.is_closed for client in clients]


def test_served_connections_leave_room_for_a_probe_and_are_not_closed_for_it():
    connections = Connections(Capacity(connections=20, streams=4))
    served = opened(connections, 18, is_waiting=False)
    assert not connections.is_full

    served += opened(connections, 1, is_waiting=False)
    idle = opened(connections, 3)

    assert connections.is_full
    assert (any(closed(served)), closed(idle)) == (False, [True, True, False])


def test_only_a_connection_that_has_waited_all_the_time_is_overdue():
    now = [0]
    connections = Connections(Capacity(20, 4), lambda: now[0])
    stream, (idle, dripping, used) = opened(connections, 1, is_waiting=False), opened(connections, 3)
    now[0] = PATIENCE_S - 1
    connections.update(dripping, True, 100)
    connections.begin_request(used)
    connections.update(used, True, 100)

    now[0] = PATIENCE_S + 1
    connections.close_overdue()

    assert closed([*stream, idle, dripping, used]) == [False, True, True, False]


def test_of_those_that_hold_much_the_first_are_closed_and_an_ordinary_one_never():
    connections = Connections(Capacity(20, 4))
    ordinary = opened(connections, 1, held_bytes=OWN_BYTES)
    done = opened(connections, 1, held_bytes=SHARED_BYTES)
    connections.update(done[0], True, 0)

    large = opened(connections, 4, held_bytes=SHARED_BYTES // 2)

    assert closed(ordinary + done + large) == [False, False, True, True, False, False]


def test_a_call_that_has_ended_gives_back_the_room_of_its_body():
    calls = Connections(Capacity(20, 4)).calls
    for _ in range(2):
        with calls.one() as first, calls.one() as second:
            assert (first(BODY_BYTES), second(2000), second(100)) == (True, False, True)


@pytest.fixture(scope="module")
def system(kafka, tmp_path_factory):
    """No stage runs. The ride `big` has 100 events, its driver 100 messages, and there are 200 more rides."""
    with System(kafka.bootstrap, tmp_path_factory.mktemp("limits"), api_timeout_s=30) as system:
        ride = dict.fromkeys(("riderId", "product", "h3Key", "driverId"), "d") | {"metadata": METADATA}
        ride |= dict.fromkeys(("matchNumber", "latitude", "longitude", "h3Cell"), 1)
        ride |= dict.fromkeys(("requestedAt", "receivedAt", "at"), now_ms())
        event = ride | {"type": "requested", "status": "requested", "searches": 1, "matchedAt": None}
        for number in range(1, 101):
            system.send("ride-events", event | {"rideId": "big", "sequence": number}, "big")
            system.send("driver-inbox", ride | {"rideId": "big", "type": "cancelled"}, "d")
        for number in range(200):
            system.send("ride-events", event | {"rideId": f"r{number}", "sequence": 1}, f"r{number}")
        system.flush()
        yield system
        assert "Traceback" not in "".join(system.log)


@pytest.fixture(scope="module")
def api(system):
    return Api(system).await_ready()


@pytest.fixture
def connect():
    """Opens a connection that takes in little, and sends on it."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= limits[1] < 8000:
        pytest.skip("needs 8,000 open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 8000), limits[1]))
    with ExitStack() as stack:

        def connect(api, sent=b""):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(60)
            connection.connect(("127.0.0.1", api.base_url.port))
            with suppress(ConnectionError):
                connection.sendall(sent)
            return connection

        yield connect
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def head(path, *lines, method="GET"):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *lines, "", ""]).encode()


def answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read()


def is_closed(connection):
    connection.setblocking(False)
    try:
        return connection.recv(1) == b""
    except ConnectionError:
        return True
    except BlockingIOError:
        return False


def memory(api):
    return psutil.Process(api.child.process.pid).memory_info().rss


def metric(api, name):
    lines = api.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("hexhail_api_") and name in line)


@pytest.mark.slow
def test_two_thousand_unread_streams_take_little_and_one_that_is_read_misses_nothing(system, connect):
    api = Api(system).await_ready()
    before, paths = memory(api), ["/rides/big/events", "/drivers/d/inbox"]
    for number in range(1999):
        assert connect(api, head(paths[number % 2], "Last-Event-ID: 0")).recv(12) == b"HTTP/1.1 200"

    # Streams take turns, so the others have stalled by the time that this one is through.
    with api.events("/rides/big/events") as events:
        assert [next(events)[0] for _ in range(100)] == [str(number) for number in range(1, 101)]

    assert memory(api) - before < 300 * MB


@pytest.mark.slow
@pytest.mark.parametrize(
    "sent",
    [b"", b"GET /surge HTTP/1.1\r\nHo", head("/rides", "Content-Length: 9", method="POST") + b"{"],
    ids=["idle", "half a head", "half a body"],
)
def test_among_six_thousand_waiting_connections_all_is_served_and_the_oldest_are_closed(api, connect, sent):
    stream = connect(api, head("/drivers/quiet/inbox"))
    wait_for(lambda: stream.recv(1000).endswith(b":\n\n\r\n"), "the first heartbeat")

    waiting = [connect(api, sent) for _ in range(6100)]

    assert [answer(connect(api, head(path)))[0] for path in ("/healthz", "/readyz", "/surge")] == [200] * 3
    assert metric(api, "connections{stage") <= 6000
    assert not is_closed(stream)
    assert not is_closed(waiting[-1])
    if b"POST" not in sent:
        assert is_closed(waiting[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sent", "count"),
    [
        (head("/rides?limit=200"), 60),
        (head("/surge", "Long: " + "x" * 60_000)[:-2], 4000),
        (head("/drivers/d/location", "Content-Length: 250001", method="POST") + b" " * 250_000, 1000),
    ],
    ids=["unread pages", "long heads", "long bodies"],
)
def test_all_connections_together_hold_bounded_bytes(system, connect, sent, count):
    api = Api(system).await_ready()
    before = memory(api)

    for _ in range(count):
        connect(api, sent)

    wait_for(lambda: metric(api, 'limit="bytes"') >= count / 2, "connections to be closed", every_s=0.2)
    assert len(api.json("/rides", limit=200)["results"]) == 200
    assert memory(api) - before < 300 * MB


@pytest.mark.slow
def test_with_few_open_files_the_api_keeps_fewer_connections_and_says_so(system, connect, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nulimit -S -n 256; ulimit -H -n 1024; exec "{sys.executable}" "$@"')
    python.chmod(0o700)
    api = Api(system, python=python).await_ready()
    assert "room for only 512 connections and 384 streams" in "".join(system.log)
    for _ in range(384):
        assert connect(api, head("/drivers/quiet/inbox")).recv(12) == b"HTTP/1.1 200"

    for _ in range(3000):
        connect(api)

    assert answer(connect(api, head("/readyz")))[0] == 200
    assert refusal(api.get("/drivers/quiet/inbox")) == (429, "too_many_streams")
    assert api.post("/drivers/d/location", json={"latitude": 1, "longitude": 1}).status_code == 202


@pytest.mark.slow
def test_calls_that_wait_hold_bounded_bodies_and_a_small_one_still_gets_in(system, connect):
    """With no dispatcher, an action waits for its verdict."""
    api, body = Api(system).await_ready(), json.dumps({"driverId": "d", "pad": "x" * 16_000}).encode()
    ping, most = {"latitude": 1, "longitude": 1}, BODY_BYTES // len(body)
    sent = head("/rides/big/accept", f"Content-Length: {len(body)}", method="POST") + body

    for _ in range(most):
        connect(api, sent)
    system.await_records("ride-actions", most)

    assert answer(connect(api, sent))[0] == 503
    assert api.post("/drivers/d/location", json=ping).status_code == 202


@pytest.mark.slow
def test_of_pipelined_requests_the_first_is_answered_and_the_connection_closed(api, connect):
    connection = connect(api, head("/healthz") * 100)

    assert answer(connection) == (200, b"{}")
    assert connection.recv(1) == b""


@pytest.mark.slow
def test_a_stream_with_a_request_behind_it_ends_when_its_client_leaves(api, connect):
    wait_for(lambda: metric(api, "api_streams") == 0, "earlier streams to end")
    connection = connect(api, head("/drivers/quiet/inbox") + head("/healthz"))
    assert connection.recv(12) == b"HTTP/1.1 200"

    connection.close()

    wait_for(lambda: metric(api, "api_streams") == 0, "the stream to end")


@pytest.mark.slow
@pytest.mark.parametrize("lines", [["A: b"] * 100, ["Long: " + "x" * 65_536]], ids=["many", "long"])
def test_too_many_headers_or_trailers_are_refused(api, connect, lines):
    body = "\r\n".join(["1", "{", "0", *lines, *lines]).encode()
    with_trailers = connect(api, head("/rides", "Transfer-Encoding: chunked", method="POST") + body)

    assert answer(connect(api, head("/healthz", *lines))) == (400, b"The headers are too large.")
    with pytest.raises(ConnectionError):
        answer(with_trailers)


@pytest.mark.slow
def test_a_body_is_read_though_its_client_offers_to_upgrade(api, connect):
    """As Java's HttpClient does by default."""
    body, offer = b'{"latitude": 1, "longitude": 1}', ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c"]
    sent = head("/drivers/d/location", *offer, f"Content-Length: {len(body)}", method="POST") + body
    connection = connect(api, sent)
    assert answer(connection) == (202, b'{"stored":1,"stale":0}')

    connection.sendall(sent)
    assert answer(connection)[0] == 202


@pytest.mark.slow
@pytest.mark.parametrize(
    "sent",
    [b"\x16\x03\x01", head("/", method="CONNECT"), head("http://[", "Upgrade: h2c", "Connection: upgrade")],
)
def test_what_is_no_request_to_this_server_is_refused(api, connect, sent):
    assert answer(connect(api, sent))[0] == 400

"""One try, against an HTTP server on loopback."""

import socket
from base64 import b64encode
from contextlib import closing

import orjson
import pytest

from hexhail.webhooks.endpoint import Endpoint
from hexhail.webhooks.messages import body_of
from processors.erasures import digest_of
from tests.hexhail.webhooks.receiver import SECRET, Receiver, event
from topology.settings.webhooks import Webhook

EVENT = event("a", 1, at=1_800_000_000_123, riderId="zoë")


def post(webhook, **options):
    with closing(Endpoint(webhook, set(), **options)) as endpoint:
        return endpoint.post(EVENT).result()


def test_an_event_is_signed_and_a_login_in_the_url_is_sent():
    with Receiver() as receiver:
        assert post(receiver.webhook("me:p%40ss@", "/hook?key=k")) is None

    [call] = receiver.calls
    assert call.body == {
        "type": "matched",
        "timestamp": "2027-01-15T08:00:00.123Z",
        "data": orjson.loads(EVENT.value),
    }
    assert (call.path, call.headers["content-type"]) == ("/hook?key=k", "application/json")
    assert call.headers["authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"


def test_an_id_follows_the_event_and_not_its_place_in_the_ledger():
    assert EVENT.webhook_id == EVENT._replace(partition=3, offset=9).webhook_id
    assert event("a", 1, at=1).webhook_id != event("a", 1, at=2).webhook_id


@pytest.mark.parametrize(
    ("status", "failure"),
    [(200, None), (307, "status 307, and redirects are not followed"), (410, "status 410")],
)
def test_only_2xx_is_a_delivery(status, failure):
    with Receiver(lambda *_: status) as receiver:
        assert post(receiver.webhook()) == failure

    assert [call.path for call in receiver.calls] == ["/hook"]


def test_an_endpoint_that_hangs_fails():
    with Receiver() as receiver:
        receiver.answer = receiver.hang
        assert post(receiver.webhook(), answer_wait_s=0.05) == "no answer in 0.05 s"


@pytest.mark.parametrize("piece", [b"x" * 4096, b""], ids=["endless", "stalled"])
def test_a_body_that_never_ends_is_cut_off_and_the_status_counts(piece):
    def answer(_, request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not receiver.closed.wait(0.001):
            request.wfile.write(piece)

    with Receiver(answer) as receiver:
        assert post(receiver.webhook()) is None


def test_a_failure_quotes_neither_the_url_nor_the_answer():
    def echo(_, request):
        request.wfile.write(f"nonsense {request.path}\r\n\r\n".encode())

    with Receiver(echo) as receiver, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refusing = Webhook(url=f"http://me:hush@127.0.0.1:{deaf.getsockname()[1]}/hush", secret=SECRET)

        assert post(receiver.webhook("me:hush@", "/hush")) == "no valid answer (ClientResponseError)"
        assert post(refusing) == "connection refused"


def test_erased_people_are_left_out_and_others_are_kept():
    people = {"riderId": "r", "driverId": "d", "actorRole": "driver", "actorId": "d", "latitude": 1.5}
    crowded = event("a", 1, **people, broadcastTo=["d", "e"], queueTurn={"passedOver": {"d": "busy"}})
    whole = orjson.loads(crowded.value)

    def without(role, who):
        return orjson.loads(body_of(crowded, {digest_of(role, who)}))["data"]

    assert without("rider", "d") == whole
    assert without("rider", "r") == whole | {"riderId": None, "latitude": None}
    assert without("driver", "d") == whole | {"broadcastTo": ["e"]} | dict.fromkeys(
        ["driverId", "actorId", "queueTurn"]
    )

"""The process and the command, on the real broker. The tests write the ledger themselves."""

import sys
import threading
from contextlib import contextmanager

import pytest

from hexhail.local.broker import free_port
from hexhail.local.children import spawn, stop
from hexhail.tools.erasures import publish_erasures
from hexhail.webhooks.letters import letter_of
from hexhail.webhooks.metrics import Figures
from hexhail.webhooks.relay import Relay
from hexhail.webhooks.resending import Resender
from processors.erasures import digest_of
from tests.hexhail.webhooks.receiver import SECRET, Receiver, event
from tests.scraping import scrape, values
from tests.system import wait_for
from topology.clock import now_ms
from topology.kafka.carrier import in_thread
from topology.kafka.clients import REQUEST_TIMEOUT_S, new_producer
from topology.kafka.sender import Sender


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def new_ledger(new_system, **webhooks):
    """With the changelogs that a dispatcher would have written, so that no topic looks lost."""
    system = new_system(webhooks=webhooks, partitions=2)
    for topic in ("ride-state", "dispatch-commands"):
        system.send(topic, b"{}", "none")
    return system


def write(system, ride, sequence, **fields):
    system.send("ride-events", event(ride, sequence, **{"at": now_ms()} | fields).value, ride)
    system.flush()


def test_through_a_refusal_a_restart_and_a_second_process_each_event_arrives_once_in_order(
    new_system, receiver
):
    with Receiver() as dead:
        dead.answer = dead.hang
        receiver.answer = lambda data, _: 500 if data["rideId"] == "refused" else 204
        system = new_ledger(new_system, crm=receiver.webhook("me:hush@", "/hush", types=["matched"]))
        write(system, "last-week", 1)
        port = free_port()
        both = system.settings.webhooks | {"dead": dead.webhook()}
        system.start("webhooks", metrics_port=port, webhooks=both, log_level="debug")

        aborting = new_producer(system.settings, {"transactional.id": system.settings.group("test")})
        aborting.init_transactions(60)
        aborting.begin_transaction()
        aborting.produce(system.settings.topic("ride-events"), event("aborted", 1).value, "aborted")
        aborting.flush(60)
        aborting.abort_transaction(60)
        system.send("ride-events", b"nonsense", "refused")
        write(system, "made-up", 1, product="simulated")
        write(system, "unwanted", 1, type="offered")
        rides = [f"r{number}" for number in range(8)]
        for sequence in (1, 2):
            for ride in ("refused", *rides):
                write(system, ride, sequence, riderId=f"rider-{ride}")

        def is_settled():
            samples = scrape([port])
            return (
                values(samples, "webhook_tries_total", webhook="crm", result="delivered") == [16]
                and values(samples, "webhook_tries_total", webhook="crm", result="failed") >= [1]
                and values(samples, "webhook_waiting_events") == [2, 19]
                and min(values(samples, "webhook_wait_seconds")) > 0
                and values(samples, "ready") == [1]
            )

        wait_for(is_settled, "all but the refused ride", every_s=0.1)
    system.stop("webhooks")
    write(system, "r0", 3)
    publish_erasures(system.settings, {digest_of("rider", "rider-refused")})
    system.start("webhooks", "webhooks")
    for ride in rides:
        write(system, ride, 4)
    receiver.answer = lambda *_: 204
    wait_for(lambda: len(receiver.taken()) >= 27, "the rest")

    assert {each["rideId"]: receiver.sequences(each["rideId"]) for each in receiver.taken()} == (
        {ride: [1, 2, 4] for ride in rides} | {"r0": [1, 2, 3, 4], "refused": [1, 2]}
    )
    assert [each["riderId"] for each in receiver.taken("refused")] == [None, None]
    refused = [call for call in receiver.calls if call.body["data"]["rideId"] == "refused"]
    assert len({call.headers["webhook-id"] for call in refused}) == 2 < len(refused)
    log = "".join(system.log)
    assert "webhook crm failed for ride 'refused', and is tried again: status 500" in log
    assert "hush" not in log
    assert SECRET not in log


@contextmanager
def relaying(system):
    """Runs the webhook `crm` in this process, where a test can shrink its limits. Yields its figures."""
    figures, stopping = Figures(), threading.Event()
    relay = Relay(system.settings, "crm", dict.fromkeys(system.places("ride-events"), 0), set(), figures)
    running = in_thread("relay", lambda: relay.run(stopping.is_set))
    try:
        yield figures
    finally:
        stopping.set()
        running.result(60)


def test_what_does_not_fit_in_memory_waits_in_the_ledger(new_system, receiver, monkeypatch):
    monkeypatch.setattr("hexhail.webhooks.schedule.ROOM_BYTES", 1)
    monkeypatch.setattr("hexhail.webhooks.relay._BATCH", 5)
    system = new_ledger(new_system, crm=receiver.webhook())
    receiver.answer = lambda *_: 503
    for sequence in range(20):
        write(system, "ride", sequence)

    with relaying(system) as figures:
        wait_for(lambda: figures.failed >= 2 and figures.waiting, "a second try")
        assert figures.waiting <= 5
        receiver.answer = lambda *_: 204
        wait_for(lambda: figures.delivered == 20, "the whole ride")

    assert receiver.sequences("ride") == [*range(20)]


def test_an_event_that_is_given_up_is_a_dead_letter_until_the_command_has_delivered_it(
    new_system, receiver, monkeypatch
):
    monkeypatch.setattr("hexhail.webhooks.schedule._QUICK_FOR_MS", 0)
    system = new_ledger(new_system, crm=receiver.webhook())
    receiver.answer = lambda data, _: 204 if data["rideId"] == "fine" else 500
    for sequence in (1, 2):
        for ride in ("a", "fine", "b"):
            write(system, ride, sequence, at=now_ms() - 86_400_000, riderId=f"rider-{ride}")
    with relaying(system) as figures:
        wait_for(lambda: (figures.given_up, figures.delivered) == (4, 2), "two rides to be given up")
    letters = system.all_records("dead-letters")
    assert sorted((each.key, each.raw) for each in letters) == [(b"a", None)] * 2 + [(b"b", None)] * 2

    publish_erasures(system.settings, {digest_of("rider", "rider-a")})
    receiver.answer = lambda data, _: 500 if (data["rideId"], data["sequence"]) == ("b", 1) else 204
    partly = system.command("webhooks", "resend", "crm")
    assert (partly.returncode, partly.stdout.splitlines()[-1]) == (1, "Events delivered: 2 of 4.")
    assert [each["riderId"] for each in receiver.taken("a")] == [None, None]

    receiver.answer = lambda *_: 204
    resender, omitted = Resender(system.settings, "crm"), {}
    resender.send_given_up(lambda *_: None, omitted.__setitem__)
    assert [receiver.sequences(ride) for ride in ("a", "fine", "b")] == [[1, 2]] * 3
    assert ([*resender.given_up(resender.open_letters(), omitted.__setitem__)], omitted) == ([], {})
    assert {each.webhook_id for each in resender.since(0, "fine")} == {
        call.headers["webhook-id"] for call in receiver.calls if call.body["data"]["rideId"] == "fine"
    }
    assert [len([*resender.since(time_ms, None)]) for time_ms in (0, now_ms() + 1)] == [6, 0]


def test_the_command_names_each_given_up_event_that_is_lost_or_no_longer_wanted(new_system, receiver):
    system = new_ledger(new_system, crm=receiver.webhook(types=["completed"]))
    write(system, "unwanted", 1, type="arrived")
    [stored] = system.all_records("ride-events")
    unwanted = event("unwanted", 1)._replace(partition=stored.partition, offset=0, value=stored.raw)
    gone = event("gone", 1)._replace(partition=stored.partition, offset=7)
    ledger, sender = system.settings.topic("ride-events"), Sender(system.settings)
    sender.send([letter_of("crm", ledger, each, "status 500") for each in (unwanted, gone)])
    assert sender.flush(REQUEST_TIMEOUT_S)

    resent = system.command("webhooks", "resend", "crm")

    assert [line.partition(",")[0] for line in resent.stdout.splitlines()] == [
        f"{unwanted.webhook_id} of ride unwanted: skipped",
        f"{gone.webhook_id} of ride gone: lost",
        "Events delivered: 0 of 2.",
    ]
    assert (resent.returncode, receiver.calls) == (1, [])

    idle, unknown, left_out = (
        system.command("webhooks", "resend", "crm", *more)
        for more in ([], ["--ride=nope"], ["--ride=unwanted"])
    )
    assert [each.returncode for each in (idle, unknown, left_out)] == [0, 1, 0]
    assert idle.stdout.startswith("No event has been given up.")
    assert "there is no ride nope" in unknown.stderr
    assert left_out.stdout.startswith("No event to send.")


@pytest.mark.slow
def test_run_includes_the_webhooks_and_a_real_ride_reaches_them(new_system, receiver, tmp_path):
    system, log = new_system(webhooks={"crm": receiver.webhook(types=["matched"])}), tmp_path / "log"
    with log.open("w") as output:
        run = spawn(
            [sys.executable, "-m", "hexhail", "run"], env=system.settings.to_environment(), stderr=output
        )
    try:
        wait_for(lambda: "ready: gate, matcher, dispatcher and webhooks" in log.read_text(), "all four")
        system.ping("car")
        system.request("ride")

        assert wait_for(receiver.taken, "a webhook") == [system.event("ride", "matched")]
    finally:
        stop([run], patience_s=30)

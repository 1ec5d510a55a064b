"""The commands that start Kafka themselves."""

import os
import pty
import re
import signal
import socket
import subprocess
import sys

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from hexhail.local.broker import free_port
from tests.hexhail.api.served.control_room import confirm, press
from tests.system import ROOT, hexhail, wait_for
from topology.kafka.admin import connect
from topology.kafka.topics import broker_values
from topology.settings import Settings


def only_line(result):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


def test_a_missing_java_is_one_line(tmp_path):
    result = hexhail("broker", "--port", free_port(), "--data-dir", tmp_path, env={"PATH": str(tmp_path)})

    assert "install Java 17 or later" in only_line(result)


def test_an_old_java_is_one_line(tmp_path):
    (tmp_path / "java").write_text("#!/bin/sh\necho 'openjdk version \"1.8.0_392\"' >&2\n")
    (tmp_path / "java").chmod(0o755)

    result = hexhail("demo", env={"PATH": str(tmp_path)})

    assert "is Java 8: install Java 17 or later" in only_line(result)


def test_a_busy_port_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = hexhail("up", "--port", busy.getsockname()[1], "--state-dir", tmp_path)

    assert "pick another with --port" in only_line(result)


@pytest.mark.slow
def test_an_unreachable_broker_is_one_line(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        result = hexhail("run", "gate", "--bootstrap", address, "--state-dir", tmp_path)

    assert f"cannot reach Kafka at {address}: start one with `hexhail up`" in only_line(result)


@pytest.fixture
def up(tmp_path):
    port, log = free_port(), tmp_path / "log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "hexhail", "up", "--port", str(port), "--state-dir", tmp_path]
        process = psutil.Popen(command, stderr=output, start_new_session=True)
    try:
        wait_for(lambda: "ready" in log.read_text(), "the word ready", 200)
        yield process, port, log
    finally:
        if process.poll() is None:
            process.kill()
        process.wait()


@pytest.mark.slow
def test_up_serves_the_readmes_program_restarts_a_stage_and_leaves_no_child_after_ctrl_c(up):
    process, port, log = up
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    os.kill(int(re.search(r"started the matcher as process (\d+)", log.read_text())[1]), signal.SIGKILL)

    program = program.replace(":9092", f":{port}")
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)
    address = re.search(r"API and map at (\S+)", log.read_text())[1]
    wait_for(
        lambda: httpx.get(f"{address}riders/r1/rides", trust_env=False).json().get("results"), "the ride"
    )
    admin = connect(Settings(bootstrap=f"127.0.0.1:{port}"))
    unsynced = {"driver-events", "driver-locations", "inquiries", "inquiry-replies"}
    topics = [*admin.list_topics(timeout=30).topics]
    wait_for(lambda: "1" not in broker_values(admin, [*unsynced], "flush.messages").values(), "soft topics")
    flushes = broker_values(admin, topics, "flush.messages")
    children = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)

    assert re.fullmatch(r"d1 is 119 m from r1\n", printed)
    assert {topic for topic, every in flushes.items() if every != "1"} == unsynced
    assert {"ride-state", "__consumer_offsets", "__transaction_state"} <= flushes.keys()
    assert process.wait(60) == 0
    assert len(children) == 5
    assert [child for child in children if child.is_running()] == []
    assert "Traceback" not in log.read_text()


@pytest.mark.slow
def test_demo_shows_matches_ends_with_a_clean_audit_and_leaves_nothing(tmp_path):
    result = hexhail("demo", "--seconds", 3, env=os.environ | {"TMPDIR": str(tmp_path)})

    assert result.returncode == 0, result.stderr
    assert len(re.findall(r"^matched sim-", result.stdout, re.M)) >= 5
    assert re.search(r"^Live map: http://127.0.0.1:\d+/ ", result.stdout, re.M)
    assert re.search(r"^Driver's page: http://127.0.0.1:\d+/drive#driver=visitor&at=", result.stdout, re.M)
    assert "(100.00%)" in result.stdout
    assert result.stdout.splitlines()[-1].startswith("[AUDIT] PASS")
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def demo_on_a_terminal(tmp_path):
    """The process, and a function that gives all that it has printed."""
    screen, terminal = pty.openpty()
    command, printed = [sys.executable, "-m", "hexhail", "demo"], bytearray()
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    os.set_blocking(screen, False)
    with (
        os.fdopen(screen, "rb", 0) as reader,
        os.fdopen(terminal, "wb"),
        psutil.Popen(
            command, stdout=terminal, stderr=terminal, env=environment, start_new_session=True
        ) as demo,
    ):

        def read():
            printed.extend(reader.read() or b"")
            return printed.decode()

        yield demo, read
        if demo.poll() is None:
            demo.kill()


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_on_a_terminal_the_demo_serves_a_visitors_ride_and_runs_until_ctrl_c(demo_on_a_terminal, page):
    demo, read = demo_on_a_terminal
    page.goto(wait_for(lambda: re.search(r"Live map: (\S+) ", read()), "the map's address", 200)[1])

    press(page, "Zones")
    page.locator("#zones").get_by_text("laguardia").click()
    expect(page.locator("#card li").first).to_contain_text("1. sim-")
    press(page, "Book")
    page.get_by_label("Pickup (A)").fill("40.758, -73.9855")
    expect(page.get_by_label("Product")).to_have_value("simulated")
    press(page, "Review and book")
    confirm(page, "Booked.")
    expect(page.locator("#story-outcome")).to_contain_text("The trip has ended. The fare is", timeout=400_000)
    expect(page.locator("#attention")).to_contain_text("Pre-bookings in the next hour")
    os.killpg(demo.pid, signal.SIGINT)

    assert demo.wait(120) == 0, read()
    assert re.search(r"Requests: .*\[AUDIT\] PASS", read(), re.S)
    assert "Traceback" not in read()

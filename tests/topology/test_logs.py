"""JSON logs. Those of a crashing stage are checked in test_probes.py."""

import json
import subprocess
import sys

import pytest

from hexhail.local.broker import free_port
from hexhail.local.children import spawn, stop
from tests.system import hexhail, wait_for

EVERY_SOURCE = """
import logging, sys, threading, warnings
from topology.kafka.clients import new_producer
from topology.telemetry.logs import set_up_logging
from topology.settings import Settings

settings = Settings(log_format="json", bootstrap=sys.argv[1])
set_up_logging(settings)
heard = []
logging.getLogger("hexhail.kafka").addFilter(lambda record: heard.append(record) or True)
producer = new_producer(settings)
while not heard:
    producer.poll(0.01)
logging.getLogger("faust").error("two\\nlines, and half a character: \\udc80")
warnings.warn("careful")
thread = threading.Thread(target=lambda: 1 / 0)
thread.start()
thread.join()
{}["missing"]
"""


def test_libraries_warnings_threads_and_tracebacks_are_one_object_a_line():
    command = [sys.executable, "-c", EVERY_SOURCE, f"127.0.0.1:{free_port()}"]

    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)

    lines = [json.loads(line) for line in result.stderr.splitlines()]
    assert {line["logger"] for line in lines} == {"hexhail.kafka", "faust", "py.warnings", "hexhail"}
    causes = [line["traceback"].splitlines()[-1] for line in lines if "traceback" in line]
    assert causes == ["ZeroDivisionError: division by zero", "KeyError: 'missing'"]


def test_an_error_for_the_user_is_one_object():
    result = hexhail("topics", "--log-format", "json", env={"HEXHAIL_SECURITY_PROTOCOL": "SASL_SSL"})

    assert result.returncode == 1
    assert json.loads(result.stderr)["message"].endswith("needs sasl_username and sasl_password")


@pytest.mark.slow
def test_the_supervisor_sees_its_stages_become_ready_and_passes_on_their_json(new_system, tmp_path):
    system, log = new_system(log_format="json", log_level="debug"), tmp_path / "log"
    system.send("driver-events", b"nonsense")
    system.flush()
    with log.open("w") as output:
        command = [sys.executable, "-m", "hexhail", "run"]
        process = spawn(command, env=system.settings.to_environment(), stdout=output, stderr=output)
    try:
        wait_for(lambda: "ready: gate, matcher and dispatcher" in log.read_text(), "the word ready")
        wait_for(lambda: "1 records were invalid" in log.read_text(), "the gate's warning")
    finally:
        stop([process], patience_s=60)

    assert process.returncode == 0
    assert {"hexhail", "hexhail.gate"} <= {
        json.loads(line)["logger"] for line in log.read_text().splitlines()
    }


FAUSTS_CRASHES = """
import asyncio, logging
from topology.settings import Settings
from topology.telemetry.logs import set_up_logging

set_up_logging(Settings())
for error in (asyncio.CancelledError("by Faust"), KeyError("a fault")):
    logging.getLogger("faust.agents.actor").error("Crashed", exc_info=error)
"""


def test_an_agent_that_faust_has_cancelled_is_not_logged_as_a_crash():
    said = subprocess.run(
        [sys.executable, "-c", FAUSTS_CRASHES], capture_output=True, text=True, check=True
    ).stderr

    assert ("a fault" in said, "by Faust" in said) == (True, False)

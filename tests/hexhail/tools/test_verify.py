import os
import subprocess
import sys
from pathlib import Path

import pytest

from hexhail.local.children import spawn, stop
from tests.system import ROOT

pytestmark = pytest.mark.slow


def test_verify_passes_twice_in_a_row_and_leaves_no_driver_held(new_system):
    system = new_system(driver_ttl_s=15)
    system.start()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = system.settings.to_environment() | {"PATH": path}

    for _ in range(2):
        output = subprocess.check_output([ROOT / "scripts/verify.sh"], env=environment, text=True)

        assert "[VERIFY] key equals h3Cell: 100/100" in output
        assert "[VERIFY] valid res-9 cells: 100/100" in output
        assert "[VERIFY] matched to the driver planted for it: 100/100" in output
        assert "[VERIFY] drivers freed, and booked again: 100/100" in output
        assert "[VERIFY] partition skew over 10,000 worldwide pings" in output
        assert output.endswith("[VERIFY] PASS\n")
    assert system.held_drivers() == {}
    assert system.breaches() == []


def test_verify_names_the_stage_that_is_missing(new_system):
    system = new_system(driver_ttl_s=15)

    for missing in ("gate", "dispatcher", "matcher"):
        result = system.command("verify", "--timeout-s", 3)

        assert result.returncode == 1
        assert result.stdout.splitlines()[-1].startswith(f"[VERIFY] FAIL {missing}: only 0 of")
        if missing != "matcher":
            system.start(missing)


NEVER_FREES = """
from hexhail.cli import main
from processors.dispatcher.driver import machine

assert machine._release
machine._release = lambda *_: None
main()
"""


def test_verify_fails_when_completed_trips_keep_their_drivers(new_system):
    system = new_system(driver_ttl_s=15)
    dispatcher = spawn(
        [sys.executable, "-c", NEVER_FREES, "run", "dispatcher"], env=system.settings.to_environment()
    )
    try:
        system.start("gate", "matcher")
        result = system.command("verify")
    finally:
        stop([dispatcher], patience_s=0)

    assert (
        result.stdout.splitlines()[-1] == "[VERIFY] FAIL dispatcher: drivers freed, and booked again: 0/100"
    )


def test_verify_fails_when_the_partitions_are_uneven(new_system):
    # Of the 122 regions at this resolution, the hash gives one partition 35% of the Earth.
    system = new_system(driver_ttl_s=15, region_resolution=0)
    system.start()

    result = system.command("verify")

    assert result.returncode == 1
    assert "[VERIFY] FAIL gate: partition skew" in result.stdout

"""The steps of docs/small-fleet.md, as they stand on the page."""

import re
import shutil

import pytest

from tests.firm import Machine, blocks


@pytest.mark.slow
def test_a_firm_gets_from_nothing_to_a_paid_ride_and_its_report(tmp_path):
    with Machine(tmp_path) as machine:
        machine.set_up()
        (_, booking), (_, driving) = blocks("small-fleet", "The first ride")

        machine.run(booking)
        machine.await_output("call car-1.token /rides/first", '"rideId":"first"')
        completed = machine.run(driving).splitlines()[-1]
        machine.await_output("hexhail warehouse sql 'SELECT trip_id FROM ods_trips'", "first")
        report = machine.follow("small-fleet", "The evening's report")

        assert '"fareCents":1180' in completed
        assert '"currency":"EUR"' in completed
        assert "galway" in report
        assert re.search(r"car-1 +1 +13.0", report)
        assert "13.00" in (tmp_path / "taxi/today.html").read_text()
        assert "completed, with driver car-1" in machine.run("hexhail explain first")
        assert "<html" in machine.run("call office.token /")
        assert "forbidden" in machine.attempt("call car-1.token /rides").stdout


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_finds_no_fault_in_the_units(tmp_path):
    machine = Machine(tmp_path)
    for file, text in blocks("small-fleet", "Run it for good"):
        if file:
            (tmp_path / file.removeprefix("taxi/")).write_text(text)

    result = machine.attempt("XDG_RUNTIME_DIR=~ systemd-analyze --user verify ~/hexhail*.service")

    assert (result.returncode, result.stderr) == (0, "")

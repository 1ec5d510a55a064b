"""`warehouse erase`, as the API's replicas follow it."""

import pytest
from playwright.sync_api import expect

from tests.hexhail.api.served.control_room import show
from tests.hexhail.api.served.service import Api
from tests.system import wait_for

pytestmark = pytest.mark.slow

RIDER, DRIVER = "a rider to forget", "a driver to forget"
HOME, ELSEWHERE = (12.3456789, 23.4567891), (30, 40)


def holding(folder, *texts):
    files = list(folder.rglob("rides.sqlite*"))
    assert files
    return [(file.name, text) for file in files for text in texts if text.encode() in file.read_bytes()]


def test_ended_rides_lose_them_in_every_replica_and_the_books_still_add_up(new_system, tmp_path, page):
    system = new_system(api_timeout_s=30, search_timeout_s=600)
    api = Api(system, state_dir=tmp_path / "running")
    system.start()
    api.await_ready()
    for ride, rider, driver, point in (("hers", RIDER, "kept", HOME), ("his", "stays", DRIVER, ELSEWHERE)):
        api.park(driver, point)
        api.book(ride, point, rider, metadata={"phone": f"of {rider}"})
        api.await_ride(ride, driverId=driver)
        api.act(ride, "complete", driverId=driver, fareCents=1234)
    api.book("waiting", (-5, -5), RIDER, excludedDriverIds=[DRIVER])
    api.await_ride("waiting", sequence=1)
    earned = api.json("/drivers/kept/earnings")
    warehouse = "warehouse", "--db", tmp_path / "w.duckdb"
    assert system.command(*warehouse, "ingest", "--once").returncode == 0
    assert holding(tmp_path / "running", RIDER)

    assert system.command(*warehouse, "erase", "--rider", RIDER, "--driver", DRIVER).stderr == ""

    hers, his = api.await_ride("hers", riderId=None), api.await_ride("his", driverId=None)
    assert (hers["latitude"], hers["metadata"], hers["driverId"], hers["fareCents"]) == (
        None,
        None,
        "kept",
        1234,
    )
    assert (his["riderId"], his["latitude"]) == ("stays", 30)
    assert api.json("/drivers/kept/earnings")["totals"] == earned["totals"] != []
    assert api.json(f"/drivers/{DRIVER}/rides")["results"] == []
    assert [ride["rideId"] for ride in api.json(f"/riders/{RIDER}/rides")["results"]] == ["waiting"]
    show(page, api, ride="hers")
    expect(page.locator("#card")).to_contain_text("(erased)")
    expect(page.locator("#state")).to_have_text("Live")

    api.act("waiting", "cancel", riderId=RIDER)
    wait_for(lambda: not holding(tmp_path / "running", RIDER, DRIVER, str(HOME[0])), "no trace")
    new = Api(system, state_dir=tmp_path / "new").await_ready()
    assert new.json("/rides") == api.json("/rides")
    wait_for(lambda: not holding(tmp_path / "new", RIDER, DRIVER, str(HOME[0])), "no trace in a new replica")
    assert "ignoring" not in "".join(system.log)

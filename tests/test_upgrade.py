"""This version takes over from the release, and runs beside it. Migrations are tested here too."""

import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from harness.release import COMMIT, has_release, release_python
from hexhail.local.broker import free_port
from hexhail.local.children import spawn, stop
from partitioners.cells import cell_to_ancestor, point_to_cell
from tests.hexhail.api.served.service import Api, at, new_city
from tests.scraping import scrape, values
from tests.system import wait_for
from topology.clock import now_ms
from topology.graph import STAGES

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not has_release(), reason=f"this copy has no git history with the commit {COMMIT}"),
]

STEPS = {
    "offered": [],
    "matched": ["accept"],
    "enroute": ["accept", "enroute"],
    "started": ["accept", "enroute", "start"],
    "completed": ["accept", "enroute", "start", "complete"],
}
"""Each ride is named for where the release leaves it, and so is its driver."""
FARE_CENTS = 1234


class Upgrade:
    def __init__(self, system, folder):
        self.system, self.folder = system, folder
        self.cities = {
            name: new_city() for name in [*STEPS, "requested", "cancelled", "unmatched", "sharded"]
        }

    def start(self, python):
        self.python, self.port = python, free_port()
        self.api = Api(self.system, python=python)
        self.system.start("gate", "matcher", python=python)
        self.system.start("dispatcher", python=python, metrics_port=self.port)
        self.api.await_ready()

    def act(self, ride, actions):
        for action in actions:
            self.api.act(
                ride, action, driverId=ride, **{"fareCents": FARE_CENTS} if action == "complete" else {}
            )

    def ingest(self):
        """Returns the warehouse's rides, trips and fares."""
        for arguments in (["ingest", "--once"], ["refresh"], ["sql", _TOTALS]):
            ended = self.system.command(
                "warehouse", "--db", self.folder / "w.duckdb", *arguments, python=self.python
            )
            assert ended.returncode == 0, ended.stdout + ended.stderr
        return [*map(int, re.search(r"totals (\d+) (\d+) (\d+)", ended.stdout).groups())]

    def publish_a_shard_map(self):
        """It moves one city to another partition, which is returned."""
        settings, cell = self.system.settings, point_to_cell(*self.cities["sharded"])
        partition = (settings.partitioner().cell_to_partition(cell) + 1) % settings.partitions
        file = self.folder / "map.json"
        file.write_bytes(orjson.dumps({"v": 1, "pieces": {str(cell_to_ancestor(cell, 6)): [partition]}}))
        # The switch comes one TTL after the command, which would then wait for it.
        environment = settings.model_copy(update={"driver_ttl_s": 1}).to_environment()
        command = spawn([self.python, "-P", "-m", "hexhail", "shards", "apply", str(file)], env=environment)
        self.switch_at = self.system.await_records("shard-map", 1)[0].value["switchAt"]
        stop([command], patience_s=0)
        return partition

    def view_file(self):
        (file,) = self.system.settings.state_dir.rglob("rides.sqlite")
        return file


_TOTALS = """
    SELECT concat_ws(' ', 'totals', (SELECT count(*) FROM ods_rides), count(*), (100 * sum(fare_amount))::INT)
    FROM ods_trips
"""


def test_this_version_finishes_what_the_release_leaves(new_system, tmp_path):
    system = new_system(mode="offer", offer_timeout_s=600, search_timeout_s=600)
    upgrade = Upgrade(system, tmp_path)
    cities = upgrade.cities

    upgrade.start(release_python())
    api, partition = upgrade.api, upgrade.publish_a_shard_map()
    for ride, actions in STEPS.items():
        api.park(ride, cities[ride])
        api.book(ride, cities[ride], dropoffLatitude=cities[ride][0] + 0.01, dropoffLongitude=cities[ride][1])
        api.await_ride(ride, driverId=ride)
        upgrade.act(ride, actions)
    api.book("requested", cities["requested"])
    api.book("cancelled", cities["cancelled"])
    api.act("cancelled", "cancel", riderId="rider")
    system.send(
        "rider-requests",
        at(cities["unmatched"], rideId="unmatched", riderId="r"),
        timestamp=now_ms() - 700_000,
    )
    api.await_ride("unmatched", status="unmatched")
    system.act("cancelled early", "cancel", riderId="rider-cancelled early")
    system.await_value("ride-state", status="unopened")
    assert api.put("/places/station", json=at(cities["sharded"], name="Station")).status_code == 200
    before = {ride: api.json(f"/rides/{ride}") for ride in cities if ride != "sharded"}
    assert {ride["status"] for ride in before.values()} == {*before} - {"offered"}
    assert upgrade.ingest() == [8, 1, FARE_CENTS]
    system.stop("api", *STAGES)
    # Held open, the view's file keeps its number unless it is made anew.
    with upgrade.view_file().open() as view:
        upgrade.start(sys.executable)
        assert upgrade.view_file().samefile(f"/dev/fd/{view.fileno()}")

    api = upgrade.api
    assert values(scrape([upgrade.port]), "restored_records_total") == [0]
    # The release says 0 for a ride that has searched in vain.
    before["requested"]["searches"] = None
    assert {ride: api.json(f"/rides/{ride}") for ride in before} == before
    assert [each["name"] for each in api.json("/places/nearby", **at(cities["sharded"]))["results"]] == [
        "Station"
    ]
    assert system.held_drivers() == {ride: ride for ride in STEPS if ride != "completed"}
    listed = api.json("/rides", status="started,unmatched", city="other")["results"]
    assert listed == [before["started"], before["unmatched"]]
    assert api.put("/drivers/started/suspension").json()["rideId"] == "started"
    assert api.delete("/drivers/started/suspension").json()["suspended"] is False

    system.request("completed", cities["completed"], riderId="rider")
    system.request("cancelled early", cities["cancelled"])
    system.event("cancelled early", "cancelled")
    api.book("next", cities["started"])
    api.book("probe", cities["unmatched"])
    refused = api.post("/rides/probe/assign", json={"driverId": "started"})
    assert refused.json()["reason"] == "driver_busy"
    api.act("probe", "cancel", riderId="rider")
    for ride, done in STEPS.items():
        upgrade.act(ride, STEPS["completed"][len(done) :])
    assert api.await_ride("next", driverId="started")["driverVersion"] == 2
    api.act("next", "cancel", riderId="rider")
    api.post("/drivers/requested/location", json=at(cities["requested"]))
    api.await_ride("requested", driverId="requested")
    upgrade.act("requested", STEPS["completed"])
    wait_for(lambda: now_ms() > upgrade.switch_at, "the shard map's switch")
    api.book("sharded", cities["sharded"])
    api.act("sharded", "cancel", riderId="rider")

    enriched = {
        each.value["rideId"]: each.partition for each in system.all_records("enriched-rider-requests")
    }
    assert enriched["sharded"] == partition
    for ride in [*STEPS, "requested"]:
        assert system.story(ride) == ["requested", "offered", "matched", "enroute", "started", "completed"]
        assert api.json(f"/drivers/{ride}/earnings")["totals"][0]["fareCents"] == FARE_CENTS
    assert api.json("/rides/started")["quotedFareCents"] == before["started"]["quotedFareCents"] > 0
    assert upgrade.ingest() == [12, 6, 6 * FARE_CENTS]
    assert system.held_drivers() == {}
    assert system.breaches() == []


def test_one_process_of_each_version_serve_a_city_together(new_system):
    system = new_system(mode="offer", offer_timeout_s=2, region_resolution=7, driver_ttl_s=15)
    ports, old = {}, []
    for python in (release_python(), sys.executable):
        for stage in STAGES:
            ports[python, stage] = free_port()
            own = {"driver_silence_s": 0} if python == sys.executable else {}
            old.append(system.launch(stage, python=python, metrics_port=ports[python, stage], **own))
    old = old[: len(STAGES)]
    wait_for(lambda: all(each.ready.is_set() for each in system.processes), "all six")

    def have_all_worked():
        time.sleep(0.2)
        work = {"gate": "requests_total", "matcher": "searches_total", "dispatcher": "commands_total"}
        return all(sum(values(scrape([port]), work[stage])) >= 30 for (_, stage), port in ports.items())

    with ThreadPoolExecutor(1) as pool:
        options = [
            "--seconds",
            "25",
            "--rate",
            "15",
            "--drivers",
            "200",
            "--speed",
            "300",
            "--go-silent-rate",
            "0",
        ]
        city = pool.submit(system.command, "simulate", *options)
        wait_for(have_all_worked, "work in each process")
        for each in old:
            stop([each.process], patience_s=30)

    summary = city.result().stdout
    requests = int(re.search(r"Requests: +(\d+)", summary)[1])
    assert re.search(rf"Matched: +{requests} ", summary), summary
    assert [each.process.poll() for each in system.processes] == [0, 0, 0, None, None, None]
    assert system.all_records("dead-letters") == []
    wait_for(lambda: system.held_drivers() == {}, "every driver to be freed")
    assert system.breaches() == []

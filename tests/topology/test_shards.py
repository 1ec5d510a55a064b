"""`hexhail shards` on a running system."""

import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from hexhail.local.broker import free_port
from hexhail.local.children import spawn, stop
from hexhail.tools.shards import read_map
from partitioners.cells import point_to_cell
from tests.partitioners import globe
from tests.scraping import scrape, values
from tests.system import wait_for

TTL_S = 15
PING_EVERY_S = 3


class City:
    """Parked cars that ping in turn. Each trip is completed before the next request."""

    def __init__(self, system, matcher_ports):
        self.system, self.matcher_ports, self.rng = system, matcher_ports, random.Random(1)
        self.cars = {f"car-{number}": self.place() for number in range(150)}
        self.rides = {}
        self._numbers = count()
        self._pinged_at = {car: time.monotonic() - self.rng.uniform(0, PING_EVERY_S) for car in self.cars}

    def ping_all(self, partitioner):
        """Waits until the matchers have every copy: a search can miss a ping that is only on the topic."""
        since, copies = time.time() * 1000 - 1, set()
        for car, point in self.cars.items():
            self.system.ping(car, point)
            copies |= {(car, partition) for partition in partitioner.cell_to_route(point_to_cell(*point))}

        def heard():
            pings = ((each.value, each.partition) for each in self.system.records("driver-locations"))
            return {(ping["driverId"], partition) for ping, partition in pings if ping["timestamp"] >= since}

        wait_for(lambda: heard() >= copies, "every car's ping")
        written = len(self.system.all_records("driver-locations"))
        wait_for(lambda: sum(values(scrape(self.matcher_ports), "pings_total")) >= written)

    def place(self):
        return globe.within(self.rng, globe.MIDTOWN, 6000)

    def ride(self):
        for car, at in self._pinged_at.items():
            if time.monotonic() - at > PING_EVERY_S:
                self.system.ping(car, self.cars[car])
                self._pinged_at[car] = time.monotonic()
        # A car is not asked for twice in a row, since the matchers may not have heard that it is free.
        while True:
            point = self.place()
            metres, nearest = min((globe.haversine_m(point, at), car) for car, at in self.cars.items())
            if metres < 2000 and nearest not in list(self.rides.values())[-40:]:
                break
        ride = f"ride-{next(self._numbers)}"
        self.rides[ride] = nearest
        self.system.request(ride, point)
        self.system.act(ride, "complete", driverId=self.system.match(ride)["driverId"])


@pytest.mark.slow
def test_a_map_is_planned_and_applied_under_traffic_and_every_rider_gets_the_nearest_car(
    new_system, tmp_path
):
    system, file = new_system(partitions=8, driver_ttl_s=TTL_S, session_timeout_s=30), tmp_path / "map.json"
    ports = [free_port(), free_port()]
    for port in ports:
        system.start("matcher", metrics_port=port)
    system.start("gate", "gate", "dispatcher")
    assert "a plan needs 200" in system.command("shards", "plan", file).stderr
    rng = random.Random(2)
    for number in range(1000):
        system.request(f"sample-{number}", globe.within(rng, globe.MIDTOWN, 6000), product="none")
        system.act(f"sample-{number}", "cancel", riderId=f"rider-sample-{number}")
    system.event("sample-999", "cancelled")
    planned = system.command("shards", "plan", file)
    before, after = map(float, re.findall(r"([\d.]+)%", planned.stdout))
    assert before > 30
    assert after <= 2

    hashed, mapped = system.settings.partitioner(), system.settings.partitioner(read_map(file, 8))
    city = City(system, ports)
    city.ping_all(hashed)
    with ThreadPoolExecutor(1) as pool:
        applying = pool.submit(system.command, "shards", "apply", file)
        while not applying.done():
            city.ride()
    assert "Done" in applying.result().stdout
    system.stop("gate")
    system.start("gate")
    city.ping_all(mapped)
    for _ in range(20):
        city.ride()

    matches = [each.value for each in system.all_records("matched-rides")]
    assert len(matches) == len(city.rides)
    assert {match["rideId"]: match["driverId"] for match in matches} == city.rides
    routed = {each.value["rideId"]: each for each in system.all_records("enriched-rider-requests")}
    rides = [routed[ride] for ride in city.rides]
    for records, partitioner in ((rides[:3], hashed), (rides[-20:], mapped)):
        for each in records:
            assert each.partition == partitioner.cell_to_partition(int(each.key), each.value["riderId"])
    assert len(Counter(each.partition for each in rides)) >= 7
    assert "in force already" in system.command("shards", "apply", file).stdout
    assert system.breaches() == []


@pytest.mark.slow
def test_a_second_map_waits_for_the_first_switch_and_junk_on_the_topic_is_ignored(new_system, tmp_path):
    system, file = new_system(), tmp_path / "map.json"
    file.write_text(f'{{"v": 1, "pieces": {{"{globe.region_of(globe.MIDTOWN, 2)}": [0, 1, 2, 3]}}}}')
    system.send("shard-map", b"junk", b"map", partition=0)
    system.flush()
    system.start("gate")
    applying = spawn(
        [sys.executable, "-m", "hexhail", "shards", "apply", file], env=system.settings.to_environment()
    )
    try:
        system.await_records("shard-map", 2)
    finally:
        stop([applying], patience_s=0)

    refused = system.command("shards", "clear")
    system.ping("d1")

    assert refused.returncode == 1
    assert "the last switch is not over" in refused.stderr
    assert {each.partition for each in system.await_records("driver-locations", 4)} == {0, 1, 2, 3}
    assert any("ignoring offset 0 of shard-map" in line for line in system.log)

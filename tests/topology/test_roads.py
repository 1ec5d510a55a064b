"""Road times, batches and prices, through the stages' processes on the real broker."""

from itertools import count

import psutil
import pytest

from harness.rig import paused
from hexhail.local.broker import free_port
from hexhail.tools.roads.speeds import write_speeds
from partitioners.cells import cell_to_ancestor, point_at, point_to_cell
from tests.scraping import scrape, values
from tests.system import TIMES_SQUARE, wait_for
from tests.town import jam, osrm_server, spot

pytestmark = pytest.mark.slow


def matcher_of_rides(system):
    """Starts the stages. Gives a function that matches one more ride between two cars at the same places."""
    numbers, port = count(), free_port()
    system.start("gate", "dispatcher")
    system.start("matcher", metrics_port=port)

    def match(**fields):
        number = next(numbers)
        ride = f"ride{number}"
        # A product per ride, so that no ride waits for the last one's car to be freed.
        system.ping(f"avenue-{ride}", spot(2.5, 1), heading=0, products=[ride])
        system.ping(f"street-{ride}", spot(4, 3.5), heading=270, products=[ride])
        # A ping on the topic is not yet in the matcher, which reads them in bursts.
        wait_for(lambda: values(scrape([port]), "drivers") == [2 * (number + 1)], "both cars")
        system.request(ride, spot(4, 1), product=ride, **fields)
        found = system.match(ride)
        return found["driverId"].partition("-")[0], found["etaSource"]

    return match


def test_a_jam_changes_the_choice_and_a_broken_router_stops_no_match(new_system, town, tmp_path):
    system = new_system(roads=str(town), roads_timeout_ms=1500)
    match = matcher_of_rides(system)
    (matcher,) = system.running("matcher")
    assert match(dropoffLatitude=spot(4, 7)[0], dropoffLongitude=spot(4, 7)[1]) == ("avenue", "road")
    # 2.8 km over the bridge, where the straight line is 1.2 km.
    assert 880 < system.match("ride0")["quotedFareCents"] < 950

    write_speeds(tmp_path / "jam.csv", jam(column=1))
    assert system.command("roads", "traffic", tmp_path / "jam.csv").stdout == "Applied 16 of 16 speeds.\n"
    assert match() == ("street", "road")

    def road_router():
        children = psutil.Process(matcher.process.pid).children()
        return next(child for child in children if "spawn_main" in " ".join(child.cmdline()))

    stuck = road_router()
    stuck.suspend()
    try:
        assert match() == match() == ("avenue", "straight_line")
    finally:
        stuck.kill()
    wait_for(lambda: match() == ("street", "road"), "a new router")

    assert system.command("roads", "traffic", "--clear").returncode == 0
    assert match() == ("avenue", "road")
    last = road_router()
    system.kill("matcher")
    wait_for(lambda: not last.is_running() or last.status() == psutil.STATUS_ZOMBIE, "the router to end")


def test_a_servers_url_works_in_place_of_the_folder(new_system, town):
    with osrm_server(town) as (url, server):
        system = new_system(roads=url)
        match = matcher_of_rides(system)
        assert match() == ("avenue", "road")

        with paused([server.pid]):
            assert match() == ("avenue", "straight_line")
        wait_for(lambda: match() == ("avenue", "road"), "road times again")

    assert match() == ("avenue", "straight_line")
    wait_for(lambda: any(f"{url} does not answer" in line for line in system.log), "the warning")
    system.stop()


def test_a_matcher_refuses_to_start_on_a_folder_that_is_not_built(new_system, town):
    (town / "free-flow" / "map.osrm.geometry").unlink()
    done = new_system(roads=str(town)).command("run", "matcher")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"hexhail: cannot load the roads in {town}")


def test_a_batch_serves_both_riders_where_greedy_would_take_the_seconds_only_car(new_system):
    system = new_system(batch_window_ms=30_000, max_batch=2, partitions=1)
    system.ping("shared", point_at(TIMES_SQUARE, 90, 500))
    system.ping("other", point_at(TIMES_SQUARE, 270, 1000))
    system.start("gate")
    system.await_records("driver-locations", 2)
    system.start("matcher", "dispatcher")
    system.request("first")
    system.request("second", point_at(TIMES_SQUARE, 90, 2000))

    assert [system.match(ride)["driverId"] for ride in ("first", "second")] == ["other", "shared"]


def test_surge_is_locked_published_and_returns_to_one_after_a_restart(new_system):
    system = new_system(region_resolution=9, surge_min_demand=1)
    system.start("gate", "matcher", "matcher", "dispatcher")
    key = str(cell_to_ancestor(point_to_cell(*TIMES_SQUARE), 8))
    for ride in "aab":
        system.request(ride)
        system.event(ride, "requested")
    system.await_value("surge-prices", h3Key=key, multiplier=2.0, demand=2, supply=1)

    system.stop("matcher")
    system.start("matcher")
    system.request("c")
    wait_for(
        lambda: any(r.value["price"]["quote"].get("surge") == 2.0 for r in system.records("ride-state")),
        "c's price",
    )
    for n in range(5):
        system.ping(f"d{n}")
    assert [system.match(ride)["surge"] for ride in "abc"] == [1.0, 1.5, 2.0]

    for n in range(5, 10):
        system.ping(f"d{n}")
    wait_for(lambda: system.records("surge-prices")[-1].value["multiplier"] == 1.0, "the return to 1.0")
    assert {record.key.decode() for record in system.records("surge-prices")} == {key}

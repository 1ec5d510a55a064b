"""Pings that a gate stamped while its clock was fast."""

import pytest

from partitioners.cells import point_to_cell
from tests.hexhail.api.served.service import Api
from topology.clock import now_ms

pytestmark = pytest.mark.slow


def test_a_ping_that_is_dated_ahead_gives_way_to_the_next_or_leaves_the_map(new_system):
    system = new_system(api_timeout_s=30, driver_ttl_s=4)
    api, view = Api(system).await_ready(), {"south": 0, "west": 0, "north": 3, "east": 3}

    def stamp(driver, latitude, ahead_s, status="AVAILABLE"):
        place = {"latitude": latitude, "longitude": 1, "h3Cell": point_to_cell(latitude, 1)}
        ping = {"driverId": driver, "status": status, "timestamp": now_ms() + 1000 * ahead_s, **place}
        system.send("driver-locations", ping, driver)
        system.flush()

    api.await_json("/map/snapshot", lambda shown: not shown["isLoading"], **view)
    for driver in ("moves", "leaves", "silent"):
        stamp(driver, 1, 600)
    api.await_json("/map/snapshot", lambda shown: len(shown["cars"]) == 3, **view)
    stamp("moves", 2, 0)
    stamp("leaves", 1, 0, "OFFLINE")

    api.await_json("/drivers/moves", lambda driver: driver["latitude"] == 2)
    api.await_json("/drivers/leaves", lambda driver: driver["status"] == "OFFLINE")
    api.await_json("/map/snapshot", lambda shown: not shown["cars"], **view)

"""One system in offer mode for this folder, with two replicas of the API: one has a key, and one has none."""

import re

import pytest

from hexhail.local.broker import free_port
from tests.hexhail.api.served.service import KEY, Api
from tests.system import System
from topology.settings import Settings

# Products named after their currencies. A browser's own table gives IQD no decimals, and ISO's three.
TARIFFS = Settings().tariffs | {
    code.lower(): {"currency": code, "base_cents": 500, "per_km_cents": 392} for code in ("JPY", "IQD")
}


@pytest.fixture(scope="package")
def tile_port():
    return free_port()


@pytest.fixture(scope="package")
def system(kafka, tmp_path_factory, tile_port):
    patient = {"api_timeout_s": 30, "offer_timeout_s": 600, "search_timeout_s": 600}
    tiles = {
        "map_tiles": f"http://127.0.0.1:{tile_port}/{{z}}/{{x}}/{{y}}.png",
        "map_attribution": "<b>Tiles</b>",
    }
    folder = tmp_path_factory.mktemp("api")
    with System(
        kafka.bootstrap, folder, mode="offer", region_resolution=6, tariffs=TARIFFS, **patient, **tiles
    ) as system:
        yield system


@pytest.fixture(scope="package")
def replicas(system):
    with Api(system) as plain, Api(system, KEY, api_max_streams=12, api_rate_limit=20) as keyed:
        system.start()
        yield plain.await_ready(), keyed.await_ready()
    assert not re.search("Traceback|UserWarning", "".join(system.log))


@pytest.fixture
def api(replicas):
    return replicas[0]


@pytest.fixture
def keyed(replicas):
    return replicas[1]

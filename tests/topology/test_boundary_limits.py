"""Real boundaries, and the most that a policy may hold, from their files to another process."""

import gzip
import math
import random
from collections import defaultdict
from pathlib import Path

import orjson
import pytest
import shapely
from shapely.geometry import shape

from harness.territory import write_shape
from hexhail.tools.policy import in_force, publish
from processors.parts import PART_BYTES, PART_PREFIX, Parts, in_parts
from processors.policy.policy import Policy
from processors.published import MAX_POLICY_BYTES
from processors.rules import Rules
from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.territories import MAX_CITIES, MAX_ZONES
from tests.system import System
from topology.settings.boundaries import read_plan
from topology.settings.outlines import MAX_CORNERS

TAXI_ZONES = Path(__file__).parents[3] / "shared/data/boundaries/nyc_taxi_zones.geojson.gz"


@pytest.mark.slow
@pytest.mark.skipif(not TAXI_ZONES.exists(), reason="needs New York's taxi zones in ../shared/data")
def test_new_yorks_districts_serve_as_zones_lots_and_cities(tmp_path):
    features = orjson.loads(gzip.decompress(TAXI_ZONES.read_bytes()))["features"]
    groups = defaultdict(list)
    for number, feature in enumerate(features):
        groups[f"z{number}"].append(feature)
        groups[feature["properties"]["borough"]].append(feature)
    for name, group in groups.items():
        (tmp_path / name).write_bytes(orjson.dumps({"type": "FeatureCollection", "features": group}))
    files = [str(tmp_path / f"z{number}") for number in range(len(features))]
    zones = {f"z{n}": {"boundary": file, "holding_area": files[n - 1]} for n, file in enumerate(files)}
    cities = {name: {"timezone": "UTC", "boundary": str(tmp_path / name)} for name in groups.keys() - zones}
    rules = Rules(zones=zones, cities=cities)

    policy = Policy(rules, read_plan(rules))

    for number, feature in enumerate(features):
        given = shape(feature["geometry"])
        kept = shapely.MultiPolygon([(outer, holes) for outer, *holes in policy.plan.shapes[files[number]]])
        inside = given.representative_point()
        found = policy.at((inside.y, inside.x))
        assert kept.covers(given)
        assert kept.area - given.area < 3e-7 * given.length
        assert (found.zone, found.city) == (f"z{number}", feature["properties"]["borough"])
        assert all(policy.at((y, x)).city for x, y in shapely.get_coordinates(given))


def test_a_value_is_joined_only_from_all_of_its_parts():
    value = random.Random(0).randbytes(2 * PART_BYTES + 1)
    (first, *others), contents = in_parts(Outgoing("t", b"k", value))
    parts = Parts()
    for part in others:
        parts.take(part.key, part.value)

    with pytest.raises(InvalidRecordError, match="parts are missing"):
        parts.whole(contents.value)
    parts.take(first.key, first.value)

    assert parts.whole(contents.value) == value


@pytest.mark.slow
def test_a_policy_at_all_its_limits_is_published_and_its_parts_are_deleted_later(kafka, tmp_path):
    chance, corners = random.Random(0), MAX_CORNERS // (MAX_ZONES + MAX_CITIES) - 1

    def star(name, number):
        """Its corners are far apart and have all their digits, so that they do not compress."""
        x, y = number % 100 * 1.1, number // 100 * 1.1
        steps = [(math.tau * n / corners, chance.uniform(0.3, 0.5)) for n in range(corners)]
        ring = [(x + out * math.cos(turn), y + out * math.sin(turn)) for turn, out in steps]
        return write_shape(tmp_path / f"{name}.geojson", [[*ring, ring[0]]])

    zone_names, city_names = ([chance.randbytes(32).hex() for _ in range(n)] for n in (MAX_ZONES, MAX_CITIES))
    zones = {name: {"boundary": star(name, n)} for n, name in enumerate(zone_names)}
    cities = {name: {"timezone": "UTC", "boundary": star(name, n)} for n, name in enumerate(city_names)}
    plan = read_plan(Rules(zones=zones, cities=cities))

    with System(kafka.bootstrap, tmp_path) as system:

        def stored_parts():
            latest = {record.key: record.raw for record in system.all_records("shard-map")}
            return [key for key, value in latest.items() if value and key.startswith(PART_PREFIX)]

        publish(system.settings, plan)
        assert in_force(system.settings).policy.plan == plan
        assert 1 < len(stored_parts()) <= MAX_POLICY_BYTES // 2 // PART_BYTES

        publish(system.settings, None)
        assert in_force(system.settings).policy_at is None
        assert stored_parts() == []

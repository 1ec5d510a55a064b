"""An open ride keeps its radius through any changes of policy, with a matcher for each partition."""

import pytest

from harness.territory import box
from partitioners.cells import point_at, point_to_cell
from processors.policy.former import KEPT_MS, MAX_FORMER_RADII
from processors.policy.policy import plan_of
from processors.published import FORMER_POLICY_KEY, POLICY_KEY, Published, policy_record
from processors.rules import Rules
from tests.processors.company import HERE

DRIVER = point_at(HERE, 90, 10_000)
SHAPES = {"outline": [[box(HERE, 3000)]]}
CLUSTER = {"partitions": 64, "region_resolution": 6}
START_MS = 1_800_000_000_000


def cities(radius_m=None, name="town", **outline):
    radius = {"max_pickup_m": radius_m} if radius_m else {}
    return {name: {"timezone": "UTC"} | (outline or {"centre": HERE, "radius_km": 3}) | radius}


class Operator:
    """Keeps each key's last record, as compaction does, and judges by a process that starts afterwards."""

    def __init__(self, **settings):
        self.rules, self.records, self.now_ms = Rules(**CLUSTER | settings), {}, START_MS

    def started(self, rules):
        published = Published(rules, plan_of(rules, SHAPES))
        for key, value in self.records.items():
            published.take(key, value)
        return published

    def apply(self, cities):
        """None clears. The command's settings are the new ones, and not those of the stages."""
        rules = Rules(**CLUSTER, cities=cities or {})
        plan, self.now_ms = None if cities is None else plan_of(rules, SHAPES), self.now_ms + 60_000
        for record in (
            self.started(rules).former_record(plan, self.now_ms),
            policy_record(POLICY_KEY, plan, self.now_ms),
        ):
            self.records[record.key] = record.value

    def sees_driver(self, after_ms=0):
        partitioner = self.started(self.rules).partitioner(self.now_ms + after_ms)
        route = partitioner.cell_to_route(point_to_cell(*DRIVER))
        return partitioner.cell_to_partition(point_to_cell(*HERE)) in route


NARROW, WIDE = cities(2000), cities(15_000)
HISTORIES = {
    "the stages' own city": ({"cities": WIDE}, [NARROW, NARROW]),
    "the stages' top level": ({"max_pickup_m": 15_000}, [cities(2000, centre=HERE)] * 2),
    "a new city under the top level": (
        {"max_pickup_m": 15_000},
        [{}, cities(2000, centre=HERE), cities(1000, centre=HERE)],
    ),
    "a published city": ({}, [WIDE, *[NARROW, cities(1000)] * 5]),
    "a boundary": ({}, [cities(15_000, boundary="outline"), cities(2000, boundary="outline"), NARROW]),
    "a renamed city": ({}, [WIDE, cities(2000, "renamed"), {}]),
    "cleared": ({}, [WIDE, None, None]),
    "cleared, and applied again": ({}, [WIDE, None, NARROW, NARROW]),
}


@pytest.mark.parametrize("history", HISTORIES)
def test_pings_are_copied_for_a_former_radius_for_hours_and_then_no_more(history):
    settings, policies = HISTORIES[history]
    operator = Operator(**settings)
    for policy in policies:
        operator.apply(policy)

    assert [operator.sees_driver(after_ms) for after_ms in (0, KEPT_MS, 2 * KEPT_MS)] == [True, True, False]


def test_a_change_elsewhere_costs_a_narrow_city_nothing():
    dense = cities(2000, centre=HERE)
    operator = Operator(max_pickup_m=15_000, cities=dense)
    for radius_m in 20_000, 3000:
        operator.apply(dense | cities(radius_m, "far", centre=(49, 16)))

    assert not operator.sees_driver()


def test_very_many_changes_fit_in_one_record_and_lose_no_radius():
    operator = Operator()
    operator.apply(WIDE)
    for change in range(4):
        centres = ((n / 7 - 50 + change / 3001, n / 3 + 1 / 7) for n in range(500))
        many = (cities(1000 / 3, f"c{n}", centre=at, radius_km=1 / 3) for n, at in enumerate(centres))
        operator.apply({name: city for each in many for name, city in each.items()})

    assert len(operator.started(operator.rules).former.radii) == MAX_FORMER_RADII
    assert len(operator.records[FORMER_POLICY_KEY]) < 250_000
    assert operator.sees_driver()


def test_a_former_policy_of_the_last_release_is_passed_over():
    operator = Operator()
    operator.records[FORMER_POLICY_KEY] = policy_record(
        FORMER_POLICY_KEY, plan_of(Rules(cities=WIDE)), 1
    ).value

    assert not operator.sees_driver()

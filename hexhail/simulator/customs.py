"""What drivers and riders know of the policy where they are."""

from collections.abc import Sequence
from typing import NamedTuple

from hexhail.simulator.car import PRODUCT
from partitioners.cells import Point, distance_m
from processors.policy.policy import Policy, Shape
from processors.rules import to_ms
from topology.errors import HexhailError

_FURTHEST_RANK_M = 30_000


class Rank(NamedTuple):
    """A zone with a queue."""

    pickup: Point
    holding_area: Point


class Customs(NamedTuple):
    ranks: Sequence[Rank] = ()
    schedule_lead_ms: int = 0
    no_show_wait_ms: int = 0
    needs_profiles: bool = False


def customs_at(policy: Policy, point: Point) -> Customs:
    rules, shapes = policy.city_at(point).rules, policy.plan.shapes
    ranks = (
        Rank(inside(shapes[zone.outline]), inside(shapes[zone.holding_outline]))
        for zone in policy.plan.zones.values()
        if zone.policy == "fifo"
    )
    near = [rank for rank in ranks if distance_m(rank.pickup, point) < _FURTHEST_RANK_M]
    needs_profiles = rules.require_profile and PRODUCT not in rules.test_products
    return Customs(near, to_ms(rules.schedule_lead_s), to_ms(rules.no_show_wait_s), needs_profiles)


def middle_of(policy: Policy, name: str) -> Point:
    city = policy.plan.cities.get(name)
    if city and city.outline:
        return inside(policy.plan.shapes[city.outline])
    if city and city.centre:
        return city.centre
    raise HexhailError(
        f"the policy has no city {name!r} with a centre or a boundary: "
        "give the stages' --config, or see `hexhail policy show`"
    )


def inside(shape: Shape) -> Point:
    from shapely import MultiPolygon

    point = MultiPolygon([(outer, holes) for outer, *holes in shape]).representative_point()
    return point.y, point.x
